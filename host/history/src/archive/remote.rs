//! Epochs on a server. Its index says where each slot lies, so only the wanted bytes are fetched.

use std::{
    collections::BTreeMap,
    ops::Range,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Context, ensure};
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use parking_lot::Mutex;
use slotweir_chain::{SLOTS_IN_EPOCH, Slot, car::MAX_SLOT_BYTES};
use slotweir_support::SecretUrl;

use super::{
    http::Server,
    kept::{Kept, Piece},
};
use crate::{
    ArchiveConfig, Block, Cost,
    block::{Absent, Blocks, is_absence},
    task::ahead,
};

/// The index is read this much at a time. It divides an epoch.
pub const SLOTS_IN_PAGE: u64 = 8000;
/// An offset of eight bytes and a length of four.
const RECORD_BYTES: u64 = 12;
const PAGE_BYTES: u64 = SLOTS_IN_PAGE * RECORD_BYTES;
/// Neighbouring blocks are fetched together, up to this much.
const SPAN_BYTES: u64 = 4 << 20;
/// How long an epoch that is not there goes unasked for.
const UNPUBLISHED_FOR: Duration = Duration::from_mins(10);

pub struct Remote {
    pub is_public: bool,
    server: Server,
    kept: Kept,
    downloads: usize,
    /// By its first slot.
    last_page: Mutex<Option<(Slot, Bytes)>>,
    unpublished: Mutex<BTreeMap<u64, Instant>>,
}

/// Where a slot's nodes lie in its epoch's file.
#[derive(Clone, Copy)]
struct Extent {
    slot: Slot,
    offset: u64,
    length: u64,
    is_kept: bool,
}

impl Remote {
    pub fn new(config: &ArchiveConfig) -> anyhow::Result<Self> {
        Ok(Self {
            is_public: config.url.is_none(),
            server: Server::new(config)?,
            kept: Kept::new(config),
            downloads: config.downloads(),
            last_page: Mutex::default(),
            unpublished: Mutex::default(),
        })
    }

    pub fn url(&self) -> &SecretUrl {
        self.server.url()
    }

