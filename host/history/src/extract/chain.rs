//! Takes blocks strictly in chain order, so that everything before `next` is written or skipped.

use std::{
    cell::RefCell,
    ops::Range,
    sync::{Arc, atomic::Ordering::Relaxed},
};

use anyhow::{Context, anyhow, ensure};
use arrow_array::RecordBatch;
use futures_util::{FutureExt, future::BoxFuture};
use parking_lot::Mutex;
use slotweir_chain::{BlockInfo, Slot, car, json};
use slotweir_sources::Wire;
use tokio::sync::{Semaphore, mpsc::Sender};

use super::{
    Progress,
    seams::{BrokenChain, Link},
    tables::{self, Builder},
    writer::Step,
};
use crate::{Block, Consumer, History, task::ahead};

thread_local! {
    static READERS: RefCell<(json::Reader, car::Reader)> = RefCell::default();
}

pub struct Chain<'a> {
    pub history: &'a History,
    pub progress: &'a Progress,
    pub workers: Arc<Semaphore>,
    pub writer: Sender<Step>,
    pub end: Slot,
    /// The first block of a file that starts at `end`, and what it names as its parent.
    pub successor: Option<(Slot, Link)>,
    pub state: Mutex<State>,
}

pub struct State {
    pub next: Slot,
    pub last: Option<Link>,
    pub broken: Option<BrokenChain>,
}

impl Chain<'_> {
    /// Nothing more will be taken.
    pub fn is_stopped(&self) -> bool {
        self.state.lock().broken.is_some() || self.writer.is_closed()
    }

    /// Moves on to `next` by way of `block`, which is `is_taken` or else lies beyond.
    fn advance(&self, block: &BlockInfo, is_taken: bool) -> bool {
        let mut state = self.state.lock();
        let next = self.end.min(block.slot + u64::from(is_taken));
        let last = if is_taken { Some(Link::to(block)) } else { state.last };
        let backwards = state.last.map(|last| last.precedes(block.slot, Link::to_parent_of(block)));
        let forwards = last.zip(self.successor).filter(|_| next == self.end);
        let forwards = forwards.map(|(last, (slot, parent))| last.precedes(slot, parent));
        if let Some(broken) = backwards.into_iter().chain(forwards).find_map(Result::err) {
            state.broken = Some(broken);
            return false;
        }
        self.progress.slots.fetch_add(next.saturating_sub(state.next), Relaxed);
        (state.next, state.last) = (next.max(state.next), last);
        true
    }
}

impl Consumer for Chain<'_> {
    type Decoded = (BlockInfo, [RecordBatch; 3]);

    fn owed(&self, slots: Range<Slot>) -> Vec<Range<Slot>> {
        let owed = self.state.lock().next.max(slots.start)..slots.end;
        Vec::from_iter(Some(owed).filter(|owed| !owed.is_empty() && !self.is_stopped()))
    }

    fn decode(&self, block: Block) -> BoxFuture<'static, anyhow::Result<Self::Decoded>> {
        let workers = Arc::clone(&self.workers);
        let work = async move {
            let _worker = workers.acquire().await?;
            tokio::task::spawn_blocking(move || read(&block)).await?
        };
        ahead(work).boxed()
    }

    async fn accept(&self, (mut block, rows): Self::Decoded) -> anyhow::Result<()> {
        let State { next, last, .. } = *self.state.lock();
        if block.slot < next {
            return Ok(());
        }
        ensure!(
            block.parent < next || block.slot == 0,
            "it lacks slot {}, the parent of slot {}",
            block.parent,
            block.slot
        );
        if block.parent_hash.is_none() {
            block.parent_hash = match last {
                Some(last) => last.hash.filter(|_| last.slot == block.parent),
                None => self.history.block_from(block.parent).await?.and_then(|parent| parent.hash),
            };
            if block.parent_hash.is_none() && last.is_none() {
                tracing::warn!(
                    "no place has slot {}, so the previous hash of slot {} is null",
                    block.parent,
                    block.slot
                );
            }
        }
        // The room comes first, so that being cancelled cannot part the state from the files.
        let room = self.writer.reserve().await.map_err(|_| anyhow!("the writer has stopped"))?;
        ensure!(self.advance(&block, true), "the chain is broken");
        self.progress.transactions.fetch_add(rows[2].num_rows() as u64, Relaxed);
        room.send(Step::Block(block, tables::with_header(rows, &block).into()));
        Ok(())
    }

    fn linked(&self, block: BlockInfo) {
        let next = self.state.lock().next;
        if block.parent < next {
            self.advance(&block, false);
        }
    }
}

fn read(block: &Block) -> anyhow::Result<(BlockInfo, [RecordBatch; 3])> {
    let mut builder = Builder::default();
    let read = READERS.with_borrow_mut(|(json, car)| match block.wire {
        Wire::Car => car.read(&block.payload, &mut builder),
        _ => json.read(&block.payload, Some(block.slot), &mut builder),
    });
    read.context("its block cannot be read")?;
    Ok((block.info(builder.notice)?, builder.finish(block.slot)))
}
