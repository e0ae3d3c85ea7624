//! Layouts that the venues' own documents describe, and that neither the corpus nor its IDLs hold.

use serde_json::json;
use slotweir_chain::Key;

use crate::{
    binary::decode,
    scenario::*,
    transaction::{SOL, Tx, key},
};

fn numbers(values: &[u64]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

/// 1000 lamports for 900 tokens. The protocol's 10, less a buyback of 4, and the creator's 3 stay
/// on the curve.
fn v3_trade(number: u8, name: &str, tokens_moved: u32) -> Tx {
    let is_buy = name.starts_with("buy");
    let head = [&MINTS[0].0[..], &numbers(&[1000, 900]), &[is_buy.into()], &WALLET.0, &[1; 40]];
    let fees = [&[0; 32][..], &numbers(&[95, 10]), &ROUTER.0, &numbers(&[30, 3])];
    // Volumes, an empty name, the mayhem flag, no cashback, and the buyback.
    let tail = [&[0; 33 + 4 + 1][..], &numbers(&[0, 0, 5000, 4])];
    let path = if is_buy { [VAULTS[0], USERS[0]] } else { [USERS[0], VAULTS[0]] };
    let mut tx = Tx::trading(number, MINTS);
    tx.call(1, key(PUMP_FUN), &listing(17, &[(5, POOL), (8, WALLET)]), &anchor(name));
    tx.transfer(2, path, tokens_moved);
    let trade = event("TradeEvent", &[&head.concat(), &fees.concat(), &tail.concat()]);
    tx.send_event(2, key(PUMP_FUN), &trade);
    tx
}

#[test]
fn a_curve_keeps_its_fees_and_its_last_buy_goes_on_into_the_pool() {
    let (sale, mut last_buy) = (v3_trade(1, "sell_v3", 900), v3_trade(2, "buy_v3", 950));
    let parties = [WALLET.0, MINTS[0].0, POOL.0].concat();
    let amounts = numbers(&[50, 200, 95, 2, 30, 1, 1, 8050, 6800, 8000, 7000]);
    last_buy.send_event(2, key(PUMP_FUN), &event("CompleteEvent", &[&parties, &[0; 40]]));
    last_buy.send_event(
        2,
        key(PUMP_FUN),
        &event("PostCompleteBuyEvent", &[&parties, &[0; 40], &amounts]),
    );
    let decoded = decode([&sale, &last_buy], &[]);
    let [sold, bought, completed] = &decoded.events[..] else { panic!("{}", decoded.stdout) };

    assert_eq!((sold.text("mint_out"), sold.amount("amount_out")), (SOL, 1000 - 6 - 3));
    assert_eq!(sold.trader_side(), [900, 1000 - 10 - 3]);
    assert_eq!(bought.trader_side(), [1000 + 10 + 3 + 200 + 2 + 1, 950]);
    let fields = ["fee_in", "reserve_in", "reserve_out", "exact"];
    assert_eq!(json!(fields.map(|name| &bought.0[name])), json!(["5", "7000", "8000", true]));
    assert_eq!(completed.text("kind"), "curve_completed");
}

#[test]
fn raydium_creates_and_migrates_pools_in_each_of_its_layouts() {
    let clmm = key("CAMMCzo5YL8w4VFF8KVHrK22GGUsp5VTaW7grrKgrWqK");
    let creation = |length, [pool, mints, creator]: [usize; 3]| -> Vec<Key> {
        listing(
            length,
            &[(pool, POOL), (mints, MINTS[0]), (mints + 1, MINTS[1]), (creator, WALLET)],
        )
    };
    let mut tx = Tx::trading(1, MINTS);
    tx.call(1, clmm, &creation(13, [2, 3, 0]), &anchor("create_customizable_pool"));
    tx.call(1, clmm, &creation(14, [3, 4, 0]), &anchor("create_customizable_pool_v2"));
    tx.call(1, clmm, &creation(15, [4, 5, 0]), &anchor("create_permissioned_pool"));
    tx.call(1, key(AMM_V4), &creation(21, [4, 8, 17]), &[1]);
    let migration = listing(23, &[(1, MINTS[0]), (2, MINTS[1]), (5, POOL), (14, ROUTER)]);
    let launchlab = key("LanMV9sAd7wArD4vJFi2qDdfnVhFxYSUg6eADduJ3uj");
    tx.call(1, launchlab, &migration, &anchor("migrate_to_amm"));
    tx.call(2, key(AMM_V4), &creation(19, [4, 7, 15]), &[1]);

    let decoded = decode([&tx], &[]);
    let pick = |kind, fields: [&str; 4]| {
        Vec::from_iter(decoded.all(kind).map(|event| fields.map(|name| event.key(name))))
    };
    let created = pick("pool_created", ["pool", "mint_a", "mint_b", "creator"]);
    assert_eq!(created, [[POOL, MINTS[0], MINTS[1], WALLET]; 5]);
    let migrated = pick("migrated", ["old_pool", "new_pool", "mint", "quote_mint"]);
    assert_eq!(migrated, [[ROUTER, POOL, MINTS[0], MINTS[1]]]);
}
