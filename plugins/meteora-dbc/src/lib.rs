//! Meteora's dynamic bonding curve.

use slotweir_sdk::{
    CurveCompleted, Discriminator, Fields, Instruction, LaunchAccounts, MigrationAccounts, Output,
    Swap, SwapAccounts, SwapEvent, Verdict, event_discriminator, key, match_instruction,
};

slotweir_sdk::plugin! {
    name: "meteora-dbc",
    program: "dbcij3LWUppWqq96dh6gJWwBifmcGfLSB5D4DuSMaqN",
    discriminator_length: 8,
    needs: TOKEN_BALANCES,
    decode: decode,
}

const SWAP: SwapAccounts = SwapAccounts { pool: 2, trader: 9, vaults: [5, 6], users: [3, 4] };
const LAUNCH: LaunchAccounts =
    LaunchAccounts { curve: 5, creator: 2, mints: [3, 4], metadata_offset: 8 };
const TO_DAMM_V1: MigrationAccounts = MigrationAccounts { old_pool: 0, new_pool: 4, mints: [7, 8] };
const TO_DAMM_V2: MigrationAccounts = MigrationAccounts { mints: [13, 14], ..TO_DAMM_V1 };

/// One swap emits the first and one of the others.
const EVENT: SwapEvent = SwapEvent {
    discriminator: event_discriminator("EvtSwap"),
    pool: 0,
    authority: Some(key("FhVo3mqL8PW5pH5U2CN4XE33DokiyZnUwuGpH2hmHLuM")),
};
const EVENT_2: SwapEvent = SwapEvent { discriminator: event_discriminator("EvtSwap2"), ..EVENT };
const EVENT_HOOKED: SwapEvent =
    SwapEvent { discriminator: event_discriminator("EvtSwap2WithTransferHook"), ..EVENT };
/// Each with the offset of its square-root price.
const PRICES: [(SwapEvent, usize); 3] = [(EVENT_2, 115), (EVENT_HOOKED, 115), (EVENT, 98)];
const COMPLETIONS: [Discriminator; 2] = [
    event_discriminator("EvtCurveComplete"),
    event_discriminator("EvtCurveCompleteWithTransferHook"),
];

fn decode(ix: Instruction, out: &mut Output) -> Verdict {
    match_instruction!(ix, {
        swap | swap2 | swap2_with_transfer_hook => trade(ix, SWAP.read(ix), out),
        initialize_virtual_pool_with_spl_token | initialize_virtual_pool_with_token2022
        | initialize_virtual_pool_with_token2022_transfer_hook => out.emit(ix, LAUNCH.read(ix)),
        migrate_meteora_damm => out.emit(ix, TO_DAMM_V1.read(ix)),
        migration_damm_v2 => out.emit(ix, TO_DAMM_V2.read(ix)),
        claim_creator_trading_fee | claim_creator_trading_fee2 | claim_partner_pool_creation_fee
        | claim_protocol_fee | claim_protocol_fee2 | claim_protocol_pool_creation_fee
        | claim_trading_fee | claim_trading_fee2 | close_claim_protocol_fee_operator
        | close_operator_account | close_token_badge | create_config
        | create_config_with_transfer_hook | create_locker | create_operator_account
        | create_partner_metadata | create_token_badge | create_virtual_pool_metadata
        | creator_withdraw_surplus | migrate_meteora_damm_claim_lp_token
        | migrate_meteora_damm_lock_lp_token | migration_damm_v2_create_metadata
        | migration_meteora_damm_create_metadata | partner_withdraw_surplus
        | protocol_withdraw_surplus | transfer_pool_creator | withdraw_leftover
        | withdraw_migration_fee => Verdict::Irrelevant,
        _ => trade(ix, EVENT_2.or(EVENT_HOOKED, ix).or(EVENT, ix).swaps(ix).next().flatten(), out),
    })
}

fn trade(ix: Instruction, swap: Option<Swap>, out: &mut Output) -> Verdict {
    let Some(swap) = swap else { return Verdict::Unknown };
    let price = PRICES.iter().find_map(|(event, offset)| event.of(ix, &swap)?.wide_at(*offset));
    // Only a buy can fill the curve.
    let completed = swap.pool.map(|curve| CurveCompleted { mint: swap.mint_out, curve });
    let verdict = out.emit(ix, Some(swap.with_sqrt_price(price)));
    if COMPLETIONS.iter().any(|&completion| ix.event(completion).is_some()) {
        out.emit(ix, completed);
    }
    verdict
}
