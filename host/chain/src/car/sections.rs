//! The framing of a CAR file, and where one slot ends and the next begins.

use memchr::memmem;
use sha2::{Digest as _, Sha256};

use super::{
    MAX_SLOT_BYTES,
    node::{BLOCK, Node, Result},
};
use crate::{Fault, ReadError, Slot};

/// Version 1, DAG-CBOR, and a SHA-256 of 32 bytes.
pub(super) const CID_PREFIX: [u8; 4] = [0x01, 0x71, 0x12, 0x20];
const CID_BYTES: usize = 36;
/// A header lists the file's roots, and an epoch has one.
const MAX_HEADER_BYTES: usize = 4096;

pub(super) type Digest = [u8; 32];

/// Where a node lies. Its CID comes just before it.
#[derive(Clone, Copy)]
pub(super) struct Section {
    pub start: usize,
    pub end: usize,
}

/// How far [`next_boundary`] got.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Boundary {
    SlotEnd {
        slot: Slot,
        end: usize,
    },
    /// The bytes hold no further block. With more of them, go on from here.
    Beyond {
        resume_at: usize,
    },
}

impl Section {
    /// `None` if it goes on past the end of `bytes`.
    pub fn at(bytes: &[u8], at: usize) -> Result<Option<Self>> {
        let Some((length, cid)) = length_at(bytes, at)? else { return Ok(None) };
        let prefix = bytes.get(cid..cid + CID_PREFIX.len());
        if length <= CID_BYTES || prefix.is_some_and(|prefix| prefix != CID_PREFIX) {
            return Err(ReadError {
                fault: Fault::Expected("a section of a CAR file"),
                offset: at,
            });
        }
        let section = Self { start: cid + CID_BYTES, end: cid + length };
        Ok((section.end <= bytes.len()).then_some(section))
    }

    /// Most frames have no checksum, so only this notices a flipped bit in a transaction.
    pub fn verified_digest(self, bytes: &[u8]) -> Result<Digest> {
        let digest: Digest = Sha256::digest(&bytes[self.start..self.end]).into();
        match bytes[..self.start].ends_with(&digest) {
            true => Ok(digest),
            false => Err(ReadError { fault: Fault::Damaged("a node"), offset: self.start }),
        }
    }

    fn block_slot(self, bytes: &[u8]) -> Result<Option<Slot>> {
        let (kind, mut node) = Node::open(bytes, self)?;
        if kind != BLOCK {
            return Ok(None);
        }
        self.verified_digest(bytes)?;
        node.number().map(Some)
    }
}

/// A varint, and where it ends.
fn length_at(bytes: &[u8], at: usize) -> Result<Option<(usize, usize)>> {
    let mut length = 0;
    for (place, &byte) in bytes[at..].iter().enumerate() {
        length |= usize::from(byte & 0x7f) << (7 * place);
        if place == 4 || length > MAX_SLOT_BYTES {
            return Err(ReadError { fault: Fault::OutOfRange("a section's length"), offset: at });
        }
        if byte < 0x80 {
            return Ok(Some((length, at + place + 1)));
        }
    }
    Ok(None)
}

/// Where a file's first section starts. Tools that cut a slice from a file leave the header empty.
pub fn header_length(start: &[u8]) -> Result<usize> {
    let is_header =
        |header: &[u8]| header.is_empty() || memmem::find(header, b"gversion\x01").is_some();
    let header =
        length_at(start, 0).ok().flatten().filter(|(length, _)| *length <= MAX_HEADER_BYTES);
    match header {
        Some((length, at)) if start.get(at..at + length).is_some_and(is_header) => Ok(at + length),
        _ => Err(ReadError {
            fault: Fault::Expected("the header of a version 1 CAR file"),
            offset: 0,
        }),
    }
}

/// Walks the sections from `at` to the first block node.
pub fn next_boundary(bytes: &[u8], mut at: usize) -> Result<Boundary> {
    while let Some(section) = Section::at(bytes, at)? {
        if let Some(slot) = section.block_slot(bytes)? {
            return Ok(Boundary::SlotEnd { slot, end: section.end });
        }
        at = section.end;
    }
    Ok(Boundary::Beyond { resume_at: at })
}

/// The slot and end of the first whole block node in bytes that start anywhere in a file.
pub fn find_block(bytes: &[u8]) -> Option<(Slot, usize)> {
    memmem::find_iter(bytes, &CID_PREFIX).find_map(|cid| {
        let start = cid + CID_BYTES;
        // An array of six items, the first of which is the kind.
        let node = bytes.get(start..).filter(|node| node.starts_with(&[0x86, BLOCK as u8]))?;
        let mut decoder = minicbor::Decoder::new(node);
        decoder.skip().ok()?;
        let section = Section { start, end: start + decoder.position() };
        Some((section.block_slot(bytes).ok()??, section.end))
    })
}
