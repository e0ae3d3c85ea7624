//! This member's time with one partition: its records' events, and what may be committed.
//!
//! A commit trails the sinks, as the next reader does the rest again. But that reader may not meet
//! the same fault, so a new gap is committed before it is sent, for that reader to report closed.

use std::time::{Duration, Instant};

use slotweir_chain::{Commitment, Slot};
use slotweir_events::{self as events, Envelope, Gap, Marker, Stamp, State};
use slotweir_runtime::{Item, Plugin, PluginSet, Trouble};
use slotweir_sources::{Frame, Position};

use super::partition::Partition;
use crate::cursor::{Ending, Event, Output, Rows, is_same_gap};

pub struct Lease {
    /// With the count that its last marker gave.
    partition: events::Partition,
    to_slot: Option<Slot>,
    pub state: Partition,
    /// As of the last record whose events every sink has.
    acknowledged: Partition,
    /// As of the first record past `to_slot`. A later run goes on from there.
    stopped: Option<Partition>,
    progressed_at: Instant,
    /// The gaps that records since `acknowledged` opened or grew, each with the last such offset.
    unacknowledged: Vec<(i64, Gap)>,
    /// A gap that no commit has named yet, and the gap and slot events that follow it.
    held: Vec<Output>,
    /// The position that was last given out names every gap in `held`.
    is_named: bool,
}

impl Lease {
    pub fn new(number: u32, position: Option<&Position>, to_slot: Option<Slot>) -> Self {
        let state = Partition::resume(position);
        state.gaps().for_each(|gap| tracing::warn!(partition = number, "gap open: {gap}"));
        Self {
            partition: events::Partition { number, of: number + 1 },
            to_slot,
            acknowledged: state.clone(),
            state,
            stopped: None,
            progressed_at: Instant::now(),
            unacknowledged: Vec::new(),
            held: Vec::new(),
            is_named: false,
        }
    }

    /// The record cannot be read.
    pub fn lose(&mut self, offset: i64) {
        self.advance(offset);
        self.state.lose();
    }

    pub fn read(
        &mut self,
        (frame, offset): (&Frame, i64),
        envelope: Option<Envelope>,
        set: &PluginSet,
        items: Vec<Item>,
        out: &mut Vec<Output>,
    ) {
        // Another publisher's update does not tell its commitment, so it gets the least.
        let read_at = Some(frame.received_at);
        let plain =
            Stamp { commitment: Commitment::Processed, received_at: read_at, ..Stamp::default() };
        let (stamp, index, marker) = match envelope {
            Some(Envelope { stamp, tx_index, marker }) => (stamp, Some(tx_index), marker),
            None => (plain, None, None),
        };
        let slot = marker.as_ref().map_or(frame.slot, |marker| marker.state.slot());
        let is_wanted = self.to_slot.is_none_or(|last| slot <= last);
        if !is_wanted && self.stopped.is_none() {
            self.state.begin_at(offset);
            self.stopped = Some(self.state.clone());
        }
        self.advance(offset);
        let mut states = Vec::new();
        if let Some(marker) = marker {
            self.follow(marker, &stamp, set, is_wanted.then_some(&mut states));
        }
        for item in items.into_iter().filter(|_| is_wanted) {
            let Item::Transaction { mut rows, troubles, .. } = item else { continue };
            for trouble in troubles {
                if let Trouble::Failed(plugin) = trouble {
                    self.state.blame(&plugin, slot, stamp.revision, &mut states);
                }
            }
            rows.index = index.unwrap_or(rows.index);
            if !rows.is_empty() {
                out.push(Output { event: Event::Rows(Rows::Transaction(rows)), stamp, only: None });
            }
        }
        let ends_slot = matches!(states.last(), Some(State::Slot { .. }));
        states.into_iter().for_each(|state| self.report(state, stamp, offset, out));
        if ends_slot {
            // The last reader may have sent the gap again for later records, and the latest word wins.
            let stamp = Stamp { received_at: read_at, ..stamp };
            for gap in self.state.take_mended() {
                self.report(State::Gap { gap, is_open: false }, stamp, offset, out);
            }
        }
    }

