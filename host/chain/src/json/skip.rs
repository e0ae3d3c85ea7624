//! Finds where a JSON value ends, 64 bytes at a time.
//!
//! Nineteen transactions in twenty are of no interest, so this loop sets the speed of the JSON
//! path. It follows strings and brackets, and checks nothing else in what it skips.

use wide::u8x16;

use crate::Fault;

/// RPC responses nest about 15 deep.
pub const MAX_DEPTH: u32 = 128;

/// One bit for each byte of a 64-byte block.
struct Block([u8x16; 4]);

impl Block {
    #[inline(always)]
    fn load(bytes: &[u8; 64]) -> Self {
        let lanes = bytes.as_chunks().0;
        Self(std::array::from_fn(|lane| u8x16::from_array(lanes[lane])))
    }

    #[inline(always)]
    fn mask(&self, test: impl Fn(u8x16) -> u8x16) -> u64 {
        (0..4)
            .fold(0, |mask, lane| mask | u64::from(test(self.0[lane]).to_bitmask()) << (16 * lane))
    }

    #[inline(always)]
    fn equal(&self, byte: u8) -> u64 {
        self.mask(|lane| lane.simd_eq(u8x16::splat(byte)))
    }

    /// Square and curly brackets differ in one bit.
    #[inline(always)]
    fn bracket(&self, curly: u8) -> u64 {
        self.mask(|lane| (lane | u8x16::splat(0x20)).simd_eq(u8x16::splat(curly)))
    }

    #[inline(always)]
    fn contains(&self, byte: u8) -> bool {
        let [a, b, c, d] = self.0.map(|lane| lane.simd_eq(u8x16::splat(byte)));
        (a | b | c | d).to_bitmask() != 0
    }
}

#[derive(Default)]
struct Nesting {
    depth: u32,
    /// All ones while inside a string.
    in_string: u64,
    /// 1 if the block before ended in a backslash that escapes this block's first byte.
    escaped: u64,
}

impl Nesting {
    /// The offset just past the closing bracket, if it is in this block.
    #[inline(always)]
    fn advance(&mut self, bytes: &[u8; 64]) -> Result<Option<usize>, Fault> {
        let block = Block::load(bytes);
        let mut quotes = block.equal(b'"');
        if self.escaped != 0 || block.contains(b'\\') {
            quotes &= !self.escapes(block.equal(b'\\'));
        }
        let strings = [1, 2, 4, 8, 16, 32].iter().fold(quotes, |bits, by| bits ^ bits << by);
        let strings = strings ^ self.in_string;
        self.in_string = (strings as i64 >> 63) as u64;
        let opens = block.bracket(b'{') & !strings;
        let mut brackets = opens | block.bracket(b'}') & !strings;
        while brackets != 0 {
            let at = brackets.trailing_zeros();
            self.depth = self.depth + 2 * (opens >> at & 1) as u32 - 1;
            if self.depth == 0 {
                return Ok(Some(at as usize + 1));
            }
            if self.depth > MAX_DEPTH {
                return Err(Fault::TooMany {
                    what: "levels of nesting",
                    limit: MAX_DEPTH as usize,
                });
            }
            brackets &= brackets - 1;
        }
        Ok(None)
    }

    #[cold]
    fn escapes(&mut self, backslashes: u64) -> u64 {
        let mut escaped = std::mem::take(&mut self.escaped);
        let mut left = backslashes & !escaped;
        while left != 0 {
            let bit = left.isolate_lowest_one();
            escaped |= bit << 1;
            self.escaped = bit >> 63;
            left &= !(bit | bit << 1);
        }
        escaped
    }
}

/// The length of the rest of an object or array, from a point inside it that is not in a string.
pub fn container(text: &[u8]) -> Result<usize, Fault> {
    let mut nesting = Nesting { depth: 1, ..Nesting::default() };
    let (blocks, tail) = text.as_chunks();
    for (number, block) in blocks.iter().enumerate() {
        if let Some(end) = nesting.advance(block)? {
            return Ok(64 * number + end);
        }
    }
    let mut padded = [b' '; 64];
    padded[..tail.len()].copy_from_slice(tail);
    let end = nesting.advance(&padded)?.ok_or(Fault::Truncated)?;
    Ok(64 * blocks.len() + end)
}

/// The offset of the first quote or backslash. Most strings are too short to repay a call to `memchr`.
#[inline(always)]
pub fn string_stop(text: &[u8]) -> Option<usize> {
    let (lanes, tail) = text.as_chunks();
    for (number, &lane) in lanes.iter().enumerate() {
        let lane = u8x16::from_array(lane);
        let stops = lane.simd_eq(u8x16::splat(b'"')) | lane.simd_eq(u8x16::splat(b'\\'));
        if stops.to_bitmask() != 0 {
            return Some(16 * number + stops.to_bitmask().trailing_zeros() as usize);
        }
    }
    tail.iter().position(|byte| matches!(byte, b'"' | b'\\')).map(|at| 16 * lanes.len() + at)
}
