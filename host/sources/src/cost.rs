//! The RPC calls that a source causes on mainnet while it stays connected.

use std::time::Duration;

use slotweir_chain::Commitment;

use crate::{Proof, SourceConfig, config::Kind, polling};

pub const SLOT_TIME: Duration = Duration::from_millis(400);
const DAY: Duration = Duration::from_hours(24);

/// Upper bounds, as some slots are skipped.
#[derive(Debug, Clone, Copy, Default)]
pub struct DailyCalls {
    /// To the source's own URL.
    pub polling: u64,
    /// Signatures-only blocks from the RPC endpoint, for times and indexes.
    pub headers: u64,
    /// Whole blocks from the RPC endpoint. Any source that closes slots by itself saves them.
    pub proofs: u64,
}

impl SourceConfig {
    pub fn daily_calls(&self, commitment: Commitment) -> anyhow::Result<DailyCalls> {
        let (kind, slots) = (self.resolve()?.0, DAY.div_duration_f64(SLOT_TIME) as u64);
        let mut calls = DailyCalls::default();
        if kind == Kind::Polling {
            calls.polling = slots + DAY.div_duration_f64(polling::interval(self)?) as u64;
        } else if self.is_unmarked(kind) && self.prove.unwrap_or_default() == Proof::EverySlot {
            calls.headers = if commitment == Commitment::Processed { 0 } else { slots };
            calls.proofs = slots;
        }
        Ok(calls)
    }
}
