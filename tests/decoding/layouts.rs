//! Instructions that the corpus has few of, or none.

use std::fs;

use serde_json::{Value, json};
use slotweir_chain::{Key, Signature, programs};
use slotweir_fixtures::{corpus, need};

use crate::{
    binary::{Event, decode},
    scenario::*,
    transaction::{Holding, Tx, key},
};

const NEW_POOL: Key = named(40);

/// What the IDLs call each account.
#[rustfmt::skip]
const NAMES: [(Key, &str); 9] = [
    (POOL, "pool pool_state whirlpool lb_pair virtual_pool"),
    (NEW_POOL, "amm_pool cpswap_pool"),
    (WALLET, "payer user owner sender signer funder creator pool_creator admin nft_owner position_nft_owner token_authority position_authority"),
    (MINTS[0], "token_0_mint token_mint_0 token_mint_a token_a_mint token_mint_x base_mint"),
    (MINTS[1], "token_1_mint token_mint_1 token_mint_b token_b_mint token_mint_y quote_mint"),
    (VAULTS[0], "input_vault token_0_vault token_vault_0 token_vault_a token_a_vault a_token_vault reserve_x reserve base_vault pool_base_token_account"),
    (VAULTS[1], "output_vault token_1_vault token_vault_1 token_vault_b token_b_vault b_token_vault reserve_y quote_vault pool_quote_token_account"),
    (USERS[0], "input_token_account token_owner_account_a user_token_in user_source_token user_base_token user_base_token_account"),
    (USERS[1], "output_token_account token_owner_account_b user_token_out user_destination_token user_quote_token user_quote_token_account"),
];

/// The kind of event that an instruction's name promises.
fn kind(name: &str) -> Option<&'static str> {
    let starts = |prefixes: &str| prefixes.split(' ').any(|prefix| name.starts_with(prefix));
    let kinds = [
        (starts("swap buy sell"), "swap"),
        (name.contains("_liquidity") && !starts("withdraw_"), "liquidity"),
        (["deposit", "withdraw"].contains(&name), "liquidity"),
        (starts("initialize_virtual_pool"), "token_launched"),
        (
            starts("initialize_ create_pool") && (name.contains("_pool") || name.contains("_pair")),
            "pool_created",
        ),
        (
            starts("migrate_to_") || ["migrate_meteora_damm", "migration_damm_v2"].contains(&name),
            "migrated",
        ),
    ];
    kinds.into_iter().find(|kind| kind.0).map(|kind| kind.1)
}

/// A call laid out as its IDL says, whose transfers fit its name.
fn call_from_idl(program: Key, instruction: &Value) -> Tx {
    let name = instruction["name"].as_str().unwrap();
    let accounts =
        (100..).zip(instruction["accounts"].as_array().unwrap()).map(|(spare, account)| {
            let is_named = |names: &str| names.split(' ').any(|name| account["name"] == name);
            match NAMES.iter().find(|(_, names)| is_named(names)) {
                Some(_) if account["name"] == "pool" && name.starts_with("migrat") => NEW_POOL,
                Some(&(key, _)) => key,
                None => named(spare),
            }
        });
    let (accounts, mut tx) = (Vec::from_iter(accounts), Tx::trading(0, MINTS));
    tx.call(1, program, &accounts, &[&anchor(name)[..], &[0; 64]].concat());
    if kind(name) == Some("swap") {
        tx.exchange(2, 0, [60, 6]);
    } else {
        tx.call(2, ROUTER, &[NEW_POOL], &[]);
        for side in [0, 1].into_iter().filter(|&side| accounts.contains(&VAULTS[side])) {
            tx.transfer(2, [USERS[side], VAULTS[side]], [60, 6][side]);
        }
    }
    tx
}

