//! Tries a candidate on real transactions, beside the running plugins and off the hot path.

use std::{sync::Arc, time::Duration};

use anyhow::{bail, ensure};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use slotweir_chain::Signature;
use slotweir_events::{Encoder, Format, Row, Stamp, TransactionRows};
use slotweir_runtime::{Decoder, Item, Plugin, PluginSet, Selection, Undecoded, World};
use slotweir_sources::Wire;
use tokio::task::block_in_place;

use crate::{
    readers::{Document, Readers},
    shared::Shared,
};

const PROGRAMS_SAMPLED: usize = 3;
const SAMPLES_OF_A_PROGRAM: usize = 20;
const MAX_EXAMPLES: usize = 5;
/// A load goes ahead untried rather than wait long for RPC. A dry run is all about its samples.
const LOAD_PATIENCE: Duration = Duration::from_secs(3);
const DRY_RUN_PATIENCE: Duration = Duration::from_secs(30);

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Trial {
    /// Transactions that the candidate was given.
    pub transactions: u64,
    pub failures: u64,
    pub failure: Option<String>,
    pub undecoded: Vec<Undecoded>,
    /// Events of this plugin, from the running version and from the candidate.
    pub events_before: u64,
    pub events_after: u64,
    /// Rows of the whole output, by id.
    pub added: u64,
    pub removed: u64,
    pub changed: u64,
    pub examples: Vec<Difference>,
    is_filter: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Difference {
    pub before: Option<Box<RawValue>>,
    pub after: Option<Box<RawValue>>,
}

impl Trial {
    /// An error if the candidate should not go live.
    pub fn check(&self) -> anyhow::Result<()> {
        if let Some(cause) = &self.failure {
            bail!("in its trial it failed on {cause}");
        }
        // Under another name it may still take a program from a running plugin.
        let lost = self.events_before.max(self.removed);
        let is_mute = lost > 0 && self.events_after == 0 && !self.is_filter;
        ensure!(!is_mute, "in its trial it gave no event, where the running version gave {lost}");
        Ok(())
    }
}

pub async fn run(
    shared: &Shared,
    candidate: &Arc<Plugin>,
    is_dry_run: bool,
) -> anyhow::Result<Trial> {
    let running = shared.queue.newest_set();
    let mut samples = shared.with_sequencer(|sequencer| sequencer.recent.samples());
    let trial = block_in_place(|| compare(&running, candidate, &samples, &shared.selection))?;
    // What the running version did not understand is what a new one is most likely about.
    let old =
        running.plugins().iter().filter(|plugin| is_dry_run && plugin.name() == candidate.name());
    let puzzles: Vec<_> = old
        .flat_map(|plugin| plugin.report().undecoded)
        .flat_map(|entry| entry.samples)
        .take(SAMPLES_OF_A_PROGRAM)
        .collect();
    let programs = candidate.manifest.programs.iter().map(|program| program.id).filter(|id| {
        trial.transactions == 0 || is_dry_run && !running.programs().any(|seen| seen == *id)
    });
    let programs: Vec<_> = programs.take(PROGRAMS_SAMPLED).collect();
    let Some(rpc) = shared.rpc.as_ref().filter(|_| puzzles.len() + programs.len() > 0) else {
        return Ok(trial);
    };

    let patience = if is_dry_run { DRY_RUN_PATIENCE } else { LOAD_PATIENCE };
    match tokio::time::timeout(patience, rpc.samples(&programs, SAMPLES_OF_A_PROGRAM, puzzles))
        .await
    {
        Ok(Ok(fetched)) => samples.extend(fetched.into_iter().map(|(_, payload)| Document {
            wire: Wire::Json,
            slot: None,
            payload,
        })),
        Ok(Err(error)) => tracing::warn!("RPC gave no samples for {}: {error}", candidate.name()),
        Err(_) => {
            tracing::warn!("RPC gave no samples for {} within {patience:?}", candidate.name())
        }
    }
    block_in_place(|| compare(&running, candidate, &samples, &shared.selection))
}

fn compare(
    running: &PluginSet,
    candidate: &Arc<Plugin>,
    samples: &[Document],
    selection: &Arc<Selection>,
) -> anyhow::Result<Trial> {
    let understudy = candidate.understudy();
    let next = Arc::new(PluginSet::new(running.understudies().chain([Arc::clone(&understudy)]))?);
    let current = Arc::new(PluginSet::new(running.understudies())?);
    let (mut before, after) =
        (decode(&current, samples, selection), decode(&next, samples, selection));
    let report = understudy.report();
    let old = current.plugins().iter().find(|plugin| plugin.name() == candidate.name());
    let mut trial = Trial {
        transactions: report.transactions + report.failures,
        failures: report.failures,
        failure: report.last_failure.or(report.set_aside.map(|reason| format!("time: {reason}"))),
        undecoded: report.undecoded,
        events_before: old.map_or(0, |plugin| plugin.report().events),
        events_after: report.events,
        is_filter: candidate.manifest.world == World::Filter,
        ..Trial::default()
    };
    for (signature, new) in &after {
        let old = before.remove(signature).map(|old| old.rows).unwrap_or_default();
        for row in &new.rows {
            trial.note(new, old.iter().find(|other| other.has_id_of(row)), Some(row));
        }
        for row in old.iter().filter(|row| !new.rows.iter().any(|other| other.has_id_of(row))) {
            trial.note(new, Some(row), None);
        }
    }
    for old in before.values() {
        old.rows.iter().for_each(|row| trial.note(old, Some(row), None));
    }
    Ok(trial)
}

fn decode(
    set: &Arc<PluginSet>,
    samples: &[Document],
    selection: &Arc<Selection>,
) -> FxHashMap<Signature, TransactionRows> {
    let (mut readers, mut decoder) = (Readers::default(), Decoder::new(set, Arc::clone(selection)));
    for sample in samples {
        if let Err(error) = readers.read(sample, &mut decoder) {
            tracing::debug!("a sample cannot be read: {error}");
        }
    }
    let transactions = decoder.finish().filter_map(|item| match item {
        Item::Transaction { rows, .. } => Some((rows.signature, rows)),
        _ => None,
    });
    transactions.collect()
}

impl Trial {
    /// A new version number alone is no difference.
    fn note(&mut self, transaction: &TransactionRows, before: Option<&Row>, after: Option<&Row>) {
        match (before, after) {
            (Some(a), Some(b))
                if (&a.body, &a.label.protocol, a.routing)
                    == (&b.body, &b.label.protocol, b.routing) =>
            {
                return;
            }
            (Some(_), Some(_)) => self.changed += 1,
            (Some(_), None) => self.removed += 1,
            (None, _) => self.added += 1,
        }
        let json = |row: &Row| {
            let mut encoder = Encoder::new(Format::Json);
            encoder.transaction(
                &TransactionRows { rows: vec![row.clone()], whole: None, ..*transaction },
                &Stamp::default(),
            );
            serde_json::from_slice(encoder.take().payloads()).ok()
        };
        if self.examples.len() < MAX_EXAMPLES {
            self.examples
                .push(Difference { before: before.and_then(json), after: after.and_then(json) });
        }
    }
}
