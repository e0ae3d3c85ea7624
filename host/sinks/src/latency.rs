//! How long batches take from their receipt to the sink's acknowledgement.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

const BOUNDS: [f64; 18] = [
    0.0001,
    0.00025,
    0.0005,
    0.001,
    0.0025,
    0.005,
    0.01,
    0.025,
    0.05,
    0.1,
    0.25,
    0.5,
    1.0,
    2.5,
    10.0,
    60.0,
    300.0,
    f64::INFINITY,
];
/// While a sink owes more batches than this, later ones go untimed.
const MAX_TIMED: usize = 4096;

/// A histogram of batches.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Latency {
    counts: [u64; BOUNDS.len()],
    pub total_micros: u64,
}

impl Latency {
    /// Each bucket's upper bound in seconds, and its count.
    pub fn buckets(&self) -> impl Iterator<Item = (f64, u64)> {
        BOUNDS.into_iter().zip(self.counts)
    }

    pub fn batches(&self) -> u64 {
        self.counts.iter().sum()
    }
}

/// Times are microseconds since the Unix epoch.
#[derive(Default)]
pub(crate) struct Stopwatch {
    /// Tokens in order, each with when it was received.
    running: VecDeque<(u64, u64)>,
    pub latency: Latency,
}

impl Stopwatch {
    pub fn start(&mut self, token: u64, received_at: u64) {
        // The tokens of batches that were given up are used again.
        while self.running.pop_back_if(|(other, _)| *other >= token).is_some() {}
        if self.running.len() < MAX_TIMED {
            self.running.push_back((token, received_at));
        }
    }

    pub fn stop(&mut self, acknowledged: u64, now: u64) {
        while let Some((_, since)) = self.running.pop_front_if(|(token, _)| *token <= acknowledged)
        {
            let micros = now.saturating_sub(since);
            self.latency.counts[BOUNDS.partition_point(|bound| *bound < micros as f64 / 1e6)] += 1;
            self.latency.total_micros += micros;
        }
    }
}
