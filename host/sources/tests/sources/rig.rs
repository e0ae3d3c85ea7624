//! One source of any kind, running against a provider of its own.

use std::{
    collections::BTreeSet,
    io::Write,
    sync::{Arc, Once},
    time::{Duration, Instant},
};

use parking_lot::{Mutex, MutexGuard};
use slotweir_chain::{Commitment, Key, Signature};
use slotweir_provider::{Bank, Entry, Options, Provider, Pubsub, Service, Settings, ids};
use slotweir_sources::{Context, Interest, RpcClient, Source, SourceMonitor};
use slotweir_support::Budget;
use tokio::{sync::watch, task::JoinHandle};
use tokio_util::sync::CancellationToken;

use crate::recorder::{Log, Recorder};

pub const PUMPFUN: Key = Key(ids::PUMPFUN.0);
pub const RAYDIUM: Key = Key(ids::RAYDIUM_AMM_V4.0);
pub const WHIRLPOOL: Key = Key(ids::ORCA_WHIRLPOOL.0);

const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    WholeBlocks,
    FilteredBlocks,
    Helius,
    Geyser,
    Polling,
}

impl Kind {
    pub fn service(self) -> Service {
        match self {
            Self::Geyser => Service::Grpc,
            Self::Polling => Service::Rpc,
            _ => Service::Pubsub,
        }
    }

    pub fn token_option(self) -> &'static str {
        if self == Self::Geyser { "token" } else { "auth_token" }
    }
}

/// A rig before it starts.
pub struct Plan {
    pub provider: Provider,
    pub url: String,
    pub commitment: Commitment,
    pub interest: Interest,
    pub budget: Budget,
    pub rpc: Option<RpcClient>,
    pub recorder: Arc<Recorder>,
    table: toml::Table,
}

pub struct Rig {
    pub provider: Provider,
    pub interest: watch::Sender<Arc<Interest>>,
    pub monitor: Arc<SourceMonitor>,
    recorder: Arc<Recorder>,
    shutdown: CancellationToken,
    task: JoinHandle<anyhow::Result<()>>,
}

/// What all the sources of this process have logged.
pub static LOGGED: Mutex<String> = Mutex::new(String::new());

struct Logbook;

