//! Meteora DLMM. Its price lies in bins, so it gives neither reserves nor a square-root price.

use slotweir_sdk::{
    CreationAccounts, Fields, Instruction, LiquidityAccounts, Output, SwapAccounts, SwapEvent,
    Verdict, event_discriminator, match_instruction,
};

slotweir_sdk::plugin! {
    name: "meteora-dlmm",
    program: "LBUZKhRxPF3XUpBCjp4YzTKgLccjZhTSDM9YuVaPwxo",
    discriminator_length: 8,
    needs: TOKEN_BALANCES,
    decode: decode,
}

const SWAP: SwapAccounts = SwapAccounts { pool: 0, trader: 10, vaults: [2, 3], users: [4, 5] };

const BOTH: LiquidityAccounts = LiquidityAccounts { pool: 1, provider: 11, vaults: [5, 6] };
const BOTH_2: LiquidityAccounts = LiquidityAccounts { provider: 9, ..BOTH };
const ONE_SIDE: LiquidityAccounts = LiquidityAccounts { pool: 1, provider: 8, vaults: [4, 4] };
const ONE_SIDE_2: LiquidityAccounts = LiquidityAccounts { provider: 6, ..ONE_SIDE };

const CREATE: CreationAccounts =
    CreationAccounts { pool: 0, creator: 8, mints: [2, 3], vaults: None };
const CREATE_WITH_PERMISSION: CreationAccounts =
    CreationAccounts { pool: 1, creator: 8, mints: [3, 4], vaults: None };

/// Since 2026 a swap emits both.
const SWAP_EVENT: SwapEvent =
    SwapEvent { discriminator: event_discriminator("Swap"), pool: 0, authority: None };
const SWAP_EVENT_2: SwapEvent =
    SwapEvent { discriminator: event_discriminator("Swap2Evt"), ..SWAP_EVENT };
/// In `AddLiquidity`, what went to the pool's second mint.
const AMOUNT_Y: usize = 104;

fn decode(ix: Instruction, out: &mut Output) -> Verdict {
    match_instruction!(ix, {
        swap | swap2 | swap_exact_out | swap_exact_out2 | swap_with_price_impact
        | swap_with_price_impact2 => out.emit(ix, SWAP.read(ix)),
        add_liquidity | add_liquidity_by_strategy | add_liquidity_by_weight | remove_liquidity
        | remove_liquidity_by_range | remove_all_liquidity => BOTH.emit(ix, out),
        add_liquidity2 | add_liquidity_by_strategy2 | add_liquidity_by_weight2 | remove_liquidity2
        | remove_liquidity_by_range2 | rebalance_liquidity => BOTH_2.emit(ix, out),
        add_liquidity_one_side | add_liquidity_one_side_precise
        | add_liquidity_by_strategy_one_side => one_sided(ix, ONE_SIDE, out),
        add_liquidity_one_side_precise2 => one_sided(ix, ONE_SIDE_2, out),
        initialize_lb_pair | initialize_lb_pair2 | initialize_customizable_permissionless_lb_pair
        | initialize_customizable_permissionless_lb_pair2 => CREATE.emit(ix, out),
        initialize_permission_lb_pair => CREATE_WITH_PERMISSION.emit(ix, out),
        cancel_limit_order | claim_fee | claim_fee2 | claim_reward | claim_reward2 | close_bin_array
        | close_claim_fee_operator_account | close_claim_protocol_fee_operator
        | close_limit_order_if_empty | close_operator_account | close_position | close_position2
        | close_position_if_empty | close_preset_parameter | close_preset_parameter2
        | close_token_badge | create_claim_protocol_fee_operator | create_operator_account
        | decrease_position_length | fund_reward | go_to_a_bin | increase_oracle_length
        | increase_position_length | increase_position_length2 | initialize_bin_array
        | initialize_bin_array_bitmap_extension | initialize_position | initialize_position2
        | initialize_position_by_operator | initialize_position_pda | initialize_preset_parameter
        | initialize_preset_parameter2 | initialize_reward | initialize_token_badge
        | migrate_bin_array | migrate_position | place_limit_order | set_activation_point
        | set_pair_status | set_pair_status_permissionless | set_permissionless_operation_bits
        | set_pre_activation_duration | set_pre_activation_swap_address | update_base_fee_parameters
        | update_dynamic_fee_parameters | update_fees_and_reward2 | update_fees_and_rewards
        | update_position_operator | update_reward_duration | update_reward_funder
        | withdraw_ineligible_reward | withdraw_protocol_fee | zap_protocol_fee
        => Verdict::Irrelevant,
        _ => out.emit_all(ix, SWAP_EVENT_2.or(SWAP_EVENT, ix).swaps(ix)),
    })
}

/// The call lists one vault. Only its event tells which of the pool's two that is.
fn one_sided(ix: Instruction, accounts: LiquidityAccounts, out: &mut Output) -> Verdict {
    let Some([_, mut added]) = accounts.read(ix, ix.movements()) else { return Verdict::Unknown };
    if added.amount_a == 0 {
        return Verdict::Irrelevant;
    }
    let event = ix.event(const { event_discriminator("AddLiquidity") });
    if event.and_then(|event| event.u64_at(AMOUNT_Y)).is_some_and(|amount| amount > 0) {
        (added.amount_a, added.amount_b) = (0, added.amount_a);
    }
    out.emit(ix, Some(added))
}
