//! Reporting gaps as they open, grow and close.

use std::{ops::Range, sync::Arc};

use slotweir_chain::Slot;
use slotweir_events::{Gap, Origin, State};

use super::{Cursor, Debt, Millis};

/// A gap that keeps growing is reported again this often.
const REPORT_INTERVAL: Millis = 2000;

/// Whether the two have one `id`.
pub fn is_same_gap(a: &Gap, b: &Gap) -> bool {
    (a.reason, &a.scope, a.from_slot) == (b.reason, &b.scope, b.from_slot)
}

impl Cursor {
    /// Records that `slots` are not all there, and reports it.
    pub fn owe(&mut self, debt: &Debt, slots: Range<Slot>, dropped: Option<u64>) {
        let (known, first) = (self.ledger.gaps.len(), slots.start);
        let changed = self.ledger.open_gap(debt, slots);
        let holds =
            |gap: &Gap| Debt::of(gap) == *debt && (gap.from_slot..=gap.to_slot).contains(&first);
        let counted = dropped.and_then(|_| self.ledger.gaps.iter().position(holds));
        let Some(at) = changed.or(counted) else { return };
        let gap = &mut self.ledger.gaps[at];
        if let Some(count) = dropped {
            *gap.dropped.get_or_insert(0) += count;
        }
        let name = (debt.clone(), gap.from_slot);
        if at == known {
            let gap = gap.clone();
            self.report(State::Gap { gap, is_open: true }, Origin::Live, None);
        } else if !self.grown.contains(&name) {
            self.grown.push(name);
        }
    }

    /// Stops waiting for the gaps that `is_dismissed` picks, without calling them closed.
    pub fn dismiss(&mut self, is_dismissed: impl Fn(&Gap) -> bool) -> Vec<Gap> {
        self.report_grown_gaps();
        let picked: Vec<_> =
            self.ledger.gaps.iter().filter(|gap| is_dismissed(gap)).cloned().collect();
        for gap in &picked {
            self.ledger.pay(&Debt::of(gap), gap.from_slot..gap.to_slot + 1);
        }
        picked
    }

    pub fn report_open_gaps(&mut self, only: Option<Arc<str>>) {
        for gap in self.ledger.gaps.clone() {
            self.report(State::Gap { gap, is_open: true }, Origin::Live, only.clone());
        }
    }

    pub fn report_grown_gaps(&mut self) {
        self.gaps_reported_at = self.now;
        let grown = std::mem::take(&mut self.grown);
        let gaps =
            self.ledger.gaps.iter().filter(|gap| grown.contains(&(Debt::of(gap), gap.from_slot)));
        for gap in gaps.cloned().collect::<Vec<_>>() {
            self.report(State::Gap { gap, is_open: true }, Origin::Live, None);
        }
    }

    pub(super) fn report_grown_gaps_when_due(&mut self) {
        if !self.grown.is_empty() && self.now - self.gaps_reported_at >= REPORT_INTERVAL {
            self.report_grown_gaps();
        }
    }

    /// This run does again all that came after its checkpoint. Once it has passed a recalled gap's
    /// slots, that gap is either closed or one of its own.
    pub(super) fn resolve_recalled_gaps(&mut self, next: Slot) {
        for gap in std::mem::take(&mut self.recalled) {
            let owes = |debt| !self.ledger.owing(debt, gap.from_slot..gap.to_slot + 1).is_empty();
            let (debt, blocks) = (Debt::of(&gap), Debt::blocks());
            if self.ledger.gaps.iter().any(|own| is_same_gap(own, &gap)) {
                continue;
            }
            if gap.to_slot >= next || (debt != blocks && owes(&blocks)) {
                self.recalled.push(gap);
                continue;
            }
            // What was shed again has been counted again.
            let (is_open, gap) = (owes(&debt), Gap { dropped: gap.dropped.and(Some(0)), ..gap });
            self.ledger.gaps.extend(is_open.then(|| gap.clone()));
            self.report(State::Gap { gap, is_open }, Origin::Live, None);
        }
    }

    pub(super) fn report_closed(&mut self, gaps: Vec<Gap>) {
        for gap in gaps {
            self.report(State::Gap { gap, is_open: false }, Origin::Live, None);
        }
    }
}
