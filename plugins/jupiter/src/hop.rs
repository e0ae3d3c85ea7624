//! Finds the venue's call behind each hop, and measures it by its transfers.

use std::ops::Range;

use slotweir_sdk::{
    Account, Body, Instruction, Key, Movement, MovementKind, Output, Swap, Trade, Verdict,
};

use crate::event::Hop;

/// `None` stands for a hop that could not be read.
pub fn emit_all(
    ix: Instruction,
    hops: impl Iterator<Item = Option<Hop>>,
    out: &mut Output,
) -> Verdict {
    let mut remaining = ix.callees();
    let verdicts = hops.map(|hop| {
        let hop = hop?;
        let (venue, scope) = locate(&hop, remaining.clone())?;
        remaining.find(|call| call.index() == venue.index());
        Some(out.emit(venue, measure(&hop, venue, scope).map(Body::FallbackSwap)))
    });
    verdicts
        .map(|verdict| verdict.unwrap_or(Verdict::Unknown))
        .fold(Verdict::Irrelevant, Verdict::and)
}

/// For a route with no event that can be read: each call that took one mint from an account of
/// the route's and paid another into one.
pub fn unreported<'a>(
    ix: Instruction<'a>,
    is_the_routes: impl Fn(Account<'a>) -> bool,
) -> impl Iterator<Item = Hop> {
    ix.callees().filter_map(move |call| {
        let largest = |end: fn(&Movement<'a>) -> Account<'a>| {
            let own = call.movements().filter(|m| is_the_routes(end(m)));
            let movement = own.max_by_key(|movement| movement.amount)?;
            Some((movement.mint()?, movement.amount))
        };
        let (input, output) = (largest(|m| m.source)?, largest(|m| m.destination)?);
        let between = [call.index() - 1, call.index() + 1];
        (input.0 != output.0).then_some(Hop { input, output, between })
    })
}

/// Whether the movements could be one side of a hop. Fees make them differ a little from it. Rent
/// and rebates, which other calls move, are nowhere near.
fn covers<'a>(movements: impl Iterator<Item = Movement<'a>>, (mint, amount): (Key, u64)) -> bool {
    let amounts = movements.filter(|m| m.mint() == Some(mint)).map(|movement| movement.amount);
    amounts.reduce(u64::saturating_add).is_some_and(|total| total >= amount / 2)
}

/// The call that the swap sits on, and the calls that moved its funds. Jupiter's own transfers
/// make no calls, so are never taken for a venue.
fn locate<'a>(
    hop: &Hop,
    calls: impl Iterator<Item = Instruction<'a>>,
) -> Option<(Instruction<'a>, Range<usize>)> {
    let pays_out = |call: &Instruction| {
        covers(call.movements().filter(|m| m.kind != MovementKind::Native), hop.output)
    };
    let [after, before] = hop.between;
    let mut calls =
        calls.skip_while(|call| call.index() <= after).take_while(|call| call.index() < before);
    let first = calls
        .find(|call| covers(call.movements(), hop.input) || covers(call.movements(), hop.output))?;
    // An order book takes the order in one call and settles in another.
    let mut same_venue = calls.take_while(|call| call.program() == first.program()).peekable();
    let is_unsettled = same_venue.peek().is_some() && !pays_out(&first);
    let last = if is_unsettled { same_venue.find(pays_out).unwrap_or(first) } else { first };
    Some((last, first.scope().start..last.scope().end))
}

fn measure(hop: &Hop, venue: Instruction, scope: Range<usize>) -> Option<Swap> {
    let movements = venue.transaction().movements(scope);
    let (mut payment, mut payout) = (None::<Movement>, None::<Movement>);
    // The nearest in amount. Where funds pass through several accounts, the trader's is the first
    // going in and the last coming out.
    for movement in movements.clone() {
        let compared = |best: Movement, (_, amount): (Key, u64)| {
            movement.amount.abs_diff(amount).cmp(&best.amount.abs_diff(amount))
        };
        let mint = movement.mint();
        if mint == Some(hop.input.0) && payment.is_none_or(|b| compared(b, hop.input).is_lt()) {
            payment = Some(movement);
        }
        if mint == Some(hop.output.0) && payout.is_none_or(|b| compared(b, hop.output).is_le()) {
            payout = Some(movement);
        }
    }

    if let (Some(payment), Some(payout)) = (payment, payout) {
        let trade = Trade {
            ix: venue,
            pool: None,
            vaults: [payment.destination, payout.source],
            trader: Some(payment.authority),
            users: Some([payment.source, payout.destination]),
        };
        // Accounts that passed the funds on, or held only a part, are not the pool's vaults.
        let is_plausible = |swap: &Swap| {
            (swap.mint_in, swap.mint_out) == (hop.input.0, hop.output.0)
                && swap.amount_in >= hop.input.1 / 2
                && swap.amount_out >= hop.output.1
        };
        if let Some(swap) = trade.read_from(movements).filter(is_plausible) {
            return Some(swap);
        }
    }
    let recipient = || {
        let account = payout?.destination;
        Some(
            account.owner().and_then(|owner| venue.transaction().account(owner)).unwrap_or(account),
        )
    };
    let trader = payment.map(|payment| payment.authority).or_else(recipient)?;
    let source = payment.filter(|m| m.kind != MovementKind::Native).map(|m| m.source);
    Some(Swap::stated(venue, trader, source, [hop.input, hop.output]))
}
