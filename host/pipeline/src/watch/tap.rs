//! The latest events, kept only while somebody asks for them. Viewers do their own encoding, and
//! nothing waits for one.

use std::{
    collections::VecDeque,
    sync::Arc,
    time::{Duration, Instant},
};

use slotweir_chain::Slot;
use slotweir_events::{Encoder, Stamp};

use crate::{
    Handle,
    cursor::{Event, Rows},
};

const MAX_BYTES: usize = 8 << 20;
/// How long events are kept after the last look.
const LEASE: Duration = Duration::from_secs(5);
/// Bounds how long a look holds the sequencer.
const MAX_READ: usize = 4096;

#[derive(Default)]
pub struct Tap {
    kept: VecDeque<Arc<Tapped>>,
    /// The number of the oldest that is kept.
    first: u64,
    bytes: usize,
    looked_at: Option<Instant>,
}

/// The events of one transaction or account update, or one of the stream's own.
pub struct Tapped(Event, Stamp);

impl Tapped {
    pub fn slot(&self) -> Slot {
        self.0.slot()
    }

    pub fn encode(&self, encoder: &mut Encoder) {
        match &self.0 {
            Event::Rows(Rows::Transaction(rows)) => encoder.transaction(rows, &self.1),
            Event::Rows(Rows::Account(rows)) => encoder.account(rows, &self.1),
            Event::State(state) => encoder.state(state, &self.1),
        }
    }

    fn weight(&self) -> usize {
        size_of::<Self>() + if let Event::Rows(rows) = &self.0 { rows.weight() } else { 0 }
    }
}

impl Tap {
    #[inline]
    pub fn offer(&mut self, event: Event, stamp: Stamp) {
        if self.looked_at.is_some() {
            self.keep(Tapped(event, stamp));
        }
    }

    fn keep(&mut self, tapped: Tapped) {
        self.bytes += tapped.weight();
        self.kept.push_back(Arc::new(tapped));
        while let Some(oldest) = self.kept.pop_front_if(|_| self.bytes > MAX_BYTES) {
            self.bytes -= oldest.weight();
            self.first += 1;
        }
    }

    pub fn expire(&mut self) {
        if self.looked_at.is_some_and(|at| at.elapsed() > LEASE) {
            // One more, so that a viewer that was up to date knows of the break too.
            *self = Self { first: self.end() + 1, ..Self::default() };
        }
    }

    fn end(&self) -> u64 {
        self.first + self.kept.len() as u64
    }
}

impl Handle {
    /// Events from number `from` on, or else from now on, and the number of the first of them. If
    /// that is not `from`, some were missed.
    pub fn tap(&self, from: Option<u64>) -> (u64, Vec<Arc<Tapped>>) {
        self.0.with_sequencer(|sequencer| {
            let tap = &mut sequencer.outlets.tap;
            tap.looked_at = Some(Instant::now());
            let first = from.map_or(tap.end(), |from| from.clamp(tap.first, tap.end()));
            let events = tap.kept.range((first - tap.first) as usize..).take(MAX_READ);
            (first, events.cloned().collect())
        })
    }
}
