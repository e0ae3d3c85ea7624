//! The pipeline at one moment. Metrics, `status` and `top` all come from it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use slotweir_chain::{Commitment, Slot};
use slotweir_events::Gap;
use slotweir_runtime::{Counts, PluginReport};
use slotweir_sinks::OutletStatus;
use slotweir_sources::{RpcClient, SourceStatus};

use super::Lanes;
use crate::{Handle, cursor::count_slots};

#[derive(Debug, Serialize, Deserialize)]
pub struct Status {
    pub uptime_seconds: u64,
    pub commitment: Commitment,
    /// The highest slot that is known to be confirmed.
    pub tip: Option<Slot>,
    pub complete_through: Option<Slot>,
    /// How long after its own time the newest block was complete here.
    pub block_age_seconds: Option<u64>,
    pub gaps: Vec<Gap>,
    pub slots_to_replay: u64,
    /// Every sink is full, or one is that nothing could refill.
    pub is_paused: bool,
    pub intake_bytes: u64,
    pub intake_capacity: u64,
    pub transactions: Counts,
    pub broken_frames: u64,
    pub last_error: Option<String>,
    pub rpc_calls: BTreeMap<String, u64>,
    pub sources: Vec<SourceReport>,
    pub sinks: Vec<SinkReport>,
    pub plugins: Vec<PluginReport>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct SourceReport {
    #[serde(flatten)]
    pub status: SourceStatus,
    /// Transactions with events that it delivered before any other source.
    pub first_arrivals: u64,
    pub lag_slots: u64,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct SinkReport {
    #[serde(flatten)]
    pub status: OutletStatus,
    pub queue_capacity: u64,
    pub spool_capacity: u64,
    /// How long it gathers events by design.
    pub flush_millis: u64,
    /// From the highest slot that it has acknowledged to the tip. Spooling does not count.
    pub lag_slots: u64,
    pub shed: Lanes,
}

impl SinkReport {
    pub fn backlog_bytes(&self) -> u64 {
        self.status.queued_bytes + self.status.spooled_bytes
    }

    pub fn dropped_events(&self) -> u64 {
        self.shed.low + self.shed.high + self.status.events_refused
    }
}

impl Handle {
    /// Those that are neither sent nor proved skipped.
    pub fn slots_left(&self) -> u64 {
        self.0.with_sequencer(|sequencer| count_slots(&sequencer.cursor.ledger().unsettled))
    }

    pub fn plugins(&self) -> Vec<PluginReport> {
        self.0.queue.newest_set().plugins().iter().map(|plugin| plugin.report()).collect()
    }

    pub fn status(&self) -> Status {
        let (shared, plugins) = (&self.0, self.plugins());
        shared.with_sequencer(|sequencer| {
            let (ledger, meters) = (sequencer.cursor.ledger(), &sequencer.outlets.meters);
            let span = ledger.span.as_ref().filter(|span| !span.is_empty());
            let tip = span.map(|span| span.end - 1).or(sequencer.group.tip());
            // What has got nowhere yet is behind by all of this run.
            let lag = |reached: Option<Slot>| {
                let known = tip.zip(reached.or(meters.first_slot));
                known.map_or(0, |(tip, reached)| tip.saturating_sub(reached))
            };
            let sources = shared.sources.iter().zip(&sequencer.arrivals.firsts);
            let sources = sources.map(|(monitor, &first_arrivals)| {
                let status = monitor.status();
                SourceReport { lag_slots: lag(status.highest_slot), first_arrivals, status }
            });
            let sinks = shared.outlets.iter().zip(&shared.settings.sinks);
            let sinks = sinks.zip(sequencer.outlets.shed()).map(|((outlet, config), shed)| {
                let status = outlet.status();
                SinkReport {
                    queue_capacity: config.queue.as_u64(),
                    spool_capacity: config.spool.as_u64(),
                    flush_millis: config.flush().as_millis() as u64,
                    lag_slots: lag(status.acknowledged_slot),
                    shed,
                    status,
                }
            });
            Status {
                uptime_seconds: shared.started.0.elapsed().as_secs(),
                commitment: shared.settings.commitment,
                tip,
                complete_through: ledger.complete_through().or(sequencer.group.complete_through()),
                // A simulated chain has no source, and a clock of its own.
                block_age_seconds: (meters.newest_block.map(|(_, age)| age))
                    .filter(|_| !shared.sources.is_empty()),
                gaps: sequencer.gaps(),
                slots_to_replay: count_slots(&ledger.replays),
                is_paused: sequencer.is_paused,
                intake_bytes: shared.budget.used(),
                intake_capacity: shared.budget.capacity(),
                transactions: sequencer.counts,
                broken_frames: sequencer.broken_frames,
                last_error: sequencer.last_error.clone(),
                rpc_calls: shared.rpc.as_ref().map(RpcClient::calls).unwrap_or_default(),
                sources: sources.collect(),
                sinks: sinks.collect(),
                plugins,
            }
        })
    }
}
