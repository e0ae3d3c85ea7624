use std::fmt;

use fastrand::Rng;
use serde::{Serialize, Serializer};

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key(pub [u8; 32]);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Signature(pub [u8; 64]);

macro_rules! random_base58 {
    ($name:ident, $longest:literal, $encode:ident) => {
        impl $name {
            pub fn random(rng: &mut Rng) -> Self {
                let mut bytes = [0; _];
                rng.fill(&mut bytes);
                Self(bytes)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                let mut text = [0; $longest];
                let length = five8::$encode(&self.0, &mut text);
                f.write_str(str::from_utf8(&text[..length.into()]).map_err(|_| fmt::Error)?)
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
    };
}

random_base58!(Key, 44, encode_32);
random_base58!(Signature, 88, encode_64);

impl Key {
    /// Stands in for a program-derived address: the same seeds give the same key.
    pub(crate) fn derive(self, other: Key) -> Key {
        let step = |seed: u64, byte: &u8| (seed ^ u64::from(*byte)).wrapping_mul(0x100_0000_01b3);
        Key::random(&mut Rng::with_seed(self.0.iter().chain(&other.0).fold(0, step)))
    }
}

/// Mainnet's own addresses.
pub mod ids {
    use super::Key;

    pub(crate) const fn id(text: &str) -> Key {
        Key(five8_const::decode_32_const(text))
    }

    pub const SYSTEM: Key = Key([0; 32]);
    pub const VOTE: Key = id("Vote111111111111111111111111111111111111111");
    pub const COMPUTE_BUDGET: Key = id("ComputeBudget111111111111111111111111111111");
    pub const TOKEN: Key = id("TokenkegQfeZyiNwAJbNbGKPFXCWuBvf9Ss623VQ5DA");
    pub const ASSOCIATED_TOKEN: Key = id("ATokenGPvbdGVxr1b2hvZbsiqW5xWH25efTNsLJA8knL");
    pub const RAYDIUM_AMM_V4: Key = id("675kPX9MHTjS2zt1qfr1NYHuzeLXfQM9H24wFSUt1Mp8");
    pub const ORCA_WHIRLPOOL: Key = id("whirLbMiicVdio4qvUfM5KAg6Ct8VwpYzGff3uctyCc");
    pub const PUMPFUN: Key = id("6EF8rrecthR5Dkzon8Nwu78hRvfCKubJ14M5uBEwF6P");
    pub const JUPITER: Key = id("JUP6LkbZbjS1jKKwapdHNy74zcZ3tLUZoi5QNyVTaV4");
    pub const SOL: Key = id("So11111111111111111111111111111111111111112");
    pub const USDC: Key = id("EPjFWdd5AufqSSqeM2qN1xzybapC8G4wEGGkZwyTDt1v");
}
