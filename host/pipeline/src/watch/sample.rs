//! The part of a status whose trend matters.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use slotweir_chain::Slot;
use slotweir_runtime::PluginReport;

use super::{SinkReport, Status};

/// Sources and sinks are in the status's order. Counts are totals.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Sample {
    pub uptime_seconds: u64,
    pub tip: Option<Slot>,
    pub block_age_seconds: Option<u64>,
    pub transactions: u64,
    pub intake_bytes: u64,
    pub slots_to_replay: u64,
    pub source_lags: Vec<u64>,
    pub sinks: Vec<SinkSample>,
    pub plugins: BTreeMap<String, PluginSample>,
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct SinkSample {
    pub lag_slots: u64,
    pub backlog_bytes: u64,
    pub delivered: u64,
    pub dropped: u64,
    pub timed_batches: u64,
    pub latency_micros: u64,
}

/// Its counts start again when the plugin is loaded again.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct PluginSample {
    pub events: u64,
    pub busy_micros: u64,
    pub failures: u64,
    pub undecoded_calls: u64,
}

impl Sample {
    pub fn of(status: &Status) -> Self {
        let sink = |sink: &SinkReport| SinkSample {
            lag_slots: sink.lag_slots,
            backlog_bytes: sink.backlog_bytes(),
            delivered: sink.status.events_delivered,
            dropped: sink.dropped_events(),
            timed_batches: sink.status.latency.batches(),
            latency_micros: sink.status.latency.total_micros,
        };
        let plugin = |plugin: &PluginReport| {
            let &PluginReport { events, busy_seconds, failures, undecoded_calls, .. } = plugin;
            let busy_micros = (busy_seconds * 1e6) as u64;
            (
                plugin.manifest.name.clone(),
                PluginSample { events, busy_micros, failures, undecoded_calls },
            )
        };
        Self {
            uptime_seconds: status.uptime_seconds,
            tip: status.tip,
            block_age_seconds: status.block_age_seconds,
            transactions: status.transactions.transactions,
            intake_bytes: status.intake_bytes,
            slots_to_replay: status.slots_to_replay,
            source_lags: status.sources.iter().map(|source| source.lag_slots).collect(),
            sinks: status.sinks.iter().map(sink).collect(),
            plugins: status.plugins.iter().map(plugin).collect(),
        }
    }

    pub fn plugin(&self, name: &str) -> PluginSample {
        self.plugins.get(name).copied().unwrap_or_default()
    }

    /// How much a count grew over `samples`. A fall is a fresh start.
    pub fn growth(samples: &[Self], count: impl Fn(&Self) -> u64) -> u64 {
        let step = |[before, after]: &[Self; 2]| count(after).saturating_sub(count(before));
        samples.array_windows().map(step).sum()
    }
}
