use std::{fmt, str::FromStr};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// An account address or a block hash.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key(pub [u8; 32]);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Signature(pub [u8; 64]);

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("not {0} bytes of base58")]
pub struct InvalidKey(pub(crate) usize);

impl Signature {
    pub fn from_base58(text: &[u8]) -> Result<Self, InvalidKey> {
        let mut bytes = [0; 64];
        five8::decode_64(text, &mut bytes).map_err(|_| InvalidKey(64))?;
        Ok(Self(bytes))
    }

    pub fn push_base58(&self, out: &mut Vec<u8>) {
        let mut text = [0; five8::BASE58_ENCODED_64_MAX_LEN];
        let length = five8::encode_64(&self.0, &mut text);
        out.extend_from_slice(&text[..length.into()]);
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
                let mut text = Vec::with_capacity(five8::BASE58_ENCODED_64_MAX_LEN);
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
