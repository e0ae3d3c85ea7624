//! Raydium AMM v4: one-byte tags, and account lists that have changed length over the years.

use base64_simd::{Out, STANDARD};
use slotweir_sdk::{
    CreationAccounts, Fields, Instruction, LiquidityAccounts, MovementKind, Output, Swap,
    SwapAccounts, Verdict,
};

slotweir_sdk::plugin! {
    name: "raydium-amm-v4",
    program: "675kPX9MHTjS2zt1qfr1NYHuzeLXfQM9H24wFSUt1Mp8",
    discriminator_length: 1,
    needs: TOKEN_BALANCES | LOGS,
    decode: decode,
}

const SWAP: SwapAccounts = SwapAccounts { pool: 1, trader: 17, vaults: [5, 6], users: [15, 16] };
/// Without the target orders account.
const SWAP_17: SwapAccounts = SwapAccounts { pool: 1, trader: 16, vaults: [4, 5], users: [14, 15] };
const SWAP_V2: SwapAccounts = SwapAccounts { pool: 1, trader: 7, vaults: [3, 4], users: [5, 6] };

const INITIALIZE: CreationAccounts =
    CreationAccounts { pool: 3, creator: 17, mints: [7, 8], vaults: None };
const INITIALIZE_2: CreationAccounts =
    CreationAccounts { pool: 4, creator: 17, mints: [8, 9], vaults: Some([10, 11]) };
/// Without the order book's accounts.
const INITIALIZE_2_19: CreationAccounts =
    CreationAccounts { pool: 4, creator: 15, mints: [7, 8], vaults: Some([9, 10]) };

fn decode(ix: Instruction, out: &mut Output) -> Verdict {
    match (ix.data().first(), ix.accounts().len()) {
        (Some(9 | 11), 17) => out.emit(ix, swap(ix, SWAP_17)),
        (Some(9 | 11), _) => out.emit(ix, swap(ix, SWAP)),
        (Some(16 | 17), _) => out.emit(ix, swap(ix, SWAP_V2)),
        (Some(0), _) => INITIALIZE.emit(ix, out),
        (Some(1), 19) => INITIALIZE_2_19.emit(ix, out),
        (Some(1), _) => INITIALIZE_2.emit(ix, out),
        (Some(3 | 4), _) => liquidity(ix, out).unwrap_or(Verdict::Unknown),
        // The order book crank, fees and administration.
        (Some(2 | 5..=8 | 10 | 12..=15 | 18), _) => Verdict::Irrelevant,
        _ => Verdict::Unknown,
    }
}

fn swap(ix: Instruction, accounts: SwapAccounts) -> Option<Swap> {
    let (trade, [source, destination]) = (accounts.trade(ix)?, ix.pair(accounts.users)?);
    // A swap may first fetch the pool's own funds back from the order book.
    let swap =
        trade.read_from(ix.movements().filter(|m| m.touches(source) || m.touches(destination)))?;
    let coin_is_input = trade.vaults[0].mint() == Some(swap.mint_in);
    let after = reserves_before(ix).and_then(|(coin, pc)| {
        let (input, output) = if coin_is_input { (coin, pc) } else { (pc, coin) };
        Some((input.checked_add(swap.amount_in)?, output.checked_sub(swap.amount_out)?))
    });
    Some(Swap { reserves: after, ..swap })
}

/// Coin and pc, which unlike the vaults' balances leave out the fees that Raydium is owed.
fn reserves_before(ix: Instruction) -> Option<(u64, u64)> {
    let text = ix.logs().find_map(|line| line.strip_prefix(b"ray_log: "))?;
    let mut buffer = [0; 57];
    let record = STANDARD.decode(text.get(..76)?, Out::from_slice(&mut buffer)).ok()?;
    matches!(record[0], 3 | 4).then_some((record.u64_at(33)?, record.u64_at(41)?))
}

/// These instructions have had too many layouts to list, but all begin with pool and authority.
fn liquidity(ix: Instruction, out: &mut Output) -> Option<Verdict> {
    let authority = ix.account(2)?;
    let position = |wanted| ix.accounts().position(|account| account == wanted);
    // Blocks before late 2021 name no owners.
    let [coin, pc] = ix.vaults_of(authority.key()).or_else(|| ix.pair([6, 7]))?;
    let is_withdrawal = ix.data()[0] == 4;
    // The provider signs for the burn of a withdrawal, and for the transfers of a deposit.
    let signed = if is_withdrawal { MovementKind::Burn } else { MovementKind::Token };
    let provider = ix.movements().find(|movement| movement.kind == signed)?.authority;
    let accounts = LiquidityAccounts {
        pool: 1,
        provider: position(provider)?,
        vaults: [position(coin)?, position(pc)?],
    };
    // Settling with the order book is not liquidity.
    let payer = if is_withdrawal { authority } else { provider };
    Some(accounts.emit_from(ix, ix.transfers().filter(|m| m.authority == payer), out))
}
