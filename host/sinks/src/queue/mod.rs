//! What a sink has yet to acknowledge, as a state machine with no I/O.
//!
//! Batches are numbered in order. The older ones are in the spool and the newer in memory, and a
//! batch stays in one of the two until it is acknowledged, in flight or not.

#[cfg(test)]
mod tests;

use std::{
    collections::{BTreeSet, VecDeque},
    time::{Duration, Instant},
};

use slotweir_chain::Slot;
use slotweir_events::{Encoded, Kind};

use crate::spool::{Holdings, Parcel, Place};

/// How long a batch waits in memory for its sink before it is spooled.
const GRACE: Duration = Duration::from_secs(1);
/// Spilling in steps frees memory sooner.
const SPILL_STEP: u64 = 4 << 20;
/// What a batch costs beyond its bytes.
const OVERHEAD: u64 = 128;

/// The highest tokens that, with all before them, have come so far. Both start at 0.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Progress {
    /// Acknowledged by the sink.
    pub acknowledged: u64,
    /// Acknowledged, or synced to the spool.
    pub durable: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("the sink's queue and spool are full")]
pub struct Full;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum SpoolState {
    Open,
    AtLimit,
    Unwritable(String),
}

pub(crate) enum Next {
    InMemory(Parcel),
    InSpool(Place),
}

/// What is remembered of a batch in flight.
pub(crate) struct Receipt {
    number: u64,
    token_before: u64,
    token: u64,
    events: u64,
    /// The slot and kind of each event that the sink gave up.
    refused: Vec<(Slot, Kind)>,
    highest_slot: Option<Slot>,
}

impl Receipt {
    pub fn of(parcel: &Parcel) -> Self {
        let Parcel { number, token_before, token, ref batch } = *parcel;
        let highest_slot = batch.messages().map(|message| message.slot).max();
        Self {
            number,
            token_before,
            token,
            events: batch.len() as u64,
            refused: Vec::new(),
            highest_slot,
        }
    }
}

pub(crate) struct Queue {
    memory_limit: u64,
    spool_limit: u64,
    /// Consecutive, and ending at `next_number`. Each with the time when it came.
    memory: VecDeque<(Parcel, Instant)>,
    in_flight: VecDeque<Receipt>,
    next_to_send: u64,
    next_number: u64,
    last_token: u64,
    /// The cost of the last batch that was turned away, until it would fit.
    wanted: Option<u64>,
    pub first_unacknowledged: u64,
    pub memory_bytes: u64,
    pub spool: Holdings,
    pub spool_state: SpoolState,
    pub progress: Progress,
    pub events_delivered: u64,
    pub events_refused: u64,
    pub refused_slots: BTreeSet<(Slot, Kind)>,
    pub highest_slot: Option<Slot>,
}

fn cost(batch: &Encoded) -> u64 {
    batch.size() as u64 + OVERHEAD
}

impl Queue {
    pub fn new(memory_limit: u64, spool_limit: u64, inherited: Holdings) -> Self {
        Self {
            memory_limit,
            spool_limit,
            memory: VecDeque::new(),
            in_flight: VecDeque::new(),
            next_to_send: inherited.first_undelivered,
            next_number: inherited.end(),
            last_token: 0,
            wanted: None,
            first_unacknowledged: inherited.first_undelivered,
            memory_bytes: 0,
            spool: inherited,
            spool_state: SpoolState::Open,
            progress: Progress::default(),
            events_delivered: 0,
            events_refused: 0,
            refused_slots: BTreeSet::new(),
            highest_slot: None,
        }
    }

    /// Gives the batch back if memory has no room for it now. An empty one needs none.
    pub fn push(&mut self, token: u64, batch: Encoded, now: Instant) -> Result<(), Encoded> {
        if !batch.is_empty() {
            let cost = cost(&batch);
            self.wanted = Some(cost).filter(|cost| !self.fits(*cost));
            if self.wanted.is_some() {
                return Err(batch);
            }
            let (number, token_before) = (self.next_number, self.last_token);
            self.memory.push_back((Parcel { number, token_before, token, batch }, now));
            self.memory_bytes += cost;
            self.next_number += 1;
        }
        self.last_token = token;
        self.settle();
        Ok(())
    }

    pub fn next(&self) -> Option<Next> {
        match self.in_memory(self.next_to_send) {
            Some(parcel) => Some(Next::InMemory(parcel.clone())),
            None => self.spool.first_from(self.next_to_send).map(Next::InSpool),
        }
    }

