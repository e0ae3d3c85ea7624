//! Launches, pools, liquidity, completed curves and migrations.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;
use slotweir_fixtures::need;

use crate::{
    binary::{decode, mainnet_events},
    scenario::*,
    transaction::{Holding, SOL, Tx, key, mainnet},
};

#[test]
fn liquidity_is_what_the_vaults_gained_or_lost() {
    let (decoded, mut compared) = (need!(mainnet_events()), 0);
    for tx in need!(mainnet()).iter().filter(|tx| !tx.holdings.is_empty()) {
        let mut net = BTreeMap::new();
        for change in decoded.of(tx, "liquidity") {
            let sign = if change.text("action") == "add" { 1 } else { -1 };
            for side in ["a", "b"] {
                let entry = net.entry((change.key("pool"), change.key(&format!("mint_{side}"))));
                *entry.or_insert(0) += sign * change.amount(&format!("amount_{side}"));
            }
        }
        // Claims and swaps move the same vaults.
        let claims = ["claim_fee", "claim_fee2"].map(anchor);
        let has_claims =
            tx.calls.iter().any(|call| claims.iter().any(|tag| call.data.starts_with(tag)));
        if net.is_empty() || has_claims || !decoded.of(tx, "swap").is_empty() {
            continue;
        }
        for ((pool, mint), net) in net {
            // The vault's owner is the pool or its program's authority, which never signs.
            let signers = &tx.accounts[..tx.signers.into()];
            let is_vault = |held: &&Holding| {
                held.mint == mint && !signers.iter().any(|s| held.owner == Some(s.0))
            };
            let changes = Vec::from_iter(tx.holdings.iter().filter(is_vault).map(Holding::change));
            assert!(
                changes.contains(&net),
                "{pool} in {}: {net} is none of {changes:?}",
                tx.signature
            );
            compared += 1;
        }
    }
    assert!(compared > 50, "compared {compared}");
}

#[test]
fn a_one_sided_deposit_is_on_its_own_side_of_the_pool() {
    let decoded = need!(mainnet_events());
    let deposits = |pool: &str| {
        let own = decoded.all("liquidity").filter(|change| change.text("pool") == pool);
        let one_sided = own.filter(|change| change.text("mint_a") == change.text("mint_b"));
        Vec::from_iter(one_sided.map(|change| ["amount_a", "amount_b"].map(|n| change.amount(n))))
    };
    // USDC is the second mint of both: of a pool with SOL, and of one with a new token.
    assert_eq!(deposits("5rCf1DM8LjKTw4YqhnoLcngyZYeNnQqztScTogYHAS6"), [[0, 145_444_903]]);
    assert_eq!(
        deposits("2fBYDkMvMhTq6eDj6RMitJMRa85znnJW4i1uauHUib6h"),
        [[9_600_000_000_000, 0], [0, 1_000_000], [0, 1_000_000]]
    );
}

#[test]
fn a_launch_states_the_reserves_that_priced_its_first_trade() {
    let (decoded, mut quotes) = (need!(mainnet_events()), BTreeSet::new());
    for launch in
        decoded.all("token_launched").filter(|launch| !launch.0["reserve_token"].is_null())
    {
        let first = decoded.all("swap").find(|swap| {
            swap.text("signature") == launch.text("signature")
                && swap.text("pool") == launch.text("curve")
        });
        let Some(buy) = first else { continue };
        assert_eq!(
            [buy.text("mint_in"), buy.text("mint_out")],
            [launch.text("quote_mint"), launch.text("mint")]
        );
        let tokens = buy.amount("reserve_out") + buy.amount("amount_out");
        assert_eq!(tokens, launch.amount("reserve_token"));
        // Fees that a curve keeps are in `amount_in`, and not in its reserve.
        let priced = buy.amount("reserve_in") - launch.amount("reserve_quote");
        assert!((priced..priced + priced / 20).contains(&buy.amount("amount_in")), "{}", buy.0);
        quotes.insert(launch.text("quote_mint"));
    }
    assert!(quotes.contains(SOL) && quotes.len() > 2, "{quotes:?}");
    let names = Vec::from_iter(decoded.all("token_launched").map(|launch| launch.text("name")));
    assert!(names.contains(&"💎🏦The Boss🏦💎") && names.contains(&"PenguX"), "{names:?}");
}

