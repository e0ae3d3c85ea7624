//! A plugin's track record, over all workers: its work, its failures, and what it did not understand.

use std::{
    collections::BTreeMap,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use slotweir_chain::{Key, Signature, Slot};

use crate::{Manifest, Plugin, Provenance};

/// A plugin is set aside after this many failures with no success between them,
const MAX_FAILURES_IN_A_ROW: u32 = 32;
/// or once it has used this many time limits more than its allowance.
const MAX_DEBT_IN_TIME_LIMITS: u32 = 4;
/// A thousand times what a bundled plugin takes for a transaction.
const ALLOWANCE: Duration = Duration::from_millis(2);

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
    debt: Duration,
    failures: u64,
    failures_in_a_row: u32,
    last_failure: Option<String>,
    set_aside: Option<String>,
    undecoded_calls: u64,
    undecoded: BTreeMap<(Key, Vec<u8>), Undecoded>,
    /// When the current second of logging began, and its lines so far.
    logging: Option<(Instant, u32)>,
}

/// One call into a plugin. One that failed did no work.
pub struct Work {
    pub inputs: usize,
    pub events: usize,
    pub elapsed: Duration,
}

impl Record {
    pub fn quiet() -> Self {
        Self { is_quiet: true, ..Self::default() }
    }

    pub fn is_set_aside(&self) -> bool {
        self.is_set_aside.load(Relaxed)
    }

    pub fn worked(&self, plugin: &str, work: Work, time_limit: Duration) {
        let mut totals = self.totals.lock();
        totals.transactions += work.inputs as u64;
        totals.events += work.events as u64;
        totals.busy += work.elapsed;
        if work.inputs > 0 {
            totals.failures_in_a_row = 0;
        }
        // Time past the limit means that the whole process was paused.
        let owed = totals.debt + work.elapsed.min(time_limit);
        totals.debt = owed.saturating_sub(ALLOWANCE * work.inputs as u32);
        if totals.debt > time_limit * MAX_DEBT_IN_TIME_LIMITS {
            self.set_aside(
                plugin,
                &mut totals,
                format!("it keeps taking more than {ALLOWANCE:?} a transaction"),
            );
        }
    }

    pub fn failed(&self, plugin: &str, cause: String) {
        if self.may_log() {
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

    pub fn may_log(&self) -> bool {
        let logging = &mut self.totals.lock().logging;
        logging.take_if(|(since, _)| since.elapsed() >= Duration::from_secs(1));
        let (_, lines) = logging.get_or_insert_with(|| (Instant::now(), 0));
        *lines += 1;
        !self.is_quiet && *lines <= MAX_LOG_LINES_A_SECOND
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
            failures: totals.failures,
            last_failure: totals.last_failure.clone(),
            set_aside: totals.set_aside.clone(),
            undecoded_calls: totals.undecoded_calls,
            undecoded,
        }
    }
}
