//! `cargo test` runs these natively, on transactions written by hand.

use slotweir_sdk::{
    Body, Decoder, instruction_discriminator,
    testing::{TestTransaction, TokenBalance, address},
};

use crate::Plugin;

#[test]
fn a_swap_is_what_the_vaults_gained_and_lost() {
    let plugin = Plugin::configure("{}").unwrap();
    let accounts = [1, 2, 3, 4, 5, 6, 7].map(address);
    let [_, trader, pool, user_a, vault_a, user_b, vault_b] = accounts;
    let [mint_a, mint_b] = [8, 9].map(address);
    let data = instruction_discriminator("swap").to_le_bytes();
    let mut tx = TestTransaction::signed_by(trader);
    tx.call(1, plugin.1.programs[0].id, &accounts, &data)
        .transfer(2, [user_a, vault_a, trader], 100)
        .transfer(2, [vault_b, user_b, pool], 7)
        .balance(TokenBalance {
            account: vault_a,
            mint: mint_a,
            owner: pool,
            before: 0,
            after: 100,
        })
        .balance(TokenBalance { account: vault_b, mint: mint_b, owner: pool, before: 9, after: 2 });

    let (events, _) = tx.decode(&plugin);
    let [Body::Swap(swap)] = &events[..] else { panic!("{events:?}") };
    assert_eq!((swap.mint_in, swap.amount_in), (mint_a, 100));
    assert_eq!((swap.mint_out, swap.amount_out), (mint_b, 7));
}
