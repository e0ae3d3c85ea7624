//! Starts the parts, and stops them without losing anything.

use std::{
    fs::{DirBuilder, File, TryLockError},
    os::unix::fs::DirBuilderExt,
    path::Path,
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context as _, bail};
use parking_lot::Mutex;
use slotweir_runtime::{Recipe, Sandbox};
use slotweir_sinks::{Outlet, check_spools};
use slotweir_sources::{Context, Source};
use slotweir_support::{Budget, unix_micros};
use tokio::{
    sync::{Notify, mpsc, watch},
    task::{JoinSet, block_in_place},
};
use tokio_util::sync::CancellationToken;

use crate::{
    Handle, Settings,
    checkpoint::{Saver, start_cursor},
    cursor::Request,
    endpoints::Endpoints,
    outlets::Outlets,
    plugins::{Library, Manager},
    queue::WorkQueue,
    sequencer::Sequencer,
    shared::Shared,
    supervisor::supervise,
    watch::Attributed,
    worker,
};

/// On shutdown, a sink that acknowledges nothing for this long has the rest spooled.
const DRAIN_PATIENCE: Duration = Duration::from_secs(5);

pub struct Pipeline {
    handle: Handle,
    sources: Vec<Source>,
    saver: Saver,
    requests: mpsc::UnboundedReceiver<Request>,
    sink_progress: Arc<Notify>,
    stop_sources: CancellationToken,
    _lock: File,
}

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
        let (saver, resumed) = Saver::open(&settings).await?;
        let selection = Arc::new(settings.selection());
        let library = Arc::new(Library::open(&settings.data_dir.join("plugins"), sandbox)?);
        let (manager, generation) = block_in_place(|| {
            Manager::open(Arc::clone(&library), &selection.sinks, &bundled, &configured)
        })?;

        let sink_progress = Arc::new(Notify::new());
        let outlets = open_outlets(&settings, Arc::clone(&sink_progress))?;

        let started = (Instant::now(), unix_micros() / 1000);
        let mut cursor = start_cursor(&settings, resumed.as_ref(), started.1);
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
            saver,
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
        let (context, mut sources) = (self.context(), JoinSet::new());
        for (number, source) in self.sources.drain(..).enumerate() {
            let intake = Arc::new(Attributed { shared: Arc::clone(&shared), source: number });
            let context = Context { intake, ..context.clone() };
            sources.spawn_blocking(move || run_alone(source, context));
        }
        let saver = &mut self.saver;

        let outcome = tokio::select! {
            outcome = supervise(&shared, &mut sources, &mut self.requests, &self.sink_progress) => outcome,
            never = saver.keep_saving(&shared) => match never {},
            () = shutdown => Ok(()),
        };

        self.stop_sources.cancel();
        while sources.join_next().await.is_some() {}
        shared.queue.close();
        block_in_place(|| workers.into_iter().for_each(|worker| drop(worker.join())));
        shared.with_sequencer(|sequencer| sequencer.cursor.report_grown_gaps());
        saver.save_and_propose(&shared).await;
        futures_util::future::join_all(
            shared.outlets.iter().map(|outlet| outlet.close(DRAIN_PATIENCE)),
        )
        .await;
        // The first try may only find that a kept connection to Redis has died.
        let saved =
            if saver.save(&shared).await.is_ok() { Ok(()) } else { saver.save(&shared).await };
        outcome.and(saved)
    }
}

/// On a runtime of its own, a connection's tasks pass each frame along within one thread and its cache.
fn run_alone(source: Source, context: Context) -> anyhow::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(source.run(context));
    runtime.shutdown_background();
    outcome
}

fn open_outlets(settings: &Settings, progress: Arc<Notify>) -> anyhow::Result<Vec<Arc<Outlet>>> {
    let spools = settings.data_dir.join("spool");
    check_spools(&settings.sinks, &spools)?;
    let on_progress: Arc<dyn Fn() + Send + Sync> = Arc::new(move || progress.notify_one());
    let open = |config| Outlet::open(config, &spools, Arc::clone(&on_progress)).map(Arc::new);
    settings.sinks.iter().map(open).collect()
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
