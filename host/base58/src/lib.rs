//! Base58, in which text formats spell keys, signatures and inner instruction data.
//!
//! It is a sixth of the decoding time when libraries do it. `bs58` works a byte at a time, `five8`
//! is fast only in a build that assumes AVX2, and `base58-turbo` 0.3 misspells the wrapped SOL mint.
//! The tests of `slotweir-chain` and a fuzz target hold this code to `bs58`.

mod decode;
mod encode;
mod recent;

pub use decode::{Decoder, NotBase58, decode_words};
pub use encode::push_signature;
pub use recent::{KnownKeys, are_same, push_key};

const ALPHABET: &[u8; 58] = b"123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz";
/// Each leading zero byte is spelt as one of these.
const ZERO: u8 = ALPHABET[0];

#[inline(always)]
fn count_leading(bytes: &[u8], wanted: u8) -> usize {
    bytes.iter().take_while(|&&byte| byte == wanted).count()
}
