//! PumpSwap. SOL may be a pool's base, so `buy` and `sell` say nothing of the direction.

use slotweir_sdk::{
    CreationAccounts, Fields, Instruction, Key, LiquidityAccounts, Output, Swap, SwapAccounts,
    SwapEvent, Trade, Verdict, event_discriminator, key, match_instruction,
};

slotweir_sdk::plugin! {
    name: "pumpswap",
    program: "pAMMBay6oceH9fJKBRHGP5D4bD4sWpmSwMn52FMfXEA",
    discriminator_length: 8,
    needs: TOKEN_BALANCES,
    decode: decode,
}

const SWAP: SwapAccounts = SwapAccounts { pool: 0, trader: 1, vaults: [7, 8], users: [5, 6] };
/// The protocol buys from a reserve of its own, and burns what it bought.
const BOOST: SwapAccounts = SwapAccounts { pool: 0, trader: 7, vaults: [5, 6], users: [8, 3] };
const CREATE: CreationAccounts =
    CreationAccounts { pool: 0, creator: 2, mints: [3, 4], vaults: Some([9, 10]) };
const LIQUIDITY: LiquidityAccounts = LiquidityAccounts { pool: 0, provider: 2, vaults: [9, 10] };
/// Fills that reserve from the quote vault.
const INIT_BOOST: LiquidityAccounts = LiquidityAccounts { vaults: [5, 6], ..LIQUIDITY };

const BUY: SwapEvent =
    SwapEvent { discriminator: event_discriminator("BuyEvent"), pool: 112, authority: None };
const SELL: SwapEvent = SwapEvent { discriminator: event_discriminator("SellEvent"), ..BUY };
const USER: usize = 144;
const PUMP_FUN: Key = key("6EF8rrecthR5Dkzon8Nwu78hRvfCKubJ14M5uBEwF6P");

fn decode(ix: Instruction, out: &mut Output) -> Verdict {
    match_instruction!(ix, {
        buy | sell | buy_exact_quote_in | buy_v2 | sell_v2 | buy_exact_quote_in_v2
            => out.emit(ix, SWAP.read(ix).map(|swap| with_reserves(ix, swap))),
        boost_buy_and_burn => out.emit(ix, boost(ix)),
        create_pool => CREATE.emit(ix, out),
        deposit | withdraw => LIQUIDITY.emit(ix, out),
        init_boost => INIT_BOOST.emit(ix, out),
        multi_hop_swap => match trade_events(ix).next() {
            // A route of curves alone leaves every hop to Pump.fun.
            None if ix.callees().any(|callee| callee.program() == PUMP_FUN) => Verdict::Irrelevant,
            _ => out.emit_all(ix, announced(ix, true)),
        },
        admin_set_coin_creator | admin_set_coin_creator_fee_editable | admin_update_token_incentives
        | claim_cashback | claim_token_incentives | close_user_volume_accumulator
        | collect_coin_creator_fee | create_config | disable | extend_account
        | init_user_volume_accumulator | migrate_pool_coin_creator | set_boost_authority
        | set_coin_creator | set_coin_creator_fee_bps | set_reserved_fee_recipients
        | sweep_creator_fee | sweep_protocol_fee | sync_user_volume_accumulator | toggle_boost
        | toggle_cashback_enabled | toggle_mayhem_mode | transfer_creator_fees_to_pump
        | transfer_creator_fees_to_pump_v2 | update_admin | update_buyback_config
        | update_creator_fee_config | update_fee_config => Verdict::Irrelevant,
        _ => out.emit_all(ix, announced(ix, trade_events(ix).count() > 1)),
    })
}

fn trade_events(ix: Instruction<'_>) -> impl Iterator<Item = &[u8]> {
    let is_trade =
        |event: &&[u8]| [BUY, SELL].iter().any(|e| event.u64_at(0) == Some(e.discriminator));
    ix.events().filter(is_trade).map(|event| &event[8..])
}

/// The swaps that the call's events name. Hops pay from vault to vault.
fn announced(ix: Instruction<'_>, are_hops: bool) -> impl Iterator<Item = Option<Swap>> {
    trade_events(ix).map(move |event| {
        let pool = event.key_at(BUY.pool)?;
        let visits = trade_events(ix).filter(|other| other.key_at(BUY.pool) == Some(pool)).count();
        let trader = ix.transaction().account(event.key_at(USER)?);
        let trade = Trade { trader, ..Trade::held_by(ix, pool, pool).filter(|_| visits == 1)? };
        Some(with_reserves(ix, if are_hops { trade.read_hop() } else { trade.read() }?))
    })
}

fn with_reserves(ix: Instruction, swap: Swap) -> Swap {
    if let Some(event) = BUY.of(ix, &swap) {
        let tail = event.string_at(393).map(|(_, after_name)| after_name);
        return swap.with_reserves(reserves(event, tail, 1), false);
    }
    swap.with_reserves(
        SELL.of(ix, &swap).and_then(|event| reserves(event, event.get(352..), -1)),
        true,
    )
}

/// Base and quote after a trade that moved the quote in the direction of `sign`. The event holds
/// them as they were before. `tail` begins at its cashback fields.
fn reserves(event: &[u8], tail: Option<&[u8]>, sign: i128) -> Option<(u64, u64)> {
    let at = |offset| event.u64_at(offset).map(i128::from);
    let virtual_quote = tail.and_then(|tail| {
        let is_boost_flag_sound = tail.u8_at(48)? <= 1;
        virtual_quote(tail, 32).filter(|_| is_boost_flag_sound)
    });
    let base = at(40)? - sign * at(8)?;
    let quote = at(48)? + virtual_quote.unwrap_or(0) + sign * at(96)?;
    Some((base.try_into().ok()?, quote.try_into().ok()?))
}

/// Added to the quote vault's balance when a trade is priced. It may be negative.
fn virtual_quote(bytes: &[u8], offset: usize) -> Option<i128> {
    let value = i128::from_le_bytes(*bytes.array_at(offset)?);
    (value.unsigned_abs() <= u64::MAX.into()).then_some(value)
}

fn boost(ix: Instruction) -> Option<Swap> {
    let event = ix.event(const { event_discriminator("BoostBuyAndBurnEvent") });
    let reserves = event.and_then(|event| {
        let quote = i128::from(event.u64_at(176)?) + virtual_quote(event, 160)?;
        Some((quote.try_into().ok()?, event.u64_at(184)?))
    });
    Some(Swap { reserves, fee_out: 0, ..BOOST.read(ix)? })
}
