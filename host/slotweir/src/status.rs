//! `slotweir status` and `slotweir dismiss`.

use std::io::{self, Write};

use bytesize::ByteSize;
use reqwest::Method;
use serde::Serialize;
use slotweir_chain::Slot;
use slotweir_events::{Gap, printable};
use slotweir_pipeline::{SinkReport, SourceReport, Status};
use slotweir_runtime::PluginReport;

use crate::{
    control::{Daemon, Dismissal},
    decode::undecoded_line,
    monitor::Report,
};

const MAX_LINES_OF_A_LIST: usize = 10;

#[derive(clap::Args)]
pub struct Output {
    /// Print the daemon's answer as JSON
    #[arg(long)]
    json: bool,
}

impl Output {
    pub fn show(
        &self,
        answer: &impl Serialize,
        for_people: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> anyhow::Result<()> {
        let out = &mut io::stdout().lock();
        Ok(if self.json {
            writeln!(out, "{}", serde_json::to_string(answer)?)
        } else {
            for_people(out)
        }?)
    }
}

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    daemon: Daemon,
    #[command(flatten)]
    output: Output,
}

#[derive(clap::Args)]
pub struct DismissArguments {
    /// The gaps that end at or before this slot
    #[arg(long, value_name = "N")]
    through_slot: Slot,
    #[command(flatten)]
    target: Arguments,
}

pub async fn run(Arguments { daemon, output }: Arguments) -> anyhow::Result<()> {
    let report: Report = daemon.get("status").await?;
    output.show(&report, |out| {
        report.diagnosis.iter().try_for_each(|finding| writeln!(out, "{}", finding.sentence))?;
        if report.diagnosis.is_empty() {
            writeln!(out, "{}", Report::ALL_IS_WELL)?;
        }
        writeln!(out)?;
        report
            .listen
            .iter()
            .try_for_each(|address| writeln!(out, "metrics at http://{address}/metrics"))?;
        write_status(out, &report.status)
    })
}

pub async fn dismiss(
    DismissArguments { through_slot, target }: DismissArguments,
) -> anyhow::Result<()> {
    let dismissal = Dismissal { through_slot };
    let gaps: Vec<Gap> =
        target.daemon.call(Method::DELETE, &["gaps"], |request| request.query(&dismissal)).await?;
    target.output.show(&gaps, |out| {
        gaps.iter().try_for_each(|gap| writeln!(out, "dismissed: {gap}"))?;
        writeln!(out, "{} gaps dismissed", gaps.len())
    })
}

pub fn slot(slot: Option<Slot>) -> String {
    slot.map_or_else(|| "none".to_owned(), |slot| slot.to_string())
}

fn write_status(out: &mut dyn Write, status: &Status) -> io::Result<()> {
    let Status { commitment, uptime_seconds, transactions, .. } = status;
    writeln!(
        out,
        "up {uptime_seconds} s at {commitment}: tip {}, complete through {}",
        slot(status.tip),
        slot(status.complete_through)
    )?;
    writeln!(
        out,
        "{} transactions, {} to plugins, {} waiting",
        transactions.transactions,
        transactions.routed,
        ByteSize(status.intake_bytes)
    )?;
    if status.slots_to_replay > 0 {
        writeln!(out, "{} slots to replay", status.slots_to_replay)?;
    }
    status.gaps.iter().take(MAX_LINES_OF_A_LIST).try_for_each(|gap| writeln!(out, "gap: {gap}"))?;
    if status.gaps.len() > MAX_LINES_OF_A_LIST {
        writeln!(out, "{} gaps in all", status.gaps.len())?;
    }
    write_error(out, status.last_error.as_ref())?;
    let state = |is_connected| if is_connected { "connected" } else { "NOT connected" };
    for SourceReport { status: source, first_arrivals, .. } in &status.sources {
        let (url, reconnects) = (&source.url, source.reconnects);
        writeln!(
            out,
            "source {url}: {}, slot {}, {first_arrivals} first arrivals, {reconnects} reconnects",
            state(source.connected),
            slot(source.highest_slot)
        )?;
        write_error(out, source.last_error.as_ref())?;
    }
    for SinkReport { status: sink, lag_slots, .. } in &status.sinks {
        let (queued, spooled) = (ByteSize(sink.queued_bytes), ByteSize(sink.spooled_bytes));
        writeln!(
            out,
            "sink {}: {}, {} events, {lag_slots} slots behind, {queued} queued, {spooled} spooled",
            sink.name,
            state(sink.connected),
            sink.events_delivered
        )?;
        write_error(out, sink.last_error.as_ref().or(sink.spool_error.as_ref()))?;
    }
    writeln!(out)?;
    write_plugins(out, &status.plugins)
}

fn write_error(out: &mut dyn Write, error: Option<&String>) -> io::Result<()> {
    error.map_or(Ok(()), |error| writeln!(out, "  last error: {}", printable(error)))
}

pub fn write_plugins(out: &mut dyn Write, plugins: &[PluginReport]) -> io::Result<()> {
    writeln!(
        out,
        "{:20} {:9} {:8} {:>10} {:>10} {:>9} {:>7}",
        "PLUGIN", "VERSION", "FROM", "TXS", "EVENTS", "UNDECODED", "FAILED"
    )?;
    for PluginReport {
        manifest,
        provenance,
        transactions,
        events,
        undecoded_calls,
        failures,
        ..
    } in plugins
    {
        let (name, version, from) =
            (&manifest.name, &manifest.version, format!("{provenance:?}").to_lowercase());
        writeln!(
            out,
            "{name:20} {version:9} {from:8} {transactions:>10} {events:>10} {undecoded_calls:>9} {failures:>7}"
        )?;
    }
    for plugin in plugins {
        let name = &plugin.manifest.name;
        plugin
            .set_aside
            .iter()
            .try_for_each(|reason| writeln!(out, "{name} is SET ASIDE: {reason}"))?;
        plugin
            .last_failure
            .iter()
            .try_for_each(|cause| writeln!(out, "{name} last failed on {cause}"))?;
        plugin
            .undecoded
            .iter()
            .take(MAX_LINES_OF_A_LIST)
            .try_for_each(|entry| writeln!(out, "{}", undecoded_line(name, entry)))?;
    }
    Ok(())
}
