//! The options that win over the config file.

use std::{num::NonZeroUsize, path::PathBuf};

use anyhow::{Context, ensure};
use slotweir_chain::{Commitment, Slot};
use slotweir_sinks::SinkConfig;

use super::{Config, history::ArchiveArguments};
use crate::{monitor::Listen, plugin_file::PluginChoice};

/// URLs are taken as text, since clap would print one that it could not parse, key and all.
#[derive(Clone, clap::Args)]
pub struct StreamArguments {
    /// A TOML file. Options given here win over it
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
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
    stream: StreamArguments,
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

impl StreamArguments {
    pub fn read(&self) -> anyhow::Result<Config> {
        let mut config = Config::read(self.config.as_deref())?;
        if !self.sources.is_empty() {
            let sources = self.sources.iter().map(|url| url.parse());
            config.source = sources.collect::<Result<_, _>>().context("--source")?;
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
        config.add_plugins(&self.plugins);
        Ok(config)
    }
}

pub fn parse_sinks(urls: &[String]) -> anyhow::Result<Vec<SinkConfig>> {
    urls.iter().map(|url| url.parse()).collect::<Result<_, _>>().context("--sink")
}
