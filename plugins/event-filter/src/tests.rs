use serde_json::{Value, json};
use slotweir_sdk::{
    Body, CurveCompleted, Filter,
    Judgement::{self, Drop, High, Keep, Low},
    SOL, Swap, key,
    testing::{address, row, swap},
};

use crate::EventFilter;

const WSOL: &str = "So11111111111111111111111111111111111111112";
const USDC: &str = "EPjFWdd5AufqSSqeM2qN1xzybapC8G4wEGGkZwyTDt1v";

fn judge(config: &Value, body: impl Into<Body>) -> Judgement {
    EventFilter::configure(&config.to_string()).unwrap().0.judge(row(&body.into()))
}

fn dollars(raw: u64, decimals_out: Option<u8>) -> Swap {
    Swap { decimals_out, ..swap((address(1), 1), (key(USDC), raw)) }
}

#[test]
fn each_action_applies_to_the_matches() {
    for (action, wanted) in [
        ("keep", [Keep, Drop]),
        ("drop", [Drop, Keep]),
        ("low", [Low, Keep]),
        ("high", [High, Keep]),
    ] {
        let config = json!({"action": action, "mints": [WSOL, USDC]});
        let events = [dollars(1, None), swap((address(1), 1), (address(2), 1))];
        assert_eq!(events.map(|event| judge(&config, event)), wanted);
    }
}

#[test]
fn every_list_must_be_met() {
    let event = Swap { pool: Some(SOL), wallet: Some(key(USDC)), ..dollars(1, None) };
    let all = json!({
        "action": "keep", "mints": [USDC], "pools": [USDC, WSOL], "wallets": [USDC],
        "protocols": ["other", "test"], "kinds": ["swap"],
    });
    assert_eq!(judge(&all, event), Keep);
    for (list, entry) in [
        ("mints", WSOL),
        ("pools", USDC),
        ("wallets", WSOL),
        ("protocols", "tes"),
        ("kinds", "route"),
    ] {
        let mut config = all.clone();
        config[list] = json!([entry]);
        assert_eq!(judge(&config, event), Drop, "{list}");
    }
}

#[test]
fn a_minimum_is_exact_to_the_unit() {
    for (unit, quantity, least) in [
        ("tokens", json!(1.1), 1_100_000),
        ("tokens", json!(0.000_000_1), 1),
        ("tokens", json!(250), 250_000_000),
        ("tokens", json!("9007199254.740993"), 9_007_199_254_740_993),
        ("raw", json!(250), 250),
        ("raw", json!(u64::MAX.to_string()), u64::MAX),
    ] {
        let config = json!({"action": "keep", "min_size": [{"mint": USDC, unit: quantity}]});
        assert_eq!(
            [least - 1, least].map(|raw| judge(&config, dollars(raw, Some(6)))),
            [Drop, Keep]
        );
    }
}

#[test]
fn an_event_of_unknown_size_is_left_alone_and_one_of_no_size_does_not_match() {
    let config = |action| json!({"action": action, "min_size": [{"mint": USDC, "tokens": 5}]});
    for action in ["keep", "drop", "low", "high"] {
        assert_eq!(judge(&config(action), dollars(1, None)), Keep);
    }
    assert_eq!(judge(&config("keep"), dollars(u64::MAX, Some(255))), Drop);
    assert_eq!(judge(&config("keep"), CurveCompleted { mint: key(USDC), curve: SOL }), Drop);
}

#[test]
fn a_wrong_config_is_refused_with_the_place_and_the_cause() {
    let size = |entry: Value| json!({"action": "keep", "min_size": [entry]});
    for (config, wanted) in [
        (json!({"mints": [USDC]}), "missing field `action`"),
        (json!({"action": "keep"}), "give one of mints"),
        (json!({"action": "keep", "mint": [USDC]}), "unknown field `mint`"),
        (json!({"action": "keep", "pools": []}), "`pools` is empty"),
        (json!({"action": "keep", "wallets": [USDC, "x"]}), "wallets[1]: \"x\" is not"),
        (json!({"action": "keep", "kinds": ["swaps"]}), "none of the kinds"),
        (size(json!({"mint": USDC})), "either `tokens` or `raw`"),
        (size(json!({"mint": USDC, "tokens": 1, "raw": 1})), "either `tokens` or `raw`"),
        (size(json!({"mint": USDC, "raw": 1.5})), "min_size[0]: 1.5 is not"),
        (size(json!({"mint": USDC, "tokens": -1})), "-1 is not"),
    ] {
        let error = EventFilter::configure(&config.to_string()).err().unwrap();
        assert!(error.contains(wanted), "{error}");
    }
}