    pub fn sent(&mut self, receipt: Receipt) {
        self.next_to_send = receipt.number + 1;
        self.in_flight.push_back(receipt);
        self.settle();
    }

    /// Counts once the batch is acknowledged, since a retry would refuse the event again.
    pub fn refuse(&mut self, number: u64, event: (Slot, Kind)) {
        let at = self.in_flight.partition_point(|receipt| receipt.number < number);
        self.in_flight[at].refused.push(event);
    }

    /// Acknowledges that batch and all before it.
    pub fn acknowledge(&mut self, number: u64) {
        while let Some(receipt) = self.in_flight.pop_front_if(|receipt| receipt.number <= number) {
            self.first_unacknowledged = receipt.number + 1;
            self.progress.acknowledged = self.progress.acknowledged.max(receipt.token);
            self.events_delivered += receipt.events - receipt.refused.len() as u64;
            self.events_refused += receipt.refused.len() as u64;
            self.refused_slots.extend(receipt.refused);
            self.highest_slot = self.highest_slot.max(receipt.highest_slot);
        }
        self.forget_before(self.first_unacknowledged);
    }

    /// What is in flight will be sent again.
    pub fn rewind(&mut self) {
        self.in_flight.clear();
        self.next_to_send = self.first_unacknowledged;
    }

    pub fn is_drained(&self) -> bool {
        self.first_unacknowledged == self.next_number
    }

    /// Whether waiting for the spool can make room in memory.
    pub fn can_spill(&self) -> bool {
        let oldest = self.spool.segments.first();
        match self.spool_state {
            SpoolState::Open => self.spool_limit > 0,
            SpoolState::AtLimit => oldest.is_some_and(|held| held.end <= self.first_unacknowledged),
            SpoolState::Unwritable(_) => false,
        }
    }

    pub fn should_spill(&self, now: Instant) -> bool {
        // One large batch alone is no sign of a slow sink.
        let is_crowded = self.memory.len() > 1 && self.memory_bytes > self.memory_limit / 2;
        let is_overdue = self.memory.front().is_some_and(|(_, came)| now >= *came + GRACE);
        is_crowded || is_overdue || self.wanted.is_some()
    }

    /// The oldest batches in memory.
    pub fn to_spill(&self) -> Vec<Parcel> {
        let mut room = SPILL_STEP.min(self.spool_limit);
        let parcels = self.memory.iter().map(|(parcel, _)| parcel);
        let step = parcels.take_while(|parcel| {
            let had_room = room > 0;
            room = room.saturating_sub(cost(&parcel.batch));
            had_room
        });
        step.cloned().collect()
    }

    pub fn spooled(&mut self, holdings: Holdings, state: SpoolState) {
        (self.spool, self.spool_state) = (holdings, state);
        self.forget_before(self.spool.end());
    }

    pub fn fill(&self) -> f64 {
        if self.wanted.is_some() && !self.can_spill() {
            return 1.0;
        }
        let spool_room = match self.spool_state {
            SpoolState::Unwritable(_) => self.spool.bytes,
            _ => self.spool_limit,
        };
        let used = self.memory_bytes + self.spool.bytes;
        (used as f64 / (self.memory_limit as f64 + spool_room as f64)).min(1.0)
    }

    fn fits(&self, cost: u64) -> bool {
        self.memory.is_empty() || self.memory_bytes + cost <= self.memory_limit
    }

    fn in_memory(&self, number: u64) -> Option<&Parcel> {
        let at = number.checked_sub(self.memory.front()?.0.number)?;
        self.memory.get(at as usize).map(|(parcel, _)| parcel)
    }

    fn forget_before(&mut self, number: u64) {
        while let Some((parcel, _)) = self.memory.pop_front_if(|(held, _)| held.number < number) {
            self.memory_bytes -= cost(&parcel.batch);
        }
        self.wanted = self.wanted.filter(|cost| !self.fits(*cost));
        self.settle();
    }

    /// Progress stands at the token before the first batch that has not got so far. That is how
    /// empty batches count without being kept.
    fn settle(&mut self) {
        let token_before = |parcel: &Parcel| parcel.token_before;
        let acknowledged = (self.is_drained().then_some(self.last_token))
            .or(self.in_flight.front().map(|receipt| receipt.token_before))
            .or(self.in_memory(self.first_unacknowledged).map(token_before));
        self.progress.acknowledged = self.progress.acknowledged.max(acknowledged.unwrap_or(0));
        self.progress.durable =
            self.memory.front().map_or(self.last_token, |(parcel, _)| token_before(parcel));
    }
}
