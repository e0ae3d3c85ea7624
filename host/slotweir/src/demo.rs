//! `slotweir demo`: the daemon, fed by the simulated chain in place of a socket.

use std::{
    io::{self, IsTerminal},
    num::NonZeroU64,
    path::PathBuf,
};

use slotweir_simchain::{Chain, Settings};
use slotweir_sources::{Context, Delivery, Frame, SLOT_TIME, Session, SessionId, Signal, Wire};
use slotweir_support::unix_micros;

use crate::{
    config::{Config, parse_sinks},
    daemon,
    monitor::Listen,
};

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
    /// An empty folder, for trying `top`, `tail` and `plugin` on it [default: a temporary one]
    #[arg(long, value_name = "DIR")]
    data_dir: Option<PathBuf>,
    /// HOST:PORT for /metrics, /healthz and /readyz
    #[arg(long, value_name = "ADDR", default_value = "off")]
    listen: Listen,
}

pub async fn run(arguments: Arguments) -> anyhow::Result<()> {
    let (shutdown, temporary) =
        (daemon::shutdown_signal()?, tempfile::Builder::new().prefix("slotweir-").tempdir()?);
    let data_dir = arguments.data_dir.unwrap_or_else(|| temporary.path().to_owned());
    let chain = Settings { seed: arguments.seed, ..Settings::default() };
    let mut config = Config::default();
    config.listen = arguments.listen;
    config.from_slot = Some(chain.first_slot);
    config.to_slot = arguments.slots.map(|count| chain.first_slot.saturating_add(count.get() - 1));
    (config.sink, config.data_dir) = (parse_sinks(&arguments.sinks)?, Some(data_dir.clone()));
    // Its checkpoint would send a real run to the simulated slots, or this one to real ones.
    let is_used = data_dir.read_dir().is_ok_and(|mut entries| entries.next().is_some());
    anyhow::ensure!(
        !is_used,
        "{} is not empty, and the demo must not share a data dir",
        data_dir.display()
    );

    let (pipeline, _server) = daemon::open(&config).await?;
    eprintln!("This chain is simulated: none of its transactions is real.");
    eprintln!("In another terminal, try: slotweir top --data-dir {}", data_dir.display());
    let is_paced = arguments.slots.is_none() || io::stdout().is_terminal();
    tokio::spawn(feed(Chain::new(chain), pipeline.context(), is_paced));
    pipeline.run(shutdown).await
}

async fn feed(chain: Chain, context: Context, is_paced: bool) {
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
        context.intake.push(Signal::Frame(frame));
        if is_paced {
            tokio::time::sleep(SLOT_TIME).await;
        }
    }
}
