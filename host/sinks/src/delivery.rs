//! The shape of every sink, and the one loop that retries them all.

use std::{
    cell::RefCell,
    panic::{self, AssertUnwindSafe},
    time::Duration,
};

use futures_util::future::LocalBoxFuture;
use slotweir_chain::Slot;
use slotweir_events::{Kind, Message};
use slotweir_support::{Backoff, unix_micros};
use tokio::time::{Instant, timeout_at};
use tokio_util::sync::CancellationToken;

use crate::{
    backlog::Backlog,
    spool::{Parcel, Reader},
};

const FIRST_RETRY: Duration = Duration::from_millis(100);
/// Short, because the spool fills meanwhile.
const LONGEST_RETRY: Duration = Duration::from_secs(5);
/// A backfill waits once a sink's room is half used, and only a write frees any.
const MAX_FILL_WHILE_GATHERING: f64 = 0.4;

pub(crate) trait Sink: Send {
    /// Connects, then sends what the feed gives and acknowledges it in order, until something
    /// fails. It is then called again, and given again all that it did not acknowledge, unless
    /// the error is a [`Failure`].
    ///
    /// It has a thread to itself, so it may block. Tasks that it spawns end when it does.
    fn deliver<'a>(&'a mut self, feed: &'a Feed<'a>) -> LocalBoxFuture<'a, Ended>;
}

pub(crate) type Ended = anyhow::Result<std::convert::Infallible>;

/// An end that no retry can mend.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Failure {
    /// As after `slotweir run | head`.
    #[error("the reader of stdout has gone")]
    ClosedPipe,
    #[error("{0}")]
    Broken(String),
}

/// Where an event came from.
#[derive(Clone, Copy)]
pub(crate) struct Source {
    pub batch: u64,
    slot: Slot,
    kind: Kind,
}

impl Source {
    pub fn of(message: &Message<'_>, parcel: &Parcel) -> Self {
        Self { batch: parcel.number, slot: message.slot, kind: message.kind }
    }
}

/// A sink's view of its queue.
pub(crate) struct Feed<'a> {
    backlog: &'a Backlog,
    reader: RefCell<Reader>,
}

impl Feed<'_> {
    pub fn connected(&self) {
        self.backlog.state.lock().is_connected = true;
    }

    /// Shows a fault that the sink's library mends by itself, without ending the attempt.
    pub fn troubled(&self, message: String) {
        let mut state = self.backlog.state.lock();
        state.is_connected = false;
        if state.last_error.replace(message.clone()).as_ref() != Some(&message) {
            tracing::warn!(sink = %self.backlog.name, "{message}; retrying");
        }
    }

    /// Waits for a batch, which is never empty.
    pub async fn next(&self) -> Result<Parcel, Failure> {
        loop {
            // Lets timers and acknowledgements through while a backlog drains.
            tokio::task::coop::consume_budget().await;
            match self.take()? {
                Some(parcel) => return Ok(parcel),
                None => self.backlog.arrived.notified().await,
            }
        }
    }

    /// For a sink that gathers: a batch that is waiting, or that comes before it is time to write.
    /// That is at `due`, or sooner if room is short or no more is coming.
    pub async fn next_by(&self, due: Instant) -> Result<Option<Parcel>, Failure> {
        loop {
            let parcel = self.take()?;
            if parcel.is_some() || self.is_pressed() || Instant::now() >= due {
                return Ok(parcel);
            }
            let _ = timeout_at(due, self.backlog.arrived.notified()).await;
        }
    }

    fn take(&self) -> Result<Option<Parcel>, Failure> {
        let taken = self.backlog.take(&mut self.reader.borrow_mut());
        taken.map_err(|error| Failure::Broken(error.to_string()))
    }

    fn is_pressed(&self) -> bool {
        let state = self.backlog.state.lock();
        state.is_hurried || state.queue.fill() >= MAX_FILL_WHILE_GATHERING
    }

    /// The batch of this number, and all before it, are delivered.
    pub fn acknowledge(&self, number: u64) {
        let recovered = self.backlog.update(|state| {
            state.queue.acknowledge(number);
            state.stopwatch.stop(state.queue.progress.acknowledged, unix_micros());
            state.last_error.take().is_some()
        });
        if recovered {
            tracing::info!(sink = %self.backlog.name, "delivering again");
        }
    }

    /// Gives up an event that the sink will never take. Call it before acknowledging its batch.
    pub fn refuse(&self, Source { batch, slot, kind }: Source, reason: &dyn std::fmt::Display) {
        self.backlog.state.lock().queue.refuse(batch, (slot, kind));
        tracing::error!(sink = %self.backlog.name, slot, "an event was refused: {reason}");
    }
}

/// The delivery thread.
pub(crate) fn run(
    mut sink: Box<dyn Sink>,
    backlog: &Backlog,
    reader: Reader,
    stop: &CancellationToken,
) {
    let feed = Feed { backlog, reader: RefCell::new(reader) };
    let mut backoff = Backoff::new(FIRST_RETRY, LONGEST_RETRY);
    let mut delay = Duration::ZERO;
    loop {
        let acknowledged_before = backlog.state.lock().queue.first_unacknowledged;
        let ended =
            panic::catch_unwind(AssertUnwindSafe(|| attempt(&mut *sink, &feed, delay, stop)));
        backlog.state.lock().is_connected = false;
        let error = match ended {
            Ok(Ok(())) => return,
            Ok(Err(error)) => error,
            Err(_) => Failure::Broken("the sink panicked".to_owned()).into(),
        };
        let message = format!("{error:#}");
        let failure = error.downcast::<Failure>().ok();
        let (previous, acknowledged) = backlog.update(|state| {
            state.queue.rewind();
            state.failure.clone_from(&failure);
            (state.last_error.replace(message.clone()), state.queue.first_unacknowledged)
        });
        if failure.is_some() {
            return;
        }
        if previous.as_ref() != Some(&message) {
            tracing::warn!(sink = %backlog.name, "{message}; retrying");
        }
        if acknowledged > acknowledged_before {
            backoff.reset();
        }
        delay = backoff.next_delay();
    }
}

/// Each attempt has a runtime of its own. Ending it ends a client library's tasks too, which
/// would otherwise reconnect and send their buffers out of order.
fn attempt(
    sink: &mut dyn Sink,
    feed: &Feed<'_>,
    delay: Duration,
    stop: &CancellationToken,
) -> anyhow::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.inspect_err(|_| std::thread::sleep(delay))?;
    let ended = runtime.block_on(stop.run_until_cancelled(async {
        tokio::time::sleep(delay).await;
        sink.deliver(feed).await
    }));
    runtime.shutdown_background();
    ended.transpose().map(drop)
}
