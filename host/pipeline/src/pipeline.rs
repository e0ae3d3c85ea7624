//! Starts the parts, keeps time for them, and stops them without losing anything.

use std::{
    fs::{DirBuilder, File, TryLockError},
    os::unix::fs::DirBuilderExt,
    path::Path,
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context as _, anyhow, bail};
use parking_lot::Mutex;
use slotweir_chain::Slot;
use slotweir_events::{Gap, GapReason};
use slotweir_history::History;
use slotweir_runtime::{PluginSet, Recipe, Sandbox, Selection};
use slotweir_sinks::{Failure, Outlet, check_spools};
use slotweir_sources::{Context, Interest, RpcClient, Source, SourceMonitor};
use slotweir_support::{Budget, unix_micros};
use tokio::{
    sync::{Notify, mpsc, watch},
    task::{JoinSet, block_in_place},
};
use tokio_util::sync::CancellationToken;

use crate::{
    Settings,
    checkpoint::{Checkpoint, Store},
    cursor::{self, Cursor, Debt, Ending, Millis, Request},
    endpoints::Endpoints,
    fetch,
    outlets::Outlets,
    plugins::{Library, Manager},
    queue::WorkQueue,
    saver::Saver,
    sequencer::Sequencer,
    watch::Attributed,
    worker,
};

const TICK: Duration = Duration::from_millis(25);
/// On shutdown, a sink that acknowledges nothing for this long has the rest spooled.
const DRAIN_PATIENCE: Duration = Duration::from_secs(5);

/// What the workers, the fetchers and the control socket all reach.
pub struct Shared {
    pub settings: Settings,
    pub selection: Arc<Selection>,
    pub queue: Arc<WorkQueue>,
    pub library: Arc<Library>,
    pub rpc: Option<RpcClient>,
    pub history: History,
    pub manager: tokio::sync::Mutex<Manager>,
    /// Locked before the queue, never after.
    sequencer: Mutex<Sequencer>,
    /// A set that is about to take over, and is subscribed for already.
    candidate: Mutex<Option<Arc<PluginSet>>>,
    interest: watch::Sender<Arc<Interest>>,
    requests: mpsc::UnboundedSender<Request>,
    pub outlets: Vec<Arc<Outlet>>,
    pub sources: Vec<Arc<SourceMonitor>>,
    pub budget: Budget,
    pub started: (Instant, Millis),
}

impl Shared {
    /// Runs `action`, and then does whatever it has made the cursor want.
    pub fn with_sequencer<T>(&self, action: impl FnOnce(&mut Sequencer) -> T) -> T {
        let mut sequencer = self.sequencer.lock();
        sequencer.cursor.set_time(self.started.1 + self.started.0.elapsed().as_millis() as Millis);
        let result = action(&mut sequencer);
        sequencer.flush(&self.queue);
        for request in sequencer.cursor.requests.drain(..) {
            // Nobody listens once the pipeline is stopping.
            let _ = self.requests.send(request);
        }
        result
    }

    pub fn note_error(&self, message: String) {
        self.with_sequencer(|sequencer| sequencer.note_error(message));
    }

    pub fn subscribe_for(&self, candidate: Option<Arc<PluginSet>>) {
        *self.candidate.lock() = candidate;
        self.update_interest();
    }

    fn update_interest(&self) {
        self.with_sequencer(|sequencer| {
            let (generations, candidate) = (self.queue.generations(), self.candidate.lock());
            let interest = self.settings.interest(
                generations.all().map(|generation| &*generation.set).chain(candidate.as_deref()),
            );
            let has_accounts = self.settings.has_grpc()
                && interest.accounts.len() + interest.account_owners.len() > 0;
            sequencer.cursor.expect_accounts(has_accounts);
            sequencer.outlets.can_refill =
                self.can_fetch() && !has_accounts && !self.settings.is_backfill;
            if **self.interest.borrow() != interest {
                self.interest.send_replace(Arc::new(interest));
            }
        });
    }

    pub fn can_fetch(&self) -> bool {
        self.rpc.is_some() && self.settings.repair.enabled
    }
}

pub struct Pipeline {
    handle: Handle,
    sources: Vec<Source>,
    store: Store,
    requests: mpsc::UnboundedReceiver<Request>,
    sink_progress: Arc<Notify>,
    stop_sources: CancellationToken,
    _lock: File,
}

/// Watches and changes a running pipeline.
#[derive(Clone)]
pub struct Handle(pub(crate) Arc<Shared>);

