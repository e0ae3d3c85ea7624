//! OpenBook v2. A fill counts once, from the taker's side.

use slotweir_sdk::{
    CreationAccounts, Discriminator, Fields, Instruction, Key, Output, Swap, SwapAccounts, Verdict,
    event_discriminator, match_instruction,
};

slotweir_sdk::plugin! {
    name: "openbook-v2",
    program: "opnb2LAfJYbRMAHHvqjCwQxanZn7ReEHp1k81EohpZb",
    discriminator_length: 8,
    needs: TOKEN_BALANCES | LOGS,
    decode: decode,
}

const TAKE: SwapAccounts = SwapAccounts { pool: 2, trader: 0, vaults: [6, 7], users: [9, 10] };
const CREATE: CreationAccounts =
    CreationAccounts { pool: 0, creator: 5, mints: [8, 9], vaults: None };

const TOTAL_FILL: Discriminator = event_discriminator("TotalOrderFillEvent");
const BID: u8 = 0;

fn decode(ix: Instruction, out: &mut Output) -> Verdict {
    match_instruction!(ix, {
        place_take_order => match ix.transfers().any(|transfer| transfer.amount > 0) {
            true => out.emit(ix, TAKE.read(ix)),
            false => Verdict::Irrelevant,
        },
        place_order | place_order_pegged | edit_order | edit_order_pegged
            => fills(ix, 4, out, |_| single_order_mints(ix)),
        place_orders | cancel_all_and_place_orders => fills(ix, 5, out, |side| {
            let [paying, receiving] = ix.pair(if side == BID { [9, 10] } else { [10, 9] })?;
            Some([paying.mint()?, receiving.mint()?])
        }),
        create_market => CREATE.emit(ix, out),
        cancel_all_orders | cancel_order | cancel_order_by_client_order_id | close_market
        | close_open_orders_account | close_open_orders_indexer | consume_events
        | consume_given_events | create_open_orders_account | create_open_orders_indexer | deposit
        | prune_orders | refill | set_delegate | set_market_expired | settle_funds
        | settle_funds_expired | stub_oracle_close | stub_oracle_create | stub_oracle_set
        | sweep_fees => Verdict::Irrelevant,
        _ => Verdict::Unknown,
    })
}

/// Orders that crossed the book. Their transfers are deposits and their proceeds settle later, so
/// only the event tells the amounts. `mints` gives those paid and received on a side.
fn fills(
    ix: Instruction,
    market: usize,
    out: &mut Output,
    mints: impl Fn(u8) -> Option<[Key; 2]>,
) -> Verdict {
    let swap = |event: &[u8]| {
        let [mint_in, mint_out] = mints(event.u8_at(0)?)?;
        let sides = [(mint_in, event.u64_at(33)?), (mint_out, event.u64_at(41)?)];
        Some(Swap { pool: ix.key(market), ..Swap::stated(ix, ix.account(0)?, None, sides) })
    };
    let filled = ix.events_of(TOTAL_FILL).filter(|event| event.u64_at(41) != Some(0));
    let verdicts = filled.map(|event| out.emit(ix, swap(event)));
    // Cut logs may hide a fill.
    let otherwise = if ix.is_fully_logged() { Verdict::Irrelevant } else { Verdict::Unknown };
    verdicts.fold(otherwise, Verdict::and)
}

/// A single order lists only the vault that it pays into. The other shows if the transaction also
/// settles, as the other token account of the market's authority.
fn single_order_mints(ix: Instruction) -> Option<[Key; 2]> {
    let paying = ix.account(8)?;
    let authority = Some(paying.owner()?);
    let mut accounts = ix.transaction().token_accounts();
    let receiving = accounts.find(|&account| account != paying && account.owner() == authority)?;
    Some([paying.mint()?, receiving.mint()?])
}
