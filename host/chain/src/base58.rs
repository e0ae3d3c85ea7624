//! Base58 of any length. JSON spells all inner instruction data in it.
//!
//! Decoding is quadratic by nature. The `bs58` crate multiplies a byte at a time; this takes ten
//! digits against eight bytes at a time, which is what keeps event data off the profile.

use crate::Fault;

/// Enough for the 10 KiB that a call may carry, and then some.
const MAX_DIGITS: usize = 32 * 1024;
const DIGITS_PER_STEP: usize = 10;
const INVALID: u8 = 0xff;

const DIGITS: [u8; 256] = {
    let alphabet = b"123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz";
    let mut digits = [INVALID; 256];
    let mut value = 0;
    while value < alphabet.len() {
        digits[alphabet[value] as usize] = value as u8;
        value += 1;
    }
    digits
};

#[derive(Debug, Default)]
pub struct Decoder {
    /// Least significant first.
    limbs: Vec<u64>,
}

impl Decoder {
    /// Appends the bytes to `out`.
    pub fn decode(&mut self, text: &[u8], out: &mut Vec<u8>) -> Result<(), Fault> {
        if text.len() > MAX_DIGITS {
            return Err(Fault::TooMany { what: "base58 digits", limit: MAX_DIGITS });
        }
        self.limbs.clear();
        for step in text.chunks(DIGITS_PER_STEP) {
            let (mut carry, mut scale) = (0, 1_u64);
            for &character in step {
                let digit = DIGITS[usize::from(character)];
                if digit == INVALID {
                    return Err(Fault::Expected("base58"));
                }
                (carry, scale) = (carry * 58 + u64::from(digit), scale * 58);
            }
            for limb in &mut self.limbs {
                (*limb, carry) = limb.carrying_mul(scale, carry);
            }
            if carry != 0 {
                self.limbs.push(carry);
            }
        }
        let zeros = text.iter().take_while(|&&character| character == b'1').count();
        out.resize(out.len() + zeros, 0);
        if let Some((highest, rest)) = self.limbs.split_last() {
            out.extend_from_slice(&highest.to_be_bytes()[highest.leading_zeros() as usize / 8..]);
            out.extend(rest.iter().rev().flat_map(|limb| limb.to_be_bytes()));
        }
        Ok(())
    }
}
