//! Mainnet blocks through gRPC, Kafka and ClickHouse.

use slotweir_fixtures::corpus;
use slotweir_provider::{read_blocks, renumber};

use crate::{broker::Broker, candles, engine::Engine, streaming::*, support::*};

const FIRST_SLOT: u64 = 1000;
const FIRST_TIME: i64 = 1_790_000_010;

#[test]
fn sql_gives_the_swaps_of_decode_and_their_candles() {
    let folder = need!(corpus("blocks"));
    let (broker, engine) = (need!(Broker::get()), need!(Engine::start()));
    let files = [332254855, 361774429].map(|slot| folder.join(format!("{slot}.json")));
    let [first, second] = files.each_ref().map(|file| read_blocks(file).remove(0));
    let empty = Bank { entries: Vec::new(), ..first.clone() };
    let mut banks = vec![empty.clone(), first, second, empty];
    renumber(&mut banks, FIRST_SLOT);
    banks.iter_mut().zip(0..).for_each(|(bank, at)| bank.time = Some(FIRST_TIME + at * 30));

    let mut wanted = Vec::new();
    for (file, bank) in files.iter().zip(&banks[1..]) {
        let kinds = "swap,route,transaction";
        for mut event in
            parse_lines(&stdout_of(&["decode", "--kinds", kinds, file.to_str().unwrap()]))
        {
            (event["slot"], event["block_time"]) = (json!(bank.slot), json!(bank.time));
            wanted.push(event);
        }
    }
    let of_kind = |kind: &'static str| wanted.iter().filter(move |event| event["kind"] == kind);
    assert_flat_records_match(of_kind("transaction"), &files);

    let mut rig =
        Rig::from_slot(Provider::replay(banks, Options::default()), Source::Grpc, FIRST_SLOT);
    rig.config["to_slot"] = json!(FIRST_SLOT + 3);
    rig.config["repair"]["enabled"] = json!(false);
    rig.config["sink"] = json!([{"url": broker.url(), "prefix": broker.prefix, "partitions": 3, "kinds": ["raw_transaction"]}]);
    rig.provider.step();
    rig.spawn();
    rig.wait_until("a subscription", |rig| rig.provider.subscriptions(Service::Grpc) > 0);
    let (status, log) = rig.exit(true);
    assert!(status.success(), "{log}");
    let config = json!({"to_slot": FIRST_SLOT + 3, "sink": [{"url": engine.url()}]});
    assert!(Decoder::spawn(&broker.source("group"), config).ends_well());

    for (view, kind) in [("swaps", "swap"), ("routes", "route"), ("transactions", "transaction")] {
        assert_same(&engine.all(view), of_kind(kind), NOT_CONTENT);
    }
    let got = candles::query(&engine, 30, FIRST_TIME + 30, FIRST_TIME + 90);
    candles::assert_agree(&got, &candles::reckon(of_kind("swap"), 30));
    assert!(got.len() > 50);
}

/// Against the node's own JSON.
fn assert_flat_records_match<'a>(
    events: impl Iterator<Item = &'a Value>,
    files: &[std::path::PathBuf],
) {
    let blocks = Vec::from_iter(
        files.iter().map(|file| parse_lines(&std::fs::read(file).unwrap()).remove(0)),
    );
    for event in events {
        let block = &blocks[(event["slot"].as_u64().unwrap() - FIRST_SLOT - 1) as usize];
        let meta = &block.get("result").unwrap_or(block)["transactions"]
            [event["tx_index"].as_u64().unwrap() as usize]["meta"];
        let list = |value: &'_ Value| value.as_array().unwrap().clone();
        let key = |index: &Value| &event["account_keys"][index.as_u64().unwrap() as usize];
        assert_eq!(
            json!([event["fee"], event["compute_units"]]),
            json!([meta["fee"].to_string(), meta["computeUnitsConsumed"]])
        );
        let mut inner = Vec::new();
        for group in list(&meta["innerInstructions"]) {
            inner.extend(list(&group["instructions"]).iter().enumerate().map(|(at, call)| {
                let data = bs58::decode(call["data"].as_str().unwrap()).into_vec().unwrap();
                assert!(list(&event["programs"]).contains(key(&call["programIdIndex"])));
                json!({
                    "ix": group["index"], "inner": at, "depth": call["stackHeight"], "program": key(&call["programIdIndex"]),
                    "accounts": call["accounts"], "instruction_data": base64_simd::STANDARD.encode_to_string(data),
                })
            }));
        }
        assert_eq!(
            Vec::from_iter(
                list(&event["instructions"]).into_iter().filter(|call| !call["inner"].is_null())
            ),
            inner
        );
        for (side, name) in [("preTokenBalances", "before"), ("postTokenBalances", "after")] {
            let told = Vec::from_iter(list(&meta[side]).iter().map(|balance| {
                json!([
                    key(&balance["accountIndex"]),
                    balance["mint"],
                    balance["owner"],
                    balance["uiTokenAmount"]["amount"]
                ])
            }));
            let joined = list(&event["token_balances"])
                .into_iter()
                .filter(|balance| !balance[name].is_null());
            let joined = Vec::from_iter(joined.map(|balance| {
                json!([balance["account"], balance["mint"], balance["owner"], balance[name]])
            }));
            assert_eq!(differences(&joined, &told), [""; 0]);
        }
    }
}
