//! Addresses, held as four words so that they compare without a loop.

use crate::Key;

/// The wrapped SOL mint, which also stands for native SOL.
pub const SOL: Key = key("So11111111111111111111111111111111111111112");
pub(crate) const SYSTEM: Key = key("11111111111111111111111111111111");
pub(crate) const TOKEN: Key = key("TokenkegQfeZyiNwAJbNbGKPFXCWuBvf9Ss623VQ5DA");
pub(crate) const TOKEN_2022: Key = key("TokenzQdBNbLqP5VEhdkAS6EPFLC1PHnBqCXEpPxuEb");

/// For constants: text that is not an address fails the build.
pub const fn key(base58: &str) -> Key {
    from_bytes(&five8_const::decode_32_const(base58))
}

/// For text from a config.
pub fn parse_key(base58: &str) -> Option<Key> {
    let mut bytes = [0; 32];
    five8::decode_32(base58, &mut bytes).ok()?;
    Some(from_bytes(&bytes))
}

pub fn key_bytes(key: Key) -> [u8; 32] {
    let mut bytes = [0; 32];
    bytes.copy_from_slice(<[u64; 4]>::from(key).map(u64::to_le_bytes).as_flattened());
    bytes
}

#[inline]
pub(crate) const fn from_bytes(bytes: &[u8; 32]) -> Key {
    let words = bytes.as_chunks().0;
    let word = u64::from_le_bytes;
    (word(words[0]), word(words[1]), word(words[2]), word(words[3]))
}
