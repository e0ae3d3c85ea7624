use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use slotweir_chain::Slot;
use slotweir_support::SecretUrl;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SourceStatus {
    /// Scheme, host and port only.
    pub url: String,
    pub connected: bool,
    /// Attempts that followed a failure.
    pub reconnects: u64,
    pub frames: u64,
    pub bytes: u64,
    pub highest_slot: Option<Slot>,
    /// Stays after the source has recovered.
    pub last_error: Option<String>,
}

/// A running source, as seen from outside.
#[derive(Debug)]
pub struct SourceMonitor(Mutex<State>);

#[derive(Debug)]
pub(crate) struct State {
    pub status: SourceStatus,
    /// Two while one filter takes over from another.
    pub open_sessions: usize,
}

impl State {
    pub fn count_frame(&mut self, bytes: usize, slot: Option<Slot>) {
        self.status.frames += 1;
        self.status.bytes += bytes as u64;
        self.status.highest_slot = self.status.highest_slot.max(slot);
    }
}

impl SourceMonitor {
    pub(crate) fn new(url: &SecretUrl) -> Self {
        let status = SourceStatus { url: url.to_string(), ..SourceStatus::default() };
        Self(Mutex::new(State { status, open_sessions: 0 }))
    }

    pub fn status(&self) -> SourceStatus {
        let state = self.0.lock();
        SourceStatus { connected: state.open_sessions > 0, ..state.status.clone() }
    }

    pub(crate) fn update(&self, change: impl FnOnce(&mut State)) {
        change(&mut self.0.lock());
    }
}
