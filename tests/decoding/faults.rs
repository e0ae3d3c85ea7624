//! Faults that other indexers have shipped. Those that concern upgrades are in `upgrades`.

use base64_simd::STANDARD;
use serde_json::{Value, json};
use slotweir_chain::programs;

use crate::{
    binary::{Decoded, Event, decode, decode_documents},
    scenario::*,
    transaction::{JUPITER, SOL, Tx, key},
};

fn amounts<'a>(events: impl IntoIterator<Item = &'a Event>) -> Vec<[i128; 2]> {
    events
        .into_iter()
        .map(|event| [event.amount("amount_in"), event.amount("amount_out")])
        .collect()
}

fn field(decoded: &Decoded, name: &str) -> Vec<Value> {
    decoded.all("swap").map(|swap| swap.0[name].clone()).collect()
}

#[test]
fn a_routed_hop_is_one_swap_and_two_routes_are_two() {
    let mut tx = Tx::trading(1, MINTS);
    tx.route().amm_swap(2, 0, [60, 6]).report_hop(key(AMM_V4), [60, 6]);
    tx.amm_swap(2, 0, [40, 3]).report_hop(key(AMM_V4), [40, 3]);
    tx.route().amm_swap(2, 0, [20, 1]).report_hop(key(AMM_V4), [20, 1]);
    let decoded = decode([&tx], &[]);
    assert_eq!(amounts(decoded.all("swap")), [[60, 6], [40, 3], [20, 1]]);
    assert_eq!(amounts(decoded.all("route")), [[100, 9], [20, 1]]);
    assert_eq!(field(&decoded, "router"), [JUPITER; 3]);
}

#[test]
fn ten_swaps_in_a_transaction_each_keep_their_own_amounts() {
    let mut tx = Tx::trading(1, MINTS);
    tx.call(1, ROUTER, &[], &[]);
    for n in 1..=10 {
        tx.amm_swap(2, n as usize % 2, [100 * n, n]);
    }
    let wanted = Vec::from_iter((1..=10).map(|n| [100 * n, n]));
    assert_eq!(amounts(decode([&tx], &[]).all("swap")), wanted);
}

#[test]
fn sol_on_either_side_of_the_pair_gives_the_right_direction() {
    let pairs = [[key(SOL), MINTS[1]], [MINTS[1], key(SOL)]];
    let buys = [0, 1].map(|n| {
        // PumpSwap's `buy` pays the quote, the second of the pair.
        let placed =
            [(0, POOL), (1, WALLET), (5, USERS[0]), (6, USERS[1]), (7, VAULTS[0]), (8, VAULTS[1])];
        let pumpswap = key("pAMMBay6oceH9fJKBRHGP5D4bD4sWpmSwMn52FMfXEA");
        let mut tx = Tx::trading(n, pairs[usize::from(n)]);
        tx.call(1, pumpswap, &listing(17, &placed), &anchor("buy")).exchange(2, 1, [50, 7]);
        tx
    });
    assert_eq!(field(&decode(&buys, &[]), "mint_in"), pairs.map(|pair| json!(pair[1])));
}

#[test]
fn fees_rent_and_tips_never_enter_the_amount_of_a_dust_sale() {
    let mut tx = Tx::trading(1, MINTS);
    tx.curve_trade(false, 900, [30, 1]);
    let tip = [&[2, 0, 0, 0][..], &1_000_000_u64.to_le_bytes()].concat();
    tx.call(1, programs::SYSTEM, &[WALLET, named(50)], &tip);
    tx.accounts[0].1[1] -= 1_000_000 + 5000 - 29;
    let decoded = decode([&tx], &[]);
    assert_eq!(amounts(&decoded.events), [[900, 30]]);
    assert_eq!(decoded.events[0].trader_side(), [900, 29]);
}

#[test]
fn nested_calls_get_their_own_parents_and_odd_heights_lose_nothing() {
    let mut nested = Tx::trading(0, MINTS);
    nested.call(1, ROUTER, &[], &[]).amm_swap(2, 0, [10, 1]);
    nested.call(2, named(50), &[], &[]).amm_swap(3, 1, [20, 2]).amm_swap(2, 0, [30, 3]);
    let mut transactions = vec![nested];
    for (number, heights) in
        (1..).zip([[None, None], [Some(0), Some(0)], [Some(2), Some(9)], [Some(2), None]])
    {
        let tx = transactions.push_mut(Tx::trading(number, MINTS));
        tx.call(1, ROUTER, &[], &[]).amm_swap(2, 0, [10, 1]).amm_swap(2, 1, [20, 2]);
        tx.calls[1..]
            .iter_mut()
            .for_each(|call| call.height = heights[usize::from(call.is_token())]);
    }
    let decoded = decode(&transactions, &[]);
    assert_eq!(field(&decoded, "router")[..3], [ROUTER, named(50), ROUTER].map(|key| json!(key)));
    assert_eq!(amounts(decoded.of(&transactions[0], "swap")), [[10, 1], [20, 2], [30, 3]]);
    for tx in &transactions[1..] {
        assert_eq!(amounts(decoded.of(tx, "swap")), [[10, 1], [20, 2]]);
    }
}

