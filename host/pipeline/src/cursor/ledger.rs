//! The part of the cursor that outlives the process: a position, and what is still owed below it.

use std::{collections::BTreeMap, ops::Range};

use rangemap::RangeSet;
use serde::{Deserialize, Serialize};
use slotweir_chain::Slot;
use slotweir_events::{Gap, GapReason};

/// Failures of a plugin or sink this close together are one gap.
pub const SLOTS_BRIDGED: u64 = 32;
/// Past this, a debt's last gap grows instead, so that the checkpoint stays small.
const MAX_GAPS_OF_A_DEBT: usize = 256;

pub fn count_slots(slots: &RangeSet<Slot>) -> u64 {
    slots.iter().map(|range| range.end - range.start).sum()
}

/// Why slots are owed, and to whom.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Debt {
    pub reason: GapReason,
    pub scope: String,
}

impl Debt {
    pub fn new(reason: GapReason, scope: &str) -> Self {
        Self { reason, scope: scope.to_owned() }
    }

    /// Slots that are neither delivered nor proved skipped.
    pub fn blocks() -> Self {
        Self::new(GapReason::Missing, "all")
    }

    pub fn accounts() -> Self {
        Self::new(GapReason::Missing, "accounts")
    }

    /// Slots that the operator has asked to have decoded again. They are no gap.
    pub fn replay() -> Self {
        Self::new(GapReason::Plugin, "")
    }

    pub fn of(gap: &Gap) -> Self {
        Self::new(gap.reason, &gap.scope)
    }

    /// Others than these and blocks wait for the operator, or can never be paid.
    pub fn is_fetched_again(&self) -> bool {
        self.reason == GapReason::Sink || *self == Self::replay()
    }

    /// The one sink that paying it sends to.
    pub fn audience(&self) -> Option<&str> {
        (self.reason == GapReason::Sink).then_some(&self.scope)
    }

