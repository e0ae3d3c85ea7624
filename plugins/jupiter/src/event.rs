//! Jupiter's own account of its hops.

use slotweir_sdk::{Discriminator, Fields, Instruction, Key, event_discriminator};

/// Follows each hop: the venue's program, then the hop.
const SWAP: Discriminator = event_discriminator("SwapEvent");
/// Follows a whole v2 route: a count, then the hops.
const SWAPS: Discriminator = event_discriminator("SwapsEvent");
/// A hop, and a hop followed by its venue's program.
const ITEM_LENGTHS: [usize; 2] = [80, 112];

#[derive(Clone, Copy)]
pub struct Hop {
    /// Mint and amount, from the side of Jupiter's trader.
    pub input: (Key, u64),
    pub output: (Key, u64),
    /// The venue's call comes after the first of these call indexes, and before the second.
    pub between: [usize; 2],
}

/// `None` for a hop that cannot be read.
pub fn hops(ix: Instruction<'_>) -> impl Iterator<Item = Option<Hop>> + Clone {
    let mut last_report = ix.index();
    ix.sent_events().flat_map(move |(call, event)| {
        let (start, count, length) = match event.u64_at(0) {
            Some(SWAP) => (40, 1, 0),
            Some(SWAPS) => items(ix, event).unwrap_or((event.len(), 1, 0)),
            _ => (0, 0, 0),
        };
        let between = [last_report, call.index()];
        if count > 0 {
            last_report = call.index();
        }
        (0..count).map(move |item| {
            let side = |offset| {
                let at = start + item * length + offset;
                event.key_at(at).zip(event.u64_at(at + 32))
            };
            Some(Hop { input: side(0)?, output: side(40)?, between })
        })
    })
}

/// Start, count and length of the items. They have grown, and fields may follow them, so the
/// right length is the one at which each begins with a mint.
fn items(ix: Instruction, event: &[u8]) -> Option<(usize, usize, usize)> {
    let (count, body) = (event.u32_at(8)? as usize, event.get(12..)?);
    let widest = body.len().checked_div(count).unwrap_or(ITEM_LENGTHS[0]);
    let is_mint =
        |offset| body.key_at(offset).and_then(|mint| ix.transaction().decimals(mint)).is_some();
    let mut lengths = ITEM_LENGTHS.into_iter().chain([widest]);
    let length = lengths.find(|&length| {
        (ITEM_LENGTHS[0]..=widest).contains(&length)
            && (1..count).all(|item| is_mint(item * length))
    })?;
    Some((12, count, length))
}
