//! A plugin's track record, over all workers: its work, its failures, and what it did not understand.

use std::{
    collections::BTreeMap,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use slotweir_chain::{Key, Signature, Slot};

use crate::{Limits, Manifest, Plugin, Provenance, allowance::Allowance};

/// A plugin is set aside after this many failures with no success between them.
const MAX_FAILURES_IN_A_ROW: u32 = 32;
const MAX_DISCRIMINATORS: usize = 256;
const MAX_SAMPLES: usize = 3;
const MAX_LOG_LINES_A_SECOND: u32 = 20;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct PluginReport {
    #[serde(flatten)]
    pub manifest: Manifest,
    pub provenance: Provenance,
    pub sinks: Vec<String>,
    pub transactions: u64,
    pub events: u64,
    pub busy_seconds: f64,
    /// The longest that a worker took to start an instance and run its first batch.
    pub first_use_micros: u64,
    /// Transactions and account updates that it failed on.
    pub failures: u64,
    pub last_failure: Option<String>,
    /// Why it is not being run.
    pub set_aside: Option<String>,
    /// All calls that it did not understand. `undecoded` lists the first 256 discriminators.
    pub undecoded_calls: u64,
    /// Most frequent first.
    pub undecoded: Vec<Undecoded>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Undecoded {
    pub program: Key,
    /// In hex.
    pub discriminator: String,
    pub calls: u64,
    pub first_slot: Slot,
    pub last_slot: Slot,
    pub samples: Vec<Signature>,
}

#[derive(Default)]
pub struct Record {
    is_quiet: bool,
    is_set_aside: AtomicBool,
    totals: Mutex<Totals>,
}

#[derive(Default)]
struct Totals {
    transactions: u64,
    events: u64,
    busy: Duration,
    first_use: Duration,
    allowance: Allowance,
    failures: u64,
    failures_in_a_row: u32,
    last_failure: Option<String>,
    set_aside: Option<String>,
    undecoded_calls: u64,
    undecoded: BTreeMap<(Key, Vec<u8>), Undecoded>,
    /// When the current second of logging began, and its lines so far.
    logging: Option<(Instant, u32)>,
}

/// One call into a plugin.
pub struct Work<'a> {
    /// The slot of each input.
    pub inputs: &'a [Slot],
    /// `None` if it failed.
    pub output: Option<Output>,
    pub elapsed: Duration,
    pub is_first_use: bool,
}

#[derive(Clone, Copy, Default)]
pub struct Output {
    pub events: usize,
    pub bytes: usize,
}

impl Record {
    /// A clean record that is never logged. What is set aside stays so, or it would stall each trial.
    pub fn understudy(&self) -> Self {
        Self { is_quiet: true, is_set_aside: self.is_set_aside().into(), ..Self::default() }
    }

    pub fn is_set_aside(&self) -> bool {
        self.is_set_aside.load(Relaxed)
    }

    pub fn worked(&self, plugin: &str, work: Work<'_>, limits: Limits) {
        let Work { inputs, output, elapsed, is_first_use } = work;
        let mut totals = self.totals.lock();
        totals.busy += elapsed;
        if let Some(output) = output {
            totals.transactions += inputs.len() as u64;
            totals.events += output.events as u64;
            totals.failures_in_a_row = 0;
            if is_first_use {
                totals.first_use = totals.first_use.max(elapsed);
            }
        }
        let bytes = output.unwrap_or_default().bytes as u64;
        if let Some(reason) = totals.allowance.spend(inputs, elapsed, bytes, limits) {
            self.set_aside(plugin, &mut totals, reason);
        }
    }

    /// A fallback swap counts as an event only once no owner has given one in its place.
    pub fn kept_fallback(&self) {
        self.totals.lock().events += 1;
    }

    pub fn failed(&self, plugin: &str, cause: String) {
        if self.may_log(plugin) {
            tracing::error!("plugin {plugin} failed on {cause}");
        }
        let mut totals = self.totals.lock();
        totals.failures += 1;
        totals.failures_in_a_row += 1;
        totals.last_failure = Some(cause);
        if totals.failures_in_a_row >= MAX_FAILURES_IN_A_ROW {
            self.set_aside(
                plugin,
                &mut totals,
                format!("it failed {MAX_FAILURES_IN_A_ROW} times in a row"),
            );
        }
    }

    fn set_aside(&self, plugin: &str, totals: &mut Totals, reason: String) {
        if !self.is_set_aside.swap(true, Relaxed) {
            if !self.is_quiet {
                tracing::error!("plugin {plugin} is set aside until it is loaded again: {reason}");
            }
            totals.set_aside = Some(reason);
        }
    }

    pub fn did_not_understand(
        &self,
        program: Key,
        discriminator: &[u8],
        slot: Slot,
        signature: Signature,
    ) {
        let mut totals = self.totals.lock();
        totals.undecoded_calls += 1;
        let name = (program, discriminator.to_vec());
        if totals.undecoded.len() >= MAX_DISCRIMINATORS && !totals.undecoded.contains_key(&name) {
            return;
        }
        let entry = totals.undecoded.entry(name).or_insert_with(|| Undecoded {
            program,
            discriminator: discriminator.iter().map(|byte| format!("{byte:02x}")).collect(),
            calls: 0,
            first_slot: slot,
            last_slot: slot,
            samples: Vec::new(),
        });
        entry.calls += 1;
        (entry.first_slot, entry.last_slot) =
            (entry.first_slot.min(slot), entry.last_slot.max(slot));
        if entry.samples.len() < MAX_SAMPLES && !entry.samples.contains(&signature) {
            entry.samples.push(signature);
        }
    }

    pub fn may_log(&self, plugin: &str) -> bool {
        if self.is_quiet {
            return false;
        }
        let lines = {
            let logging = &mut self.totals.lock().logging;
            logging.take_if(|(since, _)| since.elapsed() >= Duration::from_secs(1));
            let (_, lines) = logging.get_or_insert_with(|| (Instant::now(), 0));
            *lines += 1;
            *lines
        };
        if lines == MAX_LOG_LINES_A_SECOND + 1 {
            tracing::warn!(
                plugin,
                "over {MAX_LOG_LINES_A_SECOND} lines a second: the rest are dropped"
            );
        }
        lines <= MAX_LOG_LINES_A_SECOND
    }

    pub fn report(&self, plugin: &Plugin) -> PluginReport {
        let totals = self.totals.lock();
        let mut undecoded: Vec<_> = totals.undecoded.values().cloned().collect();
        undecoded.sort_by_key(|entry| std::cmp::Reverse(entry.calls));
        PluginReport {
            manifest: plugin.manifest.clone(),
            provenance: plugin.provenance,
            sinks: plugin.sinks.clone(),
            transactions: totals.transactions,
            events: totals.events,
            busy_seconds: totals.busy.as_secs_f64(),
            first_use_micros: totals.first_use.as_micros() as u64,
            failures: totals.failures,
            last_failure: totals.last_failure.clone(),
            set_aside: totals.set_aside.clone(),
            undecoded_calls: totals.undecoded_calls,
            undecoded,
        }
    }
}
