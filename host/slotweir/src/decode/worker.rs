//! From a chunk to encoded events.

use std::{collections::BTreeMap, ops::Range};

use memchr::memmem;
use slotweir_chain::{Commitment, Fault, Notice, ReadError, Slot, Visitor, car, geyser, json};
use slotweir_events::{Encoded, Encoder, Origin, Stamp};
use slotweir_runtime::{Decoder, Item};
use slotweir_sources::Wire;

use super::{
    archive,
    chunks::{Chunk, next_update},
};

#[derive(Default)]
pub struct Readers {
    json: json::Reader,
    geyser: geyser::Reader,
    car: car::Reader,
    /// `--slot`
    slot: Option<Slot>,
}

impl Readers {
    pub fn new(slot: Option<Slot>) -> Self {
        Self { slot, car: car::Reader::thorough(), ..Self::default() }
    }

    /// Reads document by document. `after` learns how each went, and a broken one costs only itself.
    pub fn read<V: Visitor>(
        &mut self,
        chunk: &Chunk,
        visitor: &mut V,
        mut after: impl FnMut(&V, Option<ReadError>),
    ) {
        let (bytes, mut at) = (&chunk.bytes[..], 0);
        // Only a block has a parent to check a file's name against.
        let has_block =
            || chunk.wire == Wire::Json && memmem::find(bytes, b"\"parentSlot\"").is_some();
        let slot = self.slot.or(chunk.input.named_slot().filter(|_| has_block()));
        while at < bytes.len() {
            let (end, error) = match chunk.wire {
                Wire::Json => match self.json.read_next(bytes, at, slot, visitor) {
                    Ok(end) => (end, None),
                    Err(error) => (next_line_document(bytes, at), Some(error)),
                },
                Wire::Car => archive::read_slot(&mut self.car, bytes, at, visitor),
                Wire::Protobuf => match next_update(bytes, at) {
                    Some(Range { start, end }) => {
                        let error = self.geyser.read(&bytes[start..end], visitor).err();
                        (
                            Some(end),
                            error.map(|error| ReadError { offset: start + error.offset, ..error }),
                        )
                    }
                    None => (None, Some(ReadError { fault: Fault::Truncated, offset: at })),
                },
            };
            after(visitor, error);
            at = end.unwrap_or(bytes.len());
        }
    }
}

/// The next line that opens a document, after the one that starts at or after `at`.
fn next_line_document(text: &[u8], at: usize) -> Option<usize> {
    let start = text.len() - text[at..].trim_ascii_start().len();
    let rest = text.get(start..).filter(|rest| !rest.starts_with(b"["))?;
    memmem::find(rest, b"\n{").map(|line| start + line)
}

pub struct Worker {
    pub readers: Readers,
    pub decoder: Decoder,
    pub encoder: Encoder,
}

impl Worker {
    /// The items of the chunk's sound documents, and a message for each broken one.
    pub fn items(&mut self, chunk: &Chunk) -> (Vec<Item>, Vec<String>) {
        let (mut void, mut errors, mut start) = (Vec::new(), Vec::new(), 0);
        self.readers.read(chunk, &mut self.decoder, |decoder, error| {
            let items = std::mem::replace(&mut start, decoder.position())..decoder.position();
            if let Some(error) = error {
                void.push(items);
                errors.push(describe(chunk, error));
            }
        });
        let mut items = Vec::from_iter(self.decoder.finish());
        let (mut void, mut positions) = (void.into_iter().flatten().peekable(), 0..);
        items.retain(|_| positions.next().is_some_and(|at| void.next_if_eq(&at).is_none()));
        for item in &items {
            if let Item::Notice(Notice::BlockUnavailable { slot }) = item {
                errors.push(format!("{}: the node sent no block for slot {slot}", chunk.input));
            }
        }
        (items, errors)
    }

    pub fn encode(&mut self, items: &[Item], wire: Wire) -> Encoded {
        let times = items.iter().filter_map(|item| match *item {
            Item::Notice(Notice::Block(block)) => Some((block.slot, block.time?)),
            Item::Notice(Notice::BlockTime { slot, time }) => Some((slot, time)),
            _ => None,
        });
        let times: BTreeMap<_, _> = times.collect();
        // A file does not tell its commitment, so claim the least that its format can hold.
        let commitment = match wire {
            Wire::Protobuf => Commitment::Processed,
            Wire::Json => Commitment::Confirmed,
            Wire::Car => Commitment::Finalized,
        };
        let stamp = |slot| Stamp {
            block_time: times.get(&slot).copied(),
            origin: Origin::Backfill,
            commitment,
            ..Stamp::default()
        };
        for item in items {
            match item {
                Item::Transaction { rows, .. } if !rows.is_empty() => {
                    self.encoder.transaction(rows, &stamp(rows.slot))
                }
                Item::Account { rows, .. } => self.encoder.account(rows, &stamp(rows.slot)),
                _ => {}
            }
        }
        self.encoder.take()
    }
}

fn describe(chunk: &Chunk, error: ReadError) -> String {
    let advice = match error.fault {
        Fault::NoSlot | Fault::WrongSlot { .. } => {
            ": give it with --slot, or name the file after it"
        }
        _ => "",
    };
    format!(
        "{}: {}{advice}",
        chunk.input,
        ReadError { offset: chunk.offset + error.offset, ..error }
    )
}
