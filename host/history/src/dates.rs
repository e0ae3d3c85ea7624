//! From a time to a slot. Slots have had several lengths, so only blocks can tell.

use anyhow::{Context, ensure};
use slotweir_chain::Slot;

use crate::{History, place::Place};

/// Decades away.
const BEYOND_ANY_TIP: Slot = 1 << 33;

impl History {
    /// The slot of the first block whose time is at least `time`, in Unix seconds.
    pub async fn slot_at(&self, time: i64) -> anyhow::Result<Slot> {
        let tip = self.tip().await?;
        // Where no place has blocks, this tells before the history from after it.
        let within = match (tip, self.archives().await?.first()) {
            (Some(tip), _) => tip,
            (None, Some(Place::Local(local))) => local.first_slot().await.unwrap_or(0),
            (None, _) => 0,
        };
        let (mut low, mut high, mut found) = (0, tip.map_or(BEYOND_ANY_TIP, |tip| tip + 1), None);
        while low < high {
            let middle = low.midpoint(high);
            match self.block_from(middle).await? {
                // The earliest blocks have no time.
                Some(block) if block.time < Some(time) => low = block.slot + 1,
                Some(block) => {
                    (high, found) =
                        (block.parent.min(middle) + u64::from(block.slot > 0), Some(block))
                }
                None if middle <= within => low = middle + 1,
                None => high = middle,
            }
        }
        let block = found.context("it is after the last block that the archive or RPC has")?;
        let is_first = block.slot == 0
            || self.block_from(block.parent).await?.is_some_and(|parent| parent.time < Some(time));
        ensure!(
            is_first,
            "the archive and RPC lack the blocks before slot {}, so its slot cannot be told",
            block.slot
        );
        Ok(block.slot)
    }
}
