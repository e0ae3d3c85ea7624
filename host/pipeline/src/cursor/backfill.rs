use slotweir_events::Origin;

use super::Cursor;

impl Cursor {
    /// No stream will come: every slot through the last is owed at once, and must be fetched.
    pub fn become_backfill(&mut self) {
        (self.is_backfill, self.settings.can_fetch) = (true, true);
        self.ledger.extend_to(self.settings.to_slot.map_or(0, |last| last + 1));
        // The daemon or an earlier backfill may have sent these rows, from other plugins.
        self.raise_revision();
        self.outputs.iter_mut().for_each(|output| output.stamp.origin = Origin::Backfill);
    }
}
