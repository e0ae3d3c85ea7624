//! `slotweir status`: what is wrong, and then how each stage is doing.

use std::io::{self, Write};

use bytesize::ByteSize;
use slotweir_chain::Slot;
use slotweir_events::printable;
use slotweir_pipeline::{SinkReport, SourceReport, Status};
use slotweir_runtime::PluginReport;

use crate::{decode::undecoded_line, monitor::Report, output::Target};

const MAX_LINES_OF_A_LIST: usize = 10;

pub async fn run(Target { daemon, output }: Target) -> anyhow::Result<()> {
    let report: Report = daemon.get("status").await?;
    output.show(&report, |out| write_report(out, &report))
}

pub fn slot(slot: Option<Slot>) -> String {
    slot.map_or_else(|| "none".to_owned(), |slot| slot.to_string())
}

fn write_report(out: &mut dyn Write, report: &Report) -> io::Result<()> {
    let Report { status, listen, diagnosis } = report;
    for finding in diagnosis {
        writeln!(out, "{}", finding.sentence)?;
    }
    if diagnosis.is_empty() {
        writeln!(out, "{}", Report::ALL_IS_WELL)?;
    }
    writeln!(out)?;
    if let Some(address) = listen {
        writeln!(out, "metrics at http://{address}/metrics")?;
    }
    write_progress(out, status)?;
    write_endpoints(out, status)?;
    writeln!(out)?;
    write_plugins(out, &status.plugins)
}

fn write_progress(out: &mut dyn Write, status: &Status) -> io::Result<()> {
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
    write_error(out, status.last_error.as_ref())
}

fn write_endpoints(out: &mut dyn Write, status: &Status) -> io::Result<()> {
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
    Ok(())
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
    for plugin in plugins {
        let PluginReport { manifest, transactions, events, undecoded_calls, failures, .. } = plugin;
        let (name, version) = (&manifest.name, &manifest.version);
        let from = format!("{:?}", plugin.provenance).to_lowercase();
        writeln!(
            out,
            "{name:20} {version:9} {from:8} {transactions:>10} {events:>10} {undecoded_calls:>9} {failures:>7}"
        )?;
    }
    plugins.iter().try_for_each(|plugin| write_troubles(out, plugin))
}

fn write_troubles(out: &mut dyn Write, plugin: &PluginReport) -> io::Result<()> {
    let name = &plugin.manifest.name;
    if let Some(reason) = &plugin.set_aside {
        writeln!(out, "{name} is SET ASIDE: {reason}")?;
    }
    if let Some(cause) = &plugin.last_failure {
        writeln!(out, "{name} last failed on {cause}")?;
    }
    for entry in plugin.undecoded.iter().take(MAX_LINES_OF_A_LIST) {
        writeln!(out, "{}", undecoded_line(name, entry))?;
    }
    Ok(())
}
