//! `slotweir backfill`: the daemon's pipeline with no stream, and a data dir of its own.

use std::{
    cell::Cell,
    fs,
    path::PathBuf,
    time::{Duration, Instant},
};

use anyhow::{Context, bail, ensure};
use bytesize::ByteSize;
use slotweir_pipeline::{CheckpointSettings, Handle, Pipeline, Settings};

use super::{
    job_dir,
    progress::{self, Done},
    range::RangeArguments,
    tip,
};
use crate::{
    config::{HistoryArguments, parse_sinks},
    daemon::open_pipeline,
    plugin_file::PluginChoice,
    signals::shutdown_signal,
};

const POLL: Duration = Duration::from_millis(400);

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    range: RangeArguments,
    /// As for run. May repeat [default: stdout]
    #[arg(long = "sink", value_name = "URL")]
    sinks: Vec<String>,
    /// The daemon's, whose loaded plugins apply. Checkpoints go below it [default: slotweir-data]
    #[arg(long, value_name = "DIR")]
    data_dir: Option<PathBuf>,
    /// Forget what an earlier run of this range has sent to these sinks
    #[arg(long)]
    again: bool,
    #[command(flatten)]
    plugins: PluginChoice,
    #[command(flatten)]
    history: HistoryArguments,
}

pub async fn run(arguments: Arguments) -> anyhow::Result<()> {
    let Arguments { range, sinks, data_dir, again, plugins, history } = arguments;
    ensure!(
        range.has_start() && range.has_end(),
        "give --from-slot or --since, and --to-slot or --until"
    );
    let (mut config, settings, history) = history.open().await?;
    let mut sinks = if sinks.is_empty() { settings.sinks.clone() } else { parse_sinks(&sinks)? };
    let slots = range.slots(&history, 0).await?;
    if range.dry_run {
        return super::print_cost(
            &history,
            Some(slots).filter(|slots| !slots.is_empty()).as_slice(),
        )
        .await;
    }
    if slots.is_empty() {
        tracing::info!("this shard has no slots");
        return Ok(());
    }
    let patience = settings.repair.give_up_after;
    tip::await_history(&history, slots.end - 1, patience).await?;

    // The archive can wait for a sink, so nothing is spooled or shed.
    sinks.iter_mut().for_each(|sink| (sink.spool, sink.shed) = (ByteSize(0), false));
    let daemons = data_dir.unwrap_or_else(|| settings.data_dir.clone());
    let own = job_dir::prepare(&daemons, &slots, &sinks, again)?;
    let is_piped = sinks.iter().all(|sink| sink.target() == "stdout");
    let settings = Settings {
        data_dir: own.clone(),
        from_slot: Some(slots.start),
        to_slot: Some(slots.end - 1),
        is_backfill: true,
        sinks,
        checkpoint: CheckpointSettings::default(),
        ..settings
    };
    config.add_plugins(&plugins);
    let pipeline = open_pipeline(&config, settings).await?;
    let is_complete = deliver(pipeline, patience).await?;
    // Whoever runs it again has another reader on the pipe, who wants it all.
    if is_piped && is_complete {
        fs::remove_dir_all(&own).with_context(|| format!("cannot remove {}", own.display()))?;
    }
    Ok(())
}

/// False if the reader of stdout went away first.
async fn deliver(pipeline: Pipeline, patience: Duration) -> anyhow::Result<bool> {
    let (handle, signal, stopped_by) = (pipeline.handle(), shutdown_signal()?, Cell::new(None));
    let total = handle.slots_left();
    if total == 0 {
        tracing::warn!("an earlier run has sent this range to these sinks; --again sends it anew");
    }
    let done = || Done {
        slots: total - handle.slots_left(),
        transactions: handle.status().transactions.transactions,
    };
    let shutdown = async {
        stopped_by.set(Some(tokio::select! {
            () = signal => "stopped early".to_owned(),
            fault = lasting_sink_fault(&handle, patience) => fault,
        }));
    };
    progress::show(Some(total), done, pipeline.run(shutdown)).await?;
    if let Some(cause) = stopped_by.take() {
        bail!("{cause}; the same command goes on from here");
    }
    let status = handle.status();
    if status.transactions.without_status > 0 {
        tracing::warn!(
            "{} transactions have no metadata, and so give no events",
            status.transactions.without_status
        );
    }
    for report in &status.plugins {
        report.undecoded.iter().for_each(|entry| {
            tracing::warn!("{}", crate::decode::undecoded_line(&report.manifest.name, entry))
        });
    }
    Ok(handle.slots_left() == 0)
}

/// A daemon retries a sink for ever. A job that has an end must come to one.
async fn lasting_sink_fault(handle: &Handle, patience: Duration) -> String {
    let mut well_at = Instant::now();
    loop {
        tokio::time::sleep(POLL).await;
        let mut sinks = handle.status().sinks.into_iter();
        match sinks.find_map(|sink| Some((sink.status.last_error?, sink.status.name))) {
            Some((error, name)) if well_at.elapsed() >= patience => {
                return format!("sink {name}: {error}");
            }
            Some(_) => {}
            None => well_at = Instant::now(),
        }
    }
}