impl Pipeline {
    /// `configured` are the config file's plugins, each with how to name it in an error.
    pub async fn open(
        settings: Settings,
        sandbox: Sandbox,
        bundled: Vec<Recipe>,
        configured: Vec<(String, Recipe)>,
    ) -> anyhow::Result<Self> {
        let settings = settings.fit_to_group()?;
        let Endpoints { rpc, sources, history } = Endpoints::new(&settings)?;
        let lock = lock_data_dir(&settings.data_dir)
            .with_context(|| format!("data dir {}", settings.data_dir.display()))?;
        let mut store = Store::new(&settings)?;
        let resumed = store.load().await?;
        let selection = Arc::new(settings.selection());
        let library = Arc::new(Library::open(&settings.data_dir.join("plugins"), sandbox)?);
        let (manager, generation) = block_in_place(|| {
            Manager::open(Arc::clone(&library), &selection.sinks, &bundled, &configured)
        })?;

        let (spools, sink_progress) = (settings.data_dir.join("spool"), Arc::new(Notify::new()));
        check_spools(&settings.sinks, &spools)?;
        let notify = Arc::clone(&sink_progress);
        let on_progress: Arc<dyn Fn() + Send + Sync> = Arc::new(move || notify.notify_one());
        let open = |config| Outlet::open(config, &spools, Arc::clone(&on_progress)).map(Arc::new);
        let outlets = settings.sinks.iter().map(open).collect::<anyhow::Result<Vec<_>>>()?;

        let started = (Instant::now(), unix_micros() / 1000);
        let mut cursor = start_cursor(&settings, rpc.is_some(), resumed.as_ref(), started.1);
        if settings.is_backfill {
            cursor.become_backfill();
        }
        let queue = Arc::new(WorkQueue::new(generation));
        let mut sequencer = Sequencer::new(
            cursor,
            Outlets::new(outlets.iter().cloned().zip(&settings.sinks), Arc::clone(&queue)),
            resumed,
        );
        sequencer.group.to_slot = settings.to_slot;
        sequencer.arrivals.firsts.resize(sources.len(), 0);
        let (requests, receiver) = mpsc::unbounded_channel();
        let shared = Arc::new(Shared {
            selection,
            queue,
            library,
            rpc,
            history,
            manager: manager.into(),
            sequencer: sequencer.into(),
            candidate: Mutex::default(),
            interest: watch::Sender::default(),
            requests,
            outlets,
            sources: sources.iter().map(Source::monitor).collect(),
            budget: Budget::new(settings.intake_bytes),
            started,
            settings,
        });
        shared.update_interest();
        shared.with_sequencer(|sequencer| {
            shared.queue.set_resume_from(sequencer.cursor.resume_from())
        });
        Ok(Self {
            handle: Handle(shared),
            sources,
            store,
            requests: receiver,
            sink_progress,
            stop_sources: CancellationToken::new(),
            _lock: lock,
        })
    }

    pub fn handle(&self) -> Handle {
        self.handle.clone()
    }

    /// For a source that is not in the settings.
    pub fn context(&self) -> Context {
        let shared = &self.handle.0;
        Context {
            commitment: shared.settings.commitment,
            interest: shared.interest.subscribe(),
            intake: shared.clone(),
            budget: shared.budget.clone(),
            shutdown: self.stop_sources.clone(),
        }
    }

    /// Runs until `shutdown`, or until the last slot is delivered. Then it drains.
    pub async fn run(mut self, shutdown: impl Future<Output = ()>) -> anyhow::Result<()> {
        let shared = Arc::clone(&self.handle.0);
        let spawn_worker = |number| {
            let shared = Arc::clone(&shared);
            thread::Builder::new()
                .name(format!("worker-{number}"))
                .spawn(move || worker::run(&shared))
        };
        let workers =
            (0..shared.settings.workers.get()).map(spawn_worker).collect::<Result<Vec<_>, _>>()?;
        let context = self.context();
        let run_source = |(number, source): (usize, Source)| {
            let intake = Arc::new(Attributed { shared: Arc::clone(&shared), source: number });
            source.run(Context { intake, ..context.clone() })
        };
        let mut sources: JoinSet<_> = self.sources.drain(..).enumerate().map(run_source).collect();
        let mut saver = Saver::new(&shared, &mut self.store);

        let outcome = tokio::select! {
            outcome = supervise(&shared, &mut sources, &mut self.requests, &self.sink_progress) => outcome,
            never = saver.keep_saving() => never,
            () = shutdown => Ok(()),
        };

        self.stop_sources.cancel();
        while sources.join_next().await.is_some() {}
        shared.queue.close();
        block_in_place(|| workers.into_iter().for_each(|worker| drop(worker.join())));
        shared.with_sequencer(|sequencer| sequencer.cursor.report_grown_gaps());
        saver.save_and_propose().await;
        futures_util::future::join_all(
            shared.outlets.iter().map(|outlet| outlet.close(DRAIN_PATIENCE)),
        )
        .await;
        // The first try may only find that a kept connection to Redis has died.
        let saved = if saver.save().await.is_ok() { Ok(()) } else { saver.save().await };
        outcome.and(saved)
    }
}