    /// `slots` lie within a page.
    pub async fn blocks(self: &Arc<Self>, slots: Range<Slot>) -> anyhow::Result<Blocks<'static>> {
        let remote = Arc::clone(self);
        let downloads = stream::iter(spans(self.extents(slots).await?)).map(move |span| {
            let remote = Arc::clone(&remote);
            ahead(async move { remote.download(&span).await })
        });
        let blocks = downloads.buffered(self.downloads).flat_map(|blocks| match blocks {
            Ok(blocks) => stream::iter(blocks).map(Ok).boxed(),
            Err(error) => stream::iter([Err(error)]).boxed(),
        });
        Ok(blocks.boxed())
    }

    /// `slots` lie within an epoch.
    pub async fn first(&self, mut slots: Range<Slot>) -> anyhow::Result<Option<Block>> {
        while !slots.is_empty() {
            let page_end = slots.end.min((slots.start + 1).next_multiple_of(SLOTS_IN_PAGE));
            if let Some(first) = self.extents(slots.start..page_end).await?.get(..1) {
                return Ok(self.download(first).await?.pop());
            }
            slots.start = page_end;
        }
        Ok(None)
    }

    pub async fn cost(&self, slots: Range<Slot>, timed_from: Slot) -> anyhow::Result<Cost> {
        let cost = |span: Vec<Extent>| {
            let bytes = span.iter().map(|extent| extent.length).sum();
            let time_calls = span.iter().filter(|extent| extent.slot >= timed_from).count() as u64;
            match span[0].is_kept {
                true => Cost { disk_bytes: bytes, time_calls, ..Cost::default() },
                false => Cost {
                    download_bytes: bytes,
                    download_requests: 1,
                    time_calls,
                    ..Cost::default()
                },
            }
        };
        Ok(spans(self.extents(slots).await?).into_iter().map(cost).sum())
    }

    /// Either the block or the index was wrong.
    pub fn forget(&self, slot: Slot) {
        self.kept.remove(Piece::Block(slot));
        self.kept.remove(Piece::Page(slot - slot % SLOTS_IN_PAGE));
        *self.last_page.lock() = None;
    }

    async fn extents(&self, slots: Range<Slot>) -> anyhow::Result<Vec<Extent>> {
        let first = slots.start - slots.start % SLOTS_IN_PAGE;
        let page = self.page(first).await?;
        let records = (first..).zip(page.as_chunks::<{ RECORD_BYTES as usize }>().0);
        let mut extents = Vec::new();
        for (slot, &[offset @ .., a, b, c, d]) in records.filter(|(slot, _)| slots.contains(slot)) {
            let (offset, length) =
                (u64::from_le_bytes(offset), u32::from_le_bytes([a, b, c, d]).into());
            let is_sane = length <= MAX_SLOT_BYTES as u64 && offset.checked_add(length).is_some();
            ensure!(is_sane, "the index is damaged at slot {slot}");
            if length > 0 {
                extents.push(Extent {
                    slot,
                    offset,
                    length,
                    is_kept: self.kept.has(Piece::Block(slot), length),
                });
            }
        }
        Ok(extents)
    }

    async fn page(&self, first: Slot) -> anyhow::Result<Bytes> {
        let (epoch, start) = (first / SLOTS_IN_EPOCH, first % SLOTS_IN_EPOCH * RECORD_BYTES);
        let last = self.last_page.lock().clone().filter(|(slot, _)| *slot == first);
        if let Some(page) =
            last.map(|(_, page)| page).or_else(|| self.kept.get(Piece::Page(first), PAGE_BYTES))
        {
            return Ok(page);
        }
        let absent = || Absent(format!("it has no index of epoch {epoch}")).into();
        if self
            .unpublished
            .lock()
            .get(&epoch)
            .is_some_and(|since| since.elapsed() < UNPUBLISHED_FOR)
        {
            return Err(absent());
        }
        let name = format!("epoch-{epoch}-slot-ranges.raw");
        let page = match self.server.read(epoch, &name, start..start + PAGE_BYTES).await {
            Err(error) if is_absence(&error) => {
                self.unpublished.lock().insert(epoch, Instant::now());
                return Err(absent());
            }
            page => page?,
        };
        self.kept.put(Piece::Page(first), &page)?;
        *self.last_page.lock() = Some((first, page.clone()));
        Ok(page)
    }

    async fn download(&self, span: &[Extent]) -> anyhow::Result<Vec<Block>> {
        let (first, last) = (span[0], span[span.len() - 1]);
        if first.is_kept
            && let Some(bytes) = self.kept.get(Piece::Block(first.slot), first.length)
        {
            return Ok(vec![Block::archived(first.slot, bytes)]);
        }
        let epoch = first.slot / SLOTS_IN_EPOCH;
        let bytes = self
            .server
            .read(epoch, &format!("epoch-{epoch}.car"), first.offset..last.offset + last.length)
            .await;
        let mut bytes = bytes.with_context(|| format!("slots {} to {}", first.slot, last.slot))?;
        let block = |extent: &Extent| {
            let payload = bytes.split_to(extent.length as usize);
            self.kept.put(Piece::Block(extent.slot), &payload)?;
            Ok(Block::archived(extent.slot, payload))
        };
        span.iter().map(block).collect()
    }
}

/// Runs of extents that one request fetches. A kept one stands alone.
fn spans(extents: Vec<Extent>) -> Vec<Vec<Extent>> {
    let mut spans: Vec<Vec<Extent>> = Vec::new();
    for extent in extents {
        let takes_it = |span: &&mut Vec<Extent>| {
            let (first, last) = (span[0], span[span.len() - 1]);
            !(first.is_kept || extent.is_kept)
                && last.offset + last.length == extent.offset
                && extent.offset + extent.length - first.offset <= SPAN_BYTES
        };
        match spans.last_mut().filter(takes_it) {
            Some(span) => span.push(extent),
            None => spans.push(vec![extent]),
        }
    }
    spans
}
