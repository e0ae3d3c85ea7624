//! Small memories of how keys are spelt.
//!
//! Converting a key costs as much as reading ten fields, and most keys were just seen: the same
//! mints, programs and authorities in every transaction, and a wallet several times in its own.

use std::cell::RefCell;

use crate::{decode_words, encode};

type Key = [u8; 32];

/// Both tables together stay inside the first-level cache.
const ENTRIES: usize = 128;
const SHORTEST: usize = 32;
const LONGEST: usize = 44;
/// With the first [`SHORTEST`] bytes, the last of these cover a spelling.
const TAIL: usize = 16;

/// The keys that a reader has decoded lately.
#[derive(Debug)]
pub struct KnownKeys(Box<[Read; ENTRIES]>);

/// A spelling is kept as its two ends, which overlap. Fixed sizes compare without a call.
#[derive(Debug, Clone, Copy, Default)]
struct Read {
    key: Key,
    head: [u8; SHORTEST],
    tail: [u8; TAIL],
    length: usize,
}

#[derive(Clone, Copy)]
struct Written {
    key: Key,
    /// The spelling is `start..LONGEST`. What follows lets a copy of a fixed size begin there.
    text: [u8; 2 * LONGEST - SHORTEST],
    start: Option<u8>,
}

thread_local! {
    static WRITTEN: RefCell<[Written; ENTRIES]> = const {
        RefCell::new([Written { key: [0; _], text: [0; _], start: None }; _])
    };
}

#[inline(always)]
fn entry_for(bytes: &Key) -> usize {
    let word = u64::from_le_bytes(bytes.as_chunks().0[0]);
    (word.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as usize % ENTRIES
}

#[inline(always)]
fn ends(text: &[u8]) -> Option<(&[u8; SHORTEST], &[u8; TAIL])> {
    text.first_chunk().zip(text.last_chunk())
}

/// Whether a text equals one that is empty or known to spell a key.
#[inline(always)]
pub fn are_same(text: &[u8], sound: &[u8]) -> bool {
    text.len() == sound.len() && ends(text) == ends(sound)
}

impl Default for KnownKeys {
    fn default() -> Self {
        Self(Box::new([Read::default(); _]))
    }
}

impl KnownKeys {
    /// `None` unless the text spells 32 bytes.
    #[inline(always)]
    pub fn decode(&mut self, text: &[u8]) -> Option<&Key> {
        let (head, tail) = ends(text)?;
        let entry = &mut self.0[entry_for(head)];
        if entry.head != *head || entry.tail != *tail || entry.length != text.len() {
            entry.key.copy_from_slice(decode_words::<4>(text)?.as_flattened());
            (entry.head, entry.tail, entry.length) = (*head, *tail, text.len());
        }
        Some(&entry.key)
    }
}

pub fn push_key(wanted: &Key, out: &mut Vec<u8>) {
    WRITTEN.with_borrow_mut(|entries| {
        let Written { key, text, start } = &mut entries[entry_for(wanted)];
        start.take_if(|_| key != wanted);
        let start = usize::from(*start.get_or_insert_with(|| {
            *key = *wanted;
            let digits = text.as_chunks_mut().0.first_chunk_mut().expect("it has room");
            encode::KEY.encode(wanted, digits) as u8
        }));
        let end = out.len() + LONGEST - start;
        out.extend_from_slice(&text[start..][..LONGEST]);
        out.truncate(end);
    });
}
