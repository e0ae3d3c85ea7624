//! Encoding at a fixed size needs no long division: what each four bytes add to each group of four
//! digits is in a table, and one pass then carries.

use super::{ALPHABET, ZERO, count_leading};

const PAIR: u32 = 58 * 58;
const GROUP: u64 = 58_u64.pow(4);

pub(crate) const KEY: Encoder<8, 11> = Encoder::new();
const SIGNATURE: Encoder<16, 22> = Encoder::new();

static PAIRS: [[u8; 2]; PAIR as usize] = {
    let mut pairs = [[0; 2]; PAIR as usize];
    let mut at = 0;
    while at < pairs.len() {
        pairs[at] = [ALPHABET[at / 58], ALPHABET[at % 58]];
        at += 1;
    }
    pairs
};

pub fn push_signature(signature: &[u8; 64], out: &mut Vec<u8>) {
    let mut text = [[0; 4]; _];
    let start = SIGNATURE.encode(signature, &mut text);
    out.extend_from_slice(&text.as_flattened()[start..]);
}

/// For `4 * WORDS` bytes, whose longest spelling has `4 * GROUPS` digits.
pub(crate) struct Encoder<const WORDS: usize, const GROUPS: usize> {
    /// The place value of each word, in groups. Both go from the highest to the lowest.
    places: [[u32; GROUPS]; WORDS],
}

impl<const WORDS: usize, const GROUPS: usize> Encoder<WORDS, GROUPS> {
    const fn new() -> Self {
        let mut places = [[0; GROUPS]; WORDS];
        let mut word = WORDS - 1;
        places[word][GROUPS - 1] = 1;
        while word > 0 {
            let (mut group, mut carry) = (GROUPS, 0);
            while group > 0 {
                group -= 1;
                let value = ((places[word][group] as u64) << 32) + carry;
                (places[word - 1][group], carry) = ((value % GROUP) as u32, value / GROUP);
            }
            word -= 1;
        }
        Self { places }
    }

    /// Fills `text`, and gives where in it the spelling starts.
    #[inline(always)]
    pub fn encode(&self, bytes: &[u8], text: &mut [[u8; 4]; GROUPS]) -> usize {
        // Each product is below 2^56, so the sums cannot overflow.
        // Unrolled, the table becomes constants, and half of them are 0.
        let mut sums = [0_u64; GROUPS];
        macro_rules! add_words {
            ($($word:literal)*) => {
                $(if let Some((&word, place)) = bytes.as_chunks().0.get($word).zip(self.places.get($word)) {
                    for (sum, &part) in sums.iter_mut().zip(place) {
                        *sum += u64::from(u32::from_be_bytes(word)) * u64::from(part);
                    }
                })*
            };
        }
        add_words!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);
        let mut carry = 0;
        for (digits, sum) in text.iter_mut().zip(sums).rev() {
            let group = ((sum + carry) % GROUP) as u32;
            carry = (sum + carry) / GROUP;
            digits[..2].copy_from_slice(&PAIRS[(group / PAIR) as usize]);
            digits[2..].copy_from_slice(&PAIRS[(group % PAIR) as usize]);
        }
        count_leading(text.as_flattened(), ZERO) - count_leading(bytes, 0)
    }
}
