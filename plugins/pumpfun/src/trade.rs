//! A trade on a curve. A SOL curve holds lamports itself, and pays them out with no transfer.

use slotweir_sdk::{Account, Instruction, Movement, MovementKind, SOL, Swap, Trade};

use crate::event::{Fees, TradeEvent};

/// Before its events stated fees, Pump.fun took 1%. It began to round that up between slots
/// 323,876,932 and 330,884,214.
const FEE_ROUNDS_UP_FROM_SLOT: u64 = 327_900_000;

pub fn from_event(ix: Instruction, event: &TradeEvent, is_hop: bool) -> Option<Swap> {
    let of_mint = ix.transfers().filter(|transfer| transfer.mint() == Some(event.mint));
    let tokens = of_mint.max_by_key(|transfer| transfer.amount)?;
    let curve = if event.is_buy { tokens.source } else { tokens.destination }.owner()?;
    let tx = ix.transaction();
    let trader = tx.account(event.user)?;

    let swap = if event.quote_mint == SOL {
        let curve = tx.account(curve)?;
        let Fees { kept, paid_out } =
            event.fees.unwrap_or_else(|| Fees { kept: 0, paid_out: flat_fee(ix, curve, event) });
        let lamports = if event.is_buy {
            event.lamports.checked_add(kept)?
        } else {
            event.lamports.checked_sub(kept)?
        };
        let amounts = [event.tokens, lamports, paid_out];
        let swap = in_sol(ix, [curve, trader], &tokens, event.is_buy, amounts)?;
        // If the event leaves out tokens, it leaves out their price too.
        Swap { exact: tokens.amount <= event.tokens, ..swap }
    } else {
        let trade = Trade { trader: Some(trader), ..Trade::held_by(ix, curve, curve)? };
        if is_hop { trade.read_hop() } else { trade.read() }?
    };
    Some(swap.with_reserves(Some(event.reserves), !event.is_buy))
}

/// The fee of a trade from before events stated it.
fn flat_fee(ix: Instruction, curve: Account, event: &TradeEvent) -> u64 {
    if event.is_buy {
        return lamports_sent(ix, |transfer| transfer.destination != curve);
    }
    let recipient = ix.account(1);
    let (down, up) = (event.lamports / 100, event.lamports.div_ceil(100));
    let seen = recipient.and_then(|account| u64::try_from(ix.lamports_gained(account)?).ok());
    let by_date = if ix.transaction().slot() < FEE_ROUNDS_UP_FROM_SLOT { down } else { up };
    seen.filter(|fee| (down..=up).contains(fee)).unwrap_or(by_date)
}

/// For a call with no event that can be read. In SOL it is not exact: rent cannot be told from
/// payment, and a seller's fees leave no trace.
pub fn from_transfers(ix: Instruction, positions: [usize; 2]) -> Option<Swap> {
    let [curve, trader] = ix.pair(positions)?;
    let trade = Trade::held_by(ix, curve.key(), curve.key());
    if let Some(swap) = trade.and_then(|trade| Trade { trader: Some(trader), ..trade }.read())
        && swap.amount_in != 0
        && swap.amount_out != 0
    {
        return Some(swap);
    }
    let is_held = |account: Account| account.owner() == Some(curve.key());
    let tokens = ix.transfers().find(|t| is_held(t.source) || is_held(t.destination))?;
    let is_buy = is_held(tokens.source);
    let sent = || is_buy.then(|| lamports_sent(ix, |transfer| transfer.destination == curve));
    let lamports =
        ix.lamports_gained(curve).map(|change| change.unsigned_abs() as u64).or_else(sent)?;
    let fee = lamports_sent(ix, |_| is_buy).saturating_sub(lamports);
    in_sol(ix, [curve, trader], &tokens, is_buy, [tokens.amount, lamports, fee])
}

fn in_sol<'a>(
    ix: Instruction<'a>,
    [curve, trader]: [Account<'a>; 2],
    transfer: &Movement<'a>,
    is_buy: bool,
    [tokens, lamports, fee]: [u64; 3],
) -> Option<Swap> {
    let (base, quote) = ((transfer.mint()?, tokens), (SOL, lamports));
    let swap = if is_buy {
        Swap { fee_in: fee, ..Swap::stated(ix, trader, None, [quote, base]) }
    } else {
        Swap { fee_out: fee, ..Swap::stated(ix, trader, Some(transfer.source), [base, quote]) }
    };
    Some(Swap { pool: Some(curve.key()), ..swap })
}

fn lamports_sent<'a>(ix: Instruction<'a>, wanted: impl Fn(&Movement<'a>) -> bool) -> u64 {
    let native = ix.movements().filter(|m| m.kind == MovementKind::Native && wanted(m));
    native.fold(0, |sum, transfer| sum.saturating_add(transfer.amount))
}
