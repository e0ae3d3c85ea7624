//! One session's way into the pipeline, and the clock that tells when the session has stalled.

use std::{fmt::Display, future::pending, sync::Arc, time::Duration};

use bytes::Bytes;
use futures_util::FutureExt;
use slotweir_chain::Slot;
use slotweir_support::{Reservation, unix_micros};
use tokio::{
    sync::watch,
    time::{Instant, sleep_until},
};

use crate::{
    Context, Delivery, Frame, Interest, Session, SessionId, Signal, Source, Wire, failure::Failure,
};

/// A session's first slots may be partial. After this many, it is known to work.
const SLOTS_TO_SETTLE: u64 = 5;

#[derive(Debug, Clone, Copy, Default)]
pub struct Progress {
    pub is_open: bool,
    pub highest: Option<Slot>,
    /// The highest slot at the moment when the session had delivered a few.
    pub settled_at: Option<Slot>,
    advances: u64,
    /// `None` while the session waits for room, which is no fault of the server's.
    deadline: Option<Instant>,
    /// The server has answered, so the deadline is for data.
    is_answered: bool,
}

/// Dropping it closes the session.
pub struct Outlet<'a> {
    source: &'a Source,
    pub context: &'a Context,
    pub filter: Option<Arc<Interest>>,
    may_replay: bool,
    id: SessionId,
    progress: watch::Sender<Progress>,
}

impl<'a> Outlet<'a> {
    pub fn new(
        source: &'a Source,
        context: &'a Context,
        filter: Option<Arc<Interest>>,
        may_replay: bool,
    ) -> Self {
        let id = SessionId::fresh();
        let deadline = Some(Instant::now() + source.timing.connect_timeout);
        let progress = watch::Sender::new(Progress { deadline, ..Progress::default() });
        Self { source, context, filter, may_replay, id, progress }
    }

    pub fn progress(&self) -> watch::Receiver<Progress> {
        self.progress.subscribe()
    }

    pub fn resume_from(&self) -> Option<Slot> {
        self.context.intake.resume_from().filter(|_| self.may_replay)
    }

    /// Records a fault that the session outlives.
    pub fn report(&self, fault: impl Display) {
        let fault = self.source.record(fault);
        tracing::warn!(source = %self.source.url, "{fault}");
    }

    /// Ends the connect timeout and starts the stall timeout.
    pub fn answered(&self) {
        let deadline = Some(Instant::now() + self.source.timing.stall_timeout);
        self.progress.send_modify(|progress| {
            (progress.is_answered, progress.deadline) = (true, deadline);
        });
    }

    pub fn open(&self, delivery: Delivery, replay_from: Option<Slot>) {
        self.answered();
        self.progress.send_modify(|progress| progress.is_open = true);
        self.source.monitor.update(|state| state.open_sessions += 1);
        tracing::info!(source = %self.source.url, replay_from, "connected");
        let session = Session { id: self.id, delivery, filter: self.filter.clone(), replay_from };
        self.context.intake.push(Signal::Opened(session));
    }

    pub async fn deliver(&self, wire: Wire, slot: Slot, payload: Bytes) {
        let received_at = unix_micros();
        let reservation = self.reserve(payload.len()).await;
        self.source.monitor.update(|state| state.count_frame(payload.len(), Some(slot)));
        let frame =
            Frame { session: self.id, wire, slot, offset: None, payload, received_at, reservation };
        self.context.intake.push(Signal::Frame(frame));
        if self.progress.borrow().highest < Some(slot) {
            self.progress.send_modify(|progress| {
                progress.highest = Some(slot);
                progress.deadline = Some(Instant::now() + self.source.timing.stall_timeout);
                progress.advances += 1;
                if progress.advances == SLOTS_TO_SETTLE {
                    progress.settled_at = Some(slot);
                }
            });
        }
    }

    async fn reserve(&self, bytes: usize) -> Reservation {
        let mut room = std::pin::pin!(self.context.budget.reserve(bytes));
        if let Some(reservation) = room.as_mut().now_or_never() {
            return reservation;
        }
        let (since, mut deadline) = (Instant::now(), None);
        self.progress.send_modify(|progress| deadline = progress.deadline.take());
        let reservation = room.await;
        let deadline = deadline.map(|deadline| deadline + since.elapsed());
        self.progress.send_modify(|progress| progress.deadline = deadline);
        reservation
    }

    /// Returns once the server has been too slow. Pings never reach this clock.
    pub async fn overdue(&self) -> Failure {
        let mut changes = self.progress();
        loop {
            let Progress { deadline, is_answered, .. } = *changes.borrow_and_update();
            let expiry = async {
                match deadline {
                    Some(deadline) => sleep_until(deadline).await,
                    None => pending().await,
                }
            };
            tokio::select! {
                biased;
                _ = changes.changed() => {}
                () = expiry => return Failure::Interrupted(self.lateness(is_answered)),
            }
        }
    }

    fn lateness(&self, is_answered: bool) -> String {
        let timing = &self.source.timing;
        if is_answered {
            format!("stalled: no new slot for {:?}", timing.stall_timeout)
        } else {
            format!("timed out: not connected and subscribed within {:?}", timing.connect_timeout)
        }
    }

    pub fn ping_interval(&self) -> Duration {
        self.source.timing.ping_interval
    }
}

impl Drop for Outlet<'_> {
    fn drop(&mut self) {
        if self.progress.borrow().is_open {
            self.source.monitor.update(|state| state.open_sessions -= 1);
            self.context.intake.push(Signal::Closed(self.id));
        }
    }
}
