use std::{collections::BTreeSet, num::NonZeroUsize, path::PathBuf, time::Duration};

use anyhow::ensure;
use serde::Deserialize;
use slotweir_chain::{Commitment, Key, Slot};
use slotweir_events::{Kind, Kinds};
use slotweir_history::ArchiveConfig;
use slotweir_runtime::{PluginSet, Selection};
use slotweir_sinks::SinkConfig;
use slotweir_sources::{Interest, RpcConfig, SourceConfig};
use slotweir_support::SecretUrl;

pub struct Settings {
    pub data_dir: PathBuf,
    pub commitment: Commitment,
    pub from_slot: Option<Slot>,
    pub to_slot: Option<Slot>,
    pub workers: NonZeroUsize,
    /// Room for frames that have been received and not yet decoded.
    pub intake_bytes: u64,
    pub sources: Vec<SourceConfig>,
    pub rpc: Option<RpcConfig>,
    pub archive: ArchiveConfig,
    /// There is no stream: all of `from_slot` to `to_slot` is fetched, at the pace of the sinks.
    pub is_backfill: bool,
    pub sinks: Vec<SinkConfig>,
    pub repair: Repair,
    pub checkpoint: CheckpointSettings,
    pub transactions: Transactions,
    pub accounts: Accounts,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Repair {
    pub enabled: bool,
    #[serde(with = "humantime_serde")]
    pub retry_delay: Duration,
    #[serde(with = "humantime_serde")]
    pub give_up_after: Duration,
}

impl Default for Repair {
    fn default() -> Self {
        Self {
            enabled: true,
            retry_delay: Duration::from_secs(1),
            give_up_after: Duration::from_secs(30),
        }
    }
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CheckpointSettings {
    pub redis: Option<SecretUrl>,
    pub key: Option<String>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Transactions {
    pub include: BTreeSet<Key>,
    pub exclude: BTreeSet<Key>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Accounts {
    pub keys: BTreeSet<Key>,
    pub owners: BTreeSet<Key>,
}

impl Settings {
    /// With a Kafka source: refuses what only a publisher can do, and keeps its sinks from
    /// publishing again what they read.
    pub(crate) fn fit_to_group(mut self) -> anyhow::Result<Self> {
        if !self.sources.iter().any(SourceConfig::is_kafka) {
            return Ok(self);
        }
        ensure!(self.sources.len() == 1, "a kafka:// source must be the only source");
        ensure!(
            self.rpc.is_none(),
            "a kafka:// source takes no RPC: its publisher repairs and replays"
        );
        ensure!(
            self.from_slot.is_none(),
            "a kafka:// source takes no first slot: it starts at its group's offsets, or else at the oldest record"
        );
        for sink in &mut self.sinks {
            sink.kinds = sink.kinds.without(Kinds::RAW).without(Kinds::of(&[Kind::SlotStatus]));
        }
        Ok(self)
    }

    /// What any sink takes.
    pub(crate) fn kinds(&self) -> Kinds {
        self.sinks.iter().flat_map(|sink| sink.kinds.iter()).collect()
    }

    pub(crate) fn selection(&self) -> Selection {
        Selection {
            include: self.transactions.include.iter().copied().collect(),
            exclude: self.transactions.exclude.iter().copied().collect(),
            accounts: self.accounts.keys.iter().copied().collect(),
            account_owners: self.accounts.owners.iter().copied().collect(),
            sinks: self.sinks.iter().map(SinkConfig::name).collect(),
        }
    }

    /// What to subscribe to, for all of `sets` at once.
    pub fn interest<'a>(&self, sets: impl IntoIterator<Item = &'a PluginSet>) -> Interest {
        let mut interest = Interest {
            programs: BTreeSet::new(),
            include: self.transactions.include.clone(),
            exclude: self.transactions.exclude.clone(),
            accounts: self.accounts.keys.clone(),
            account_owners: self.accounts.owners.clone(),
        };
        for set in sets {
            interest.programs.extend(set.programs());
            interest.account_owners.extend(set.account_owners());
        }
        interest
    }

    pub fn rpc(&self) -> Option<RpcConfig> {
        self.rpc.clone().or_else(|| self.sources.iter().find_map(SourceConfig::implied_rpc))
    }

    /// Only gRPC carries account updates.
    pub fn has_grpc(&self) -> bool {
        self.sources.iter().any(SourceConfig::is_grpc)
    }

    /// Whether blocks can be had for repairs, refills and replays.
    pub(crate) fn can_fetch(&self) -> bool {
        self.repair.enabled && self.rpc().is_some()
    }
}