fn assert_fits_its_idl(event: &Event, instruction: &str) {
    let is_one_sided = instruction.contains("one_side");
    let wanted = json!({
        "pool": POOL, "curve": POOL, "old_pool": POOL, "new_pool": NEW_POOL,
        "trader": WALLET, "provider": WALLET, "creator": WALLET,
        "mint": MINTS[0], "mint_in": MINTS[0], "mint_a": MINTS[0],
        "quote_mint": MINTS[1], "mint_out": MINTS[1], "mint_b": MINTS[usize::from(!is_one_sided)],
        "amount_in": "60", "amount_a": "60", "amount_out": "6", "amount_b": if is_one_sided { "0" } else { "6" },
    });
    for (field, value) in wanted.as_object().unwrap() {
        assert!(
            event.0.get(field).is_none_or(|found| found == value),
            "{field} of {instruction}: {}",
            event.0
        );
    }
}

#[test]
fn every_instruction_in_a_venues_idl_is_known_and_read_at_the_right_positions() {
    let venues = "raydium_cpmm raydium_clmm raydium_launchlab orca_whirlpool meteora_dlmm \
                  meteora_damm_v1 meteora_damm_v2 meteora_dbc pumpswap";
    // Those with their own tests, and those that exist only to shape the IDL.
    let apart = "swap_router_base_in two_hop_swap two_hop_swap_v2 boost_buy_and_burn \
                 dummy_ix idl_include for_idl_type_generation_do_not_call";
    let mut cases = Vec::new();
    for venue in venues.split(' ') {
        let idl: Value =
            serde_json::from_slice(&fs::read(need!(corpus(&format!("idl/{venue}.json")))).unwrap())
                .unwrap();
        for instruction in idl["instructions"].as_array().unwrap() {
            let name = instruction["name"].as_str().unwrap().to_owned();
            if !apart.split(' ').any(|other| other == name) {
                let mut tx = call_from_idl(key(idl["address"].as_str().unwrap()), instruction);
                tx.signature = Signature(
                    [[cases.len() as u8, (cases.len() >> 8) as u8]; 32]
                        .concat()
                        .try_into()
                        .unwrap(),
                );
                cases.push((name, tx));
            }
        }
    }
    let decoded = decode(cases.iter().map(|case| &case.1), &[]);
    assert_eq!(decoded.undecoded(), [""; 0]);
    for (name, tx) in &cases {
        assert!(
            kind(name).is_none_or(|kind| decoded.of(tx, kind).len() == 1),
            "{name} gave no {:?}",
            kind(name)
        );
        let signature = tx.signature.to_string();
        decoded
            .events
            .iter()
            .filter(|e| e.text("signature") == signature)
            .for_each(|e| assert_fits_its_idl(e, name));
    }
    assert!(decoded.events.len() > 100);
}

fn summary(swap: &Event) -> Value {
    json!(
        ["pool", "mint_in", "amount_in", "amount_out", "fee_in", "fee_out", "exact"]
            .map(|name| &swap.0[name])
    )
}

#[test]
fn a_round_trip_in_one_instruction_gives_a_swap_for_each_hop() {
    let vaults = [named(41), named(42)];
    let whirlpool = [
        &[programs::TOKEN, WALLET, POOL, NEW_POOL][..],
        &[USERS[0], VAULTS[0], USERS[1], VAULTS[1], USERS[0], vaults[0], USERS[1], vaults[1]],
    ];
    let calls = [
        ("whirLbMiicVdio4qvUfM5KAg6Ct8VwpYzGff3uctyCc", "two_hop_swap"),
        ("CAMMCzo5YL8w4VFF8KVHrK22GGUsp5VTaW7grrKgrWqK", "swap_router_base_in"),
    ];
    let transactions = [0, 1].map(|n| {
        let ((program, name), mut tx) = (calls[n], Tx::trading(n as u8, MINTS));
        let held = [0, 1].map(|side| Holding {
            account: vaults[side],
            owner: Some(NEW_POOL),
            ..tx.holdings[side].clone()
        });
        tx.holdings.extend(held);
        tx.call(1, key(program), &whirlpool.concat()[n..], &anchor(name)).exchange(2, 0, [60, 6]);
        tx.transfer(2, [USERS[1], vaults[1]], 6).transfer(2, [vaults[0], USERS[0]], 61);
        tx.calls[4].accounts[2] = NEW_POOL;
        tx
    });
    let decoded = decode(&transactions, &[]);
    for tx in &transactions {
        let hops = [
            json!([POOL, MINTS[0], "60", "6", "0", "0", true]),
            json!([NEW_POOL, MINTS[1], "6", "61", "0", "0", true]),
        ];
        assert_eq!(Vec::from_iter(decoded.of(tx, "swap").into_iter().map(summary)), hops);
    }
}

