//! When a run with a last slot is over, and how.

use std::ops::Range;

use slotweir_chain::Slot;

use super::{
    Cursor, Debt, Millis,
    schedule::{QUIET_FAILURES, REPAIR_PATIENCE, SOURCE_PATIENCE},
};

/// An endpoint may be quiet for this long and still be sound: it is two reconnect delays at most.
const SILENCE_PATIENCE: Millis = 60_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    Complete,
    /// What is still owed will not come.
    WithGaps,
    /// The chain is not known to have reached the last slot, and no endpoint tells of it any more.
    Unanswered,
}

/// The clocks by which a run gives up. They start over after a pause for a full sink.
pub struct Patience {
    ticked_at: Millis,
    /// When a source or RPC last told of the chain.
    heard_at: Millis,
    /// Since when fetching has been all that is left, and has achieved nothing.
    fruitless_since: Millis,
    pub fruitless_jobs: u32,
}

impl Patience {
    pub fn new(now: Millis) -> Self {
        Self { ticked_at: now, heard_at: now, fruitless_since: now, fruitless_jobs: 0 }
    }

    pub fn tick(&mut self, now: Millis) {
        if now - std::mem::replace(&mut self.ticked_at, now) > SOURCE_PATIENCE {
            (self.heard_at, self.fruitless_since) = (now, now);
        }
    }

    pub fn progressed(&mut self, now: Millis) {
        (self.fruitless_since, self.fruitless_jobs) = (now, 0);
    }
}

impl Cursor {
    /// An endpoint has shown that it is alive.
    pub fn heard(&mut self) {
        self.patience.heard_at = self.now;
    }

    /// `None` while there is no last slot, or something may yet come.
    pub fn ending(&self) -> Option<Ending> {
        let last = self.settings.to_slot?;
        if !self.has_reached_end() {
            let patience = self.settings.give_up_after.saturating_add(SILENCE_PATIENCE);
            return (self.now - self.patience.heard_at >= patience).then_some(Ending::Unanswered);
        }
        let mut ending = Ending::Complete;
        for debt in self.ledger.debts() {
            for slots in self.ledger.owing(&debt, 0..last + 1) {
                self.is_hopeless(&debt, &slots).then_some(())?;
                ending = Ending::WithGaps;
            }
        }
        Some(ending)
    }

    pub(super) fn has_reached_end(&self) -> bool {
        self.settings.to_slot.is_some_and(|last| self.ledger.next() > Some(last))
    }

    /// Time spent waiting for a source or a sink does not count against fetching.
    pub(super) fn watch_progress(&mut self, due_below: Slot, is_ready: impl Fn(&Debt) -> bool) {
        let is_held_up = |debt: &Debt| {
            debt.is_fetched_again()
                && !is_ready(debt)
                && !self.ledger.owing(debt, 0..Slot::MAX).is_empty()
        };
        let awaits_source = self.ledger.unsettled.last().is_some_and(|slots| slots.end > due_below);
        if !self.has_reached_end() || awaits_source || self.ledger.debts().iter().any(is_held_up) {
            self.patience.fruitless_since = self.now;
        } else if self.has_given_up() {
            self.report_missing(0..due_below);
        }
    }

    fn has_given_up(&self) -> bool {
        let Patience { fruitless_since, fruitless_jobs, .. } = self.patience;
        let least = if fruitless_jobs >= QUIET_FAILURES { 1 } else { SILENCE_PATIENCE };
        self.now - fruitless_since >= self.settings.give_up_after.max(least)
    }

    fn is_hopeless(&self, debt: &Debt, slots: &Range<Slot>) -> bool {
        if *debt != Debt::blocks() {
            return !(debt.is_fetched_again() && self.settings.can_fetch) || self.has_given_up();
        }
        if self.settings.can_fetch {
            return self.has_given_up();
        }
        // A source that is down may come back and replay them.
        let wait = if self.sessions.is_empty() { REPAIR_PATIENCE } else { 0 };
        self.schedule.due_below_at(self.now.saturating_sub(wait)) >= slots.end
    }
}
