//! What a run leaves for the next one.

mod reminders;
mod resume;
mod saver;
mod store;
mod write_ahead;

use rangemap::RangeMap;
pub use resume::start_cursor;
pub use saver::Saver;
use serde::{Deserialize, Serialize};
use slotweir_chain::Slot;
use slotweir_events::Gap;
pub use store::Store;
pub use write_ahead::WriteAhead;

use crate::{
    cursor::{Ledger, is_same_gap},
    plugins::ObjectId,
    stored::Stored,
};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Checkpoint {
    pub ledger: Ledger,
    /// Which plugin set made each slot's rows, so that a replay can tell what to retract.
    pub decoded_by: RangeMap<Slot, ObjectId>,
    /// Gaps that sinks may have been told of since the ledger stood so.
    pub reported: Vec<Gap>,
}

impl Stored for Checkpoint {
    const VERSION: u32 = 1;
}

impl Checkpoint {
    /// In place of an earlier word on the same gap.
    fn note_report(&mut self, gap: Gap) {
        self.reported.retain(|other| !is_same_gap(other, &gap));
        self.reported.push(gap);
    }

    /// Those that a run from here would report closed.
    fn gaps(&self) -> impl Iterator<Item = &Gap> {
        self.ledger.gaps.iter().chain(&self.reported)
    }
}
