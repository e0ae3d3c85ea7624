//! The commands that work through a range of past slots.

pub mod backfill;
pub mod extract;
mod job_dir;
mod progress;
mod range;
mod tip;

use std::{
    io::{self, Write},
    ops::Range,
};

use bytesize::ByteSize;
use slotweir_chain::Slot;
use slotweir_history::{Cost, History};

/// `--dry-run`
async fn print_cost(history: &History, ranges: &[Range<Slot>]) -> anyhow::Result<()> {
    let mut costs = Vec::new();
    for slots in ranges {
        costs.push(history.cost(slots.clone()).await?);
    }
    let cost: Cost = costs.into_iter().sum();
    let bytes = |count| format!("{count} bytes ({})", ByteSize(count));
    let named =
        Vec::from_iter(ranges.iter().map(|slots| format!("{} to {}", slots.start, slots.end - 1)));
    let lines = [
        ("slots", format!("{} ({})", count(ranges), named.join(", "))),
        ("read from disk", bytes(cost.disk_bytes)),
        ("download", bytes(cost.download_bytes)),
        ("archive requests", cost.download_requests.to_string()),
        ("getBlock calls", cost.block_calls.to_string()),
        ("getBlockTime calls", cost.time_calls.to_string()),
        ("slots nowhere", cost.slots_nowhere.to_string()),
    ];
    Ok(lines.iter().try_for_each(|(name, value)| writeln!(io::stdout(), "{name:<20}{value}"))?)
}

fn count(ranges: &[Range<Slot>]) -> u64 {
    ranges.iter().map(|slots| slots.end - slots.start).sum()
}
