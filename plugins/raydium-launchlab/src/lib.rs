//! Raydium LaunchLab.

use slotweir_sdk::{
    CurveCompleted, Fields, Instruction, LaunchAccounts, MigrationAccounts, Output, Swap,
    SwapAccounts, SwapEvent, Verdict, event_discriminator, key, match_instruction,
};

slotweir_sdk::plugin! {
    name: "raydium-launchlab",
    program: "LanMV9sAd7wArD4vJFi2qDdfnVhFxYSUg6eADduJ3uj",
    discriminator_length: 8,
    needs: TOKEN_BALANCES,
    decode: decode,
}

const SWAP: SwapAccounts = SwapAccounts { pool: 4, trader: 0, vaults: [7, 8], users: [5, 6] };
const LAUNCH: LaunchAccounts =
    LaunchAccounts { curve: 5, creator: 1, mints: [6, 7], metadata_offset: 9 };
const TO_AMM: MigrationAccounts = MigrationAccounts { old_pool: 23, new_pool: 13, mints: [1, 2] };
/// Since 2026-09, with no arguments and no order book.
const TO_AMM_2: MigrationAccounts = MigrationAccounts { old_pool: 14, new_pool: 5, ..TO_AMM };
const TO_CPMM: MigrationAccounts = MigrationAccounts { old_pool: 17, new_pool: 5, mints: [1, 2] };

const TRADE_EVENT: SwapEvent = SwapEvent {
    discriminator: event_discriminator("TradeEvent"),
    pool: 0,
    authority: Some(key("WLHv2UAZm6z4KyaaELi5pjdbJh6RESMva1Rnn8pJVVh")),
};
const AWAITING_MIGRATION: u8 = 1;

fn decode(ix: Instruction, out: &mut Output) -> Verdict {
    match_instruction!(ix, {
        buy_exact_in | buy_exact_out | sell_exact_in | sell_exact_out
            => trade(ix, SWAP.read(ix), out),
        initialize | initialize_v2 | initialize_with_token_2022 => out.emit(ix, LAUNCH.read(ix)),
        migrate_to_amm => out.emit(ix, if ix.data().len() > 8 { TO_AMM } else { TO_AMM_2 }.read(ix)),
        migrate_to_cpswap => out.emit(ix, TO_CPMM.read(ix)),
        claim_creator_fee | claim_platform_fee | claim_platform_fee_from_vault | claim_vested_token
        | close_platform_allow_config | close_platform_curve_rule | collect_excess_lamports
        | collect_fee | collect_migrate_fee | create_config | create_platform_allow_config
        | create_platform_config | create_platform_curve_rule | create_platform_vesting_account
        | create_vesting_account | remove_platform_curve_param | remove_platform_curve_rule
        | update_config | update_platform_config | update_platform_curve_param
        | update_platform_curve_rule => Verdict::Irrelevant,
        _ => trade(ix, TRADE_EVENT.swaps(ix).next().flatten(), out),
    })
}

fn trade(ix: Instruction, swap: Option<Swap>, out: &mut Output) -> Verdict {
    let Some(swap) = swap else { return Verdict::Unknown };
    let event = TRADE_EVENT.of(ix, &swap).unwrap_or_default();
    // The base reserve that the event calls real is what the curve has sold.
    let is_buy = event.u64_at(72) > event.u64_at(56);
    let verdict = out.emit(ix, Some(swap.with_reserves(reserves(event), !is_buy)));

    // The creator's fee was inserted before the status.
    let status = event.u8_at(if event.len() < 139 { 129 } else { 137 });
    if is_buy && status == Some(AWAITING_MIGRATION) {
        out.emit(ix, swap.pool.map(|curve| CurveCompleted { mint: swap.mint_out, curve }));
    }
    verdict
}

/// Base and quote, virtual parts included.
fn reserves(event: &[u8]) -> Option<(u64, u64)> {
    let base = event.u64_at(40)?.checked_sub(event.u64_at(72)?)?;
    Some((base, event.u64_at(48)?.checked_add(event.u64_at(80)?)?))
}
