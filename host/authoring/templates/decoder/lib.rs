//! Decodes Orca Whirlpool, as a start. Put in your own program and its instructions.

use slotweir_sdk::{Instruction, Output, SwapAccounts, Verdict, match_instruction};

slotweir_sdk::plugin! {
    name: "my-plugin",
    program: "whirLbMiicVdio4qvUfM5KAg6Ct8VwpYzGff3uctyCc",
    discriminator_length: 8,
    needs: TOKEN_BALANCES,
    decode: decode,
}

// Positions in the instruction's accounts. Amounts come from the call's own transfers.
const SWAP: SwapAccounts = SwapAccounts { pool: 2, trader: 1, vaults: [4, 6], users: [3, 5] };
const SWAP_V2: SwapAccounts = SwapAccounts { pool: 4, trader: 3, vaults: [8, 10], users: [7, 9] };

fn decode(ix: Instruction, out: &mut Output) -> Verdict {
    match_instruction!(ix, {
        swap => out.emit(ix, SWAP.read(ix)),
        swap_v2 => out.emit(ix, SWAP_V2.read(ix)),
        collect_fees | update_fees_and_rewards => Verdict::Irrelevant,
        _ => Verdict::Unknown,
    })
}

#[cfg(test)]
mod tests;
