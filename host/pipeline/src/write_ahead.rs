//! Events that wait until a checkpoint knows of them.
//!
//! A checkpoint's ledger trails what the sinks have been sent, as a restart does all that again.
//! Three things it could not do again, so they are saved before they are sent: where the stream
//! began, how far rows at `processed` have got, and which gaps must be reported closed.

use std::{collections::VecDeque, mem::take, sync::Arc};

use slotweir_chain::Slot;
use slotweir_events::{Gap, State};
use tokio::sync::Notify;

use crate::{
    checkpoint::Checkpoint,
    cursor::{Event, Output, is_same_gap},
};

/// Only a sink that is full for days lets this many gather.
const MAX_REPORTED_GAPS: usize = 1024;

#[derive(Default)]
pub struct WriteAhead {
    held: Vec<Output>,
    /// Events other than gaps are held, and so must all that follow them be.
    holds_stream: bool,
    /// The last slot whose events the saved checkpoint allows for.
    allowed: Option<Slot>,
    /// Of the checkpoint being saved: how many of `held` it knows of, and the slot that it allows.
    saving: Option<(usize, Slot)>,
    /// The last word on each gap, oldest first, with the count of reports before it.
    reported: VecDeque<(u64, Gap)>,
    reports: u64,
    pub wants_saving: Arc<Notify>,
}

fn gap_of(output: &Output) -> Option<&Gap> {
    match &output.event {
        Event::State(State::Gap { gap, .. }) => Some(gap),
        _ => None,
    }
}

impl WriteAhead {
    /// Takes out of `outputs` what must wait.
    pub fn hold(&mut self, outputs: &mut Vec<Output>) {
        let before = self.held.len();
        let mut holds_gaps = before > 0;
        self.held.extend(outputs.extract_if(.., |output| {
            let slot = match &output.event {
                // A closing needs no saving, but must not overtake the opening.
                Event::State(State::Gap { is_open, .. }) => {
                    holds_gaps |= *is_open || self.holds_stream;
                    return holds_gaps;
                }
                Event::State(state) => state.slot(),
                Event::Rows(rows) => rows.slot(),
            };
            self.holds_stream |= Some(slot) > self.allowed;
            self.holds_stream
        }));
        self.note_reports(outputs);
        if self.held.len() > before {
            self.wants_saving.notify_one();
        }
    }

    pub fn is_empty(&self) -> bool {
        self.held.is_empty()
    }

    /// While it does, the ledger is ahead of what the sinks have been offered.
    pub fn holds_stream(&self) -> bool {
        self.holds_stream
    }

    /// Adds the gaps that its ledger may not know to a checkpoint that is about to be saved.
    pub fn prepare(&mut self, checkpoint: &mut Checkpoint) {
        self.saving = Some((self.held.len(), checkpoint.ledger.horizon.unwrap_or(Slot::MAX)));
        let held = self.held.iter().filter_map(gap_of);
        for gap in self.reported.iter().map(|(_, gap)| gap).chain(held) {
            checkpoint.reported.retain(|other| !is_same_gap(other, gap));
            checkpoint.reported.push(gap.clone());
        }
    }

    /// The events that waited for that checkpoint.
    pub fn release(&mut self) -> Vec<Output> {
        let Some((count, allowed)) = self.saving.take() else { return Vec::new() };
        let mut later = self.held.split_off(count);
        let mut released = take(&mut self.held);
        self.note_reports(&released);
        (self.allowed, self.holds_stream) = (Some(allowed), false);
        self.hold(&mut later);
        released.append(&mut later);
        released
    }

    fn note_reports(&mut self, sent: &[Output]) {
        for gap in sent.iter().filter_map(gap_of) {
            self.reported.retain(|(_, other)| !is_same_gap(other, gap));
            self.reported.push_back((self.reports, gap.clone()));
            self.reports += 1;
        }
        self.reported.drain(..self.reported.len().saturating_sub(MAX_REPORTED_GAPS));
    }

    /// How many gap events have been let through.
    pub fn reports(&self) -> u64 {
        self.reports
    }

    /// Every sink has that many, and the ledger that they led to is confirmed.
    pub fn confirm(&mut self, reports: u64) {
        self.reported.retain(|(number, _)| *number >= reports);
    }
}
