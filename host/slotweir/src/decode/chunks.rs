//! Cuts an input into runs of whole documents, so that memory does not grow with its size.

use std::io::Read;

use anyhow::ensure;
use memchr::memmem;
use slotweir_chain::{LastNotice, Notice, car, geyser};
use slotweir_sources::{MAX_FRAME_BYTES, Wire};

use super::{archive, files::Input};

const CHUNK_BYTES: usize = 8 << 20;

pub struct Chunk {
    pub input: Input,
    pub wire: Wire,
    /// Where in the input it starts.
    pub offset: usize,
    pub bytes: Vec<u8>,
}

/// Stops early if `deliver` returns false.
pub fn read(input: &Input, mut deliver: impl FnMut(Chunk) -> bool) -> anyhow::Result<()> {
    let (wire, mut reader) = input.open()?;
    let (mut bytes, mut offset) = (Vec::new(), 0);
    loop {
        bytes.reserve(CHUNK_BYTES);
        let outcome = reader.by_ref().take(CHUNK_BYTES as u64).read_to_end(&mut bytes);
        if wire == Wire::Car && offset == 0 {
            offset = car::header_length(&bytes)?;
            bytes.drain(..offset);
        }
        let end = match (&outcome, wire) {
            (Ok(..CHUNK_BYTES), _) => bytes.len(),
            (_, Wire::Json) => last_document_start(&bytes),
            (_, Wire::Car) => archive::last_slot_end(&bytes),
            (_, Wire::Protobuf) => last_slot_end(&bytes),
        };
        if end > 0 {
            let rest = bytes.split_off(end);
            let chunk = Chunk {
                input: input.clone(),
                wire,
                offset,
                bytes: std::mem::replace(&mut bytes, rest),
            };
            offset += end;
            if !deliver(chunk) {
                return Ok(());
            }
        }
        if outcome? < CHUNK_BYTES {
            return Ok(());
        }
        let limit = if wire == Wire::Car { car::MAX_SLOT_BYTES } else { MAX_FRAME_BYTES };
        ensure!(
            bytes.len() <= limit,
            "a document is larger than {} MiB (at byte {offset})",
            limit >> 20
        );
    }
}

/// Inside valid JSON, `{` never follows `}`.
fn last_document_start(text: &[u8]) -> usize {
    let follows_document = |&at: &usize| text[..at].trim_ascii_end().ends_with(b"}");
    memmem::rfind_iter(text, b"\n{").find(follows_document).unwrap_or(0)
}

/// The end of the last block meta, so that transactions stay with their block's time.
fn last_slot_end(capture: &[u8]) -> usize {
    const LARGEST_USUAL_META: usize = 1024;
    let (mut reader, mut last_update, mut last_meta) = (geyser::Reader::default(), 0, None);
    while let Some(update) = next_update(capture, last_update) {
        last_update = update.end;
        let mut seen = LastNotice::default();
        if update.len() <= LARGEST_USUAL_META
            && reader.read(&capture[update], &mut seen).is_ok()
            && matches!(seen.0, Some(Notice::Block(_)))
        {
            last_meta = Some(last_update);
        }
    }
    last_meta.unwrap_or(last_update)
}

/// The update whose length prefix is at `at`, if all of it is there.
pub fn next_update(capture: &[u8], at: usize) -> Option<std::ops::Range<usize>> {
    let (length, rest) = capture[at..].split_first_chunk()?;
    let length = u32::from_be_bytes(*length) as usize;
    (length <= rest.len()).then_some(at + 4..at + 4 + length)
}
