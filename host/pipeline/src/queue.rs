//! What the workers take their work from. The sources' byte budget bounds it.

use std::{
    collections::VecDeque,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use parking_lot::{Condvar, MappedMutexGuard, Mutex, MutexGuard};
use slotweir_chain::Slot;
use slotweir_history::Block;
use slotweir_runtime::PluginSet;
use slotweir_sources::{Intake, Signal};
use tokio::sync::oneshot;

use crate::{
    cursor::Job,
    fetch::Decoded,
    generations::{Generation, Generations},
};

/// A worker takes what has arrived, up to this much, and leaves the rest to the others.
const MAX_BATCH_FRAMES: usize = 256;
const MAX_BATCH_BYTES: usize = 2 << 20;
const NO_SLOT: Slot = Slot::MAX;

/// A frame comes with the set that its slot is pinned to.
pub type Pinned = (Signal, Option<Arc<PluginSet>>);

/// A block from RPC or the archive.
pub struct Fetched {
    pub job: Job,
    pub block: Block,
    pub received_at: u64,
    pub generation: Generation,
    /// For a replay: the set whose rows may need retracting.
    pub earlier: Option<Arc<PluginSet>>,
}

pub type Done = oneshot::Sender<anyhow::Result<Decoded>>;

pub enum Work {
    /// The signals were put in the caller's buffer. Batches are numbered from 0.
    Live {
        number: u64,
    },
    Fetched(Box<Fetched>, Done),
}

pub struct WorkQueue {
    state: Mutex<State>,
    has_work: Condvar,
    resume_from: AtomicU64,
}

struct State {
    live: VecDeque<Pinned>,
    fetched: VecDeque<(Box<Fetched>, Done)>,
    generations: Generations,
    batches: u64,
    is_paused: bool,
    is_closed: bool,
}

impl WorkQueue {
    pub fn new(first: Generation) -> Self {
        let generations = Generations::new(first);
        let state = State {
            live: VecDeque::new(),
            fetched: VecDeque::new(),
            generations,
            batches: 0,
            is_paused: false,
            is_closed: false,
        };
        Self { state: Mutex::new(state), has_work: Condvar::new(), resume_from: NO_SLOT.into() }
    }

    /// No frame is pinned while this is held.
    pub fn generations(&self) -> MappedMutexGuard<'_, Generations> {
        MutexGuard::map(self.state.lock(), |state| &mut state.generations)
    }

    pub fn newest_set(&self) -> Arc<PluginSet> {
        Arc::clone(&self.generations().newest().set)
    }

    pub fn push_fetched(&self, fetched: Fetched, done: Done) {
        self.state.lock().fetched.push_back((Box::new(fetched), done));
        self.has_work.notify_one();
    }

    pub fn set_resume_from(&self, slot: Option<Slot>) {
        self.resume_from.store(slot.unwrap_or(NO_SLOT), Relaxed);
    }

    pub fn set_paused(&self, is_paused: bool) {
        self.state.lock().is_paused = is_paused;
        self.has_work.notify_all();
    }

    /// Workers finish the live signals, unless they are paused, and then stop.
    pub fn close(&self) {
        self.state.lock().is_closed = true;
        self.has_work.notify_all();
    }

    /// Waits for work. `None` means stop. Live signals go first, but not for ever.
    pub fn take(&self, signals: &mut Vec<Pinned>, was_live: bool) -> Option<Work> {
        let mut state = self.state.lock();
        loop {
            if !state.is_paused {
                let is_turn = !state.is_closed && (state.live.is_empty() || was_live);
                if let Some((fetched, done)) = state.fetched.pop_front_if(|_| is_turn) {
                    return Some(Work::Fetched(fetched, done));
                }
                if !state.live.is_empty() {
                    let number = state.take_live(signals);
                    if !state.live.is_empty() {
                        self.has_work.notify_one();
                    }
                    return Some(Work::Live { number });
                }
            }
            if state.is_closed {
                return None;
            }
            self.has_work.wait(&mut state);
        }
    }
}

impl State {
    fn take_live(&mut self, signals: &mut Vec<Pinned>) -> u64 {
        let mut bytes = 0;
        while let Some(pinned) =
            self.live.pop_front_if(|_| signals.len() < MAX_BATCH_FRAMES && bytes < MAX_BATCH_BYTES)
        {
            if let Signal::Frame(frame) = &pinned.0 {
                bytes += frame.payload.len();
            }
            signals.push(pinned);
        }
        self.batches += 1;
        self.batches - 1
    }
}

impl Intake for WorkQueue {
    fn push(&self, signal: Signal) {
        let mut state = self.state.lock();
        let set = match &signal {
            Signal::Frame(frame) => Some(Arc::clone(&state.generations.pin(frame.slot).set)),
            Signal::Opened(_) | Signal::Assigned(_) | Signal::Closed(_) => None,
        };
        state.live.push_back((signal, set));
        drop(state);
        self.has_work.notify_one();
    }

    fn resume_from(&self) -> Option<Slot> {
        Some(self.resume_from.load(Relaxed)).filter(|&slot| slot != NO_SLOT)
    }
}
