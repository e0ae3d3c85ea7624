//! Carries out the cursor's requests. Repair, refill and replay are one job: fetch a range of
//! slots, and run it through the workers in order.

use std::{collections::BTreeSet, ops::Range, sync::Arc, time::Duration};

use anyhow::Context;
use futures_util::{StreamExt, stream};
use slotweir_chain::{Commitment, Slot};
use slotweir_runtime::PluginSet;
use slotweir_sources::{RpcClient, RpcError};
use slotweir_support::unix_micros;
use tokio::sync::oneshot;

use crate::{
    cursor::{Debt, Job, Request},
    pipeline::Shared,
    plugins::ObjectId,
    queue::Fetched,
    sequencer::audience,
};

const SLOTS_LISTED_AT_ONCE: u64 = 1024;
/// Asking for so few blocks outright costs no more than listing them first.
const SLOTS_NOT_WORTH_LISTING: u64 = 4;
/// Each holds up to about 10 MB while it waits for its turn.
const MAX_BLOCKS_AHEAD: usize = 8;
/// A job then ends, and the cursor decides when to try again.
const MAX_FAILURES_IN_A_ROW: u32 = 8;
const ROOM_POLL: Duration = Duration::from_millis(20);

pub async fn serve(request: Request, shared: Arc<Shared>, rpc: RpcClient) {
    let commitment = shared.settings.commitment;
    match request {
        Request::Tip => match rpc.slot(commitment).await {
            Ok(slot) => shared.with_sequencer(|sequencer| sequencer.cursor.tip(slot)),
            Err(error) => shared.note_error(format!("RPC does not give its slot: {error}")),
        },
        Request::Header(slot) => {
            let header = rpc
                .header(slot, commitment)
                .await
                .ok()
                .map(|header| (header.time, header.signatures));
            shared.with_sequencer(|sequencer| sequencer.cursor.header(slot, header));
        }
        Request::Blocks(job) => {
            let mut run = Run { shared: &shared, rpc: &rpc, commitment, job: &job, earlier: None };
            if let Err(error) = run.all().await {
                shared.note_error(format!(
                    "cannot fetch slots {} to {}: {error:#}",
                    job.slots.start,
                    job.slots.end - 1
                ));
            }
            shared.with_sequencer(|sequencer| sequencer.cursor.job_ended(job.id));
        }
    }
}

struct Run<'a> {
    shared: &'a Shared,
    rpc: &'a RpcClient,
    commitment: Commitment,
    job: &'a Job,
    /// The earlier set that a replay compiled last, if it could.
    earlier: Option<(ObjectId, Option<Arc<PluginSet>>)>,
}

