//! What a range would cost, from the archive's index and RPC's lists alone.

use std::{iter::Sum, ops::Range};

use futures_util::{StreamExt, TryStreamExt, stream};
use slotweir_chain::Slot;

use crate::{History, block::is_absence, history::Stretch, place::Place};

const STRETCHES_AT_ONCE: usize = 8;

#[derive(Debug, Clone, Copy, Default)]
pub struct Cost {
    pub disk_bytes: u64,
    pub download_bytes: u64,
    pub download_requests: u64,
    pub block_calls: u64,
    /// One for each archived block that RPC has too. In files on disk, skipped slots count as well.
    pub time_calls: u64,
    pub slots_nowhere: u64,
}

impl History {
    pub async fn cost(&self, slots: Range<Slot>) -> anyhow::Result<Cost> {
        let timed_from = self.first_timed_slot().await?;
        let costs = stream::iter(self.stretches(slots, None).await)
            .map(|stretch| self.cost_of(stretch, timed_from))
            .buffered(STRETCHES_AT_ONCE);
        Ok(costs.try_collect::<Vec<_>>().await?.into_iter().sum())
    }

    async fn cost_of(&self, stretch: Stretch, timed_from: Slot) -> anyhow::Result<Cost> {
        let Stretch { slots, is_rpc_first } = stretch;
        let mut places = self.archives().await?.to_vec();
        if let Some(rpc) = self.rpc_place() {
            places.insert(if is_rpc_first { 0 } else { places.len() }, rpc);
        }
        for place in places {
            let cost = match &place {
                Place::Local(local) => local.bytes_of(slots.clone()).map(|disk_bytes| {
                    let time_calls = slots.end.saturating_sub(slots.start.max(timed_from));
                    Cost { disk_bytes, time_calls, ..Cost::default() }
                }),
                Place::Remote(remote) => remote.cost(slots.clone(), timed_from).await,
                Place::Rpc(rpc, commitment) => {
                    match rpc.blocks(slots.start, slots.end - 1, *commitment).await?.len() as u64 {
                        0 => continue,
                        block_calls => Ok(Cost { block_calls, ..Cost::default() }),
                    }
                }
            };
            if !cost.as_ref().is_err_and(is_absence) {
                return cost.map_err(|error| error.context(place.to_string()));
            }
        }
        Ok(Cost { slots_nowhere: slots.end - slots.start, ..Cost::default() })
    }
}

impl Sum for Cost {
    fn sum<I: Iterator<Item = Self>>(costs: I) -> Self {
        costs.fold(Self::default(), |a, b| Self {
            disk_bytes: a.disk_bytes + b.disk_bytes,
            download_bytes: a.download_bytes + b.download_bytes,
            download_requests: a.download_requests + b.download_requests,
            block_calls: a.block_calls + b.block_calls,
            time_calls: a.time_calls + b.time_calls,
            slots_nowhere: a.slots_nowhere + b.slots_nowhere,
        })
    }
}
