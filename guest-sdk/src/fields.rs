//! Little-endian fields at byte offsets.

use crate::{Key, key};

/// Reading by offset ignores whatever a program appends later. Past the end is `None`.
pub trait Fields {
    fn array_at<const N: usize>(&self, offset: usize) -> Option<&[u8; N]>;

    /// The Borsh string at `offset`, and all that follows it.
    fn string_at(&self, offset: usize) -> Option<(&[u8], &[u8])>;

    fn u8_at(&self, offset: usize) -> Option<u8> {
        self.array_at(offset).copied().map(u8::from_le_bytes)
    }

    fn u32_at(&self, offset: usize) -> Option<u32> {
        self.array_at(offset).copied().map(u32::from_le_bytes)
    }

    fn u64_at(&self, offset: usize) -> Option<u64> {
        self.array_at(offset).copied().map(u64::from_le_bytes)
    }

    /// A `u128` as its low and high words, the form of `Swap::sqrt_price`.
    fn wide_at(&self, offset: usize) -> Option<(u64, u64)> {
        Some((self.u64_at(offset)?, self.u64_at(offset + 8)?))
    }

    fn key_at(&self, offset: usize) -> Option<Key> {
        self.array_at(offset).map(key::from_bytes)
    }

    /// The name, symbol and URI with which every launchpad describes a token, and what follows.
    fn metadata_at(&self, offset: usize) -> Option<([String; 3], &[u8])> {
        let (name, rest) = self.string_at(offset)?;
        let (symbol, rest) = rest.string_at(0)?;
        let (uri, rest) = rest.string_at(0)?;
        Some(([name, symbol, uri].map(|text| String::from_utf8_lossy(text).into_owned()), rest))
    }
}

impl Fields for [u8] {
    fn array_at<const N: usize>(&self, offset: usize) -> Option<&[u8; N]> {
        self.get(offset..)?.first_chunk()
    }

    fn string_at(&self, offset: usize) -> Option<(&[u8], &[u8])> {
        let length = self.u32_at(offset)?;
        self[offset + 4..].split_at_checked(length as usize)
    }
}
