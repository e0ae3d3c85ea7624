//! The bundled filter in a running daemon.

use crate::{harness::*, operator::*};

fn filter(config: Value, sinks: &[&str]) -> Value {
    json!({"bundled": "event-filter", "config": config, "sinks": sinks})
}

fn add_file(rig: &mut Rig, name: &str) -> Mirror {
    let path = rig.path(name);
    let table = json!({"name": name, "url": format!("file:{}", path.display())});
    rig.config["sink"].as_array_mut().unwrap().push(table);
    Mirror::new(Tap::File { path, offset: 0 })
}

fn lamports(swap: &Value) -> u64 {
    let side =
        ["in", "out"].into_iter().find(|side| swap[format!("mint_{side}")] == json!(ids::SOL));
    side.map_or(0, |side| swap[format!("amount_{side}")].as_str().unwrap().parse().unwrap())
}

#[test]
fn filters_apply_to_all_sinks_or_to_one_live_and_repaired() {
    let mut rig = Rig::new(Source::Grpc);
    let early = Vec::from_iter(rig.provider.banks().iter().flat_map(|bank| true_swaps(bank)));
    let pick = early.iter().find(|swap| swap["protocol"] == ORCA).unwrap();
    let large =
        json!({"name": "large", "action": "keep", "min_size": [{"mint": ids::SOL, "tokens": 0.5}]});
    rig.config["plugin"] = json!([
        filter(json!({"action": "drop", "protocols": ["pumpfun"]}), &[]),
        filter(large, &["large"]),
        filter(json!({"name": "pool", "action": "keep", "pools": [pick["pool"]]}), &["pool"]),
        filter(
            json!({"name": "wallet", "action": "keep", "wallets": [pick["signer"]]}),
            &["wallet"]
        ),
        filter(json!({"name": "mint", "action": "drop", "mints": [ids::USDC]}), &["mint"]),
    ]);
    let mirrors = ["large", "pool", "wallet", "mint"].map(|name| add_file(&mut rig, name));
    let rules: [&dyn Fn(&Value) -> bool; 4] = [
        &|swap| lamports(swap) >= 500_000_000,
        &|swap| swap["pool"] == pick["pool"],
        &|swap| swap["signer"] == pick["signer"],
        &|swap| swap["mint_in"] != json!(ids::USDC) && swap["mint_out"] != json!(ids::USDC),
    ];
    rig.start();
    rig.provider.steps(30);
    let banks = rig.catch_up();

    let mut all = Vec::from_iter(banks.iter().flat_map(|bank| true_swaps(bank)));
    assert!(all.extract_if(.., |swap| swap["protocol"] == "pumpfun").count() > 0);
    assert_eq!(differences(&rig.file.swaps(&banks), &all), [""; 0]);
    for (mut mirror, rule) in mirrors.into_iter().zip(rules) {
        rig.wait_until("the other sink", |_| {
            mirror.refresh();
            mirror.is_complete_through(banks[banks.len() - 1].slot)
        });
        let wanted = Vec::from_iter(all.iter().filter(|swap| rule(swap)));
        assert!((1..all.len()).contains(&wanted.len()));
        assert_eq!(differences(&mirror.swaps(&banks), wanted), [""; 0]);
        mirror.assert_no_gap();
    }
}

#[test]
fn a_filter_is_loaded_for_one_sink_and_a_replay_retracts_there_alone() {
    let mut rig = Rig::new(Source::Blocks);
    let mut other = add_file(&mut rig, "other");
    rig.start();
    let before = rig.deliver(10);
    let config = rig.write("filter.toml", format!("action = 'drop'\nprotocols = ['{ORCA}']"));
    let load =
        |sink| rig.try_plugin(&["load", "event-filter", "--config", &config, "--sink", sink]);
    assert_says(&load("others").unwrap_err(), "the sinks are file, other");
    load("other").unwrap();
    assert_says(&rig.try_plugin(&["load", ORCA, "--sink", "other"]).unwrap_err(), "only a filter");
    rig.plugin(&["replay", "event-filter", "--from-slot", &before[0].slot.to_string()]);
    rig.finish_replays();
    let after = rig.deliver(10);
    rig.assert_all_arrives();
    rig.wait_until("the other sink", |_| {
        other.refresh();
        other.is_complete_through(after[9].slot)
    });
    let kinds = |banks| {
        let rows = other.rows_across(banks).filter(|row| row["protocol"] == ORCA);
        Vec::from_iter(std::collections::BTreeSet::from_iter(
            rows.map(|row| row["kind"].as_str().unwrap()),
        ))
    };
    assert_eq!((kinds(&before), kinds(&after)), (vec!["retract"], vec![]));
    assert_eq!(rig.file.of_kind("retract").len(), 0);
}

#[test]
fn a_sink_that_sheds_keeps_the_high_lane_and_drops_the_low_one() {
    let server = need!(NatsServer::start());
    let mut rig = Rig::new(Source::Blocks);
    let mut nats =
        rig.add_nats(&server, json!({"shed": true, "queue": "256 KiB", "spool": "2 MiB"}));
    rig.config["plugin"] = json!([
        filter(json!({"name": "up", "action": "high", "protocols": [ORCA]}), &["nats"]),
        filter(json!({"name": "down", "action": "low", "kinds": ["token_launched", "swap"]}), &[]),
    ]);
    rig.start();
    server.pause();
    rig.run_until("shedding", |rig| {
        rig.deliver(4);
        rig.file.open_gaps().any(|gap| gap["reason"] == "shed")
    });
    let shed = rig.deliver(40);
    server.resume();
    rig.wait_until("NATS", |_| {
        nats.refresh();
        nats.slots.contains_key(&shed[39].slot)
    });
    rig.file.assert_holds(&rig.provider.banks());
    assert!(rig.file.rows_across(&shed).any(|row| row["kind"] == "token_launched"));
    let high = Vec::from_iter(
        rig.file.rows_across(&shed).filter(|row| row["protocol"] == ORCA).map(content),
    );
    assert!(high.len() > 10);
    assert_eq!(differences(&Vec::from_iter(nats.rows_across(&shed).map(content)), &high), [""; 0]);
}
