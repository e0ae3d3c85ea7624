//! Which plugin set decodes which slot. A slot keeps the set that was in force when it was first seen.

use std::{ops::Range, sync::Arc};

use slotweir_chain::Slot;
use slotweir_runtime::PluginSet;
use slotweir_sources::{Delivery, Session};

use crate::plugins::ObjectId;

#[derive(Clone)]
pub struct Generation {
    pub id: ObjectId,
    pub set: Arc<PluginSet>,
}

pub struct Generations {
    /// Each with its first slot, oldest first. The oldest also takes all slots before it.
    list: Vec<(Slot, Generation)>,
    highest_seen: Option<Slot>,
}

impl Generations {
    pub fn new(first: Generation) -> Self {
        Self { list: vec![(0, first)], highest_seen: None }
    }

    pub fn pin(&mut self, slot: Slot) -> &Generation {
        self.highest_seen = self.highest_seen.max(Some(slot));
        self.of(slot)
    }

    pub fn of(&self, slot: Slot) -> &Generation {
        &self.list[self.list.partition_point(|(first, _)| *first <= slot).saturating_sub(1)].1
    }

    pub fn newest(&self) -> &Generation {
        self.of(Slot::MAX)
    }

    pub fn all(&self) -> impl Iterator<Item = &Generation> {
        self.list.iter().map(|(_, generation)| generation)
    }

    /// Gives its first slot, or `None` if it has them all.
    pub fn add(&mut self, generation: Generation) -> Option<Slot> {
        let first = self.highest_seen.map(|slot| slot.saturating_add(1));
        self.list.retain(|(earlier, _)| Some(*earlier) < first);
        self.list.push((first.unwrap_or(0), generation));
        first
    }

    /// Drops the sets that only slots below `oldest_live` need. True if there were any.
    pub fn retire(&mut self, oldest_live: Slot) -> bool {
        let retired =
            self.list.partition_point(|(first, _)| *first <= oldest_live).saturating_sub(1);
        self.list.drain(..retired).count() > 0
    }

    /// The newest run of slots whose sets the session's filter covers.
    pub fn covered_by(&self, session: &Session) -> Range<Slot> {
        let is_covered = |(_, generation): &(Slot, Generation)| covers(session, &generation.set);
        let Some(last) = self.list.iter().rposition(is_covered) else { return 0..0 };
        let start = self.list[..last]
            .iter()
            .rposition(|entry| !is_covered(entry))
            .map_or(0, |at| self.list[at + 1].0);
        start..self.list.get(last + 1).map_or(Slot::MAX, |(first, _)| *first)
    }
}

pub fn covers(session: &Session, set: &PluginSet) -> bool {
    session.filter.as_ref().is_none_or(|filter| {
        let has_accounts = set.account_owners().all(|owner| filter.account_owners.contains(&owner));
        set.programs().all(|program| filter.programs.contains(&program))
            && (has_accounts || session.delivery != Delivery::Marked)
    })
}
