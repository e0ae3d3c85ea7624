//! Meteora DAMM v2.

use slotweir_sdk::{
    CreationAccounts, Fields, Instruction, LiquidityAccounts, Output, Swap, SwapAccounts,
    SwapEvent, Verdict, event_discriminator, key, match_instruction,
};

slotweir_sdk::plugin! {
    name: "meteora-damm-v2",
    program: "cpamdpZCGKUy5JxQXB4dcpGPiikHawvSWAd6mEn1sGG",
    discriminator_length: 8,
    needs: TOKEN_BALANCES,
    decode: decode,
}

const SWAP: SwapAccounts = SwapAccounts { pool: 1, trader: 8, vaults: [4, 5], users: [2, 3] };
const ADD: LiquidityAccounts = LiquidityAccounts { pool: 0, provider: 9, vaults: [4, 5] };
const REMOVE: LiquidityAccounts = LiquidityAccounts { pool: 1, provider: 10, vaults: [5, 6] };

const CREATE: CreationAccounts =
    CreationAccounts { pool: 6, creator: 0, mints: [8, 9], vaults: Some([10, 11]) };
const CREATE_CUSTOM: CreationAccounts =
    CreationAccounts { pool: 5, creator: 0, mints: [7, 8], vaults: Some([9, 10]) };
const CREATE_DYNAMIC: CreationAccounts =
    CreationAccounts { pool: 7, creator: 0, mints: [9, 10], vaults: Some([11, 12]) };

/// The second replaced the first in late 2025, after two months of both.
const EVENT: SwapEvent = SwapEvent {
    discriminator: event_discriminator("EvtSwap"),
    pool: 0,
    authority: Some(key("HLnpSz9h2S4hiLQ43rnSD9XkcUThA7B8hQMKmDaiTLcC")),
};
const EVENT_2: SwapEvent = SwapEvent { discriminator: event_discriminator("EvtSwap2"), ..EVENT };

fn decode(ix: Instruction, out: &mut Output) -> Verdict {
    match_instruction!(ix, {
        swap | swap2 => out.emit(ix, priced(ix, SWAP.read(ix))),
        add_liquidity => ADD.emit(ix, out),
        remove_liquidity | remove_all_liquidity => REMOVE.emit(ix, out),
        initialize_pool => CREATE.emit(ix, out),
        initialize_customizable_pool => CREATE_CUSTOM.emit(ix, out),
        initialize_pool_with_dynamic_config => CREATE_DYNAMIC.emit(ix, out),
        claim_partner_fee | claim_position_fee | claim_protocol_fee | claim_protocol_fee2
        | claim_reward | close_claim_fee_operator | close_config | close_operator_account
        | close_position | close_token_badge | create_claim_fee_operator | create_config
        | create_dynamic_config | create_operator_account | create_position | create_token_badge
        | fix_config_fee_params | fix_pool_fee_params | fix_pool_layout_version | fund_reward
        | initialize_reward | lock_inner_position | lock_position | permanent_lock_position
        | refresh_vesting | set_pool_status | split_position | split_position2
        | update_delegate_permission | update_pool_fees | update_reward_duration
        | update_reward_funder | withdraw_dead_liquidity_reward | withdraw_ineligible_reward
        | zap_protocol_fee => Verdict::Irrelevant,
        _ => out.emit_all(ix, EVENT_2.or(EVENT, ix).swaps(ix).map(|swap| priced(ix, swap))),
    })
}

fn priced(ix: Instruction, swap: Option<Swap>) -> Option<Swap> {
    let swap = swap?;
    let Some(event) = EVENT_2.of(ix, &swap) else {
        return Some(swap.with_sqrt_price(EVENT.of(ix, &swap).and_then(|event| event.wide_at(58))));
    };
    let (reserves, a_is_input) =
        (event.u64_at(164).zip(event.u64_at(172)), event.u8_at(32) == Some(0));
    Some(swap.with_sqrt_price(event.wide_at(84)).with_reserves(reserves, a_is_input))
}