    fn advance(&mut self, offset: i64) {
        self.acknowledged.begin_at(offset);
        self.state.advance(offset);
    }

    /// With no `out`, the marker is past the last wanted slot and only tells how far all has come.
    fn follow(
        &mut self,
        marker: Marker,
        stamp: &Stamp,
        set: &PluginSet,
        out: Option<&mut Vec<State>>,
    ) {
        let before = (self.state.published_through(), self.state.marked.is_some());
        self.partition.of = marker.partitions.max(self.partition.number + 1);
        let is_covered = |plugin: &Plugin| {
            let mut programs = plugin.manifest.programs.iter();
            programs.all(|program| marker.coverage.programs.contains(&program.id))
        };
        let uncovered = set.plugins().iter().filter(|plugin| !is_covered(plugin));
        let uncovered = Vec::from_iter(uncovered.map(|plugin| plugin.name()));
        match out {
            Some(out) => self.state.mark(marker, stamp, &uncovered, out),
            None => self.state.note_progress(&marker.state),
        }
        if before != (self.state.published_through(), self.state.marked.is_some()) {
            self.progressed_at = Instant::now();
        }
    }

    fn report(&mut self, state: State, stamp: Stamp, offset: i64, out: &mut Vec<Output>) {
        let must_wait = match &state {
            State::Gap { gap, is_open: true } if self.state.owes(gap) => {
                self.note_opening(gap, offset) || self.awaits_commit()
            }
            State::Gap { .. } | State::Slot { .. } => self.awaits_commit(),
            State::Rollback { .. } => false,
        };
        let stamp = Stamp { partition: Some(self.partition), ..stamp };
        let queue = if must_wait { &mut self.held } else { out };
        queue.push(Output { event: Event::State(state), stamp, only: None });
    }

    /// True if the gap is new, and has not only grown.
    fn note_opening(&mut self, gap: &Gap, offset: i64) -> bool {
        let earlier = self.unacknowledged.extract_if(.., |(_, other)| is_same_gap(other, gap));
        let is_new = earlier.count() == 0 && !self.acknowledged.owes(gap);
        self.unacknowledged.push((offset, gap.clone()));
        if is_new {
            tracing::warn!(partition = self.partition.number, "gap open: {gap}");
            self.is_named = false;
        }
        is_new
    }

    pub fn awaits_commit(&self) -> bool {
        !self.held.is_empty()
    }

    /// What will be true once the sinks have all that was put out. `None` while some is held.
    pub fn standing(&self) -> Option<Partition> {
        let state = self.stopped.as_ref().unwrap_or(&self.state);
        (state.next_offset.is_some() && !self.awaits_commit()).then(|| state.clone())
    }

    pub fn acknowledge(&mut self, state: Partition) {
        self.unacknowledged.retain(|(offset, _)| Some(*offset) >= state.next_offset);
        self.acknowledged = state;
    }

    pub fn position_to_commit(&mut self) -> Option<Position> {
        self.is_named = true;
        let mut state = self.acknowledged.clone();
        self.unacknowledged.iter().for_each(|(offset, gap)| state.recall(gap, *offset));
        state.position()
    }

    pub fn committed(&mut self, out: &mut Vec<Output>) {
        if self.is_named {
            out.append(&mut self.held);
        }
    }

    /// `None` while there is no last slot, or something may yet come.
    pub fn ending(&self, give_up_after: Duration) -> Option<Ending> {
        let last = self.to_slot?;
        if self.state.published_through() >= Some(last) {
            let has_gaps = self.state.gaps().any(|gap| gap.from_slot <= last);
            return Some(if has_gaps { Ending::WithGaps } else { Ending::Complete });
        }
        let is_stuck =
            self.state.marked >= Some(last) && self.progressed_at.elapsed() >= give_up_after;
        is_stuck.then_some(Ending::WithGaps)
    }
}
