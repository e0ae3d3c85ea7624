//! `slotweir extract`: raw tables in Parquet.

use std::{num::NonZeroU64, path::PathBuf, sync::atomic::Ordering::Relaxed, time::Duration};

use anyhow::{Context, ensure};
use slotweir_history::extract::{Ending, Extraction, Folder, Progress};

use super::{
    progress::{self, Done},
    range::RangeArguments,
};
use crate::{
    config::HistoryArguments,
    signals::{shutdown_signal, survive_file_size_limit},
};

const PATIENCE_AT_THE_TIP: Duration = Duration::from_mins(10);

#[derive(clap::Args)]
#[command(after_help = "Without a last slot it follows the tip. Without a first one it goes on \
    after the folder's last file, or else starts at the tip.")]
pub struct Arguments {
    /// Gets a folder for each table
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    #[command(flatten)]
    range: RangeArguments,
    /// Files end at multiples of this many slots
    #[arg(long, value_name = "N", default_value = "1000")]
    file_slots: NonZeroU64,
    #[command(flatten)]
    history: HistoryArguments,
}

pub async fn run(
    Arguments { out, range, file_slots, history: sources }: Arguments,
) -> anyhow::Result<()> {
    let (folder, (_, settings, history)) = (Folder(out), sources.open().await?);
    let (tip, follows) = (history.tip().await?, !range.has_end());
    ensure!(
        tip.is_some() || !follows,
        "following the tip needs RPC: give --rpc URL, or --to-slot N"
    );
    let start = match range.has_start() {
        true => 0,
        false => (folder.finished()?.last().map(|slots| slots.end).or(tip))
            .context("give --from-slot N or --since DATE")?,
    };
    let slots = range.slots(&history, start).await?;
    let missing = if slots.is_empty() { Vec::new() } else { folder.missing(&slots)? };
    if range.dry_run {
        return super::print_cost(&history, &missing).await;
    }
    if missing.is_empty() {
        tracing::info!("no slot of the range is missing from {}", folder.0.display());
        return Ok(());
    }
    if let Some(tip) = tip.filter(|&tip| !follows && tip < slots.end - 1) {
        tracing::warn!("the chain is at slot {tip}, so the slots after that are waited for");
    }
    survive_file_size_limit()?;
    let patience = if follows { PATIENCE_AT_THE_TIP } else { settings.repair.give_up_after };
    let extraction = Extraction {
        folder,
        slots,
        file_slots: file_slots.get(),
        workers: settings.workers.get(),
        give_up_after: sources.give_up_after.unwrap_or(patience),
    };
    let progress = Progress::default();
    let done = || Done {
        slots: progress.slots.load(Relaxed),
        transactions: progress.transactions.load(Relaxed),
    };
    let work = extraction.run(&history, &progress, shutdown_signal()?);
    let ending = progress::show((!follows).then(|| super::count(&missing)), done, work).await?;
    ensure!(
        follows || ending == Ending::Complete,
        "stopped early: the same command goes on from here"
    );
    Ok(())
}