impl Write for Logbook {
    fn write(&mut self, line: &[u8]) -> std::io::Result<usize> {
        LOGGED.lock().push_str(&String::from_utf8_lossy(line));
        Ok(line.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

/// A chain that has some blocks already.
pub fn provider(options: Options) -> Provider {
    let settings = Settings {
        transactions_per_block: 12,
        dex_percent: 70,
        skipped_percent: 20,
        ..Settings::default()
    };
    let provider = Provider::start(settings, options);
    provider.steps(4);
    provider
}

pub fn interest_in(programs: &[Key]) -> Interest {
    Interest { programs: programs.iter().copied().collect(), ..Interest::default() }
}

pub fn mentions(entry: &Entry, keys: &BTreeSet<Key>) -> bool {
    entry.keys.iter().any(|key| keys.contains(&Key(key.0)))
}

pub fn signatures(banks: &[Arc<Bank>], keep: impl Fn(&Entry) -> bool) -> BTreeSet<Signature> {
    let entries = banks.iter().flat_map(|bank| &bank.entries);
    entries.filter(|entry| keep(entry)).map(|entry| Signature(entry.signature.0)).collect()
}

pub fn wanted(banks: &[Arc<Bank>], interest: &Interest) -> BTreeSet<Signature> {
    signatures(banks, |entry| {
        !entry.has_failed
            && mentions(entry, &interest.programs)
            && (interest.include.is_empty() || mentions(entry, &interest.include))
            && !mentions(entry, &interest.exclude)
    })
}

impl Plan {
    pub fn new(kind: Kind) -> Self {
        Self::on(kind, Options::default())
    }

    pub fn on(kind: Kind, options: Options) -> Self {
        let pubsub = if kind == Kind::Helius { Pubsub::Helius } else { Pubsub::Agave };
        let provider = provider(Options { pubsub, ..options });
        let (url, options) = match kind {
            Kind::WholeBlocks => (provider.ws_url(), ""),
            Kind::FilteredBlocks => (provider.ws_url(), "filter = true"),
            Kind::Helius => (provider.helius_url(), ""),
            Kind::Geyser => (provider.grpc_url(), ""),
            Kind::Polling => (provider.rpc_url(), "poll_interval = '10ms'"),
        };
        Self {
            provider,
            url,
            commitment: Commitment::Confirmed,
            interest: interest_in(&[PUMPFUN, RAYDIUM]),
            budget: Budget::new(64 << 20),
            rpc: None,
            recorder: Arc::default(),
            table: options.parse().unwrap(),
        }
        .set("reconnect_delay", "10ms")
        .set("max_reconnect_delay", "100ms")
    }

    pub fn set(mut self, option: &str, value: impl Into<toml::Value>) -> Self {
        self.table.insert(option.into(), value.into());
        self
    }

    pub fn with_default_delays(mut self) -> Self {
        self.table.retain(|option, _| !option.ends_with("reconnect_delay"));
        self
    }

    pub fn start(mut self) -> Rig {
        static LOGGING: Once = Once::new();
        LOGGING.call_once(|| tracing_subscriber::fmt().with_writer(|| Logbook).init());
        self.table.insert("url".into(), self.url.into());
        let config = self.table.try_into().unwrap();
        let source = Source::new(&config, self.commitment, self.rpc.as_ref()).unwrap();
        let (interest, watched) = watch::channel(Arc::new(self.interest));
        let (monitor, shutdown) = (source.monitor(), CancellationToken::new());
        let task = tokio::spawn(source.run(Context {
            commitment: self.commitment,
            interest: watched,
            intake: self.recorder.clone(),
            budget: self.budget,
            shutdown: shutdown.clone(),
        }));
        let Self { provider, recorder, .. } = self;
        Rig { provider, interest, monitor, recorder, shutdown, task }
    }

    pub async fn connect(self) -> Rig {
        let rig = self.start();
        rig.session(1).await;
        rig
    }

    /// The error with which the source gives up.
    pub async fn refusal(self) -> String {
        let rig = self.start();
        let ending = tokio::time::timeout(PATIENCE, rig.task).await.expect("the source gives up");
        format!("{:#} {:?}", ending.unwrap().unwrap_err(), rig.monitor.status())
    }
}

impl Rig {
    pub fn log(&self) -> MutexGuard<'_, Log> {
        self.recorder.0.lock()
    }

    pub async fn until(&self, what: &str, is_so: impl Fn() -> bool) {
        let start = Instant::now();
        while !is_so() {
            let is_hopeless = start.elapsed() > PATIENCE || self.task.is_finished();
            assert!(!is_hopeless, "waited in vain for {what}: {:?}", self.monitor.status());
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
    }

    /// Waits for the session with this number, from 1, or a later one.
    pub async fn session(&self, number: usize) {
        self.until("a session", || self.log().sessions.len() >= number).await;
    }

    pub async fn error(&self, part: &str) {
        let has_it = || self.monitor.status().last_error.is_some_and(|error| error.contains(part));
        self.until(part, has_it).await;
    }

    /// Waits for all that is of interest in these blocks.
    pub async fn receives(&self, banks: &[Arc<Bank>]) {
        let wanted = wanted(banks, &self.interest.borrow());
        assert!(!wanted.is_empty());
        self.until("the transactions", || self.log().signatures().is_superset(&wanted)).await;
    }

    pub async fn works(&self) {
        self.receives(&self.provider.steps(6)).await;
    }

    /// Shuts the source down, which must close every session.
    pub async fn finish(self) -> Log {
        self.shutdown.cancel();
        tokio::time::timeout(PATIENCE, self.task).await.unwrap().unwrap().unwrap();
        let log = std::mem::take(&mut *self.recorder.0.lock());
        assert!(log.sessions.iter().all(|heard| heard.is_closed));
        assert!(!self.monitor.status().connected);
        log
    }
}
