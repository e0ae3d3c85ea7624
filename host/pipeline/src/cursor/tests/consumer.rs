//! Applies events as the docs tell users to, and holds each claim against the true chain.

use std::collections::{BTreeMap, BTreeSet};

use slotweir_chain::Slot;
use slotweir_events::{Gap, State};

use super::world::{Chain, FIRST, id_of};
use crate::cursor::{Event, Output, Rows};

#[derive(Default)]
pub struct Consumer {
    /// The highest revision of each slot and transaction.
    revisions: BTreeMap<(Slot, u32), u64>,
    last_index: BTreeMap<Slot, Option<u32>>,
    pub open_gaps: BTreeMap<Slot, Gap>,
    pub gaps_seen: usize,
    pub repeats: usize,
    pub expects_order: bool,
}

impl Consumer {
    pub fn rows(&self) -> BTreeSet<(Slot, u32)> {
        self.revisions.keys().copied().collect()
    }

    pub fn apply(&mut self, Output { event, stamp, .. }: Output, chain: &Chain) {
        match event {
            Event::Rows(Rows::Transaction(rows)) => {
                let id = id_of(&rows.signature);
                let elsewhere = self
                    .revisions
                    .iter()
                    .filter(|((slot, other), _)| *other == id && *slot != rows.slot);
                let is_repeat = self.revisions.contains_key(&(rows.slot, id));
                assert!(
                    is_repeat
                        || elsewhere.into_iter().all(|(_, revision)| *revision < stamp.revision),
                    "a new landing must win"
                );
                self.revisions.insert((rows.slot, id), stamp.revision);
                self.repeats += usize::from(is_repeat);
                let last = self.last_index.insert(rows.slot, rows.index).flatten();
                assert!(
                    !self.expects_order || last < rows.index,
                    "slot {} is out of order",
                    rows.slot
                );
            }
            Event::Rows(Rows::Account(_)) => unreachable!("the model has no accounts"),
            Event::State(State::Rollback { slot }) => {
                self.revisions
                    .retain(|(other, _), revision| *other != slot || *revision >= stamp.revision);
            }
            Event::State(State::Gap { gap, is_open: true }) => {
                self.gaps_seen += 1;
                self.open_gaps.insert(gap.from_slot, gap);
            }
            Event::State(State::Gap { gap, is_open: false }) => {
                assert!(self.open_gaps.remove(&gap.from_slot).is_some(), "{gap} was never open");
                (gap.from_slot..=gap.to_slot).for_each(|slot| self.assert_exact(slot, chain));
            }
            Event::State(State::Slot { slot, block, complete_through }) => {
                assert_eq!(
                    block.map(|block| block.parent),
                    chain.confirmed(slot).map(|block| block.parent),
                    "slot {slot}"
                );
                self.assert_exact(slot, chain);
                if let Some(last) = complete_through {
                    (last.saturating_sub(8).max(FIRST)..=last)
                        .for_each(|slot| self.assert_exact(slot, chain));
                }
            }
        }
    }

    fn assert_exact(&self, slot: Slot, chain: &Chain) {
        let held: BTreeSet<_> =
            self.revisions.range((slot, 0)..(slot + 1, 0)).map(|((_, id), _)| *id).collect();
        let truth =
            chain.confirmed(slot).into_iter().flat_map(|block| block.transactions.iter().copied());
        assert_eq!(held, truth.collect(), "slot {slot} is called complete");
    }
}
