//! Decides what is complete, what to fetch and where to resume. It does no I/O.
//!
//! Sources only report what they saw. A slot is settled once it is confirmed and all its rows have
//! been sent, or once a confirmed block's parent link jumps over it. Nothing else proves a skip.

mod backfill;
mod ending;
mod fetched;
mod gaps;
mod ledger;
mod live;
mod marked;
mod replay;
mod schedule;
mod session;
mod settle;
mod slot;
#[cfg(test)]
mod tests;
mod unmarked;

use std::{collections::BTreeMap, ops::Range, sync::Arc};

pub use ending::Ending;
pub use gaps::is_same_gap;
pub use ledger::{Debt, Ledger, SLOTS_BRIDGED, count_slots};
use rustc_hash::FxHashMap;
pub use schedule::Job;
pub use slot::Rows;
use slotweir_chain::{Commitment, Slot};
use slotweir_events::{Gap, Origin, Stamp, State, TransactionRows};
use slotweir_sources::{Session, SessionId};

use self::{
    ending::Patience,
    schedule::Schedule,
    session::Tracked,
    slot::{OpenSlot, RowsKey},
};

/// Milliseconds since the Unix epoch, on a clock that never steps back.
pub type Millis = u64;

/// How far beyond the highest slot seen a checkpoint assumes that rows may have been sent.
const HORIZON_SLOTS: u64 = 512;

#[derive(Debug, Clone)]
pub struct Settings {
    pub commitment: Commitment,
    pub to_slot: Option<Slot>,
    /// There is an RPC endpoint, and repair is on.
    pub can_fetch: bool,
    /// Before the second try at a range. It doubles from there.
    pub retry_delay: Millis,
    /// With `to_slot`: how long fetching may get nowhere before the run ends with gaps.
    pub give_up_after: Millis,
}

/// What the sinks must be sent, in order.
#[derive(Debug)]
pub struct Output {
    pub event: Event,
    pub stamp: Stamp,
    /// The one sink that it is for.
    pub only: Option<Arc<str>>,
}

#[derive(Debug)]
pub enum Event {
    Rows(Rows),
    State(State),
}

impl Event {
    pub fn slot(&self) -> Slot {
        match self {
            Self::Rows(rows) => rows.slot(),
            Self::State(state) => state.slot(),
        }
    }
}

/// What RPC must be asked.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Request {
    Blocks(Job),
    Header(Slot),
    Tip,
}

pub struct Cursor {
    settings: Settings,
    ledger: Ledger,
    slots: BTreeMap<Slot, OpenSlot>,
    sessions: BTreeMap<SessionId, Tracked>,
    schedule: Schedule,
    patience: Patience,
    /// At `processed`: in how many open slots each transaction has landed.
    landings: FxHashMap<RowsKey, u32>,
    /// Rows that are not remembered may have been sent for slots up to here.
    unsure_through: Option<Slot>,
    highest_seen: Option<Slot>,
    /// Account updates are streamed, so a slot that RPC closes lacks them.
    expects_accounts: bool,
    is_backfill: bool,
    /// Gaps that have grown since they were last reported, and when that was.
    grown: Vec<(Debt, Slot)>,
    gaps_reported_at: Millis,
    /// Gaps that the last run reported after its ledger was saved.
    pub recalled: Vec<Gap>,
    now: Millis,
    pub outputs: Vec<Output>,
    pub requests: Vec<Request>,
}

impl Cursor {
    pub fn start(settings: Settings, from_slot: Option<Slot>, now: Millis) -> Self {
        Self {
            settings,
            ledger: Ledger::starting_at(from_slot),
            slots: BTreeMap::new(),
            sessions: BTreeMap::new(),
            schedule: Schedule::new(now),
            patience: Patience::new(now),
            landings: FxHashMap::default(),
            unsure_through: None,
            highest_seen: None,
            expects_accounts: false,
            is_backfill: false,
            grown: Vec::new(),
            gaps_reported_at: now,
            recalled: Vec::new(),
            now,
            outputs: Vec::new(),
            requests: Vec::new(),
        }
    }

    pub fn resume(settings: Settings, ledger: Ledger, now: Millis) -> Self {
        let unsure_through = ledger.horizon;
        let mut cursor = Self { ledger, unsure_through, ..Self::start(settings, None, now) };
        // The last run may have sent rows past its checkpoint, from other plugins.
        cursor.raise_revision();
        cursor.report_open_gaps(None);
        cursor
    }

    pub fn set_time(&mut self, now: Millis) {
        self.now = now;
    }

    pub fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    /// Unlike the rest of the ledger, this belongs in a checkpoint before the sinks catch up.
    pub fn horizon(&self) -> Option<Slot> {
        let seen = self.highest_seen.max(self.ledger.next()).filter(|_| self.is_processed());
        // In steps, so that it does not by itself cause a write for each slot.
        seen.map(|slot| (slot + HORIZON_SLOTS).next_multiple_of(HORIZON_SLOTS / 4))
            .max(self.unsure_through.filter(|&slot| self.ledger.next() <= Some(slot)))
    }

    /// Rows sent from now on win over all that were sent before.
    pub fn raise_revision(&mut self) {
        self.ledger.revision = self.now.max(self.ledger.revision + 1);
    }

    pub fn expect_accounts(&mut self, expects: bool) {
        self.expects_accounts = expects;
    }

    pub fn opened(&mut self, session: &Session, coverage: Range<Slot>) {
        self.sessions.insert(session.id, Tracked::new(session, coverage, self.now));
    }

    pub fn set_coverage(&mut self, session: SessionId, coverage: Range<Slot>) {
        if let Some(tracked) = self.sessions.get_mut(&session) {
            tracked.coverage = coverage;
        }
    }

    pub fn is_flowing(&self, session: SessionId) -> bool {
        self.sessions.get(&session).is_some_and(Tracked::is_flowing)
    }

    /// Whether no source has delivered these rows yet.
    pub fn lacks(&self, rows: &TransactionRows) -> bool {
        let has_them = |state: &OpenSlot| {
            state.is_whole || state.seen.contains_key(&RowsKey::of(&rows.signature))
        };
        self.ledger.is_open(rows.slot) && !self.slots.get(&rows.slot).is_some_and(has_them)
    }

    pub fn closed(&mut self, session: SessionId) {
        // One meta alone does not show that the server sends no statuses.
        if self.sessions.get(&session).is_some_and(|tracked| tracked.metas > 1) {
            self.close_on_meta_alone(session, |_, _| true);
        }
        self.sessions.remove(&session);
    }

    /// Where a server that can replay should start. No source is expected to send an earlier slot.
    pub fn resume_from(&self) -> Option<Slot> {
        /// Yellowstone keeps 150 by default.
        const REPLAYED_SLOTS: u64 = 128;
        let next = self.ledger.next()?;
        let recent = self.ledger.owing(&Debt::blocks(), next.saturating_sub(REPLAYED_SLOTS)..next);
        Some(recent.first().map_or(next, |slots| slots.start))
    }

    fn is_processed(&self) -> bool {
        self.settings.commitment == Commitment::Processed
    }

    fn stamp(&self, origin: Origin) -> Stamp {
        let (revision, commitment) = (self.ledger.revision, self.settings.commitment);
        Stamp {
            revision,
            origin: if self.is_backfill { Origin::Backfill } else { origin },
            commitment,
            received_at: Some(self.now * 1000),
            ..Stamp::default()
        }
    }

    fn report(&mut self, state: State, origin: Origin, only: Option<Arc<str>>) {
        self.outputs.push(Output { event: Event::State(state), stamp: self.stamp(origin), only });
    }
}
