//! `slotweir plugin replay`.

use std::{
    io::{self, Write},
    time::{Duration, Instant},
};

use anyhow::{anyhow, ensure};
use reqwest::Method;
use slotweir_chain::Slot;
use slotweir_events::{GapReason, printable};
use slotweir_pipeline::{Replay, ReplayRequest, Status};

use crate::{control::Daemon, output::Target};

const POLL: Duration = Duration::from_millis(200);
/// Longer than the daemon waits between two tries of RPC.
const PATIENCE: Duration = Duration::from_secs(90);

#[derive(clap::Args)]
pub struct Arguments {
    /// The plugin, as `plugin list` names it
    #[arg(required_unless_present = "cancel")]
    name: Option<String>,
    /// Replay all from this slot, whether or not the plugin missed it
    #[arg(long, value_name = "N")]
    from_slot: Option<Slot>,
    /// The last slot of that range [default: the newest]
    #[arg(long, value_name = "N", requires = "from_slot")]
    to_slot: Option<Slot>,
    /// Return only when the replay is over, and fail if the plugin's gaps stay open
    #[arg(long)]
    wait: bool,
    /// Give up all replays that are not done
    #[arg(long, conflicts_with_all = ["name", "from_slot", "wait"])]
    cancel: bool,
    #[command(flatten)]
    target: Target,
}

pub async fn run(arguments: Arguments) -> anyhow::Result<()> {
    let Arguments { name, from_slot, to_slot, wait, target, .. } = arguments;
    let Some(name) = name else { return cancel(target).await };
    let (range, path) = (ReplayRequest { from_slot, to_slot }, ["plugins", &name, "replay"]);
    let replay: Replay =
        target.daemon.call(Method::POST, &path, |request| request.query(&range)).await?;
    target.output.show(&replay, |out| {
        write_replay(out, &replay)?;
        if replay.slots == 0 {
            writeln!(out, "{name} has missed no slot; --from-slot N replays a range all the same")?;
        }
        Ok(())
    })?;
    match replay.from_slot.zip(replay.to_slot) {
        Some(slots) if wait => wait_for_replay(&target.daemon, &name, slots).await,
        _ => Ok(()),
    }
}

async fn cancel(Target { daemon, output }: Target) -> anyhow::Result<()> {
    let left: Replay = daemon.call(Method::DELETE, &["replays"], |request| request).await?;
    output.show(&left, |out| writeln!(out, "{} slots will not be replayed", left.slots))
}

async fn wait_for_replay(
    daemon: &Daemon,
    name: &str,
    (first, last): (Slot, Slot),
) -> anyhow::Result<()> {
    let (mut left, mut since) = (0, Instant::now());
    loop {
        let Status { slots_to_replay, gaps, last_error, .. } = daemon.get("status").await?;
        if slots_to_replay == 0 {
            let mut gaps =
                gaps.iter().filter(|gap| gap.reason == GapReason::Plugin && gap.scope == name);
            // One that reaches past the range may be open for its other slots.
            let failed = gaps.find(|gap| first <= gap.from_slot && gap.to_slot <= last);
            return failed.map_or(Ok(()), |gap| {
                Err(anyhow!("{name} failed again, so a gap stays open: {gap}"))
            });
        }
        if slots_to_replay != left {
            (left, since) = (slots_to_replay, Instant::now());
        }
        ensure!(
            since.elapsed() < PATIENCE,
            "the replay is stuck with {left} slots left, and the daemon keeps trying until `plugin replay --cancel`: {}",
            printable(last_error.as_deref().unwrap_or("a sink may be full"))
        );
        tokio::time::sleep(POLL).await;
    }
}

pub fn write_replay(out: &mut dyn Write, replay: &Replay) -> io::Result<()> {
    match replay.from_slot.zip(replay.to_slot) {
        Some((first, last)) => {
            writeln!(out, "replaying {} slots between {first} and {last}", replay.slots)
        }
        None => writeln!(out, "there is nothing to replay"),
    }
}
