//! Raydium CPMM. It gives no reserves: its event leaves out the protocol's share of the fee.

use slotweir_sdk::{
    CreationAccounts, Instruction, LiquidityAccounts, Output, SwapAccounts, SwapEvent, Verdict,
    event_discriminator, key, match_instruction,
};

slotweir_sdk::plugin! {
    name: "raydium-cpmm",
    program: "CPMMoo8L3F4NbTegBCKVNunggL7H1ZpdTHKxQB5qKP1C",
    discriminator_length: 8,
    needs: TOKEN_BALANCES | LOGS,
    decode: decode,
}

const SWAP: SwapAccounts = SwapAccounts { pool: 3, trader: 0, vaults: [6, 7], users: [4, 5] };
const LIQUIDITY: LiquidityAccounts = LiquidityAccounts { pool: 2, provider: 0, vaults: [6, 7] };
const CREATE: CreationAccounts =
    CreationAccounts { pool: 3, creator: 0, mints: [4, 5], vaults: Some([10, 11]) };
const CREATE_WITH_PERMISSION: CreationAccounts =
    CreationAccounts { pool: 4, creator: 1, mints: [5, 6], vaults: Some([11, 12]) };

const SWAP_EVENT: SwapEvent = SwapEvent {
    discriminator: event_discriminator("SwapEvent"),
    pool: 0,
    authority: Some(key("GpMZbSM2GgvTKHJirzeGfMFoaZ8UR2X7F4v8vHTvxFbL")),
};

fn decode(ix: Instruction, out: &mut Output) -> Verdict {
    match_instruction!(ix, {
        swap_base_input | swap_base_output => out.emit(ix, SWAP.read(ix)),
        deposit | withdraw => LIQUIDITY.emit(ix, out),
        initialize => CREATE.emit(ix, out),
        initialize_with_permission => CREATE_WITH_PERMISSION.emit(ix, out),
        close_permission_pda | collect_creator_fee | collect_excess_lamports | collect_fund_fee
        | collect_protocol_fee | create_amm_config | create_permission_pda | update_amm_config
        | update_pool_status => Verdict::Irrelevant,
        _ => out.emit_all(ix, SWAP_EVENT.swaps(ix)),
    })
}
