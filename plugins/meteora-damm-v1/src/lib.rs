//! Meteora DAMM v1. Pools share the token vaults of Meteora's vault program, which makes the
//! transfers, so a pool's side of a trade is what its own call moved in and out of them.

use slotweir_sdk::{
    CreationAccounts, Instruction, LiquidityAccounts, Output, SwapAccounts, Verdict,
    match_instruction,
};

slotweir_sdk::plugin! {
    name: "meteora-damm-v1",
    program: "Eo7WjKq67rjJQSZxS6z3YkapzY3eMj6Xy8X5EQVn5UaB",
    discriminator_length: 8,
    needs: TOKEN_BALANCES,
    decode: decode,
}

const SWAP: SwapAccounts = SwapAccounts { pool: 0, trader: 12, vaults: [5, 6], users: [1, 2] };
const BOTH: LiquidityAccounts = LiquidityAccounts { pool: 0, provider: 13, vaults: [9, 10] };
const ONE_SIDE: LiquidityAccounts = LiquidityAccounts { provider: 12, ..BOTH };

const CREATE: CreationAccounts =
    CreationAccounts { pool: 0, creator: 17, mints: [2, 3], vaults: Some([6, 7]) };
const CREATE_WITH_CONFIG: CreationAccounts =
    CreationAccounts { pool: 0, creator: 18, mints: [3, 4], vaults: Some([7, 8]) };
const CREATE_WITH_PERMISSION: CreationAccounts =
    CreationAccounts { creator: 15, vaults: None, ..CREATE };

fn decode(ix: Instruction, out: &mut Output) -> Verdict {
    match_instruction!(ix, {
        swap => out.emit(ix, SWAP.read(ix)),
        add_balance_liquidity | add_imbalance_liquidity | bootstrap_liquidity
        | remove_balance_liquidity => BOTH.emit(ix, out),
        remove_liquidity_single_side => ONE_SIDE.emit(ix, out),
        initialize_permissionless_pool | initialize_permissionless_pool_with_fee_tier
        | initialize_customizable_permissionless_constant_product_pool => CREATE.emit(ix, out),
        initialize_permissionless_constant_product_pool_with_config
        | initialize_permissionless_constant_product_pool_with_config2
            => CREATE_WITH_CONFIG.emit(ix, out),
        initialize_permissioned_pool => CREATE_WITH_PERMISSION.emit(ix, out),
        claim_fee | close_config | close_operator_account | create_config | create_lock_escrow
        | create_mint_metadata | create_operator_account | enable_or_disable_pool | get_pool_info
        | lock | override_curve_param | partner_claim_fee | set_pool_fees | set_whitelisted_vault
        | update_activation_point | withdraw_protocol_fees | zap_protocol_fee
        => Verdict::Irrelevant,
        _ => Verdict::Unknown,
    })
}
