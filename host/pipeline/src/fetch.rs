//! Carries out the cursor's requests. Repair, refill, replay and backfill are one job: fetch a range
//! of slots, decode its blocks side by side, and hand them to the cursor in order.

use std::{ops::Range, sync::Arc, time::Duration};

use futures_util::{FutureExt, future::BoxFuture};
use parking_lot::Mutex;
use slotweir_chain::{BlockInfo, Slot};
use slotweir_history::{Block, Consumer};
use slotweir_runtime::{Counts, Item, PluginSet};
use slotweir_support::unix_micros;
use tokio::sync::oneshot;

use crate::{
    cursor::{Debt, Job, Request},
    plugins::ObjectId,
    queue::Fetched,
    shared::Shared,
};

/// Beyond one for each worker, so that none idles while an earlier block is handed on.
const MAX_SPARE_BLOCKS: usize = 8;
const ROOM_POLL: Duration = Duration::from_millis(10);

/// What a worker made of a fetched block.
pub struct Decoded {
    pub fetched: Fetched,
    pub block: BlockInfo,
    pub items: Vec<Item>,
    pub counts: Counts,
}

pub async fn serve(request: Request, shared: Arc<Shared>) {
    let commitment = shared.settings.commitment;
    match (request, &shared.rpc) {
        (Request::Tip, Some(rpc)) => match rpc.slot(commitment).await {
            Ok(slot) => shared.with_sequencer(|sequencer| sequencer.cursor.tip(slot)),
            Err(error) => shared.note_error(format!("RPC does not give its slot: {error}")),
        },
        (Request::Header(slot), Some(rpc)) => {
            let header = rpc
                .header(slot, commitment)
                .await
                .ok()
                .map(|header| (header.time, header.signatures));
            shared.with_sequencer(|sequencer| sequencer.cursor.header(slot, header));
        }
        (Request::Tip | Request::Header(_), None) => {}
        (Request::Blocks(job), _) => {
            let run = Run { shared: &shared, job: &job, earlier: Mutex::default() };
            if let Err(error) = shared.history.fetch(&run.request(), &run).await {
                let Range { start, end } =
                    run.owed(job.slots.clone()).into_iter().next().unwrap_or(job.slots.clone());
                shared.note_error(format!("cannot fetch slots {start} to {}: {error:#}", end - 1));
            }
            shared.with_sequencer(|sequencer| sequencer.cursor.job_ended(job.id));
        }
    }
}

struct Run<'a> {
    shared: &'a Shared,
    job: &'a Job,
    earlier: Mutex<Option<Revived>>,
}

/// The earlier set that a replay compiled last, if it could.
struct Revived {
    id: ObjectId,
    set: Option<Arc<PluginSet>>,
}

impl Run<'_> {
    fn request(&self) -> slotweir_history::Request {
        let (shared, workers) = (self.shared, self.shared.settings.workers.get());
        let next = shared.with_sequencer(|sequencer| sequencer.cursor.ledger().next());
        // A last slot holds the cursor back, so it then says nothing of the tip.
        let is_following = |next: &Slot| shared.settings.to_slot.is_none_or(|last| *next <= last);
        slotweir_history::Request {
            slots: self.job.slots.clone(),
            tip: next.filter(is_following),
            programs: Some(shared.queue.newest_set().programs().collect()),
            window: workers + workers.min(MAX_SPARE_BLOCKS),
            is_strict: false,
        }
    }

    fn earlier_set(&self, slot: Slot, current: ObjectId) -> Option<Arc<PluginSet>> {
        let id = self
            .shared
            .with_sequencer(|sequencer| sequencer.decoded_by.get(&slot).copied())
            .filter(|id| *id != current)?;
        let mut earlier = self.earlier.lock();
        if earlier.as_ref().is_none_or(|known| known.id != id) {
            let set = tokio::task::block_in_place(|| self.shared.library.revive(id));
            let set = set.inspect_err(|error| {
                self.shared
                    .note_error(format!("slot {slot} is replayed without retractions: {error:#}"))
            });
            *earlier = Some(Revived { id, set: set.ok() });
        }
        earlier.as_ref()?.set.clone()
    }
}

impl Consumer for Run<'_> {
    type Decoded = Decoded;

    fn owed(&self, slots: Range<Slot>) -> Vec<Range<Slot>> {
        self.shared
            .with_sequencer(|sequencer| sequencer.cursor.ledger().owing(&self.job.debt, slots))
    }

    fn decode(&self, block: Block) -> BoxFuture<'static, anyhow::Result<Decoded>> {
        let (queue, is_replay) = (&self.shared.queue, self.job.debt == Debt::replay());
        let generation =
            queue.generations().of(if is_replay { Slot::MAX } else { block.slot }).clone();
        let earlier = if is_replay { self.earlier_set(block.slot, generation.id) } else { None };
        let (done, outcome) = oneshot::channel();
        let (job, received_at) = (self.job.clone(), unix_micros());
        queue.push_fetched(Fetched { job, block, received_at, generation, earlier }, done);
        outcome.map(|outcome| outcome?).boxed()
    }

    async fn accept(&self, decoded: Decoded) -> anyhow::Result<()> {
        let (shared, debt) = (self.shared, &self.job.debt);
        // A repair is owed to all sinks, and fares as live events do. The others can wait.
        while (*debt != Debt::blocks() || shared.settings.is_backfill)
            && !shared.with_sequencer(|sequencer| sequencer.outlets.has_room(debt.audience()))
        {
            tokio::time::sleep(ROOM_POLL).await;
        }
        shared.with_sequencer(|sequencer| sequencer.accept_fetched(decoded, &shared.queue));
        Ok(())
    }

    fn linked(&self, block: BlockInfo) {
        self.shared.with_sequencer(|sequencer| {
            sequencer.cursor.linked(self.job, block.slot, block.parent)
        });
    }
}