#[test]
fn keys_of_two_lookup_tables_come_static_then_writable_then_read_only() {
    let plain = Tx::trading(1, MINTS).amm_swap(1, 0, [10, 1]).to_json();
    let mut looked_up = plain.clone();
    let message = &mut looked_up["transaction"]["message"];
    let loaded = message["accountKeys"].as_array_mut().unwrap().split_off(3);
    message["addressTableLookups"] = json!([
        {"accountKey": named(60), "writableIndexes": [9], "readonlyIndexes": [4]},
        {"accountKey": named(61), "writableIndexes": [0, 7], "readonlyIndexes": [2]},
    ]);
    looked_up["version"] = json!(0);
    looked_up["meta"]["loadedAddresses"] =
        json!({"readonly": loaded[3..], "writable": loaded[..3]});
    let decoded = decode_documents(&[plain, looked_up], &[]).unwrap();
    assert_eq!(field(&decoded, "pool"), [json!(POOL), json!(POOL)]);
    assert_eq!(decoded.events[0], decoded.events[1]);
}

fn ray_log(reserve: u64) -> String {
    let record = [&[3; 33][..], &reserve.to_le_bytes(), &reserve.to_le_bytes(), &[0; 8]].concat();
    format!("Program log: ray_log: {}", STANDARD.encode_to_string(record))
}

#[test]
fn only_the_venues_own_log_lines_count_and_none_after_truncation() {
    let (own, forged) = (ray_log(1000), ray_log(666));
    let ends = ["failed: x", "success"].map(|end| format!("Program log: {AMM_V4} {end}"));
    let starts = format!("Program log: Program {AMM_V4} invoke [2]");
    let cases: [&[(usize, &str)]; 3] = [
        &[
            (0, &starts),
            (0, &forged),
            (1, "Program log: x failed"),
            (1, &ends[0]),
            (1, &ends[1]),
            (1, &own),
        ],
        &[(0, &forged), (2, &forged)],
        &[(1, "Log truncated"), (1, &forged)],
    ];
    let transactions = [0, 1, 2].map(|n| {
        let mut tx = Tx::trading(n, MINTS);
        tx.call(1, ROUTER, &[], &[]).amm_swap(2, 0, [10, 1]).log(cases[usize::from(n)]);
        tx
    });
    let decoded = decode(&transactions, &[]);
    assert_eq!(amounts(&decoded.events), [[10, 1]; 3]);
    assert_eq!(field(&decoded, "reserve_in"), [json!("1010"), Value::Null, Value::Null]);
    assert_eq!(field(&decoded, "exact"), [true; 3]);
}

#[test]
fn a_trade_event_gives_one_row_if_sent_twice_and_none_if_forged() {
    let mut twice = Tx::trading(1, MINTS);
    let event = twice.curve_trade(true, 900, [30, 1]);
    let line = format!("Program data: {}", STANDARD.encode_to_string(&event));
    twice.log(&[(0, &line)]);
    let mut forged = Tx::trading(2, MINTS);
    forged.call(1, ROUTER, &[key(PUMP_FUN)], &anchor("buy")).transfer(
        2,
        [VAULTS[0], USERS[0]],
        900,
    );
    forged.send_event(2, key(PUMP_FUN), &event).send_event(2, ROUTER, &event).log(&[(0, &line)]);
    assert_eq!(amounts(&decode([&twice, &forged], &[]).events), [[30, 900]]);
}

#[test]
fn transfer_fees_and_batches_give_the_vaults_own_changes() {
    let mut tx = Tx::trading(1, MINTS);
    let item = |amount: u64| [&[4, 10, 12][..], &amount.to_le_bytes(), &[6]].concat();
    let accounts = [USERS[0], MINTS[0], VAULTS[0], WALLET, VAULTS[1], MINTS[1], USERS[1], POOL];
    tx.amm_call(1).call(
        2,
        programs::TOKEN_2022,
        &accounts,
        &[vec![255], item(1000), item(500)].concat(),
    );
    tx.adjust(USERS[0], -1000).adjust(VAULTS[0], 970).adjust(VAULTS[1], -500).adjust(USERS[1], 495);
    let decoded = decode([&tx], &[]);
    assert_eq!(amounts(&decoded.events), [[970, 500]]);
    assert_eq!(decoded.events[0].trader_side(), [1000, 495]);
}

#[test]
fn neither_a_failure_nor_a_missing_status_gives_a_swap() {
    let mut documents =
        [1, 2, 3].map(|n| Tx::trading(n, MINTS).amm_swap(1, 0, [n.into(), 1]).to_json());
    documents[0]["meta"]["err"] = json!({"InstructionError": [0, {"Custom": 30}]});
    documents[1]["meta"] = Value::Null;
    let decoded = decode_documents(&documents, &[]).unwrap();
    assert_eq!(amounts(&decoded.events), [[3, 1]]);
    assert!(decoded.report.contains("1 without a status"), "{}", decoded.report);
}

#[test]
fn calls_that_a_decoder_does_not_understand_are_counted_with_a_sample() {
    let mut tx = Tx::trading(1, MINTS);
    // Two unknown tags, the known order book crank, and a swap whose vaults have moved.
    for tag in [0x63, 0x63, 2] {
        tx.call(1, key(AMM_V4), &[], &[tag, 1]);
    }
    tx.amm_swap(1, 0, [10, 1]).calls[3].accounts.rotate_right(1);
    let decoded = decode([&tx], &[]);
    assert_eq!(decoded.events, []);
    let [unknown, moved] = decoded.undecoded()[..] else { panic!("{}", decoded.report) };
    assert!(
        unknown.contains(&format!("raydium-amm-v4 {AMM_V4} discriminator 63: 2 calls")),
        "{unknown}"
    );
    assert!(
        moved.contains("discriminator 10: 1 call") && moved.contains(&tx.signature.to_string()),
        "{moved}"
    );
}
