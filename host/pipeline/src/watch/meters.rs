//! What is measured as events leave for the sinks.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};
use slotweir_chain::Slot;
use slotweir_events::{Encoded, Kinds, Message, Origin, Routing, Stamp, State};

use crate::cursor::Event;

#[derive(Default)]
pub struct Meters {
    /// Of the oldest live row that has been encoded and not yet offered.
    pub oldest_receipt: Option<u64>,
    /// The first that this run completed.
    pub first_slot: Option<Slot>,
    /// The highest block with a time, and how many seconds after that time it was complete.
    pub newest_block: Option<(Slot, u64)>,
}

impl Meters {
    #[inline]
    pub fn note(&mut self, event: &Event, stamp: &Stamp) {
        let Some(received_at) = stamp.received_at else { return };
        match event {
            Event::Rows(_) if stamp.origin == Origin::Live => {
                let oldest = self.oldest_receipt.get_or_insert(received_at);
                *oldest = received_at.min(*oldest);
            }
            Event::State(State::Slot { slot, block: Some(block), .. }) => {
                self.first_slot.get_or_insert(*slot);
                let age =
                    block.time.map(|time| (received_at / 1_000_000).saturating_sub_signed(time));
                self.newest_block = self.newest_block.max(age.map(|age| (*slot, age)));
            }
            _ => {}
        }
    }
}

/// Events, by their priority in shedding.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lanes {
    pub low: u64,
    pub high: u64,
}

impl Lanes {
    /// Of the events that reach `sink`. The stream's own state is in neither lane.
    pub(crate) fn of(batch: &Encoded, routings: &[Routing], sink: usize) -> Self {
        let mut lanes = Self::default();
        for (Message { kind, .. }, routing) in batch.messages().zip(routings) {
            let lane = if routing.is_low(kind, sink) { &mut lanes.low } else { &mut lanes.high };
            *lane += u64::from(routing.reaches(sink) && Kinds::CONTENT.contains(kind));
        }
        lanes
    }
}

impl AddAssign for Lanes {
    fn add_assign(&mut self, other: Self) {
        self.low += other.low;
        self.high += other.high;
    }
}
