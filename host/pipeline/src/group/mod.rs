//! What stands in for the cursor when the source is Kafka. The publisher has settled the slots, so
//! a member only follows offsets and markers, partition by partition.

mod partition;
#[cfg(test)]
mod tests;

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
    time::{Duration, Instant},
};

use slotweir_chain::{Commitment, Slot};
use slotweir_events::{
    self as events, Envelope, Gap, InvalidEnvelope, Marker, Origin, Stamp, State,
};
use slotweir_runtime::{Item, PluginSet, Trouble};
use slotweir_sources::{Acknowledged, Assignment, Frame, Intake, Position, SessionId, Signal};

use self::partition::Partition;
use crate::{
    cursor::{Ending, Event, Output, Rows},
    pipeline::Shared,
    queue::WorkQueue,
    sequencer::Sequencer,
};

const MAX_PROPOSALS: usize = 16;

/// What a worker learnt of a record before it decoded it.
pub struct Record {
    envelope: Result<Option<Envelope>, InvalidEnvelope>,
    pub set: Arc<PluginSet>,
}

impl Record {
    /// A replay is for the newest plugins, whichever its slot was pinned to.
    pub fn open(frame: &Frame, pinned: Arc<PluginSet>, queue: &WorkQueue) -> Box<Self> {
        let envelope = Envelope::read(&frame.payload);
        let set = match &envelope {
            Ok(Some(envelope)) if envelope.stamp.origin == Origin::Replay => {
                Arc::clone(&queue.generations().newest().set)
            }
            _ => pinned,
        };
        Box::new(Self { envelope, set })
    }
}

struct Lease {
    number: u32,
    /// As its last marker said.
    count: u32,
    state: Partition,
    /// Where the first record past the last wanted slot is. A later run goes on from there.
    stopped_at: Option<Option<Position>>,
    progressed_at: Instant,
}

/// Positions that may be committed once each sink has acknowledged its token.
struct Proposal {
    tokens: Vec<u64>,
    losses: u64,
    positions: BTreeMap<SessionId, Position>,
}

#[derive(Default)]
pub struct Group {
    pub to_slot: Option<Slot>,
    leases: BTreeMap<SessionId, Lease>,
    pub outputs: Vec<Output>,
    proposals: VecDeque<Proposal>,
    acknowledged: BTreeMap<SessionId, Position>,
}

impl Group {
    pub fn assigned(&mut self, Assignment { session, partition, position }: Assignment) {
        let state = Partition::resume(position.as_ref());
        state.gaps().for_each(|gap| tracing::warn!(partition, "gap open: {gap}"));
        let lease = Lease {
            number: partition,
            count: partition + 1,
            state,
            stopped_at: None,
            progressed_at: Instant::now(),
        };
        self.leases.insert(session, lease);
    }

    pub fn revoked(&mut self, session: SessionId) {
        self.leases.remove(&session);
    }

    /// `items` are absent if the record could not be read. False if it is lost for any reason.
    pub fn received(&mut self, frame: &Frame, record: Record, items: Option<Vec<Item>>) -> bool {
        let (Some(lease), Some(offset)) = (self.leases.get_mut(&frame.session), frame.offset)
        else {
            return true;
        };
        let (Ok(envelope), Some(items)) = (record.envelope, items) else {
            lease.state.advance(offset);
            lease.state.lose();
            return false;
        };
        // Another publisher's update does not tell its commitment, so it gets the least.
        let plain = Stamp {
            commitment: Commitment::Processed,
            received_at: Some(frame.received_at),
            ..Stamp::default()
        };
        let (stamp, index, marker) = match envelope {
            Some(Envelope { stamp, tx_index, marker }) => (stamp, Some(tx_index), marker),
            None => (plain, None, None),
        };
        let slot = marker.as_ref().map_or(frame.slot, |marker| marker.state.slot());
        let is_wanted = self.to_slot.is_none_or(|last| slot <= last);
        if !is_wanted && lease.stopped_at.is_none() {
            lease.stopped_at = Some(lease.state.position());
        }
        lease.state.advance(offset);
        let (mut states, known_gaps) = (Vec::new(), lease.state.gaps().count());
        if let Some(marker) = marker {
            lease.follow(marker, &stamp, &record.set, is_wanted.then_some(&mut states));
        }
        for item in items.into_iter().filter(|_| is_wanted) {
            let Item::Transaction { mut rows, troubles, .. } = item else { continue };
            for trouble in troubles {
                if let Trouble::Failed(plugin) = trouble {
                    lease.state.blame(&plugin, slot, stamp.revision, &mut states);
                }
            }
            rows.index = index.unwrap_or(rows.index);
            if !rows.is_empty() {
                self.outputs.push(Output {
                    event: Event::Rows(Rows::Transaction(rows)),
                    stamp,
                    only: None,
                });
            }
        }
        for gap in lease.state.gaps().skip(known_gaps) {
            tracing::warn!(partition = lease.number, "gap open: {gap}");
        }
        let stamp = Stamp {
            partition: Some(events::Partition { number: lease.number, of: lease.count }),
            ..stamp
        };
        self.outputs.extend(states.into_iter().map(|state| Output {
            event: Event::State(state),
            stamp,
            only: None,
        }));
        true
    }

