//! `slotweir demo`: the daemon, fed by the simulated chain in place of a socket.

mod node;

use std::{
    fs::{self, DirBuilder, Permissions},
    io::{self, IsTerminal},
    num::NonZeroU64,
    os::unix::fs::{DirBuilderExt, PermissionsExt},
    path::{self, Path, PathBuf},
    sync::Arc,
};

use anyhow::Context as _;
use axum::Router;
use slotweir_history::UseArchive;
use slotweir_simchain::{Chain, Settings};
use slotweir_sources::{
    Context, Delivery, Frame, RpcConfig, SLOT_TIME, Session, SessionId, Signal, Wire,
};
use slotweir_support::unix_micros;
use tokio::signal::unix::{SignalKind, signal};

use self::node::Node;
use crate::{
    config::{Config, DEFAULT_DATA_DIR, SOCKET_NAME, parse_sinks},
    control::{self, Server},
    daemon::open_pipeline,
    monitor::{Listen, Monitor},
    signals::shutdown_signal,
};

const RPC_SOCKET_NAME: &str = "rpc.sock";
const OWNER_ONLY: u32 = 0o700;

#[derive(clap::Args)]
pub struct Arguments {
    /// Stop after this many slots. Into a pipe they then go at full speed
    #[arg(long, value_name = "N")]
    slots: Option<NonZeroU64>,
    /// The same seed gives the same chain
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
    /// Any sink that `run` takes. May repeat [default: stdout]
    #[arg(long = "sink", value_name = "URL")]
    sinks: Vec<String>,
    /// Where `top`, `tail` and `plugin` find it. Only its socket goes there [default: slotweir-data, if free]
    #[arg(long, value_name = "DIR")]
    data_dir: Option<PathBuf>,
    /// HOST:PORT for /metrics, /healthz and /readyz
    #[arg(long, value_name = "ADDR", default_value = "off")]
    listen: Listen,
}

pub async fn run(arguments: Arguments) -> anyhow::Result<()> {
    let (shutdown, mut hangup) = (shutdown_signal()?, signal(SignalKind::hangup())?);
    // No real run may ever find this checkpoint: it would resume at the simulated slots.
    let scratch = tempfile::Builder::new()
        .prefix("slotweir-")
        .permissions(Permissions::from_mode(OWNER_ONLY))
        .tempdir()?;
    let chain = Settings { seed: arguments.seed, ..Settings::default() };
    let config = arguments.config(&chain, scratch.path())?;
    let node = Arc::new(Node::new(chain.clone()));
    let _rpc = Server::start(&scratch.path().join(RPC_SOCKET_NAME), node.routes())?;
    let pipeline = open_pipeline(&config, config.settings()?).await?;

    let routes = control::routes(Monitor::start(pipeline.handle(), &config.listen).await?);
    let is_paced = arguments.slots.is_none() || io::stdout().is_terminal();
    let control = match &arguments.data_dir {
        Some(folder) => Control::open(folder, routes)?,
        None if is_paced => Control::open(Path::new(DEFAULT_DATA_DIR), routes.clone())
            .or_else(|_| Control::open(scratch.path(), routes))?,
        None => Control::open(scratch.path(), routes)?,
    };
    eprintln!("This chain is simulated: none of its transactions is real.");
    if is_paced {
        let folder = path::absolute(&control.folder)?;
        eprintln!("In another terminal, try: slotweir top --data-dir {}", folder.display());
    }
    tokio::spawn(feed(Chain::new(chain), node, pipeline.context(), is_paced));
    // A terminal that is closed hangs up, and must leave no folder behind either.
    let ending = async {
        tokio::select! {
            () = shutdown => {}
            _ = hangup.recv() => {}
        }
    };
    pipeline.run(ending).await
}

impl Arguments {
    fn config(&self, chain: &Settings, scratch: &Path) -> anyhow::Result<Config> {
        self.listen.check()?;
        let mut config = Config::default();
        config.data_dir = Some(scratch.to_owned());
        config.listen = self.listen.clone();
        config.from_slot = Some(chain.first_slot);
        config.to_slot = self.slots.map(|count| chain.first_slot.saturating_add(count.get() - 1));
        config.sink = parse_sinks(&self.sinks)?;
        let socket = Some(scratch.join(RPC_SOCKET_NAME));
        config.rpc = Some(RpcConfig { socket, .."http://localhost".parse()? });
        config.archive.usage = Some(UseArchive::Never);
        Ok(config)
    }
}

/// The control socket, in a folder that is left as it was found.
struct Control {
    folder: PathBuf,
    is_ours: bool,
    server: Option<Server>,
}

impl Control {
    fn open(folder: &Path, routes: Router) -> anyhow::Result<Self> {
        let is_ours = !folder.exists();
        let made = DirBuilder::new().recursive(true).mode(OWNER_ONLY).create(folder);
        made.with_context(|| format!("cannot make {}", folder.display()))?;
        let mut control = Self { folder: folder.to_owned(), is_ours, server: None };
        control.server = Some(Server::start(&folder.join(SOCKET_NAME), routes)?);
        Ok(control)
    }
}

impl Drop for Control {
    fn drop(&mut self) {
        self.server = None;
        if self.is_ours {
            // It stays if anything else has been put there.
            let _ = fs::remove_dir(&self.folder);
        }
    }
}

async fn feed(chain: Chain, node: Arc<Node>, context: Context, is_paced: bool) {
    let session = SessionId(0);
    context.intake.push(Signal::Opened(Session {
        id: session,
        delivery: Delivery::Blocks,
        filter: None,
        replay_from: None,
    }));
    for block in chain.take_while(|_| !context.shutdown.is_cancelled()) {
        let payload = block.to_json();
        let reservation = context.budget.reserve(payload.len()).await;
        let frame = Frame {
            session,
            wire: Wire::Json,
            slot: block.slot,
            offset: None,
            payload: payload.into(),
            received_at: unix_micros(),
            reservation,
        };
        node.reach(block.slot);
        context.intake.push(Signal::Frame(frame));
        if is_paced {
            tokio::time::sleep(SLOT_TIME).await;
        }
    }
}
