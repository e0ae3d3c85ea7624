//! What stands in for the cursor when the source is Kafka. The publisher has settled the slots, so
//! a member only follows offsets and markers, partition by partition.

mod lease;
mod partition;
#[cfg(test)]
mod tests;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use slotweir_chain::Slot;
use slotweir_events::{Envelope, Gap, InvalidEnvelope, Origin};
use slotweir_runtime::{Item, PluginSet};
use slotweir_sources::{Acknowledged, Assignment, Frame, Position, SessionId};

use self::{lease::Lease, partition::Partition};
use crate::{
    cursor::{Ending, Output},
    outlets::Proposals,
    queue::WorkQueue,
    sequencer::Sequencer,
};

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
            Ok(Some(envelope)) if envelope.stamp.origin == Origin::Replay => queue.newest_set(),
            _ => pinned,
        };
        Box::new(Self { envelope, set })
    }
}

/// Where each partition stands.
type Standing = BTreeMap<SessionId, Partition>;

#[derive(Default)]
pub struct Group {
    pub to_slot: Option<Slot>,
    leases: BTreeMap<SessionId, Lease>,
    pub outputs: Vec<Output>,
    proposals: Proposals<Standing>,
}

impl Group {
    pub fn assigned(&mut self, Assignment { session, partition, position }: Assignment) {
        self.leases.insert(session, Lease::new(partition, position.as_ref(), self.to_slot));
    }

    pub fn revoked(&mut self, session: SessionId) {
        self.leases.remove(&session);
    }

    pub fn is_assigned(&self) -> bool {
        !self.leases.is_empty()
    }

    /// `items` are absent if the record could not be read. False if it is lost for any reason.
    pub fn received(&mut self, frame: &Frame, record: Record, items: Option<Vec<Item>>) -> bool {
        let (Some(lease), Some(offset)) = (self.leases.get_mut(&frame.session), frame.offset)
        else {
            return true;
        };
        let (Ok(envelope), Some(items)) = (record.envelope, items) else {
            lease.lose(offset);
            return false;
        };
        lease.read((frame, offset), envelope, &record.set, items, &mut self.outputs);
        true
    }

    pub fn awaits_commit(&self) -> bool {
        self.leases.values().any(Lease::awaits_commit)
    }

    pub fn committed(&mut self, session: SessionId) {
        if let Some(lease) = self.leases.get_mut(&session) {
            lease.committed(&mut self.outputs);
        }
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
        let mut worst = self.is_assigned().then_some(Ending::Complete)?;
        for lease in self.leases.values() {
            if lease.ending(give_up_after)? == Ending::WithGaps {
                worst = Ending::WithGaps;
            }
        }
        Some(worst)
    }

    fn standing(&self) -> Standing {
        self.leases.iter().filter_map(|(&id, lease)| Some((id, lease.standing()?))).collect()
    }

    /// Every sink has all that led to `standing`.
    fn acknowledge(&mut self, standing: Standing) {
        for (session, state) in standing {
            if let Some(lease) = self.leases.get_mut(&session) {
                lease.acknowledge(state);
            }
        }
    }

    fn positions_to_commit(&mut self) -> BTreeMap<SessionId, Position> {
        let leases = self.leases.iter_mut();
        leases.filter_map(|(&id, lease)| Some((id, lease.position_to_commit()?))).collect()
    }
}

impl Sequencer {
    /// A spool does not count: the partition's next reader may be on another machine.
    pub fn acknowledged(&mut self) -> Acknowledged {
        let tokens = self.outlets.confirmed(false, &mut self.cursor);
        let is_delivered = self.is_delivered();
        let (group, outlets) = (&mut self.group, &self.outlets);
        if outlets.is_flushed() && self.cursor.outputs.is_empty() {
            group.proposals.push(outlets, group.standing());
        }
        if let Some(standing) = group.proposals.confirm(outlets, &tokens) {
            group.acknowledge(standing);
        }
        Acknowledged {
            positions: group.positions_to_commit(),
            is_everything: is_delivered && group.proposals.is_empty(),
            is_awaited: group.awaits_commit(),
        }
    }
}
