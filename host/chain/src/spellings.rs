//! Base58 for keys, with a small memory on each thread.
//!
//! Converting a key costs as much as reading ten fields, and most keys were just seen: the same
//! mints, programs and authorities in every transaction, and a wallet several times in its own.

use std::cell::RefCell;

use crate::{InvalidKey, Key};

/// Both tables together stay well inside the first-level cache.
const ENTRIES: usize = 128;
const SHORTEST: usize = 32;
const LONGEST: usize = 44;

/// A spelling as its first and last bytes, which overlap. Fixed sizes compare without a call.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Ends {
    head: [u8; SHORTEST],
    tail: [u8; 16],
    length: usize,
}

#[derive(Clone, Copy)]
struct Spelt {
    key: Key,
    text: [u8; LONGEST],
    /// 0 while the entry is unused.
    length: u8,
}

thread_local! {
    static READ: RefCell<[(Ends, Key); ENTRIES]> = const {
        RefCell::new([(Ends { head: [0; _], tail: [0; _], length: 0 }, Key([0; _])); _])
    };
    static WRITTEN: RefCell<[Spelt; ENTRIES]> = const {
        RefCell::new([Spelt { key: Key([0; _]), text: [0; _], length: 0 }; _])
    };
}

fn entry_for(bytes: &[u8; 32]) -> usize {
    let word = u64::from_le_bytes(bytes.as_chunks().0[0]);
    (word.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as usize % ENTRIES
}

impl Key {
    #[inline]
    pub fn from_base58(text: &[u8]) -> Result<Self, InvalidKey> {
        const INVALID: InvalidKey = InvalidKey(32);
        let (&head, &tail) = text.first_chunk().zip(text.last_chunk()).ok_or(INVALID)?;
        let ends = Ends { head, tail, length: text.len() };
        READ.with_borrow_mut(|entries| {
            let entry = &mut entries[entry_for(&head)];
            if entry.0 != ends {
                let mut key = Self::default();
                five8::decode_32(text, &mut key.0).map_err(|_| INVALID)?;
                *entry = (ends, key);
            }
            Ok(entry.1)
        })
    }

    #[inline]
    pub fn push_base58(&self, out: &mut Vec<u8>) {
        WRITTEN.with_borrow_mut(|entries| {
            let entry = &mut entries[entry_for(&self.0)];
            if entry.key != *self || entry.length == 0 {
                (entry.key, entry.length) = (*self, five8::encode_32(&self.0, &mut entry.text));
            }
            let end = out.len() + usize::from(entry.length);
            out.extend_from_slice(&entry.text);
            out.truncate(end);
        });
    }
}
