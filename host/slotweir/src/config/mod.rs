//! The config file, and the options that override it.

mod history;
mod parse;
mod provider;

use std::{num::NonZeroUsize, path::PathBuf, thread, time::Duration};

use anyhow::{Context, ensure};
use bytesize::ByteSize;
use serde::Deserialize;
use slotweir_chain::{Commitment, MAX_SLOT, Slot};
use slotweir_history::ArchiveConfig;
use slotweir_pipeline::{Accounts, CheckpointSettings, Repair, Settings, Transactions};
use slotweir_runtime::{Limits, Recipe, Sandbox};
use slotweir_sinks::SinkConfig;
use slotweir_sources::{RpcConfig, SourceConfig};

use self::history::ArchiveArguments;
pub use self::history::HistoryArguments;
use crate::{
    monitor::Listen,
    plugin_file::{PluginFile, read_text},
};

pub const DEFAULT_DATA_DIR: &str = "slotweir-data";
pub const SOCKET_NAME: &str = "control.sock";
const DEFAULT_INTAKE: ByteSize = ByteSize::mib(64);
/// One core decodes twenty times what mainnet makes, so more only helps a long repair.
const MAX_DEFAULT_WORKERS: NonZeroUsize = NonZeroUsize::new(4).expect("it is not zero");

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Config {
    pub data_dir: Option<PathBuf>,
    pub socket: Option<PathBuf>,
    pub listen: Listen,
    cache_dir: Option<PathBuf>,
    commitment: Commitment,
    pub from_slot: Option<Slot>,
    pub to_slot: Option<Slot>,
    workers: Option<NonZeroUsize>,
    intake: Option<ByteSize>,
    pub without: Vec<String>,
    source: Vec<SourceConfig>,
    rpc: Option<RpcConfig>,
    archive: ArchiveConfig,
    pub sink: Vec<SinkConfig>,
    plugin: Vec<PluginFile>,
    limits: PluginLimits,
    repair: Repair,
    checkpoint: CheckpointSettings,
    transactions: Transactions,
    accounts: Accounts,
}

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
struct PluginLimits {
    memory: Option<ByteSize>,
    #[serde(with = "humantime_serde")]
    time: Option<Duration>,
    #[serde(with = "humantime_serde")]
    slot_time: Option<Duration>,
}

/// URLs are taken as text, since clap would print one that it could not parse, key and all.
#[derive(Clone, clap::Args)]
pub struct StreamArguments {
    /// A TOML file. Options given here win over it
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// ws(s)://, helius+ws(s)://, grpc+http(s)://, http(s):// or kafka://. May repeat
    #[arg(long = "source", value_name = "URL")]
    sources: Vec<String>,
    /// processed, confirmed or finalized [default: confirmed]
    #[arg(long, value_name = "LEVEL")]
    commitment: Option<Commitment>,
}

#[derive(Clone, clap::Args)]
pub struct RunArguments {
    #[command(flatten)]
    pub stream: StreamArguments,
    /// Where missed slots are fetched [default: a WebSocket or HTTP source's own address]
    #[arg(long, value_name = "URL")]
    rpc: Option<String>,
    /// stdout, file:PATH, parquet:DIR, nats://, kafka:// or clickhouse+http(s)://. May repeat [default: stdout]
    #[arg(long = "sink", value_name = "URL")]
    sinks: Vec<String>,
    /// Holds the checkpoint, spools, loaded plugins and control socket [default: slotweir-data]
    #[arg(long, value_name = "DIR")]
    data_dir: Option<PathBuf>,
    /// HOST:PORT for /metrics, /healthz and /readyz, or off [default: 127.0.0.1:9464, if it is free]
    #[arg(long, value_name = "ADDR")]
    listen: Option<Listen>,
    /// The first slot. A checkpoint wins over it
    #[arg(long, value_name = "N")]
    from_slot: Option<Slot>,
    /// Exit once all through this slot is delivered
    #[arg(long, value_name = "N")]
    to_slot: Option<Slot>,
    /// Threads that decode [default: one for each core, up to 4]
    #[arg(long, value_name = "N")]
    workers: Option<NonZeroUsize>,
    #[command(flatten)]
    archive: ArchiveArguments,
    #[command(flatten)]
    plugins: PluginChoice,
}

#[derive(Clone, clap::Args)]
pub struct PluginChoice {
    /// Add a component (.wasm), venue definitions (.toml) or an Anchor IDL (.json)
    #[arg(long = "plugin", value_name = "FILE")]
    plugins: Vec<PathBuf>,
    /// Leave out a bundled plugin
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    without: Vec<String>,
}

