//! Whole numbers in text. Their lengths vary at random, so a loop over digits would mispredict.

/// Three words of eight digits. A `u64` has at most 20.
const WINDOW: usize = 24;
const ZEROS: u64 = u64::from_le_bytes([b'0'; 8]);

/// A window on this at `length` keeps the last `length` bytes.
static MASKS: [[u8; WINDOW]; 2] = [[0; WINDOW], [0xff; WINDOW]];

/// The number that the last `length` bytes of `text` spell, if they are digits and it fits.
#[inline(always)]
pub fn ending(text: &[u8], length: usize) -> Option<u64> {
    let masks: &[u8; WINDOW] = MASKS.as_flattened().get(length..)?.first_chunk()?;
    let window = text.last_chunk().copied().unwrap_or_else(|| padded(text));
    let digits: [u64; 3] = std::array::from_fn(|at| {
        let word = |bytes: &[u8; WINDOW]| u64::from_le_bytes(bytes.as_chunks().0[at]);
        (word(&window) ^ ZEROS) & word(masks)
    });
    // A byte above 9 has its top bit set, or gets it.
    let excess =
        digits.iter().fold(0, |all, word| all | word | word.wrapping_add(every_byte(0x76)));
    if length == 0 || excess & every_byte(0x80) != 0 {
        return None;
    }
    let low = eight_digits(digits[1]) * 10_u64.pow(8) + eight_digits(digits[2]);
    eight_digits(digits[0]).checked_mul(10_u64.pow(16))?.checked_add(low)
}

#[cold]
fn padded(text: &[u8]) -> [u8; WINDOW] {
    let mut window = [0; WINDOW];
    window[WINDOW - text.len()..].copy_from_slice(text);
    window
}

const fn every_byte(byte: u8) -> u64 {
    u64::from_le_bytes([byte; 8])
}

/// Joins neighbours three times. The lowest byte is the highest digit.
#[inline(always)]
fn eight_digits(digits: u64) -> u64 {
    let pairs = (digits.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
    fours.wrapping_mul(10_000 << 32 | 1) >> 32
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_gets_the_verdict_of_the_standard_parser() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..100_000 {
            let number = (u128::from(u64::MAX) + rng.u128(..3) - 1) << 2 >> rng.u32(..68);
            let mut digits = format!("{:01$}", number, rng.usize(..=WINDOW)).into_bytes();
            if rng.u8(..4) == 0 {
                let at = rng.usize(..digits.len());
                digits[at] = rng.u8(..);
            }
            let mut text = Vec::from_iter((0..rng.usize(..30)).map(|_| rng.u8(..)));
            text.extend(&digits);
            let unsigned = str::from_utf8(&digits).ok().filter(|text| !text.starts_with('+'));
            assert_eq!(ending(&text, digits.len()), unsigned.and_then(|text| text.parse().ok()));
        }
        assert_eq!(ending(b"12", 0), None);
    }
}