#[test]
fn a_boost_buys_and_burns() {
    let mut tx = Tx::trading(1, MINTS);
    let accounts = [&[POOL, ROUTER, ROUTER][..], &MINTS, &VAULTS, &[WALLET, USERS[1]]].concat();
    tx.call(
        1,
        key("pAMMBay6oceH9fJKBRHGP5D4bD4sWpmSwMn52FMfXEA"),
        &accounts,
        &anchor("boost_buy_and_burn"),
    );
    tx.transfer(2, [USERS[1], VAULTS[1]], 60).adjust(VAULTS[0], -6);
    tx.call(2, programs::TOKEN, &[VAULTS[0], MINTS[0], POOL], &[8, 6, 0, 0, 0, 0, 0, 0, 0]);
    assert_eq!(
        summary(&decode([&tx], &[]).events[0]),
        json!([POOL, MINTS[1], "60", "6", "0", "0", true])
    );
}

#[test]
fn limit_orders_that_cross_the_book_are_swaps_that_are_not_exact() {
    let number = |value: u64| value.to_le_bytes();
    let phoenix = key("PhoeNiXZ8ByJGLkxNfZRnkUfjvmuYqLR89jjFHGqdXY");
    // A bid: 3 lots fill at 10, and 1 rests at 20. The deposit pays for both.
    let fill = [&[2][..], &[0; 42], &number(10), &number(3), &[0; 8]].concat();
    let rest = [&[3][..], &[0; 26], &number(20), &number(1)].concat();
    let log = [vec![15; 93], fill, rest].concat();
    let mut tx = Tx::trading(1, MINTS);
    let accounts = [&[phoenix, ROUTER, POOL, WALLET, ROUTER][..], &USERS, &VAULTS].concat();
    tx.call(1, phoenix, &accounts, &[2]).exchange(2, 1, [5000, 300]).call(
        2,
        phoenix,
        &[ROUTER],
        &log,
    );
    // From deposited funds, a fill shows no mint.
    tx.call(1, phoenix, &accounts[..5], &[1]).call(2, phoenix, &[ROUTER], &log);

    let openbook = key("opnb2LAfJYbRMAHHvqjCwQxanZn7ReEHp1k81EohpZb");
    let filled =
        event("TotalOrderFillEvent", &[&[1], &WALLET.0, &number(70), &number(7), &number(0)]);
    let line = format!("Program data: {}", base64_simd::STANDARD.encode_to_string(filled));
    tx.call(
        1,
        openbook,
        &listing(9, &[(0, WALLET), (4, POOL), (8, VAULTS[0])]),
        &anchor("place_order"),
    );
    let accounts = listing(11, &[(0, WALLET), (5, POOL), (9, VAULTS[1]), (10, VAULTS[0])]);
    tx.call(1, openbook, &accounts, &anchor("place_orders")).call(
        1,
        openbook,
        &accounts,
        &anchor("place_orders"),
    );
    let decoded = decode([&*tx.log(&[(6, &line), (7, &line)])], &[]);

    let ask = json!([POOL, MINTS[0], "70", "7", "0", "0", false]);
    let wanted = [json!([POOL, MINTS[1], "3000", "300", "0", "0", false]), ask.clone(), ask];
    assert_eq!(Vec::from_iter(decoded.events.iter().map(summary)), wanted);
    let [uncounted] = decoded.undecoded()[..] else { panic!("{}", decoded.report) };
    assert!(uncounted.contains("phoenix") && uncounted.contains("discriminator 01"), "{uncounted}");
}
