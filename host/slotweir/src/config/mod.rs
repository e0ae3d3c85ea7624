//! The config file, and the settings that it makes.

mod arguments;
mod history;
mod provider;

use std::{
    num::NonZeroUsize,
    path::{Path, PathBuf},
    thread,
    time::Duration,
};

use anyhow::{Context, ensure};
use bytesize::ByteSize;
use serde::Deserialize;
use slotweir_chain::{Commitment, MAX_SLOT, Slot};
use slotweir_history::ArchiveConfig;
use slotweir_pipeline::{Accounts, CheckpointSettings, Repair, Settings, Transactions};
use slotweir_runtime::{Limits, Recipe, Sandbox};
use slotweir_sinks::SinkConfig;
use slotweir_sources::{RpcConfig, SourceConfig};

pub use self::{
    arguments::{RunArguments, StreamArguments, parse_sinks},
    history::HistoryArguments,
};
use crate::{
    monitor::Listen,
    plugin_file::{PluginChoice, PluginFile},
    text_file::read_config,
};

pub const DEFAULT_DATA_DIR: &str = "slotweir-data";
pub const SOCKET_NAME: &str = "control.sock";
const DEFAULT_INTAKE: ByteSize = ByteSize::mib(64);
/// One core decodes twenty times what mainnet makes, so more only helps a long repair.
const MAX_DEFAULT_WORKERS: NonZeroUsize = NonZeroUsize::new(4).expect("it is not zero");
/// Each reserves 4 GiB of addresses for each plugin, and a process has 128 TiB.
const MAX_WORKERS: usize = 1024;
const MIN_PLUGIN_MEMORY: ByteSize = ByteSize::mib(1);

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
    pub rpc: Option<RpcConfig>,
    pub archive: ArchiveConfig,
    pub sink: Vec<SinkConfig>,
    pub plugin: Vec<PluginFile>,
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

impl Config {
    fn read(file: Option<&Path>) -> anyhow::Result<Self> {
        let Some(file) = file else { return Ok(Self::default()) };
        read_config(file).with_context(|| format!("config {}", file.display()))
    }

    pub fn add_plugins(&mut self, choice: &PluginChoice) {
        self.plugin.extend(choice.files());
        self.without.extend_from_slice(&choice.without);
    }

    pub fn settings(&self) -> anyhow::Result<Settings> {
        ensure!(
            self.from_slot.max(self.to_slot) < Some(MAX_SLOT),
            "a slot must be below {MAX_SLOT}"
        );
        if let (Some(first), Some(last)) = (self.from_slot, self.to_slot) {
            ensure!(first <= last, "the first slot, {first}, is after the last, {last}");
        }
        let usual_workers = thread::available_parallelism()?.min(MAX_DEFAULT_WORKERS);
        let workers = self.workers.unwrap_or(usual_workers);
        ensure!(workers.get() <= MAX_WORKERS, "`workers` must be at most {MAX_WORKERS}");
        Ok(Settings {
            data_dir: self.data_dir.clone().unwrap_or_else(|| DEFAULT_DATA_DIR.into()),
            commitment: self.commitment,
            from_slot: self.from_slot,
            to_slot: self.to_slot,
            workers,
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
        ensure!(
            ByteSize(memory as u64) >= MIN_PLUGIN_MEMORY,
            "the plugins' memory limit must be at least {MIN_PLUGIN_MEMORY}; a bare number counts bytes"
        );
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
