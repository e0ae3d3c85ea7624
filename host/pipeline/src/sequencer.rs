//! The one place where things happen in order. Whichever thread has something for it runs it.

use std::{
    collections::{BTreeMap, VecDeque},
    vec,
};

use rangemap::RangeMap;
use slotweir_chain::{BlockInfo, ReadError, Slot};
use slotweir_events::{GapReason, State};
use slotweir_runtime::{Counts, Item};
use slotweir_sources::{Assignment, Frame, Session, SessionId};

use crate::{
    checkpoint::Checkpoint,
    cursor::{Cursor, Debt, Event, Ledger, Output},
    group::{Group, Record},
    outlets::Outlets,
    plugins::ObjectId,
    queue::{Fetched, WorkQueue},
    recent::{Recent, Sample},
    watch::Arrivals,
    write_ahead::WriteAhead,
};

/// Slots decoded before this many changes of plugins ago get no retractions.
const MAX_REMEMBERED_SETS: usize = 256;
const MAX_UNCONFIRMED: usize = 16;

pub enum Step {
    Opened(Session),
    Assigned(Assignment),
    Closed(SessionId),
    /// `items` counts its share of the batch's.
    Frame {
        frame: Frame,
        /// If it is from Kafka.
        record: Option<Box<Record>>,
        items: usize,
        error: Option<ReadError>,
        sample: Option<Sample>,
    },
}

/// What a worker made of a run of signals.
pub struct Batch {
    pub steps: Vec<Step>,
    pub items: Vec<Item>,
    pub counts: Counts,
}

/// A checkpoint that is true once each sink has confirmed its token.
struct Unconfirmed {
    tokens: Vec<u64>,
    losses: u64,
    /// How many gap reports those tokens cover.
    reports: u64,
    checkpoint: Checkpoint,
}

pub struct Sequencer {
    pub cursor: Cursor,
    pub group: Group,
    pub outlets: Outlets,
    pub sessions: BTreeMap<SessionId, Session>,
    pub decoded_by: RangeMap<Slot, ObjectId>,
    pub recent: Recent,
    pub arrivals: Arrivals,
    pub write_ahead: WriteAhead,
    pub counts: Counts,
    pub broken_frames: u64,
    /// The last fault of a frame, a fetch or the checkpoint.
    pub last_error: Option<String>,
    pub is_paused: bool,
    next_batch: u64,
    early_batches: BTreeMap<u64, Batch>,
    outputs: Vec<Output>,
    unconfirmed: VecDeque<Unconfirmed>,
    confirmed: Option<Checkpoint>,
}

impl Sequencer {
    pub fn new(cursor: Cursor, outlets: Outlets, resumed: Option<Checkpoint>) -> Self {
        Self {
            cursor,
            group: Group::default(),
            outlets,
            sessions: BTreeMap::new(),
            decoded_by: resumed
                .as_ref()
                .map(|checkpoint| checkpoint.decoded_by.clone())
                .unwrap_or_default(),
            recent: Recent::default(),
            arrivals: Arrivals::default(),
            write_ahead: WriteAhead::default(),
            counts: Counts::default(),
            broken_frames: 0,
            last_error: None,
            is_paused: false,
            next_batch: 0,
            early_batches: BTreeMap::new(),
            outputs: Vec::new(),
            unconfirmed: VecDeque::new(),
            confirmed: resumed,
        }
    }

    pub fn accept(&mut self, number: u64, batch: Batch, queue: &WorkQueue) {
        self.early_batches.insert(number, batch);
        while let Some(Batch { steps, items, counts }) = self.early_batches.remove(&self.next_batch)
        {
            self.next_batch += 1;
            self.counts += counts;
            let mut items = items.into_iter();
            steps.into_iter().for_each(|step| self.step(step, &mut items, queue));
        }
    }

    fn step(&mut self, step: Step, all_items: &mut vec::IntoIter<Item>, queue: &WorkQueue) {
        match step {
            Step::Opened(session) => {
                self.cursor.opened(&session, queue.generations().covered_by(&session));
                self.sessions.insert(session.id, session);
            }
            Step::Assigned(assignment) => self.group.assigned(assignment),
            Step::Closed(session) => {
                self.group.revoked(session);
                self.cursor.closed(session);
                self.sessions.remove(&session);
                self.arrivals.closed(session);
            }
            Step::Frame { frame, record: Some(record), items, error, sample } => {
                let items = Some(all_items.take(items).collect()).filter(|_| error.is_none());
                if self.group.received(&frame, *record, items) {
                    sample.into_iter().for_each(|sample| self.recent.keep(sample));
                } else {
                    self.broken_frames += 1;
                    self.note_error("a record of the topic cannot be read".to_owned());
                }
            }
            Step::Frame { frame, items, error: None, sample, .. } => {
                self.arrivals.count(frame.session, &all_items.as_slice()[..items], &self.cursor);
                let items = all_items
                    .take(items)
                    .inspect(|item| self.outlets.observe(item, frame.received_at));
                self.cursor.received(frame.session, items, frame.received_at);
                sample.into_iter().for_each(|sample| self.recent.keep(sample));
            }
            Step::Frame { frame, items, error: Some(error), .. } => {
                all_items.take(items).for_each(drop);
                self.cursor.broken(frame.session, frame.slot);
                self.broken_frames += 1;
                self.note_error(format!("a frame of slot {} cannot be read: {error}", frame.slot));
            }
        }
    }

