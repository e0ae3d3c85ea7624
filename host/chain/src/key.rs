use std::{fmt, str::FromStr};

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use slotweir_base58::{self as base58, KnownKeys};

/// An account address or a block hash.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Pod, Zeroable)]
#[repr(transparent)]
pub struct Key(pub [u8; 32]);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Signature(pub [u8; 64]);

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("not {0} bytes of base58")]
pub struct InvalidKey(pub(crate) usize);

impl Key {
    pub fn from_base58(text: &[u8]) -> Result<Self, InvalidKey> {
        base58::decode_words::<4>(text).map(bytemuck::cast).ok_or(InvalidKey(32))
    }

    /// For the keys that recur.
    #[inline(always)]
    pub(crate) fn known<'a>(text: &[u8], known: &'a mut KnownKeys) -> Result<&'a Self, InvalidKey> {
        known.decode(text).map(bytemuck::cast_ref).ok_or(InvalidKey(32))
    }

    #[inline]
    pub fn push_base58(&self, out: &mut Vec<u8>) {
        base58::push_key(&self.0, out);
    }
}

impl Signature {
    pub fn from_base58(text: &[u8]) -> Result<Self, InvalidKey> {
        base58::decode_words::<8>(text).map(bytemuck::cast).map(Self).ok_or(InvalidKey(64))
    }

    #[inline]
    pub fn push_base58(&self, out: &mut Vec<u8>) {
        base58::push_signature(&self.0, out);
    }
}

macro_rules! base58_text {
    ($name:ident) => {
        impl FromStr for $name {
            type Err = InvalidKey;

            fn from_str(text: &str) -> Result<Self, InvalidKey> {
                Self::from_base58(text.as_bytes())
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                let mut text = Vec::new();
                self.push_base58(&mut text);
                f.pad(&String::from_utf8_lossy(&text))
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(self, f)
            }
        }

        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.trim().parse().map_err(de::Error::custom)
            }
        }
    };
}

base58_text!(Key);
base58_text!(Signature);

/// The programs that the formats themselves refer to.
pub mod programs {
    use five8_const::decode_32_const;

    use super::Key;

    pub(crate) const TOKEN_TEXT: &str = "TokenkegQfeZyiNwAJbNbGKPFXCWuBvf9Ss623VQ5DA";
    pub(crate) const TOKEN_2022_TEXT: &str = "TokenzQdBNbLqP5VEhdkAS6EPFLC1PHnBqCXEpPxuEb";

    pub const SYSTEM: Key = Key([0; 32]);
    pub const TOKEN: Key = Key(decode_32_const(TOKEN_TEXT));
    pub const TOKEN_2022: Key = Key(decode_32_const(TOKEN_2022_TEXT));
    pub const ASSOCIATED_TOKEN: Key =
        Key(decode_32_const("ATokenGPvbdGVxr1b2hvZbsiqW5xWH25efTNsLJA8knL"));
}
