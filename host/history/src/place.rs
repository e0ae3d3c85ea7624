//! One place that has blocks.

use std::{collections::BTreeSet, fmt, ops::Range, sync::Arc};

use anyhow::Context;
use futures_util::{StreamExt, stream};
use slotweir_chain::{BlockInfo, Commitment, Key, SLOTS_IN_EPOCH, Slot};
use slotweir_sources::{RpcClient, Wire};

use crate::{
    Block,
    archive::{Local, Remote},
    block::{Blocks, is_absence},
    task::ahead,
};

/// Asking for so few blocks outright costs no more than listing them first.
const SLOTS_NOT_WORTH_LISTING: u64 = 4;
/// Each holds up to about 10 MB while it waits for its turn.
pub const MAX_RPC_BLOCKS_AHEAD: usize = 8;

#[derive(Clone)]
pub enum Place {
    Local(Local),
    Remote(Arc<Remote>),
    Rpc(RpcClient, Commitment),
}

impl Place {
    pub fn is_archive(&self) -> bool {
        !matches!(self, Self::Rpc(..))
    }

    pub fn is_public(&self) -> bool {
        matches!(self, Self::Remote(remote) if remote.is_public)
    }

    /// `slots` lie within a stretch. `programs` is as in a [`Request`](crate::Request).
    pub async fn blocks<'a>(
        &self,
        slots: Range<Slot>,
        programs: Option<&BTreeSet<Key>>,
        is_owed: impl Fn(Slot) -> bool + Send + 'a,
    ) -> anyhow::Result<Blocks<'a>> {
        let (rpc, commitment) = match self {
            Self::Local(local) => return local.blocks(slots),
            Self::Remote(remote) => return remote.blocks(slots).await,
            Self::Rpc(rpc, commitment) => (rpc.clone(), *commitment),
        };
        let mut listed = match slots.end - slots.start {
            // Tables follow the tip, where a skipped slot is answered with "not yet" for a while.
            ..=SLOTS_NOT_WORTH_LISTING if programs.is_some() => slots.clone().collect(),
            _ => rpc.blocks(slots.start, slots.end - 1, commitment).await?,
        };
        // A list may leave out blocks, and the last slot is most often a known block's parent.
        if listed.last() != Some(&(slots.end - 1)) {
            listed.push(slots.end - 1);
        }
        let (programs, calls) = (Arc::new(programs.cloned()), rpc.concurrency());
        // A stream may settle some of them meanwhile, and each call costs.
        let owed = listed.into_iter().filter(move |&slot| is_owed(slot));
        let fetches = stream::iter(owed).map(move |slot| {
            let (rpc, programs) = (rpc.clone(), Arc::clone(&programs));
            ahead(async move {
                let payload = match &*programs {
                    Some(programs) => rpc.block(slot, commitment, programs).await,
                    None => rpc.whole_block(slot, commitment).await,
                };
                let payload = payload.with_context(|| format!("slot {slot}"))?;
                Ok(Block { slot, wire: Wire::Json, payload, time: None })
            })
        });
        Ok(fetches.buffered(calls.min(MAX_RPC_BLOCKS_AHEAD)).boxed())
    }

    /// The first block that this place has at or after `slot`. An archive looks one epoch ahead.
    pub async fn first_from(&self, slot: Slot) -> anyhow::Result<Option<BlockInfo>> {
        let next_epoch = (slot + 1).next_multiple_of(SLOTS_IN_EPOCH);
        for slots in [slot..next_epoch, next_epoch..next_epoch + SLOTS_IN_EPOCH] {
            let block = match self {
                Self::Local(local) => local.blocks(slots)?.next().await.transpose(),
                Self::Remote(remote) => remote.first(slots).await,
                Self::Rpc(rpc, commitment) => {
                    let Some(slot) = rpc.first_block_from(slot, *commitment).await? else { break };
                    return Ok(Some(rpc.block_info(slot, *commitment).await?));
                }
            };
            match block {
                Ok(Some(block)) => {
                    return block
                        .archived_info()
                        .inspect_err(|_| self.distrust(block.slot))
                        .map(Some);
                }
                Err(error) if matches!(self, Self::Remote(_)) || !is_absence(&error) => {
                    return Err(error);
                }
                _ => {}
            }
        }
        Ok(None)
    }

    /// What it gave for `slot` could not be read, so no copy of that may be given again.
    pub fn distrust(&self, slot: Slot) {
        if let Self::Remote(remote) = self {
            remote.forget(slot);
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Local(Local(folder)) => write!(f, "the archive in {}", folder.display()),
            Self::Remote(remote) => write!(f, "the archive at {}", remote.url()),
            Self::Rpc(..) => f.write_str("RPC"),
        }
    }
}
