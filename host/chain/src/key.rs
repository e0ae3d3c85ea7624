use std::{fmt, str::FromStr};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// An account address or a block hash.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key(pub [u8; 32]);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Signature(pub [u8; 64]);

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("not {0} bytes of base58")]
pub struct InvalidKey(usize);

macro_rules! base58_text {
    ($name:ident, $bytes:literal, $longest:literal, $decode:ident, $encode:ident) => {
        impl $name {
            #[inline]
            pub fn from_base58(text: &[u8]) -> Result<Self, InvalidKey> {
                let mut bytes = [0; $bytes];
                five8::$decode(text, &mut bytes).map_err(|_| InvalidKey($bytes))?;
                Ok(Self(bytes))
            }

            #[inline]
            pub fn push_base58(&self, out: &mut Vec<u8>) {
                let mut text = [0; $longest];
                let length = five8::$encode(&self.0, &mut text);
                out.extend_from_slice(&text[..length.into()]);
            }
        }

        impl FromStr for $name {
            type Err = InvalidKey;

            fn from_str(text: &str) -> Result<Self, InvalidKey> {
                Self::from_base58(text.as_bytes())
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                let mut text = Vec::with_capacity($longest);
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

base58_text!(Key, 32, 44, decode_32, encode_32);
base58_text!(Signature, 64, 88, decode_64, encode_64);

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
