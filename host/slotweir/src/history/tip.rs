//! A range whose last slot the chain may not have reached.

use std::time::{Duration, Instant};

use anyhow::{bail, ensure};
use slotweir_chain::Slot;
use slotweir_history::History;

/// A last slot this near the tip is waited for. One further off is more likely a slip.
const MAX_SLOTS_AWAITED: u64 = 1000;
const POLL: Duration = Duration::from_millis(400);

/// Returns once `last` is history, and fails if that is not about to happen. The chain may stand
/// still for `patience`.
pub async fn await_history(
    history: &History,
    last: Slot,
    patience: Duration,
) -> anyhow::Result<()> {
    let Some(mut tip) = history.tip().await? else {
        // Any other fault may pass, and is the run's to report.
        ensure!(
            !matches!(history.block_from(last).await, Ok(None)),
            "the archive neither has slot {last} nor proves it skipped: end the range sooner, or give --rpc"
        );
        return Ok(());
    };
    ensure!(
        last <= tip + MAX_SLOTS_AWAITED,
        "slot {last} is not history yet: the chain is at slot {tip}"
    );
    if tip < last {
        tracing::info!("waiting for slot {last}; the chain is at slot {tip}");
    }
    let mut moved_at = Instant::now();
    while tip < last {
        tokio::time::sleep(POLL).await;
        match history.tip().await {
            Ok(Some(newer)) if newer > tip => (tip, moved_at) = (newer, Instant::now()),
            _ if moved_at.elapsed() < patience => {}
            Ok(_) => {
                bail!("slot {last} is not history yet, and the chain stands still at slot {tip}")
            }
            Err(error) => return Err(error),
        }
    }
    Ok(())
}
