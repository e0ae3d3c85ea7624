//! The options that say where history comes from.

use std::{num::NonZeroUsize, path::PathBuf, thread, time::Duration};

use anyhow::{Context, ensure};
use humantime_serde::re::humantime::parse_duration;
use slotweir_chain::Commitment;
use slotweir_history::{ArchiveConfig, History, UseArchive};
use slotweir_pipeline::Settings;
use slotweir_sources::RpcClient;

use super::{Config, provider::Provider};

#[derive(Clone, clap::Args)]
pub struct ArchiveArguments {
    /// An Old Faithful server [default: the public one, on mainnet]
    #[arg(long, value_name = "URL", env = "SLOTWEIR_ARCHIVE_URL", hide_env_values = true)]
    archive_url: Option<String>,
    /// A folder of epoch-N.car files, which is asked before the server
    #[arg(long, value_name = "DIR")]
    archive_dir: Option<PathBuf>,
    /// always, never, or auto for RPC first in the last 10,000 slots [default: auto for run, else always]
    #[arg(long, value_name = "WHEN")]
    use_archive: Option<UseArchive>,
    /// Keep what is downloaded in the archive's folder, so that a rerun downloads nothing
    #[arg(long)]
    keep_downloads: bool,
}

#[derive(clap::Args)]
pub struct HistoryArguments {
    /// The daemon's TOML file. Its sources, slots and commitment do not apply
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// An Amp provider file, which wins over --config
    #[arg(long, value_name = "FILE")]
    provider: Option<PathBuf>,
    /// For exact block times, and for slots that the archive lacks
    #[arg(long, value_name = "URL")]
    rpc: Option<String>,
    #[command(flatten)]
    archive: ArchiveArguments,
    /// confirmed or finalized [default: finalized]
    #[arg(long, value_name = "LEVEL")]
    commitment: Option<Commitment>,
    /// Threads that decode [default: one for each core]
    #[arg(long, value_name = "N")]
    workers: Option<NonZeroUsize>,
    /// How long a slot or a sink may keep failing [default: 30s; 10m when following the tip]
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    pub give_up_after: Option<Duration>,
}

impl ArchiveArguments {
    pub fn apply_to(&self, config: &mut ArchiveConfig) -> anyhow::Result<()> {
        if let Some(url) = self.archive_url.as_ref().filter(|url| !url.is_empty()) {
            config.url = Some(url.parse().context("--archive-url")?);
        }
        config.directory = self.archive_dir.clone().or(config.directory.take());
        config.usage = self.use_archive.or(config.usage);
        config.keep |= self.keep_downloads;
        Ok(())
    }
}

impl HistoryArguments {
    /// The config has no source and no slots. The history has been held against its cluster.
    pub async fn open(&self) -> anyhow::Result<(Config, Settings, History)> {
        let mut config = Config::read(self.config.as_deref())?;
        let provider = self.provider.as_deref().map(Provider::read).transpose()?;
        if let Some(provider) = &provider {
            provider.apply_to(&mut config)?;
        }
        self.archive.apply_to(&mut config.archive)?;
        if let Some(url) = &self.rpc {
            config.rpc = Some(url.parse().context("--rpc")?);
        }
        let stated = self.commitment.or(provider.as_ref().and_then(|provider| provider.commitment));
        config.commitment = stated.unwrap_or(Commitment::Finalized);
        ensure!(
            config.commitment != Commitment::Processed,
            "getBlock does not serve `processed`, and the archive is finalized: use confirmed or finalized"
        );
        config.workers = Some(self.workers.map_or_else(thread::available_parallelism, Ok)?);
        config.repair.enabled = true;
        config.repair.give_up_after = self.give_up_after.unwrap_or(config.repair.give_up_after);
        (config.from_slot, config.to_slot) = (None, None);
        let settings = config.settings()?;
        let settings = Settings { rpc: settings.rpc(), sources: Vec::new(), ..settings };
        let rpc = settings.rpc.as_ref().map(RpcClient::new).transpose()?;
        let history =
            History::new(config.archive.clone(), UseArchive::Always, rpc, config.commitment)?;
        history.check(provider.as_ref().map(|provider| &*provider.network)).await?;
        Ok((config, settings, history))
    }
}
