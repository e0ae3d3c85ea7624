//! What only Kafka's topics carry: markers among the raw transactions, and each slot's statuses.

use std::{collections::BTreeMap, sync::Arc};

use slotweir_chain::{BlockInfo, Commitment, Slot, SlotStatus};
use slotweir_events::{Coverage, Origin, SlotBlock, Stamp, State};
use slotweir_runtime::PluginSet;
use slotweir_support::unix_micros;

use crate::{queue::WorkQueue, sequencer::Sequencer};

/// Far more than a slot takes to be finalized.
const MAX_REMEMBERED_SLOTS: usize = 1024;

pub struct Publisher {
    queue: Arc<WorkQueue>,
    /// A block that was fetched may have been read with another set than its slot has now.
    pub fetched_with: Option<(Slot, Arc<PluginSet>)>,
    pub highest_sent: Slot,
    /// Sources repeat statuses, and so does each other source.
    statuses: BTreeMap<Slot, Vec<SlotStatus>>,
}

impl Publisher {
    pub fn new(queue: Arc<WorkQueue>) -> Self {
        Self { queue, fetched_with: None, highest_sent: 0, statuses: BTreeMap::new() }
    }

    pub fn coverage(&self, slot: Slot) -> Coverage {
        let mut programs = match &self.fetched_with {
            Some((fetched, set)) if *fetched == slot => Vec::from_iter(set.programs()),
            _ => Vec::from_iter(self.queue.generations().of(slot).set.programs()),
        };
        programs.sort_unstable();
        Coverage { programs, highest_sent: self.highest_sent }
    }

    pub fn is_news(&mut self, slot: Slot, status: SlotStatus) -> bool {
        let told = self.statuses.entry(slot).or_default();
        let is_news = status != SlotStatus::Started && !told.contains(&status);
        told.extend(is_news.then_some(status));
        if self.statuses.len() > MAX_REMEMBERED_SLOTS {
            self.statuses.pop_first();
        }
        is_news
    }
}

impl Sequencer {
    /// A group cannot tell what to retract, since another member may have decoded the slot. So to
    /// it a replay is a rollback, the slot's transactions, and the slot's end once more.
    pub fn publish_replay(&mut self, block: &BlockInfo, queue: &WorkQueue) {
        let (slot, ledger) = (block.slot, self.cursor.ledger());
        let complete_through = ledger.complete_through();
        let stamp = Stamp {
            revision: ledger.revision,
            origin: Origin::Replay,
            commitment: Commitment::Confirmed,
            received_at: Some(unix_micros()),
            ..Stamp::default()
        };
        self.outlets.mark(&State::Rollback { slot }, &stamp);
        self.flush(queue);
        let block = Some(SlotBlock { parent: block.parent, time: block.time });
        self.outlets.mark(&State::Slot { slot, block, complete_through }, &stamp);
    }
}
