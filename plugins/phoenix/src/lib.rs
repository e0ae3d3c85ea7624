//! Phoenix v1. Its events count in lots, whose size is not in the transaction, so amounts come
//! from transfers.

use std::iter;

use slotweir_sdk::{CreationAccounts, Fields, Instruction, Output, Swap, SwapAccounts, Verdict};

slotweir_sdk::plugin! {
    name: "phoenix",
    program: "PhoeNiXZ8ByJGLkxNfZRnkUfjvmuYqLR89jjFHGqdXY",
    discriminator_length: 1,
    needs: TOKEN_BALANCES,
    decode: decode,
}

const SWAP: SwapAccounts = SwapAccounts { pool: 2, trader: 3, vaults: [6, 7], users: [4, 5] };
const LIMIT: SwapAccounts = SwapAccounts { pool: 2, trader: 3, vaults: [7, 8], users: [5, 6] };
const CREATE: CreationAccounts =
    CreationAccounts { pool: 2, creator: 3, mints: [4, 5], vaults: None };

const LOG: u8 = 15;
const LOG_HEADER_LENGTH: usize = 93;
const FILL: u8 = 2;
const PLACE: u8 = 3;
/// The length of each event's body, from the tag of `FILL` up.
const EVENT_LENGTHS: [usize; 8] = [66, 42, 34, 58, 42, 10, 26, 58];

fn decode(ix: Instruction, out: &mut Output) -> Verdict {
    let has_fills = || events(ix, FILL).next().is_some();
    match ix.data().first() {
        Some(0) if ix.transfers().any(|transfer| transfer.amount > 0) => {
            out.emit(ix, SWAP.read(ix))
        }
        Some(2) if has_fills() => out.emit(ix, crossed_limit_order(ix)),
        // Paid from deposits and into them: neither the amounts nor the mints are shown.
        Some(1 | 3) if has_fills() => Verdict::Unknown,
        Some(100) => CREATE.emit(ix, out),
        // Orders that did not fill, cancels, deposits, seats, the log and administration.
        Some(0..=17 | 101..=109) => Verdict::Irrelevant,
        _ => Verdict::Unknown,
    }
}

/// The order's one deposit pays for what filled and for what now rests on the book, less any
/// funds that the trader had there. So the input is an estimate.
fn crossed_limit_order(ix: Instruction) -> Option<Swap> {
    let swap = LIMIT.read(ix).filter(|swap| swap.amount_in > 0 && swap.amount_out > 0)?;
    let is_bid = ix.account(LIMIT.vaults[1])?.mint()? == swap.mint_in;
    let cost = |tag, price_offset| {
        events(ix, tag).try_fold(0_u128, |sum, event| {
            let price = if is_bid { event.u64_at(price_offset)? } else { 1 };
            sum.checked_add(u128::from(price) * u128::from(event.u64_at(price_offset + 8)?))
        })
    };
    let (filled, resting) = (cost(FILL, 42)?, cost(PLACE, 26)?);
    let share =
        filled.checked_mul(swap.amount_in.into())?.checked_div(filled.checked_add(resting)?)?;
    Some(Swap { amount_in: share as u64, exact: false, ..swap })
}

/// The bodies of the events with one tag, which Phoenix records by calling itself.
fn events(ix: Instruction<'_>, wanted: u8) -> impl Iterator<Item = &[u8]> {
    let logs = ix.callees().filter(move |callee| {
        callee.program() == ix.program() && callee.data().first() == Some(&LOG)
    });
    let all = logs.flat_map(|log| {
        let mut rest = log.data().get(LOG_HEADER_LENGTH..).unwrap_or_default();
        iter::from_fn(move || {
            let tag = *rest.split_off_first()?;
            let length = *EVENT_LENGTHS.get(usize::from(tag.checked_sub(FILL)?))?;
            Some((tag, rest.split_off(..length)?))
        })
    });
    all.filter(move |&(tag, _)| tag == wanted).map(|(_, body)| body)
}