#[test]
fn a_migration_names_the_pool_that_it_created() {
    let (decoded, mut protocols) = (need!(mainnet_events()), Vec::new());
    for migration in decoded.all("migrated") {
        let created = decoded
            .all("pool_created")
            .find(|pool| pool.text("pool") == migration.text("new_pool"));
        let created = created.unwrap();
        let mints = BTreeSet::from([created.text("mint_a"), created.text("mint_b")]);
        assert_eq!(mints, [migration.text("mint"), migration.text("quote_mint")].into());
        protocols.push([migration.text("protocol"), created.text("protocol")]);
    }
    let wanted = [
        ["meteora-dbc", "meteora-damm-v2"],
        ["pumpfun", "pumpswap"],
        ["raydium-launchlab", "raydium-cpmm"],
    ];
    assert_eq!(protocols, wanted);
}

#[test]
fn the_buy_that_fills_a_curve_completes_it_and_a_second_migration_does_nothing() {
    let mut pump = Tx::trading(1, MINTS);
    pump.curve_trade(true, 900, [30, 1]);
    pump.send_event(
        2,
        key(PUMP_FUN),
        &event("CompleteEvent", &[&WALLET.0, &MINTS[0].0, &POOL.0, &[0; 8]]),
    );
    pump.call(1, key(PUMP_FUN), &[], &anchor("migrate"));

    let dbc = key("dbcij3LWUppWqq96dh6gJWwBifmcGfLSB5D4DuSMaqN");
    let mut meteora = Tx::trading(2, MINTS);
    let accounts = [&[ROUTER, ROUTER, POOL][..], &USERS, &VAULTS, &MINTS, &[WALLET]].concat();
    meteora.call(1, dbc, &accounts, &anchor("swap2")).exchange(2, 1, [30, 900]);
    meteora.send_event(2, dbc, &event("EvtCurveComplete", &[&POOL.0, &[0; 48]]));

    let launchlab = key("LanMV9sAd7wArD4vJFi2qDdfnVhFxYSUg6eADduJ3uj");
    let mut raydium = Tx::trading(3, MINTS);
    let accounts = [&[WALLET, ROUTER, ROUTER, ROUTER, POOL][..], &USERS, &VAULTS].concat();
    // The old layout and the new, while funding and when full.
    for tail in [
        &[0, 0][..],
        &[0, 1],
        &[1, 1, 0, 0, 0, 0, 0, 0, 0, 0, 1],
        &[0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 1],
    ] {
        let trade =
            event("TradeEvent", &[&POOL.0, &[0; 40], &900_u64.to_le_bytes(), &[0; 48], tail]);
        raydium
            .call(1, launchlab, &accounts, &anchor("buy_exact_in"))
            .send_event(2, launchlab, &trade);
        raydium.exchange(2, 1, [30, 900]);
    }

    let decoded = decode([&pump, &meteora, &raydium], &[]);
    let fields = ["protocol", "ix", "mint", "curve"];
    let completed =
        decoded.all("curve_completed").map(|event| json!(fields.map(|name| &event.0[name])));
    let wanted =
        [("pumpfun", 0), ("meteora-dbc", 0), ("raydium-launchlab", 1), ("raydium-launchlab", 3)];
    assert_eq!(
        Vec::from_iter(completed),
        wanted.map(|(name, ix)| json!([name, ix, MINTS[0], POOL]))
    );
    assert_eq!((decoded.all("swap").count(), decoded.all("migrated").count()), (6, 0));
    assert_eq!(decoded.undecoded(), [""; 0]);
}