impl Run<'_> {
    async fn all(&mut self) -> anyhow::Result<()> {
        let Range { start: mut next, end } = self.job.slots;
        let mut first_error = None;
        while next < end {
            let part = next..end.min(next + SLOTS_LISTED_AT_ONCE);
            let mut slots = match part.end - part.start {
                ..=SLOTS_NOT_WORTH_LISTING => part.clone().collect(),
                _ => self.rpc.blocks(part.start, part.end - 1, self.commitment).await?,
            };
            next = part.end;
            if slots.is_empty() && next < end {
                // The node does not keep this far back, and says where it starts.
                let first = self.rpc.first_block_from(next, self.commitment).await?;
                next = first.unwrap_or(end).min(end - 1);
            }
            // A list may leave out blocks, and the last slot is most often a known block's parent.
            if part.end == end && slots.last() != Some(&(end - 1)) {
                slots.push(end - 1);
            }
            self.blocks(slots, &mut first_error).await?;
        }
        if self.is_owed(end - 1) {
            let proved = self.prove_end(end).await;
            first_error = first_error.or(proved.err());
        }
        first_error
            .filter(|_| {
                self.job
                    .slots
                    .clone()
                    .rev()
                    .take(SLOTS_LISTED_AT_ONCE as usize)
                    .any(|slot| self.is_owed(slot))
            })
            .map_or(Ok(()), Err)
    }

    /// An error in one block does not keep back the others.
    async fn blocks(
        &mut self,
        slots: Vec<Slot>,
        first_error: &mut Option<anyhow::Error>,
    ) -> anyhow::Result<()> {
        let (shared, rpc, commitment, job) = (self.shared, self.rpc, self.commitment, self.job);
        let programs: BTreeSet<_> = shared.queue.generations().newest().set.programs().collect();
        let programs = &programs;
        let owed = slots.into_iter().filter(move |&slot| is_owed(shared, job, slot));
        let fetches = stream::iter(owed)
            .map(|slot| async move { (slot, rpc.block(slot, commitment, programs).await) });
        let (mut answers, mut failures) =
            (fetches.buffered(rpc.concurrency().min(MAX_BLOCKS_AHEAD)), 0);
        while let Some((slot, answer)) = answers.next().await {
            let is_absent = matches!(answer, Err(RpcError::Absent));
            let outcome = match answer {
                Ok(payload) => self.decode(slot, payload).await,
                Err(error) => Err(error.into()),
            };
            match outcome.with_context(|| format!("slot {slot}")) {
                Ok(()) => failures = 0,
                Err(error) if failures == MAX_FAILURES_IN_A_ROW => return Err(error),
                Err(error) => {
                    failures += u32::from(!is_absent);
                    if !is_absent || first_error.is_none() {
                        *first_error = Some(error);
                    }
                }
            }
        }
        Ok(())
    }

    async fn decode(&mut self, slot: Slot, payload: bytes::Bytes) -> anyhow::Result<()> {
        let (received_at, debt) = (unix_micros(), &self.job.debt);
        // A repair is owed to all sinks, and fares as live events do. The others can wait.
        while *debt != Debt::blocks()
            && !self.shared.with_sequencer(|sequencer| sequencer.outlets.has_room(audience(debt)))
        {
            tokio::time::sleep(ROOM_POLL).await;
        }
        let is_replay = *debt == Debt::replay();
        let generation =
            self.shared.queue.generations().of(if is_replay { Slot::MAX } else { slot }).clone();
        let earlier = if is_replay { self.earlier_set(slot, generation.id) } else { None };
        let (done, outcome) = oneshot::channel();
        self.shared.queue.push_fetched(Fetched {
            job: self.job.clone(),
            slot,
            payload,
            received_at,
            generation,
            earlier,
            done,
        });
        outcome.await?
    }

    fn earlier_set(&mut self, slot: Slot, current: ObjectId) -> Option<Arc<PluginSet>> {
        let id = self
            .shared
            .with_sequencer(|sequencer| sequencer.decoded_by.get(&slot).copied())
            .filter(|id| *id != current)?;
        if self.earlier.as_ref().is_none_or(|(known, _)| *known != id) {
            let set = tokio::task::block_in_place(|| self.shared.library.revive(id));
            let set = set.inspect_err(|error| {
                self.shared
                    .note_error(format!("slot {slot} is replayed without retractions: {error:#}"))
            });
            self.earlier = Some((id, set.ok()));
        }
        self.earlier.as_ref()?.1.clone()
    }

    /// If the range ends in skipped slots, only the block after it can prove them.
    async fn prove_end(&self, end: Slot) -> anyhow::Result<()> {
        let slot = self
            .rpc
            .first_block_from(end, self.commitment)
            .await?
            .context("no later block proves the last slots skipped")?;
        let header = self.rpc.header(slot, self.commitment).await?;
        self.shared
            .with_sequencer(|sequencer| sequencer.cursor.linked(self.job, slot, header.parent));
        Ok(())
    }

    fn is_owed(&self, slot: Slot) -> bool {
        is_owed(self.shared, self.job, slot)
    }
}

fn is_owed(shared: &Shared, job: &Job, slot: Slot) -> bool {
    shared.with_sequencer(|sequencer| {
        !sequencer.cursor.ledger().owing(&job.debt, slot..slot + 1).is_empty()
    })
}
