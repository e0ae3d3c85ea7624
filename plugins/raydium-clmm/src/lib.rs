//! Raydium CLMM.

use slotweir_sdk::{
    CreationAccounts, Fields, Instruction, LiquidityAccounts, Output, Swap, SwapAccounts,
    SwapEvent, Trade, Verdict, event_discriminator, match_instruction,
};

slotweir_sdk::plugin! {
    name: "raydium-clmm",
    program: "CAMMCzo5YL8w4VFF8KVHrK22GGUsp5VTaW7grrKgrWqK",
    discriminator_length: 8,
    needs: TOKEN_BALANCES | LOGS,
    decode: decode,
}

const SWAP: SwapAccounts = SwapAccounts { pool: 2, trader: 0, vaults: [5, 6], users: [3, 4] };
const CREATE: CreationAccounts =
    CreationAccounts { pool: 2, creator: 0, mints: [3, 4], vaults: None };
/// These two also list a creator, who need not sign, so the payer stands for it.
const CREATE_V2: CreationAccounts = CreationAccounts { pool: 3, mints: [4, 5], ..CREATE };
const CREATE_WITH_PERMISSION: CreationAccounts =
    CreationAccounts { pool: 4, mints: [5, 6], ..CREATE };
const OPEN: LiquidityAccounts = LiquidityAccounts { pool: 5, provider: 1, vaults: [12, 13] };
const OPEN_2022: LiquidityAccounts = LiquidityAccounts { pool: 4, provider: 1, vaults: [11, 12] };
const INCREASE: LiquidityAccounts = LiquidityAccounts { pool: 2, provider: 0, vaults: [9, 10] };
const DECREASE: LiquidityAccounts = LiquidityAccounts { pool: 3, provider: 0, vaults: [5, 6] };

const SWAP_EVENT: SwapEvent =
    SwapEvent { discriminator: event_discriminator("SwapEvent"), pool: 0, authority: None };
const SQRT_PRICE: usize = 161;

fn decode(ix: Instruction, out: &mut Output) -> Verdict {
    let priced = |swap: Option<Swap>| {
        let event = SWAP_EVENT.of(ix, swap.as_ref()?);
        Some(swap?.with_sqrt_price(event.and_then(|event| event.wide_at(SQRT_PRICE))))
    };
    match_instruction!(ix, {
        swap | swap_v2 => out.emit(ix, priced(SWAP.read(ix))),
        swap_router_base_in => out.emit_all(ix, routed(ix)),
        create_pool | create_customizable_pool => CREATE.emit(ix, out),
        create_customizable_pool_v2 => CREATE_V2.emit(ix, out),
        create_permissioned_pool => CREATE_WITH_PERMISSION.emit(ix, out),
        open_position | open_position_v2 => OPEN.emit(ix, out),
        open_position_with_token22_nft => OPEN_2022.emit(ix, out),
        increase_liquidity | increase_liquidity_v2 => INCREASE.emit(ix, out),
        decrease_liquidity | decrease_liquidity_v2 => DECREASE.emit(ix, out),
        close_limit_order | close_permission_pda | close_position | close_protocol_position
        | collect_excess_lamports | collect_fund_fee | collect_protocol_fee
        | collect_remaining_rewards | create_amm_config | create_dynamic_fee_config
        | create_operation_account | create_permission_pda | create_support_mint_associated
        | decrease_limit_order | increase_limit_order | initialize_reward | open_limit_order
        | set_reward_params | settle_limit_order | transfer_reward_owner | update_amm_config
        | update_dynamic_fee_config | update_operation_account | update_pool_status
        | update_reward_infos => Verdict::Irrelevant,
        _ => out.emit_all(ix, SWAP_EVENT.swaps(ix).map(priced)),
    })
}

/// Hops list a varying number of accounts, but each makes two transfers: the trader pays in, and
/// the pool signs for the payout.
fn routed(ix: Instruction<'_>) -> impl Iterator<Item = Option<Swap>> {
    let mut events = ix.events_of(SWAP_EVENT.discriminator);
    let legs = ix.transfers().step_by(2).zip(ix.transfers().skip(1).step_by(2));
    legs.map(move |(payment, payout)| {
        let (pool, vaults) = (Some(payout.authority.key()), [payment.destination, payout.source]);
        let event = events.next().filter(|event| event.key_at(SWAP_EVENT.pool) == pool);
        let trade = Trade { ix, pool, vaults, trader: ix.account(0), users: None };
        let swap = trade.read_from([payment, payout].into_iter())?;
        Some(swap.with_sqrt_price(event.and_then(|event| event.wide_at(SQRT_PRICE))))
    })
}
