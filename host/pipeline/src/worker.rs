//! A worker thread: reads frames, runs the plugins, and hands the results to the sequencer.

use std::{hint::black_box, sync::Arc};

use anyhow::Context;
use slotweir_runtime::{Decoder, Item};
use slotweir_sources::{Signal, Wire};

use crate::{
    fetch::Decoded,
    group::Record,
    queue::{Fetched, Pinned, Work},
    readers::{Document, Readers},
    retractions,
    sequencer::{Batch, Step},
    shared::Shared,
};

struct Worker<'a> {
    shared: &'a Shared,
    readers: Readers,
    decoder: Decoder,
}

pub fn run(shared: &Shared) {
    let decoder = Decoder::new(&shared.queue.newest_set(), Arc::clone(&shared.selection))
        .with_kinds(shared.settings.kinds());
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
                if frame.wire == Wire::Protobuf {
                    fetch_into_cache(&frame.payload);
                }
                self.decoder.begin_frame((frame.wire == Wire::Protobuf).then_some(&frame.payload));
                let (first, transactions) =
                    (self.decoder.position(), self.decoder.counts.transactions);
                let sample = Document {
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
        let sample =
            Document { wire: raw.wire, slot: Some(raw.slot), payload: raw.payload.clone() };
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
            // Decoders are pure, so running the earlier set again shows what was sent.
            let mut decoder = Decoder::new(earlier, Arc::clone(&self.shared.selection));
            self.readers.read(&sample, &mut decoder)?;
            retractions::add(&mut items, decoder.finish());
        }
        let counts = std::mem::take(&mut self.decoder.counts);
        Ok(Decoded { fetched, block, items, counts })
    }
}

/// A queued frame has left the caches. The reader hops from field to field and would wait for each
/// line in turn, while these loads overlap.
fn fetch_into_cache(frame: &[u8]) {
    const CACHE_LINE: usize = 64;
    black_box(frame.iter().step_by(CACHE_LINE).fold(0, |all, byte| all ^ byte));
}
