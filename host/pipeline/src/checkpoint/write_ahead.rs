//! Events that wait until a checkpoint knows of them.
//!
//! A checkpoint's ledger trails what the sinks have been sent, as a restart does all that again.
//! Three things it could not do again, so they are saved before they are sent: where the stream
//! began, how far rows at `processed` have got, and which gaps must be reported closed.

use std::{collections::VecDeque, mem::take, sync::Arc};

use slotweir_chain::Slot;
use slotweir_events::{Gap, GapReason, State};
use tokio::sync::Notify;

use super::Checkpoint;
use crate::cursor::{Event, Output, is_same_gap};

/// Only a sink that is full for days lets this many gather.
const MAX_REPORTED_GAPS: usize = 1024;

#[derive(Default)]
pub struct WriteAhead {
    held: Vec<Output>,
    /// Events other than gaps are held, and so must all that follow them be.
    holds_stream: bool,
    /// A plugin's gap is held, and so must the slot events be that would pass for whole without it.
    holds_slots: bool,
    saved: Allowance,
    /// Of the checkpoint being saved, with how many of `held` it knows of.
    saving: Option<(Allowance, usize)>,
    /// The last word on each gap, oldest first, with the count of reports before it.
    reported: VecDeque<(u64, Gap)>,
    reports: u64,
    pub wants_saving: Arc<Notify>,
}

/// What a checkpoint lets through without another being saved.
#[derive(Default)]
struct Allowance {
    last_slot: Option<Slot>,
    /// They may grow, as a restart finds again what they grew by.
    gaps: Vec<Gap>,
}

impl Allowance {
    fn has(&self, gap: &Gap) -> bool {
        self.gaps.iter().any(|known| is_same_gap(known, gap))
    }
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
            // A closing needs no saving, but must not overtake the opening.
            if let Event::State(State::Gap { gap, is_open }) = &output.event {
                holds_gaps |= self.holds_stream || *is_open && !self.saved.has(gap);
                self.holds_slots |= holds_gaps && *is_open && gap.reason == GapReason::Plugin;
                return holds_gaps;
            }
            self.holds_stream |= Some(output.event.slot()) > self.saved.last_slot;
            self.holds_stream
                || self.holds_slots && matches!(output.event, Event::State(State::Slot { .. }))
        }));
        self.note_reports(outputs);
        if self.held.len() > before {
            self.wants_saving.notify_one();
        }
    }

    pub fn is_empty(&self) -> bool {
        self.held.is_empty()
    }

    /// Whether the ledger counts as sent what the sinks have not been offered.
    pub fn is_behind_ledger(&self) -> bool {
        self.holds_stream || self.holds_slots
    }

    /// Adds the gaps that its ledger may not know to a checkpoint that is about to be saved.
    pub fn prepare(&mut self, checkpoint: &mut Checkpoint) {
        let held = self.held.iter().filter_map(gap_of);
        for gap in self.reported.iter().map(|(_, gap)| gap).chain(held) {
            checkpoint.note_report(gap.clone());
        }
        let allowance = Allowance {
            last_slot: Some(checkpoint.ledger.horizon.unwrap_or(Slot::MAX)),
            gaps: checkpoint.gaps().cloned().collect(),
        };
        // Until it is saved, a crash may leave either checkpoint.
        self.saved.gaps.retain(|gap| allowance.has(gap));
        self.saving = Some((allowance, self.held.len()));
    }

    /// The events that waited for that checkpoint.
    pub fn release(&mut self) -> Vec<Output> {
        let Some((allowance, count)) = self.saving.take() else { return Vec::new() };
        let mut later = self.held.split_off(count);
        let mut released = take(&mut self.held);
        self.note_reports(&released);
        (self.saved, self.holds_stream, self.holds_slots) = (allowance, false, false);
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

#[cfg(test)]
mod tests {
    use slotweir_events::Stamp;

    use super::*;

    fn gap(reason: GapReason, to_slot: Slot) -> State {
        let gap = Gap { from_slot: 5, to_slot, reason, scope: "dex".into(), dropped: None };
        State::Gap { gap, is_open: true }
    }

    fn slot(slot: Slot) -> State {
        State::Slot { slot, block: None, complete_through: None }
    }

    fn states(outputs: Vec<Output>) -> Vec<State> {
        let state = |output: Output| match output.event {
            Event::State(state) => state,
            Event::Rows(_) => unreachable!("these tests send none"),
        };
        outputs.into_iter().map(state).collect()
    }

    /// Gives those that need not wait.
    fn offer<const N: usize>(write_ahead: &mut WriteAhead, offered: [State; N]) -> Vec<State> {
        let output =
            |state| Output { event: Event::State(state), stamp: Stamp::default(), only: None };
        let mut outputs = offered.map(output).into();
        write_ahead.hold(&mut outputs);
        states(outputs)
    }

    fn save(write_ahead: &mut WriteAhead) -> Vec<State> {
        write_ahead.prepare(&mut Checkpoint::default());
        states(write_ahead.release())
    }

    #[test]
    fn no_slot_event_overtakes_a_plugins_gap_and_only_its_opening_waits() {
        let (write_ahead, rollback) = (&mut WriteAhead::default(), State::Rollback { slot: 6 });
        save(write_ahead);
        let opening = [gap(GapReason::Plugin, 5), slot(5)];
        assert_eq!(offer(write_ahead, opening.clone()), []);
        assert_eq!(offer(write_ahead, [rollback.clone()]), [rollback]);
        assert!(write_ahead.is_behind_ledger());
        assert_eq!(save(write_ahead), opening);

        let growth = [gap(GapReason::Plugin, 7), slot(7)];
        assert_eq!(offer(write_ahead, growth.clone()), growth);
    }

    #[test]
    fn live_slots_do_not_wait_for_a_gap_that_is_not_about_them() {
        let write_ahead = &mut WriteAhead::default();
        save(write_ahead);
        assert_eq!(offer(write_ahead, [gap(GapReason::Missing, 5), slot(9)]), [slot(9)]);
        assert_eq!(save(write_ahead), [gap(GapReason::Missing, 5)]);
    }
}
