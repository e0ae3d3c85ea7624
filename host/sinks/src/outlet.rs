//! A sink as the pipeline sees it.

use std::{path::Path, sync::Arc, thread, time::Duration};

use anyhow::Context;
use serde::{Deserialize, Serialize};
use slotweir_chain::Slot;
use slotweir_events::{Encoded, Format, Kind};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::{
    Failure, Full, Latency, Progress, SinkConfig,
    backlog::{Backlog, Phase},
    delivery,
    queue::{Queue, SpoolState},
    sinks,
    spool::Spool,
};

const CLOSE_POLL: Duration = Duration::from_millis(5);
/// A thread that takes longer to stop is blocked in a write, and is left behind.
const STOP_PATIENCE: Duration = Duration::from_secs(1);

/// Dropping it without [`close`](Self::close) is as safe as a crash: what was durable stays so.
pub struct Outlet {
    backlog: Arc<Backlog>,
    format: Format,
    target: String,
    stop_delivery: CancellationToken,
    delivery_ended: CancellationToken,
    keeper_ended: CancellationToken,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct OutletStatus {
    pub name: String,
    /// Without secrets.
    pub target: String,
    pub connected: bool,
    /// Why the last attempt ended. It is cleared by the next acknowledgement.
    pub last_error: Option<String>,
    /// Why the spool cannot be written.
    pub spool_error: Option<String>,
    pub events_delivered: u64,
    /// Events that the sink will never take.
    pub events_refused: u64,
    pub queued_bytes: u64,
    pub spooled_bytes: u64,
    pub acknowledged_slot: Option<Slot>,
    pub latency: Latency,
}

impl Outlet {
    /// Starts delivering, first what an earlier run left in the spool. A server that is down is
    /// retried for ever; a file that cannot be opened, or a damaged spool, is an error.
    ///
    /// `on_progress` is called, with no lock held, when [`progress`](Self::progress) moves, when
    /// [`fill`](Self::fill) leaves 1, and when there is a refused slot or a failure to collect.
    pub fn open(
        config: &SinkConfig,
        spool_root: &Path,
        on_progress: Arc<dyn Fn() + Send + Sync>,
    ) -> anyhow::Result<Self> {
        let name = config.name();
        let context = || format!("sink {name}");
        let (sink, format) = sinks::open(config).with_context(context)?;
        let spool_limit = config.spool.as_u64();
        let spool =
            Spool::open(spool_root.join(&name), format, spool_limit).with_context(context)?;
        let reader = spool.reader();
        let queue = Queue::new(config.queue.as_u64(), spool_limit, spool.holdings());
        let outlet = Self {
            backlog: Arc::new(Backlog::new(name, queue, on_progress)),
            format,
            target: config.target(),
            stop_delivery: CancellationToken::new(),
            delivery_ended: CancellationToken::new(),
            keeper_ended: CancellationToken::new(),
        };
        let stop = outlet.stop_delivery.clone();
        outlet.spawn("spool", &outlet.keeper_ended, move |backlog| backlog.keep(spool))?;
        outlet.spawn("sink", &outlet.delivery_ended, move |backlog| {
            delivery::run(sink, backlog, reader, &stop);
        })?;
        Ok(outlet)
    }

    pub fn name(&self) -> &str {
        &self.backlog.name
    }

    /// The encoding that offered batches must have.
    pub fn format(&self) -> Format {
        self.format
    }

    /// Queues a batch. Tokens rise from 1. An empty batch only carries its token, and is accepted
    /// even when the outlet is full.
    ///
    /// It never waits on the sink. It waits for the spool's thread only when a burst has filled
    /// memory faster than the disk takes it.
    pub fn offer(&self, token: u64, batch: Encoded) -> Result<(), Full> {
        self.backlog.offer(token, batch)
    }

    /// Before that batch is offered: when its latency began, in microseconds since the Unix epoch.
    pub fn time(&self, token: u64, received_at: u64) {
        self.backlog.state.lock().stopwatch.start(token, received_at);
    }

    /// The share of memory and spool in use, from 0 to 1. It is 1 while batches are refused.
    pub fn fill(&self) -> f64 {
        self.backlog.state.lock().queue.fill()
    }

    pub fn progress(&self) -> Progress {
        self.backlog.state.lock().queue.progress
    }

    /// The slots and kinds of events that the sink will never take, such as one above its size limit.
    /// One is here once its batch is acknowledged, so ask after [`progress`](Self::progress).
    pub fn take_refused(&self) -> Vec<(Slot, Kind)> {
        std::mem::take(&mut self.backlog.state.lock().queue.refused_slots).into_iter().collect()
    }

    pub fn failure(&self) -> Option<Failure> {
        self.backlog.state.lock().failure.clone()
    }

    pub fn status(&self) -> OutletStatus {
        let state = self.backlog.state.lock();
        let queue = &state.queue;
        OutletStatus {
            name: self.backlog.name.clone(),
            target: self.target.clone(),
            connected: state.is_connected,
            last_error: state.last_error.clone(),
            spool_error: match &queue.spool_state {
                SpoolState::Unwritable(error) => Some(error.clone()),
                SpoolState::Open | SpoolState::AtLimit => None,
            },
            events_delivered: queue.events_delivered,
            events_refused: queue.events_refused,
            queued_bytes: queue.memory_bytes,
            spooled_bytes: queue.spool.bytes,
            acknowledged_slot: queue.highest_slot,
            latency: state.stopwatch.latency.clone(),
        }
    }

    /// Says that no more is coming. From now on, a sink that gathers events writes them at once.
    pub fn hurry(&self) {
        self.backlog.state.lock().is_hurried = true;
        self.backlog.arrived.notify_one();
    }

    /// Delivers until nothing is left or nothing was acknowledged for `patience`, then spools the
    /// rest. [`progress`](Self::progress) then tells how far that got.
    pub async fn close(&self, patience: Duration) {
        self.hurry();
        let pending = || {
            let state = self.backlog.state.lock();
            let is_over = state.queue.is_drained() || self.delivery_ended.is_cancelled();
            (!is_over).then_some(state.queue.first_unacknowledged)
        };
        let mut last_moved = (pending(), Instant::now());
        while let position @ Some(_) = pending() {
            if position != last_moved.0 {
                last_moved = (position, Instant::now());
            } else if last_moved.1.elapsed() >= patience {
                break;
            }
            sleep(CLOSE_POLL).await;
        }
        self.stop_delivery.cancel();
        let _ = timeout(STOP_PATIENCE, self.delivery_ended.cancelled()).await;
        self.backlog.update(|state| state.phase = Phase::Closing);
        self.keeper_ended.cancelled().await;
    }

    fn spawn(
        &self,
        role: &str,
        ended: &CancellationToken,
        work: impl FnOnce(&Backlog) + Send + 'static,
    ) -> std::io::Result<()> {
        let (backlog, ended) = (Arc::clone(&self.backlog), ended.clone().drop_guard());
        let thread = thread::Builder::new().name(format!("{role} {}", self.name()));
        let body = move || {
            work(&backlog);
            drop(ended);
        };
        thread.spawn(body).map(drop)
    }
}

impl Drop for Outlet {
    fn drop(&mut self) {
        self.stop_delivery.cancel();
        self.backlog.update(|state| state.phase = Phase::Dropped);
    }
}