    /// No partition has an earlier slot to come, but for repairs.
    pub fn oldest_live(&self) -> Option<Slot> {
        self.leases.values().map(|lease| lease.state.marked).min().flatten()
    }

    pub fn tip(&self) -> Option<Slot> {
        self.leases.values().filter_map(|lease| lease.state.marked).max()
    }

    pub fn complete_through(&self) -> Option<Slot> {
        self.leases.values().map(|lease| lease.state.complete_through()).min().flatten()
    }

    pub fn gaps(&self) -> Vec<Gap> {
        let mut gaps =
            Vec::from_iter(self.leases.values().flat_map(|lease| lease.state.gaps()).cloned());
        gaps.sort_by_key(|gap| (gap.from_slot, gap.scope.clone(), gap.to_slot));
        gaps.dedup();
        gaps
    }

    pub fn dismiss(&mut self, slot: Slot) -> Vec<Gap> {
        self.leases.values_mut().flat_map(|lease| lease.state.dismiss(slot)).collect()
    }

    /// `None` while there is no last slot, or something may yet come.
    pub fn ending(&self, give_up_after: Duration) -> Option<Ending> {
        let last = self.to_slot.filter(|_| !self.leases.is_empty())?;
        let mut ending = Ending::Complete;
        for Lease { state, progressed_at, .. } in self.leases.values() {
            let is_published = state.published_through() >= Some(last);
            let is_stuck = state.marked >= Some(last) && progressed_at.elapsed() >= give_up_after;
            (is_published || is_stuck).then_some(())?;
            if !is_published || state.gaps().any(|gap| gap.from_slot <= last) {
                ending = Ending::WithGaps;
            }
        }
        Some(ending)
    }

    fn positions(&self) -> BTreeMap<SessionId, Position> {
        let position =
            |lease: &Lease| lease.stopped_at.clone().unwrap_or_else(|| lease.state.position());
        self.leases
            .iter()
            .filter_map(|(session, lease)| Some((*session, position(lease)?)))
            .collect()
    }
}

impl Lease {
    /// With no `out`, the marker is past the last wanted slot and only tells how far all has come.
    fn follow(
        &mut self,
        marker: Marker,
        stamp: &Stamp,
        set: &PluginSet,
        out: Option<&mut Vec<State>>,
    ) {
        let before = (self.state.published_through(), self.state.marked.is_some());
        self.count = marker.partitions.max(self.number + 1);
        let lacking = set.plugins().iter().filter(|plugin| {
            plugin
                .manifest
                .programs
                .iter()
                .any(|program| !marker.coverage.programs.contains(&program.id))
        });
        let uncovered = Vec::from_iter(lacking.map(|plugin| plugin.name()));
        match out {
            Some(out) => self.state.mark(marker, stamp, &uncovered, out),
            None => self.state.note_progress(&marker.state),
        }
        if before != (self.state.published_through(), self.state.marked.is_some()) {
            self.progressed_at = Instant::now();
        }
    }
}

impl Sequencer {
    pub fn gaps(&self) -> Vec<Gap> {
        [self.cursor.ledger().gaps.clone(), self.group.gaps()].concat()
    }

    /// A spool does not count: the partition's next reader may be on another machine.
    fn acknowledged(&mut self) -> Acknowledged {
        let confirmed = self.outlets.confirmed(false, &mut self.cursor);
        let is_delivered = self.is_delivered();
        let (group, outlets) = (&mut self.group, &self.outlets);
        group.proposals.retain(|proposal| proposal.losses == outlets.losses);
        if outlets.is_flushed() && self.cursor.outputs.is_empty() {
            group.proposals.truncate(MAX_PROPOSALS - 1);
            let positions = group.positions();
            group.proposals.push_back(Proposal {
                tokens: outlets.tokens(),
                losses: outlets.losses,
                positions,
            });
        }
        let is_confirmed = |proposal: &mut Proposal| {
            proposal.tokens.iter().zip(&confirmed).all(|(needed, got)| needed <= got)
        };
        while let Some(proposal) = group.proposals.pop_front_if(is_confirmed) {
            group.acknowledged = proposal.positions;
        }
        Acknowledged {
            positions: group.acknowledged.clone(),
            is_everything: is_delivered && group.proposals.is_empty(),
        }
    }
}

impl Intake for Shared {
    fn push(&self, signal: Signal) {
        self.queue.push(signal);
    }

    fn resume_from(&self) -> Option<Slot> {
        self.queue.resume_from()
    }

    fn acknowledged(&self) -> Acknowledged {
        self.with_sequencer(Sequencer::acknowledged)
    }
}
