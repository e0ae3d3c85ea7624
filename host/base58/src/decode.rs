//! Decoding is quadratic by nature, so it takes ten digits against eight bytes at a time.

use super::{ALPHABET, ZERO, count_leading};

const STEP: usize = 10;
const HALF_STEP: usize = STEP / 2;
/// Above any value of five digits.
const INVALID: u64 = 1 << 32;

/// What each character is worth in each place, the lowest place first.
static WORTH: [[u64; 256]; HALF_STEP] = {
    let mut worth = [[INVALID; 256]; HALF_STEP];
    let mut at = 0;
    while at < HALF_STEP * 58 {
        let (place, digit) = (at / 58, at % 58);
        worth[place][ALPHABET[digit] as usize] = digit as u64 * 58_u64.pow(place as u32);
        at += 1;
    }
    worth
};

#[derive(Debug, PartialEq, Eq)]
pub struct NotBase58;

#[derive(Debug, Default)]
pub struct Decoder {
    /// Least significant first.
    limbs: Vec<u64>,
}

impl Decoder {
    /// Appends the bytes to `out`.
    pub fn decode(&mut self, text: &[u8], out: &mut Vec<u8>) -> Result<(), NotBase58> {
        let limbs = &mut self.limbs;
        limbs.clear();
        let read = each_step(text, |step| {
            let carry = shift_in(limbs, step);
            limbs.extend((carry != 0).then_some(carry));
        });
        read.ok_or(NotBase58)?;
        out.resize(out.len() + count_leading(text, ZERO), 0);
        if let Some((highest, rest)) = limbs.split_last() {
            out.extend_from_slice(&highest.to_be_bytes()[highest.leading_zeros() as usize / 8..]);
            out.extend(rest.iter().rev().flat_map(|limb| limb.to_be_bytes()));
        }
        Ok(())
    }
}

/// `None` unless the text spells exactly `WORDS` words of eight bytes.
pub fn decode_words<const WORDS: usize>(text: &[u8]) -> Option<[[u8; 8]; WORDS]> {
    let (mut limbs, mut overflow) = ([0; WORDS], 0);
    each_step(text, |step| overflow |= shift_in(&mut limbs, step))?;
    let words: [_; WORDS] = std::array::from_fn(|at| limbs[WORDS - 1 - at].to_be_bytes());
    let zeros = count_leading(words.as_flattened(), 0);
    (overflow == 0 && zeros == count_leading(text, ZERO)).then_some(words)
}

/// Visits the value of each ten digits, the highest first. `None` if there is a foreign character.
#[inline(always)]
fn each_step(text: &[u8], mut visit: impl FnMut(u64)) -> Option<()> {
    let mut halves = 0;
    let mut step = |digits: &[u8]| {
        let (high, low) = digits.split_at(digits.len().saturating_sub(HALF_STEP));
        let (high, low) = (value(high), value(low));
        halves |= high | low;
        visit(high.wrapping_mul(58_u64.pow(HALF_STEP as u32)).wrapping_add(low));
    };
    let (head, steps) = text.as_rchunks::<STEP>();
    step(head);
    for digits in steps {
        step(digits);
    }
    (halves < INVALID).then_some(())
}

#[inline(always)]
fn value(digits: &[u8]) -> u64 {
    digits.iter().rev().zip(&WORTH).map(|(&digit, worth)| worth[usize::from(digit)]).sum()
}

/// Appends a step's digits to a number, and gives what no longer fits.
#[inline(always)]
fn shift_in(limbs: &mut [u64], mut carry: u64) -> u64 {
    for limb in limbs {
        (*limb, carry) = limb.carrying_mul(58_u64.pow(STEP as u32), carry);
    }
    carry
}
