//! A sink's queue as its three threads share it: the one that offers, the one that delivers, and
//! the one that keeps the spool.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::{Condvar, Mutex};
use slotweir_events::Encoded;
use tokio::sync::Notify;

use crate::{
    Failure, Full,
    latency::Stopwatch,
    queue::{Next, Queue, Receipt, SpoolState},
    spool::{Parcel, Reader, Spool, SpoolError},
};

/// How often the keeper looks for overdue batches, so that a healthy sink's offers never wake it.
const TICK: Duration = Duration::from_millis(200);
/// How long an offer waits for the disk before the spool counts as unwritable.
const DISK_PATIENCE: Duration = Duration::from_secs(10);

pub struct Backlog {
    pub name: String,
    pub state: Mutex<State>,
    pub arrived: Notify,
    needs_keeper: Condvar,
    has_room: Condvar,
    on_progress: Arc<dyn Fn() + Send + Sync>,
}

pub struct State {
    pub queue: Queue,
    pub phase: Phase,
    pub is_connected: bool,
    /// Someone waits for the last events, so a sink gathers no longer.
    pub is_hurried: bool,
    pub last_error: Option<String>,
    pub failure: Option<Failure>,
    pub stopwatch: Stopwatch,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    Running,
    /// The keeper spools what is left, and ends.
    Closing,
    /// The keeper ends.
    Dropped,
}

impl Backlog {
    pub fn new(name: String, queue: Queue, on_progress: Arc<dyn Fn() + Send + Sync>) -> Self {
        let state = State {
            queue,
            phase: Phase::Running,
            is_connected: false,
            is_hurried: false,
            last_error: None,
            failure: None,
            stopwatch: Stopwatch::default(),
        };
        Self {
            name,
            state: Mutex::new(state),
            arrived: Notify::new(),
            needs_keeper: Condvar::new(),
            has_room: Condvar::new(),
            on_progress,
        }
    }

    pub fn offer(&self, token: u64, mut batch: Encoded) -> Result<(), Full> {
        let now = Instant::now();
        let mut state = self.state.lock();
        let before = loop {
            if state.phase != Phase::Running {
                return Err(Full);
            }
            let before = state.queue.progress;
            let pushed = state.queue.push(token, batch, now);
            let can_spill = state.queue.can_spill();
            if can_spill && state.queue.should_spill(now) {
                self.needs_keeper.notify_one();
            }
            batch = match pushed {
                Ok(()) => break before,
                Err(batch) if can_spill => batch,
                Err(_) => return Err(Full),
            };
            // A burst outran the disk. Refusing would open a gap while the spool has room.
            if self.has_room.wait_for(&mut state, DISK_PATIENCE).timed_out() {
                state.queue.spool_state = SpoolState::Unwritable("the disk does not answer".into());
            }
        };
        let has_moved = state.queue.progress != before;
        drop(state);
        self.arrived.notify_one();
        if has_moved {
            (self.on_progress)();
        }
        Ok(())
    }

    /// The next batch to send, which from now on counts as in flight.
    pub fn take(&self, reader: &mut Reader) -> Result<Option<Parcel>, SpoolError> {
        let next = self.state.lock().queue.next();
        if !matches!(next, Some(Next::InSpool(_))) {
            reader.rest();
        }
        let parcel = match next {
            Some(Next::InMemory(parcel)) => parcel,
            Some(Next::InSpool(place)) => reader.read(place)?,
            None => return Ok(None),
        };
        let receipt = Receipt::of(&parcel);
        self.update(|state| state.queue.sent(receipt));
        Ok(Some(parcel))
    }

    /// Makes a change, and tells whoever waits on what it brought about.
    pub fn update<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let news = |state: &State| {
            let is_refusing = state.queue.fill() >= 1.0;
            (state.queue.progress, is_refusing, state.queue.events_refused, state.failure.is_some())
        };
        let mut state = self.state.lock();
        let before = news(&state);
        let result = change(&mut state);
        let has_news = news(&state) != before;
        if state.phase != Phase::Running
            || state.queue.spool_state == SpoolState::AtLimit && state.queue.can_spill()
        {
            self.needs_keeper.notify_one();
        }
        drop(state);
        self.has_room.notify_all();
        if has_news {
            (self.on_progress)();
        }
        result
    }

    /// The keeper's thread.
    pub fn keep(&self, mut spool: Spool) {
        loop {
            let mut state = self.state.lock();
            let is_urgent = state.queue.can_spill() && state.queue.should_spill(Instant::now());
            if state.phase == Phase::Running && !is_urgent {
                self.needs_keeper.wait_for(&mut state, TICK);
            }
            let (phase, should_spill) = (state.phase, state.queue.should_spill(Instant::now()));
            drop(state);
            match phase {
                Phase::Running => drop(self.tend(&mut spool, should_spill)),
                Phase::Closing if self.tend(&mut spool, true) > 0 => {}
                Phase::Closing | Phase::Dropped => return,
            }
        }
    }

    /// Frees what the sink has acknowledged, spills one step if asked, and says how many batches.
    pub fn tend(&self, spool: &mut Spool, should_spill: bool) -> usize {
        let (first_unacknowledged, parcels) = {
            let queue = &self.state.lock().queue;
            (queue.first_unacknowledged, if should_spill { queue.to_spill() } else { Vec::new() })
        };
        let appended = spool.release(first_unacknowledged).and_then(|()| spool.append(&parcels));
        let spool_state = match &appended {
            Ok(0) if !parcels.is_empty() => SpoolState::AtLimit,
            Ok(_) => SpoolState::Open,
            Err(error) => SpoolState::Unwritable(error.to_string()),
        };
        let was_unwritable = self.update(|state| {
            let was_unwritable = matches!(state.queue.spool_state, SpoolState::Unwritable(_));
            state.queue.spooled(spool.holdings(), spool_state);
            was_unwritable
        });
        appended.unwrap_or_else(|error| {
            if !was_unwritable {
                tracing::warn!(sink = %self.name, "{error}");
            }
            0
        })
    }
}