impl StreamArguments {
    pub fn read(&self) -> anyhow::Result<Config> {
        let mut config = Config::read(self.config.as_ref())?;
        if !self.sources.is_empty() {
            config.source = self
                .sources
                .iter()
                .map(|url| url.parse())
                .collect::<Result<_, _>>()
                .context("--source")?;
        }
        config.commitment = self.commitment.unwrap_or(config.commitment);
        ensure!(
            !config.source.is_empty(),
            "there is no source: give --source URL, or a --config with a [[source]]"
        );
        Ok(config)
    }
}

impl RunArguments {
    pub fn read(&self) -> anyhow::Result<Config> {
        let mut config = self.stream.read()?;
        if let Some(url) = &self.rpc {
            config.rpc = Some(url.parse().context("--rpc")?);
        }
        if !self.sinks.is_empty() {
            config.sink = parse_sinks(&self.sinks)?;
        }
        config.data_dir = self.data_dir.clone().or(config.data_dir);
        config.listen = self.listen.clone().unwrap_or(config.listen);
        config.listen.check()?;
        config.from_slot = self.from_slot.or(config.from_slot);
        config.to_slot = self.to_slot.or(config.to_slot);
        config.workers = self.workers.or(config.workers);
        self.archive.apply_to(&mut config.archive)?;
        self.plugins.apply_to(&mut config);
        Ok(config)
    }
}

impl PluginChoice {
    pub fn apply_to(&self, config: &mut Config) {
        config.plugin.extend(self.plugins.iter().map(|name| PluginFile::named(name)));
        config.without.extend_from_slice(&self.without);
    }
}

pub fn parse_sinks(urls: &[String]) -> anyhow::Result<Vec<SinkConfig>> {
    urls.iter().map(|url| url.parse()).collect::<Result<_, _>>().context("--sink")
}

impl Config {
    fn read(file: Option<&PathBuf>) -> anyhow::Result<Self> {
        let read = |file: &PathBuf| {
            read_text(file)
                .and_then(|text| parse::toml(&text))
                .with_context(|| format!("config {}", file.display()))
        };
        Ok(file.map(read).transpose()?.unwrap_or_default())
    }

    pub fn settings(&self) -> anyhow::Result<Settings> {
        ensure!(
            self.from_slot.max(self.to_slot) < Some(MAX_SLOT),
            "a slot must be below {MAX_SLOT}"
        );
        if let (Some(first), Some(last)) = (self.from_slot, self.to_slot) {
            ensure!(first <= last, "the first slot, {first}, is after the last, {last}");
        }
        Ok(Settings {
            data_dir: self.data_dir.clone().unwrap_or_else(|| DEFAULT_DATA_DIR.into()),
            commitment: self.commitment,
            from_slot: self.from_slot,
            to_slot: self.to_slot,
            workers: self
                .workers
                .unwrap_or(thread::available_parallelism()?.min(MAX_DEFAULT_WORKERS)),
            intake_bytes: self.intake.unwrap_or(DEFAULT_INTAKE).as_u64(),
            sources: self.source.clone(),
            rpc: self.rpc.clone(),
            archive: self.archive.clone(),
            is_backfill: false,
            sinks: if self.sink.is_empty() { vec!["stdout".parse()?] } else { self.sink.clone() },
            repair: self.repair.clone(),
            checkpoint: self.checkpoint.clone(),
            transactions: self.transactions.clone(),
            accounts: self.accounts.clone(),
        })
    }

    pub fn sandbox(&self) -> anyhow::Result<Sandbox> {
        let defaults = Limits::default();
        let memory = self.limits.memory.map_or(defaults.memory, |size| size.as_u64() as usize);
        let time = self.limits.time.unwrap_or(defaults.time);
        ensure!(
            (Duration::from_millis(20)..=Duration::from_mins(1)).contains(&time),
            "the plugins' time limit must be between 20ms and 1m"
        );
        let slot_time = self.limits.slot_time.unwrap_or(defaults.slot_time);
        ensure!(slot_time <= Duration::from_mins(1), "the plugins' slot_time must be at most 1m");
        Sandbox::new(Limits { memory, time, slot_time }, self.cache_dir.as_deref())
    }

    /// Each with how to name it in an error.
    pub fn recipes(&self) -> anyhow::Result<Vec<(String, Recipe)>> {
        self.plugin.iter().map(|plugin| Ok((plugin.origin(), plugin.recipe()?))).collect()
    }
}
