//! Slots that a plugin failed on or did not understand, and decoding them again.

use std::ops::Range;

use rangemap::RangeSet;
use slotweir_chain::{BlockInfo, Slot};
use slotweir_events::{GapReason, Origin, Stamp};
use slotweir_runtime::Trouble;

use super::{Cursor, Debt, Event, Output, Rows};

impl Cursor {
    pub(super) fn blame(&mut self, slot: Slot, troubles: &[Trouble]) {
        for trouble in troubles {
            match trouble {
                Trouble::Failed(plugin) => {
                    self.owe(&Debt::new(GapReason::Plugin, plugin), slot..slot + 1, None)
                }
                Trouble::NotUnderstood(plugin) => self.ledger.note_undecoded(plugin, slot),
            }
        }
    }

    /// The slots that `plugin` failed on or did not understand, and perhaps some between them.
    pub fn troubled_slots(&self, plugin: &str) -> RangeSet<Slot> {
        let mut slots = self.ledger.undecoded.get(plugin).cloned().unwrap_or_default();
        slots.extend(self.ledger.owing(&Debt::new(GapReason::Plugin, plugin), 0..Slot::MAX));
        slots
    }

    pub fn replay(&mut self, slots: &RangeSet<Slot>) {
        self.ledger.replays.extend(slots.iter().cloned());
    }

    /// Gives the slots that will now not be replayed. Their gaps stay open.
    pub fn cancel_replays(&mut self) -> RangeSet<Slot> {
        std::mem::take(&mut self.ledger.replays)
    }

    /// A block's rows from the current plugins, with retractions among them.
    pub(super) fn replayed(
        &mut self,
        block: BlockInfo,
        rows: Vec<(Rows, Vec<Trouble>)>,
        received_at: u64,
    ) {
        let troubles: Vec<_> = rows.iter().flat_map(|(_, troubles)| troubles).cloned().collect();
        self.raise_revision();
        let stamp = Stamp {
            block_time: block.time,
            received_at: Some(received_at),
            is_resent: true,
            ..self.stamp(Origin::Replay)
        };
        let rows = rows.into_iter().map(|(rows, _)| rows).filter(|rows| !rows.is_empty());
        self.outputs.extend(rows.map(|rows| Output {
            event: Event::Rows(rows),
            stamp,
            only: None,
        }));
        self.mended(block.slot..block.slot + 1, &troubles);
        self.blame(block.slot, &troubles);
    }

    /// Every plugin has run on `slots`, so only those in `troubles` still owe anything.
    pub(super) fn mended(&mut self, slots: Range<Slot>, troubles: &[Trouble]) {
        for debt in self.ledger.debts() {
            if debt.reason == GapReason::Plugin
                && !troubles.contains(&Trouble::Failed(debt.scope.clone()))
            {
                let closed = self.ledger.pay(&debt, slots.clone());
                self.report_closed(closed);
            }
        }
        self.ledger.undecoded.retain(|_, undecoded| {
            undecoded.remove(slots.clone());
            !undecoded.is_empty()
        });
    }
}