    fn is_behind(&self, gap: &Gap) -> bool {
        gap.reason == self.reason && gap.scope == self.scope
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ledger {
    /// From the first slot ever wanted to one past the highest that is known to be confirmed.
    /// Each slot in it is delivered, proved skipped, or owed.
    pub span: Option<Range<Slot>>,
    /// Those of [`Debt::blocks`]. The newest are not gaps, as a source may be about to close them.
    pub unsettled: RangeSet<Slot>,
    /// Those of every other debt, by reason and scope. Each lies in a gap.
    owed: BTreeMap<GapReason, BTreeMap<String, RangeSet<Slot>>>,
    /// Those of [`Debt::replay`].
    pub replays: RangeSet<Slot>,
    /// For each plugin, slots that may hold calls that it did not understand.
    pub undecoded: BTreeMap<String, RangeSet<Slot>>,
    /// Reported, and not yet closed.
    pub gaps: Vec<Gap>,
    /// At `processed`, no row has been sent for a slot above this.
    pub horizon: Option<Slot>,
    pub revision: u64,
}

impl Ledger {
    pub fn starting_at(slot: Option<Slot>) -> Self {
        Self { span: slot.map(|slot| slot..slot), ..Self::default() }
    }

    pub fn next(&self) -> Option<Slot> {
        self.span.as_ref().map(|span| span.end)
    }

    pub fn extend_to(&mut self, next: Slot) {
        if let Some(span) = self.span.as_mut().filter(|span| span.end < next) {
            self.unsettled.insert(span.end..next);
            span.end = next;
        }
    }

    pub fn is_open(&self, slot: Slot) -> bool {
        self.next().is_some_and(|next| slot >= next || self.unsettled.contains(&slot))
    }

    /// The last slot up to which nothing is owed.
    pub fn complete_through(&self) -> Option<Slot> {
        let span = self.span.as_ref()?;
        let others = self.owed.values().flat_map(BTreeMap::values);
        let firsts = others.chain([&self.unsettled]).filter_map(|slots| Some(slots.first()?.start));
        let end = firsts.fold(span.end, Slot::min);
        (end > span.start).then(|| end - 1)
    }

    pub fn debts(&self) -> Vec<Debt> {
        let others = self
            .owed
            .iter()
            .flat_map(|(&reason, scopes)| scopes.keys().map(move |scope| Debt::new(reason, scope)));
        [Debt::blocks(), Debt::replay()].into_iter().chain(others).collect()
    }

    /// What `debt` has owing within `range`.
    pub fn owing(&self, debt: &Debt, range: Range<Slot>) -> Vec<Range<Slot>> {
        let slots = if *debt == Debt::blocks() {
            Some(&self.unsettled)
        } else if *debt == Debt::replay() {
            Some(&self.replays)
        } else {
            self.owed.get(&debt.reason).and_then(|scopes| scopes.get(&debt.scope))
        };
        let parts = slots
            .filter(|_| !range.is_empty())
            .into_iter()
            .flat_map(|slots| slots.overlapping(&range));
        parts.map(|part| part.start.max(range.start)..part.end.min(range.end)).collect()
    }

    pub fn note_undecoded(&mut self, plugin: &str, slot: Slot) {
        if self.undecoded.get(plugin).is_some_and(|slots| slots.contains(&slot)) {
            return;
        }
        let slots = self.undecoded.entry(plugin.to_owned()).or_default();
        let is_crowded = slots.len() >= MAX_GAPS_OF_A_DEBT;
        let before = slots.iter().rev().map(|range| range.end).find(|&end| end <= slot);
        slots.insert(
            before.filter(|end| is_crowded || slot - end <= SLOTS_BRIDGED).unwrap_or(slot)
                ..slot + 1,
        );
    }

    /// Puts `slots` in a gap, and gives its position if that changed it.
    pub fn open_gap(&mut self, debt: &Debt, mut slots: Range<Slot>) -> Option<usize> {
        let is_blocks = *debt == Debt::blocks();
        let bridged = if is_blocks { 0 } else { SLOTS_BRIDGED };
        let own = || self.gaps.iter().enumerate().filter(|(_, gap)| debt.is_behind(gap));
        let is_crowded = own().count() >= MAX_GAPS_OF_A_DEBT;
        let before = own()
            .filter(|(_, gap)| gap.from_slot <= slots.start)
            .max_by_key(|(_, gap)| gap.to_slot);
        let changed = match before.map(|(at, gap)| (at, gap.to_slot + 1)) {
            Some((_, end)) if end >= slots.end => None,
            Some((at, end)) if slots.start <= end + bridged || is_crowded => {
                self.gaps[at].to_slot = slots.end - 1;
                slots.start = slots.start.min(end);
                Some(at)
            }
            _ => {
                let (reason, scope) = (debt.reason, debt.scope.clone());
                self.gaps.push(Gap {
                    from_slot: slots.start,
                    to_slot: slots.end - 1,
                    reason,
                    scope,
                    dropped: None,
                });
                Some(self.gaps.len() - 1)
            }
        };
        if !is_blocks {
            self.owed
                .entry(debt.reason)
                .or_default()
                .entry(debt.scope.clone())
                .or_default()
                .insert(slots);
        }
        changed
    }

    /// Gives the gaps that this closes.
    pub fn pay(&mut self, debt: &Debt, slots: Range<Slot>) -> Vec<Gap> {
        if *debt == Debt::blocks() {
            self.unsettled.remove(slots);
        } else if *debt == Debt::replay() {
            self.replays.remove(slots);
        } else if let Some(scopes) = self.owed.get_mut(&debt.reason) {
            scopes.get_mut(&debt.scope).into_iter().for_each(|owed| owed.remove(slots.clone()));
            scopes.retain(|_, owed| !owed.is_empty());
            self.owed.retain(|_, scopes| !scopes.is_empty());
        }
        let mut gaps = std::mem::take(&mut self.gaps);
        let is_paid = |gap: &mut Gap| {
            debt.is_behind(gap) && self.owing(debt, gap.from_slot..gap.to_slot + 1).is_empty()
        };
        let closed = gaps.extract_if(.., is_paid).collect();
        self.gaps = gaps;
        closed
    }
}
