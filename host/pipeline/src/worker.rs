//! A worker thread: reads frames, runs the plugins, and hands the results to the sequencer.

use std::sync::Arc;

use anyhow::Context;
use rustc_hash::FxHashMap;
use slotweir_events::{Body, Routing, Row, TransactionRows};
use slotweir_runtime::{Decoder, Item, PluginSet};
use slotweir_sources::{Signal, Wire};

use crate::{
    fetch::Decoded,
    group::Record,
    pipeline::Shared,
    queue::{Fetched, Pinned, Work},
    recent::{Readers, Sample},
    sequencer::{Batch, Step},
};

struct Worker<'a> {
    shared: &'a Shared,
    readers: Readers,
    decoder: Decoder,
}

pub fn run(shared: &Shared) {
    let set = Arc::clone(&shared.queue.generations().newest().set);
    let decoder =
        Decoder::new(&set, Arc::clone(&shared.selection)).with_kinds(shared.settings.kinds());
    drop(set);
    let mut worker = Worker { shared, readers: Readers::default(), decoder };
    let (mut signals, mut was_live) = (Vec::new(), false);
    while let Some(work) = shared.queue.take(&mut signals, was_live) {
        was_live = matches!(work, Work::Live { .. });
        match work {
            Work::Live { number } => {
                let batch = worker.live(&mut signals);
                shared.with_sequencer(|sequencer| sequencer.accept(number, batch, &shared.queue));
            }
            Work::Fetched(fetched, done) => {
                // The job may have been cancelled meanwhile.
                let _ = done.send(worker.fetched(*fetched));
            }
        }
    }
}

impl Worker<'_> {
    fn live(&mut self, signals: &mut Vec<Pinned>) -> Batch {
        let steps = signals.drain(..).map(|(signal, set)| match signal {
            Signal::Opened(session) => Step::Opened(session),
            Signal::Assigned(assignment) => Step::Assigned(assignment),
            Signal::Closed(session) => Step::Closed(session),
            Signal::Frame(frame) => {
                let record = (frame.offset.and(set.as_ref()))
                    .map(|pinned| Record::open(&frame, Arc::clone(pinned), &self.shared.queue));
                let set = record.as_ref().map(|record| &record.set).or(set.as_ref());
                set.inspect(|set| self.decoder.switch_to(set));
                self.decoder.begin_frame((frame.wire == Wire::Protobuf).then_some(&frame.payload));
                let (first, transactions) =
                    (self.decoder.position(), self.decoder.counts.transactions);
                let sample = Sample {
                    wire: frame.wire,
                    slot: Some(frame.slot),
                    payload: frame.payload.clone(),
                };
                let error = self.readers.read(&sample, &mut self.decoder).err();
                let sample = (self.decoder.counts.transactions > transactions).then_some(sample);
                Step::Frame { frame, record, items: self.decoder.position() - first, error, sample }
            }
        });
        let steps = steps.collect();
        Batch {
            steps,
            items: self.decoder.finish().collect(),
            counts: std::mem::take(&mut self.decoder.counts),
        }
    }

    fn fetched(&mut self, fetched: Fetched) -> anyhow::Result<Decoded> {
        let raw = &fetched.block;
        let sample = Sample { wire: raw.wire, slot: Some(raw.slot), payload: raw.payload.clone() };
        self.decoder.switch_to(&fetched.generation.set);
        self.decoder.begin_frame(None);
        let read = self.readers.read(&sample, &mut self.decoder);
        let mut items: Vec<_> = self.decoder.finish().collect();
        read.context("its block cannot be read")?;
        let block = raw.info(match items.pop() {
            Some(Item::Notice(notice)) => Some(notice),
            _ => None,
        })?;
        if let Some(earlier) = &fetched.earlier {
            self.add_retractions(&sample, earlier, &mut items)?;
        }
        let counts = std::mem::take(&mut self.decoder.counts);
        Ok(Decoded { fetched, block, items, counts })
    }

    /// Decoders are pure, so running the earlier set again shows what was sent.
    fn add_retractions(
        &mut self,
        block: &Sample,
        earlier: &Arc<PluginSet>,
        items: &mut Vec<Item>,
    ) -> anyhow::Result<()> {
        let mut decoder = Decoder::new(earlier, Arc::clone(&self.shared.selection));
        self.readers.read(block, &mut decoder)?;
        let positions = items.iter().enumerate().filter_map(|(at, item)| match item {
            Item::Transaction { rows, .. } => Some((rows.signature, at)),
            _ => None,
        });
        let positions: FxHashMap<_, _> = positions.collect();
        for item in decoder.finish() {
            let Item::Transaction { rows: sent, .. } = item else { continue };
            let at = positions.get(&sent.signature).copied().unwrap_or_else(|| {
                let rows = TransactionRows { rows: Vec::new(), whole: None, ..sent };
                items.push(Item::Transaction { rows, bank: None, troubles: Vec::new() });
                items.len() - 1
            });
            if let Item::Transaction { rows: current, troubles, .. } = &mut items[at] {
                // A plugin that fails has not said that its rows were wrong.
                let has_failed = |row: &Row| {
                    troubles.contains(&slotweir_runtime::Trouble::Failed(row.label.plugin.clone()))
                };
                let retractions: Vec<_> = sent
                    .rows
                    .into_iter()
                    .filter(|row| !has_failed(row))
                    .filter_map(|row| retraction(row, &current.rows))
                    .collect();
                current.rows.extend(retractions);
            }
        }
        Ok(())
    }
}

/// For the sinks that were sent the row, and get none under its id now.
fn retraction(sent: Row, current: &[Row]) -> Option<Row> {
    let replaced =
        current.iter().find(|row| row.has_id_of(&sent)).map_or(0, |row| !row.routing.dropped);
    let routing = Routing { dropped: sent.routing.dropped | replaced, ..Routing::default() };
    (routing.dropped != u32::MAX).then(|| Row {
        body: Body::Retract(Box::new(sent.body)),
        routing,
        ..sent
    })
}
