//! Which slots a connection can be expected, and trusted, to close.

use std::ops::Range;

use slotweir_chain::Slot;
use slotweir_sources::{Delivery, Session};

use super::Millis;

#[derive(Debug)]
pub struct Tracked {
    pub delivery: Delivery,
    /// The slots whose plugins its filter covers.
    pub coverage: Range<Slot>,
    /// The first slot that it saw from its start.
    pub whole_from: Option<Slot>,
    /// Whether `whole_from` rests on more than the first slot that it happened to send.
    is_start_certain: bool,
    /// It has no more to send for slots below this.
    passed: Slot,
    pub progressed_at: Millis,
    pub sends_statuses: bool,
    /// How many block metas it has sent.
    pub metas: u64,
}

impl Tracked {
    pub fn new(session: &Session, coverage: Range<Slot>, now: Millis) -> Self {
        let (delivery, whole_from) = (session.delivery, session.replay_from);
        Self {
            delivery,
            coverage,
            whole_from,
            is_start_certain: whole_from.is_some(),
            passed: 0,
            progressed_at: now,
            sends_statuses: false,
            metas: 0,
        }
    }

    /// A subscription can begin in the middle of a slot.
    pub fn saw_part_of(&mut self, slot: Slot) {
        self.whole_from.get_or_insert(slot + 1);
    }

    /// Forks run side by side, so only a slot that began after the subscription is surely whole.
    pub fn saw_start_of(&mut self, slot: Slot) {
        if !std::mem::replace(&mut self.is_start_certain, true) {
            self.whole_from = self.whole_from.max(Some(slot));
        }
    }

    pub fn pass(&mut self, next: Slot, now: Millis) {
        if next > self.passed {
            (self.passed, self.progressed_at) = (next, now);
        }
    }

    pub fn can_close(&self, slot: Slot) -> bool {
        self.whole_from.is_some_and(|first| first <= slot) && self.coverage.contains(&slot)
    }

    /// `None` until it has shown where it stands.
    pub fn expected_from(&self) -> Option<Slot> {
        let start = self.whole_from.or((self.passed > 0).then_some(0))?;
        Some(start.max(self.passed))
    }

    /// Whether it has closed a slot since it began, which shows that its subscriptions work.
    pub fn is_flowing(&self) -> bool {
        self.passed > 0
            || matches!(self.delivery, Delivery::Unmarked(_)) && self.whole_from.is_some()
    }
}
