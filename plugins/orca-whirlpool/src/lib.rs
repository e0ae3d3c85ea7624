//! Orca Whirlpools.

use slotweir_sdk::{
    CreationAccounts, Fields, Instruction, LiquidityAccounts, Output, Swap, SwapAccounts,
    SwapEvent, Verdict, event_discriminator, match_instruction,
};

slotweir_sdk::plugin! {
    name: "orca-whirlpool",
    program: "whirLbMiicVdio4qvUfM5KAg6Ct8VwpYzGff3uctyCc",
    discriminator_length: 8,
    needs: TOKEN_BALANCES | LOGS,
    decode: decode,
}

const SWAP: SwapAccounts = SwapAccounts { pool: 2, trader: 1, vaults: [4, 6], users: [3, 5] };
const SWAP_V2: SwapAccounts = SwapAccounts { pool: 4, trader: 3, vaults: [8, 10], users: [7, 9] };
const TWO_HOPS: [SwapAccounts; 2] = [
    SwapAccounts { pool: 2, trader: 1, vaults: [5, 7], users: [4, 6] },
    SwapAccounts { pool: 3, trader: 1, vaults: [9, 11], users: [8, 10] },
];
/// The middle transfer goes from vault to vault.
const TWO_HOPS_V2: [SwapAccounts; 2] = [
    SwapAccounts { pool: 0, trader: 14, vaults: [9, 10], users: [8, 11] },
    SwapAccounts { pool: 1, trader: 14, vaults: [11, 12], users: [10, 13] },
];

const CREATE: CreationAccounts =
    CreationAccounts { pool: 4, creator: 3, mints: [1, 2], vaults: None };
const CREATE_V2: CreationAccounts = CreationAccounts { pool: 6, creator: 5, ..CREATE };
const CREATE_ADAPTIVE: CreationAccounts = CreationAccounts { pool: 7, creator: 5, ..CREATE };

const MODIFY: LiquidityAccounts = LiquidityAccounts { pool: 0, provider: 2, vaults: [7, 8] };
const MODIFY_V2: LiquidityAccounts = LiquidityAccounts { pool: 0, provider: 4, vaults: [11, 12] };
const REPOSITION: LiquidityAccounts = LiquidityAccounts { pool: 0, provider: 4, vaults: [12, 13] };

const TRADED: SwapEvent =
    SwapEvent { discriminator: event_discriminator("Traded"), pool: 0, authority: None };
const SQRT_PRICE_AFTER: usize = 49;

fn decode(ix: Instruction, out: &mut Output) -> Verdict {
    let priced = |swap: Option<Swap>| {
        swap.map(|swap| {
            swap.with_sqrt_price(TRADED.of(ix, &swap).and_then(|e| e.wide_at(SQRT_PRICE_AFTER)))
        })
    };
    let hop = |accounts: SwapAccounts| priced(accounts.trade(ix)?.read_hop());
    match_instruction!(ix, {
        swap => out.emit(ix, priced(SWAP.read(ix))),
        swap_v2 => out.emit(ix, priced(SWAP_V2.read(ix))),
        two_hop_swap => out.emit_all(ix, TWO_HOPS.map(hop)),
        two_hop_swap_v2 => {
            // The first hop's `fee_out` already holds any fee on the middle transfer.
            let [first, second] = TWO_HOPS_V2.map(hop);
            out.emit_all(ix, [first, second.map(|swap| Swap { fee_in: 0, ..swap })])
        },
        increase_liquidity | decrease_liquidity => MODIFY.emit(ix, out),
        increase_liquidity_v2 | increase_liquidity_by_token_amounts_v2 | decrease_liquidity_v2
            => MODIFY_V2.emit(ix, out),
        reposition_liquidity_v2 => REPOSITION.emit(ix, out),
        initialize_pool => CREATE.emit(ix, out),
        initialize_pool_v2 => CREATE_V2.emit(ix, out),
        initialize_pool_with_adaptive_fee => CREATE_ADAPTIVE.emit(ix, out),
        close_bundled_position | close_position | close_position_with_token_extensions
        | collect_fees | collect_fees_v2 | collect_protocol_fees | collect_protocol_fees_v2
        | collect_reward | collect_reward_v2 | delete_position_bundle | delete_token_badge
        | initialize_adaptive_fee_tier | initialize_config | initialize_config_extension
        | initialize_dynamic_tick_array | initialize_fee_tier | initialize_position_bundle
        | initialize_position_bundle_with_metadata | initialize_reward | initialize_reward_v2
        | initialize_tick_array | initialize_token_badge | lock_position
        | migrate_repurpose_reward_authority_space | open_bundled_position | open_position
        | open_position_with_metadata | open_position_with_token_extensions | reset_position_range
        | set_adaptive_fee_constants | set_collect_protocol_fees_authority
        | set_config_extension_authority | set_config_feature_flag | set_default_base_fee_rate
        | set_default_fee_rate | set_default_protocol_fee_rate | set_delegated_fee_authority
        | set_fee_authority | set_fee_rate | set_fee_rate_by_delegated_fee_authority
        | set_initialize_pool_authority | set_preset_adaptive_fee_constants | set_protocol_fee_rate
        | set_reward_authority | set_reward_authority_by_super_authority | set_reward_emissions
        | set_reward_emissions_super_authority | set_reward_emissions_v2 | set_token_badge_attribute
        | set_token_badge_authority | transfer_locked_position | update_fees_and_rewards
        => Verdict::Irrelevant,
        _ => out.emit_all(ix, TRADED.swaps(ix).map(priced)),
    })
}
