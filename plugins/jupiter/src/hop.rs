//! Finds the venue's call behind each reported hop, and measures it by its transfers.

use std::ops::Range;

use slotweir_sdk::{Body, Instruction, Key, Movement, MovementKind, Output, Swap, Trade, Verdict};

use crate::event::{Hop, hops};

pub fn emit_all(ix: Instruction, out: &mut Output) -> Verdict {
    let mut next = ix.index() + 1;
    let verdicts = hops(ix).map(|hop| {
        let Some(hop) = hop else { return Verdict::Unknown };
        let calls = ix.callees().skip_while(|call| call.index() < next);
        let calls = calls.take_while(|call| call.index() < hop.reported_at);
        // A hop may move nothing that shows, as when dust is sold for native SOL.
        let Some((venue, scope)) = locate(&hop, calls) else { return Verdict::Irrelevant };
        next = scope.end;
        out.emit(venue, measure(&hop, venue, scope).map(Body::FallbackSwap))
    });
    verdicts.fold(Verdict::Irrelevant, Verdict::and)
}

/// Whether a movement could be one side of a hop. Fees make it differ a little. Rent and rebates,
/// which other calls move, are nowhere near.
fn resembles(movement: &Movement, (mint, amount): (Key, u64)) -> bool {
    (amount / 2..=amount.saturating_mul(2)).contains(&movement.amount)
        && movement.mint() == Some(mint)
}

/// The call that the swap sits on, and the calls that moved its funds. Jupiter's own transfers
/// make no calls, so are never taken for a venue.
fn locate<'a>(
    hop: &Hop,
    mut calls: impl Iterator<Item = Instruction<'a>>,
) -> Option<(Instruction<'a>, Range<usize>)> {
    let first = calls.find(|call| {
        call.movements().any(|m| resembles(&m, hop.input) || resembles(&m, hop.output))
    })?;
    let pays_out = |call: &Instruction| {
        call.movements().any(|m| m.kind != MovementKind::Native && resembles(&m, hop.output))
    };
    // An order book takes the order in one call and settles in another.
    let settlement = if pays_out(&first) {
        None
    } else {
        calls.take_while(|call| call.program() == first.program()).find(pays_out)
    };
    let last = settlement.unwrap_or(first);
    Some((last, first.scope().start..last.scope().end))
}

fn measure(hop: &Hop, venue: Instruction, scope: Range<usize>) -> Option<Swap> {
    let movements = venue.transaction().movements(scope);
    let sides = |side: (Key, u64)| {
        let distance = move |movement: &Movement| movement.amount.abs_diff(side.1);
        movements.clone().filter(move |m| resembles(m, side)).map(move |m| (distance(&m), m))
    };
    // Funds may pass through several accounts: the trader's is first going in, last coming out.
    let payment = sides(hop.input).reduce(|best, next| if next.0 < best.0 { next } else { best });
    let payout = sides(hop.output).reduce(|best, next| if next.0 <= best.0 { next } else { best });
    let (payment, payout) = (payment.map(|found| found.1), payout.map(|found| found.1));

    if let (Some(payment), Some(payout)) = (payment, payout) {
        let trade = Trade {
            ix: venue,
            pool: None,
            vaults: [payment.destination, payout.source],
            trader: Some(payment.authority),
            users: Some([payment.source, payout.destination]),
        };
        // Accounts that only passed the funds on are not the vaults.
        let is_plausible = |swap: &Swap| {
            (swap.mint_in, swap.mint_out) == (hop.input.0, hop.output.0)
                && swap.amount_in >= hop.input.1 / 2
                && swap.amount_out >= hop.output.1
        };
        if let Some(swap) = trade.read_from(movements).filter(is_plausible) {
            return Some(swap);
        }
    }
    let trader = match payment {
        Some(payment) => payment.authority,
        None => payout?.destination.owner().and_then(|owner| venue.transaction().account(owner))?,
    };
    let source = payment.filter(|m| m.kind != MovementKind::Native).map(|m| m.source);
    Some(Swap::stated(venue, trader, source, [hop.input, hop.output]))
}