    pub fn accept_fetched(
        &mut self,
        fetched: &Fetched,
        block: BlockInfo,
        items: Vec<Item>,
        counts: Counts,
    ) {
        self.counts += counts;
        self.cursor.fetched(&fetched.job, block, items, fetched.received_at);
        if fetched.job.debt == Debt::replay() {
            self.decoded_by
                .insert((block.parent + 1).min(block.slot)..block.slot + 1, fetched.generation.id);
        }
    }

    /// A fault that repeats word for word is logged once.
    pub fn note_error(&mut self, message: String) {
        if self.last_error.as_ref() != Some(&message) {
            tracing::warn!("{message}");
            self.last_error = Some(message);
        }
    }

    /// Passes on what the cursor has put out. Giving a sink a gap makes it put out more.
    pub fn flush(&mut self, queue: &WorkQueue) {
        if !self.group.outputs.is_empty() || self.outlets.has_unsent() {
            self.outlets.send(&mut self.group.outputs, &mut self.cursor);
        }
        while !self.cursor.outputs.is_empty() {
            std::mem::swap(&mut self.outputs, &mut self.cursor.outputs);
            for output in self.outputs.iter().filter(|output| output.only.is_none()) {
                match &output.event {
                    Event::State(State::Slot { slot, .. }) => {
                        self.decoded_by.insert(*slot..slot + 1, queue.generations().of(*slot).id);
                        queue.set_resume_from(self.cursor.resume_from());
                    }
                    Event::State(State::Gap { gap, is_open }) => {
                        tracing::warn!("gap {}: {gap}", if *is_open { "open" } else { "closed" });
                    }
                    _ => {}
                }
            }
            self.write_ahead.hold(&mut self.outputs);
            self.outlets.send(&mut self.outputs, &mut self.cursor);
        }
        if self.is_paused != self.outlets.is_blocked() {
            self.is_paused = !self.is_paused;
            queue.set_paused(self.is_paused);
        }
    }

    pub fn release_saved(&mut self) {
        self.outlets.send(&mut self.write_ahead.release(), &mut self.cursor);
    }

    pub fn tick(&mut self, queue: &WorkQueue) {
        self.outlets.relieve(&mut self.cursor);
        self.outlets.tap.expire();
        if !self.outlets.is_blocked() {
            let outlets = &self.outlets;
            self.cursor.tick(|debt| outlets.has_room(audience(debt)));
        }
        queue.set_resume_from(self.cursor.resume_from());
        while let Some((oldest, _)) = self
            .decoded_by
            .first_range_value()
            .filter(|_| self.decoded_by.len() > MAX_REMEMBERED_SETS)
        {
            self.decoded_by.remove(oldest.clone());
        }
        self.flush(queue);
    }

    /// Notes where the cursor stands, to become the checkpoint once the sinks get that far.
    pub fn propose_checkpoint(&mut self) {
        if self.outlets.is_blocked()
            || self.write_ahead.holds_stream()
            || self.cursor.ledger().span.is_none()
        {
            return;
        }
        let checkpoint = Checkpoint {
            ledger: self.cursor.ledger().clone(),
            decoded_by: self.decoded_by.clone(),
            reported: self.cursor.recalled.clone(),
        };
        self.unconfirmed.truncate(MAX_UNCONFIRMED - 1);
        self.unconfirmed.push_back(Unconfirmed {
            tokens: self.outlets.tokens(),
            losses: self.outlets.losses,
            // A full sink is sent its gap events only when it has recovered.
            reports: if self.outlets.is_flushed() { self.write_ahead.reports() } else { 0 },
            checkpoint,
        });
    }

    /// The newest checkpoint that is safe to save.
    pub fn checkpoint(&mut self, counts_spooled: bool) -> Option<Checkpoint> {
        let confirmed = self.outlets.confirmed(counts_spooled, &mut self.cursor);
        self.unconfirmed.retain(|proposal| proposal.losses == self.outlets.losses);
        let is_confirmed = |proposal: &mut Unconfirmed| {
            proposal.tokens.iter().zip(&confirmed).all(|(needed, got)| needed <= got)
        };
        while let Some(proposal) = self.unconfirmed.pop_front_if(is_confirmed) {
            self.write_ahead.confirm(proposal.reports);
            self.confirmed = Some(proposal.checkpoint);
        }
        // Where the stream began is true at once, and a crash must not forget it.
        let start = self.cursor.ledger().span.as_ref()?.start;
        let first =
            || Checkpoint { ledger: Ledger::starting_at(Some(start)), ..Checkpoint::default() };
        let mut checkpoint = self.confirmed.clone().unwrap_or_else(first);
        checkpoint.ledger.horizon = self.cursor.horizon();
        self.write_ahead.prepare(&mut checkpoint);
        Some(checkpoint)
    }

    /// Whether every sink has acknowledged all that there is.
    pub fn is_delivered(&mut self) -> bool {
        let acknowledged = self.outlets.confirmed(false, &mut self.cursor);
        self.cursor.outputs.is_empty()
            && self.write_ahead.is_empty()
            && self.outlets.is_flushed()
            && acknowledged == self.outlets.tokens()
    }
}

/// The one sink that paying `debt` sends to.
pub fn audience(debt: &Debt) -> Option<&str> {
    (debt.reason == GapReason::Sink).then_some(&debt.scope)
}