/// Returns when the run is over. That ends the fetches, which it owns.
async fn supervise(
    shared: &Arc<Shared>,
    sources: &mut JoinSet<anyhow::Result<()>>,
    requests: &mut mpsc::UnboundedReceiver<Request>,
    sink_progress: &Notify,
) -> anyhow::Result<()> {
    let (mut fetches, mut ticks) = (JoinSet::new(), tokio::time::interval(TICK));
    ticks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    let mut is_paused = false;
    loop {
        tokio::select! {
            Some(request) = requests.recv() => {
                fetches.spawn(fetch::serve(request, Arc::clone(shared)));
                continue;
            }
            Some(_) = fetches.join_next() => {}
            Some(ended) = sources.join_next() => match ended? {
                Err(error) if sources.is_empty() => return Err(error),
                Err(error) => tracing::error!("going on without a source: {error:#}"),
                Ok(()) => {}
            },
            () = sink_progress.notified(), if is_paused => {}
            _ = ticks.tick() => {}
        }
        for outlet in &shared.outlets {
            match outlet.failure() {
                Some(Failure::ClosedPipe) => return Ok(()),
                Some(Failure::Broken(cause)) => bail!("sink {}: {cause}", outlet.name()),
                None => {}
            }
        }
        let (ending, has_retired) = shared.with_sequencer(|sequencer| {
            sequencer.tick(&shared.queue);
            is_paused = sequencer.is_paused;
            let oldest_live = sequencer.cursor.resume_from().or(sequencer.group.oldest_live());
            let has_retired =
                oldest_live.is_some_and(|slot| shared.queue.generations().retire(slot));
            let patience = shared.settings.repair.give_up_after;
            let ending = sequencer.cursor.ending().or(sequencer.group.ending(patience));
            (ending.filter(|_| sequencer.is_delivered()), has_retired)
        });
        if has_retired {
            shared.update_interest();
        }
        match ending {
            Some(Ending::Complete) => return Ok(()),
            Some(Ending::WithGaps) => return Err(describe_gaps(shared)),
            None => {}
        }
    }
}

fn describe_gaps(shared: &Shared) -> anyhow::Error {
    shared.with_sequencer(|sequencer| {
        let gaps: Vec<_> = sequencer.gaps().iter().take(10).map(Gap::to_string).collect();
        let cause = match &sequencer.last_error {
            Some(error) => error,
            None if sequencer.group.tip().is_some() => "only the publisher can repair or replay",
            None if shared.can_fetch() => "no refill can close them",
            None => "repair is off, or there is no RPC endpoint for it",
        };
        anyhow!("gaps stay open: {}; {cause}", gaps.join(", "))
    })
}

/// Makes the folder, and keeps others out of it until the result is dropped.
pub fn lock_data_dir(data_dir: &Path) -> anyhow::Result<File> {
    DirBuilder::new().recursive(true).mode(0o700).create(data_dir)?;
    let file = File::create(data_dir.join("lock"))?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => bail!("another slotweir is using it"),
        Err(TryLockError::Error(error)) => Err(error.into()),
    }
}

fn start_cursor(
    settings: &Settings,
    has_rpc: bool,
    resumed: Option<&Checkpoint>,
    now: Millis,
) -> Cursor {
    let Settings { commitment, to_slot, repair, .. } = settings;
    let cursor_settings = cursor::Settings {
        commitment: *commitment,
        to_slot: *to_slot,
        can_fetch: has_rpc && repair.enabled,
        retry_delay: repair.retry_delay.min(Duration::from_hours(1)).as_millis() as Millis,
        give_up_after: repair.give_up_after.as_millis() as Millis,
    };
    let Some(Checkpoint { ledger, reported, .. }) = resumed else {
        return Cursor::start(cursor_settings, settings.from_slot, now);
    };
    let overruled =
        if settings.from_slot.is_some() { ", which wins over the first slot given" } else { "" };
    tracing::info!(
        "resuming at slot {} from the checkpoint{overruled}",
        ledger.next().unwrap_or_default()
    );
    let mut ledger = ledger.clone();
    let is_gone = |debt: &Debt| {
        matches!(debt.reason, GapReason::Sink | GapReason::Shed)
            && !settings.sinks.iter().any(|sink| sink.name() == debt.scope)
    };
    for debt in ledger.debts().into_iter().filter(is_gone) {
        tracing::warn!("forgetting the gaps of the sink {}, which is not configured", debt.scope);
        ledger.pay(&debt, 0..Slot::MAX);
    }
    let mut cursor = Cursor::resume(cursor_settings, ledger, now);
    cursor.recalled = reported.clone();
    cursor
}

impl Handle {
    /// Gives up on the open gaps that end at or before `slot`, so that `complete_through` moves again.
    pub fn dismiss_gaps(&self, slot: Slot) -> Vec<Gap> {
        self.0.with_sequencer(|sequencer| {
            [sequencer.cursor.dismiss(|gap| gap.to_slot <= slot), sequencer.group.dismiss(slot)]
                .concat()
        })
    }
}
