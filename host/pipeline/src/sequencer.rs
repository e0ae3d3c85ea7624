//! The one place where things happen in order. Whichever thread has something for it runs it.

use std::{collections::BTreeMap, time::Duration, vec};

use rangemap::RangeMap;
use slotweir_chain::{ReadError, Slot};
use slotweir_events::{Gap, State};
use slotweir_runtime::{Counts, Item};
use slotweir_sources::{Assignment, Frame, Session, SessionId};

use crate::{
    checkpoint::{Checkpoint, WriteAhead},
    cursor::{Cursor, Debt, Ending, Event, Output},
    fetch::Decoded,
    group::{Group, Record},
    outlets::{Outlets, Proposals},
    plugins::ObjectId,
    queue::WorkQueue,
    readers::Document,
    recent::Recent,
    watch::Arrivals,
};

/// Slots decoded before this many changes of plugins ago get no retractions.
const MAX_REMEMBERED_SETS: usize = 256;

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
        sample: Option<Document>,
    },
}

/// What a worker made of a run of signals.
pub struct Batch {
    pub steps: Vec<Step>,
    pub items: Vec<Item>,
    pub counts: Counts,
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
    /// Each with how many gap reports its tokens cover.
    pub proposals: Proposals<(Checkpoint, u64)>,
    pub confirmed: Option<Checkpoint>,
    pub counts: Counts,
    pub broken_frames: u64,
    /// The last fault of a frame, a fetch or the checkpoint.
    pub last_error: Option<String>,
    pub is_paused: bool,
    next_batch: u64,
    early_batches: BTreeMap<u64, Batch>,
    outputs: Vec<Output>,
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
            proposals: Proposals::default(),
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
                let items = all_items.take(items).collect();
                let items = error.is_none().then_some(items);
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

    pub fn accept_fetched(&mut self, decoded: Decoded, queue: &WorkQueue) {
        let Decoded { fetched, block, items, counts } = decoded;
        let (slot, is_replay) = (block.slot, fetched.job.debt == Debt::replay());
        let is_wanted_replay = is_replay && self.cursor.ledger().replays.contains(&slot);
        self.counts += counts;
        self.cursor.fetched(&fetched.job, block, items, fetched.received_at);
        if is_replay {
            self.decoded_by.insert((block.parent + 1).min(slot)..slot + 1, fetched.generation.id);
        }
        self.outlets.publisher.fetched_with = Some((slot, fetched.generation.set));
        if is_wanted_replay {
            self.publish_replay(&block, queue);
        } else {
            self.flush(queue);
        }
        self.outlets.publisher.fetched_with = None;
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

    pub fn tick(&mut self, queue: &WorkQueue) {
        self.outlets.relieve(&mut self.cursor);
        self.outlets.tap.expire();
        if self.group.is_assigned() {
            self.cursor.heard();
        }
        if !self.outlets.is_blocked() {
            let outlets = &self.outlets;
            self.cursor.tick(|debt| outlets.has_room(debt.audience()));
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

    pub fn gaps(&self) -> Vec<Gap> {
        [self.cursor.ledger().gaps.clone(), self.group.gaps()].concat()
    }

    /// `None` until the run is over, and the sinks have all of it.
    pub fn ending(&mut self, give_up_after: Duration) -> Option<Ending> {
        let ending = self.cursor.ending().or(self.group.ending(give_up_after))?;
        if self.outlets.is_flushed() {
            self.outlets.hurry();
        }
        self.is_delivered().then_some(ending)
    }

    /// Whether every sink has acknowledged all that there is.
    pub fn is_delivered(&mut self) -> bool {
        let acknowledged = self.outlets.confirmed(false, &mut self.cursor);
        self.cursor.outputs.is_empty()
            && self.write_ahead.is_empty()
            && !self.group.awaits_commit()
            && self.outlets.is_flushed()
            && acknowledged == self.outlets.tokens()
    }
}
