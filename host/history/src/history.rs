//! The places that have blocks, and which of them to ask first.

use std::{
    ops::Range,
    time::{Duration, Instant},
};

use anyhow::Context;
use futures_util::StreamExt;
use parking_lot::Mutex;
use slotweir_chain::{BlockInfo, Commitment, SLOTS_IN_EPOCH, Slot};
use slotweir_sources::{RpcClient, RpcError};
use tokio::sync::OnceCell;

use crate::{
    ArchiveConfig, Block, UseArchive,
    archive::{Local, Remote, SLOTS_IN_PAGE},
    block::{Blocks, is_absence},
    cluster::Cluster,
    place::{MAX_RPC_BLOCKS_AHEAD, Place},
    task::ahead,
};

/// Under `auto`, RPC goes first for this many slots below the tip.
const RECENT_SLOTS: u64 = 10_000;
const TIP_LIFETIME: Duration = Duration::from_mins(1);

pub struct History {
    pub(crate) rpc: Option<RpcClient>,
    pub(crate) commitment: Commitment,
    pub(crate) config: ArchiveConfig,
    pub(crate) usage: UseArchive,
    pub(crate) cluster: OnceCell<Cluster>,
    /// Opened when first wanted, so that a daemon that needs no archive asks nothing about one.
    archives: OnceCell<Vec<Place>>,
    last_tip: Mutex<Option<(Instant, Slot)>>,
}

/// Slots that are all asked of the same places in the same order.
pub(crate) struct Stretch {
    pub slots: Range<Slot>,
    pub is_rpc_first: bool,
}

impl History {
    /// `usage` holds where the config says nothing.
    pub fn new(
        config: ArchiveConfig,
        usage: UseArchive,
        rpc: Option<RpcClient>,
        commitment: Commitment,
    ) -> anyhow::Result<Self> {
        config.check()?;
        let (usage, (cluster, archives, last_tip)) =
            (config.usage.unwrap_or(usage), Default::default());
        Ok(Self { rpc, commitment, config, usage, cluster, archives, last_tip })
    }

    /// The newest slot that RPC has, if there is an endpoint.
    pub async fn tip(&self) -> anyhow::Result<Option<Slot>> {
        let Some(rpc) = &self.rpc else { return Ok(None) };
        let tip = rpc.slot(self.commitment).await.context("RPC does not give its slot")?;
        *self.last_tip.lock() = Some((Instant::now(), tip));
        Ok(Some(tip))
    }

    /// An epoch is published after it ends, so work near the tip never waits on the public archive.
    pub(crate) async fn may_have(&self, place: &Place, slot: Slot) -> bool {
        if !place.is_public() {
            return true;
        }
        let last = self.last_tip.lock().filter(|(at, _)| at.elapsed() < TIP_LIFETIME);
        let tip = match last {
            Some((_, tip)) => Ok(Some(tip)),
            None => self.tip().await,
        };
        tip.is_ok_and(|tip| tip.is_none_or(|tip| slot / SLOTS_IN_EPOCH < tip / SLOTS_IN_EPOCH))
    }

    pub(crate) fn rpc_place(&self) -> Option<Place> {
        self.rpc.clone().map(|rpc| Place::Rpc(rpc, self.commitment))
    }

    pub(crate) async fn archives(&self) -> anyhow::Result<&[Place]> {
        if self.usage == UseArchive::Never {
            return Ok(&[]);
        }
        let open = async || {
            let (cluster, config) = (self.cluster().await?, &self.config);
            if let Some(reason) = cluster.mismatch() {
                if config.is_named() {
                    tracing::warn!("{reason}, so it is not used");
                }
                return anyhow::Ok(Vec::new());
            }
            let mut places = Vec::from_iter(config.directory.clone().map(Local).map(Place::Local));
            if config.url.is_some() || !matches!(cluster, Cluster::Untold) {
                places.push(Place::Remote(Remote::new(config).context("the archive")?.into()));
            }
            Ok(places)
        };
        Ok(self.archives.get_or_try_init(open).await?)
    }

    /// No stretch crosses a page of the archive's index, and so none crosses an epoch.
    pub(crate) async fn stretches(
        &self,
        slots: Range<Slot>,
        tip: Option<Slot>,
    ) -> impl Iterator<Item = Stretch> + use<> {
        let rpc_first_from = match (self.usage, tip) {
            (UseArchive::Never, _) => 0,
            (UseArchive::Always, _) => Slot::MAX,
            (UseArchive::Auto, Some(tip)) => (tip + 1).saturating_sub(RECENT_SLOTS),
            (UseArchive::Auto, None) => match self.tip().await {
                Ok(Some(tip)) => (tip + 1).saturating_sub(RECENT_SLOTS),
                _ => Slot::MAX,
            },
        };
        let mut next = slots.start;
        std::iter::from_fn(move || {
            let (start, is_rpc_first) = (next, next >= rpc_first_from);
            let end = if is_rpc_first { slots.end } else { slots.end.min(rpc_first_from) };
            next = end.min((start + 1).next_multiple_of(SLOTS_IN_PAGE));
            (start < slots.end).then_some(Stretch { slots: start..next, is_rpc_first })
        })
    }

    /// The first block at or after `slot`, from a place that can prove that none comes sooner.
    pub async fn block_from(&self, slot: Slot) -> anyhow::Result<Option<BlockInfo>> {
        let mut failure = None;
        for place in self.rpc_place().iter().chain(self.archives().await?) {
            match place.first_from(slot).await {
                Ok(Some(block)) if block.parent < slot || block.slot == slot => {
                    return Ok(Some(block));
                }
                Err(error) if !is_absence(&error) => {
                    let error = error.context(place.to_string());
                    // Files on disk must be enough on a machine with no way out.
                    if place.is_public() && self.config.directory.is_some() {
                        tracing::warn!("{error:#}");
                    } else {
                        failure = failure.or(Some(error));
                    }
                }
                _ => {}
            }
        }
        failure.map_or(Ok(None), Err)
    }

    /// RPC is asked for no time below this slot.
    pub(crate) async fn first_timed_slot(&self) -> anyhow::Result<Slot> {
        let Some(rpc) = &self.rpc else { return Ok(Slot::MAX) };
        match rpc.first_available_block().await {
            Err(RpcError::Refused(_)) => Ok(0),
            first => first.context("RPC does not give its first block"),
        }
    }

    /// The archive's times can be two minutes off.
    pub(crate) fn with_rpc_times<'a>(&self, blocks: Blocks<'a>, from: Slot) -> Blocks<'a> {
        let Some(rpc) = self.rpc.clone() else { return blocks };
        let calls = rpc.concurrency().min(MAX_RPC_BLOCKS_AHEAD);
        let timed = blocks.map(move |block| {
            let rpc = rpc.clone();
            ahead(async move {
                let mut block @ Block { slot, .. } = block?;
                if slot >= from {
                    let time = rpc.block_time(slot).await;
                    block.time =
                        time.with_context(|| format!("RPC does not give the time of slot {slot}"))?;
                }
                Ok(block)
            })
        });
        timed.buffered(calls).boxed()
    }
}
