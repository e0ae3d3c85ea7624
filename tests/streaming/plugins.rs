//! Real blocks to a real NATS, and plugins that come and go while the stream runs.

use std::{path::Path, sync::Arc};

use slotweir_fixtures::{corpus, repository};
use slotweir_provider::{read_blocks, renumber};

use crate::harness::*;

const LATECOMER: &str = "pumpfun";

fn load_latecomer(rig: &Rig) {
    let component = repository().join(format!("plugins/dist/{LATECOMER}.wasm"));
    assert!(rig.control(&["plugin", "load", component.to_str().unwrap()]).is_some());
    assert!(rig.control(&["plugin", "list"]).unwrap().contains(LATECOMER));
}

/// What `slotweir decode` makes of a block, had it been at `slot`.
fn decode(file: &Path, slot: u64, arguments: &[&str]) -> Vec<Value> {
    let output = slotweir().arg("decode").args(arguments).arg(file).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let events = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Event>();
    let mut rows = Vec::from_iter(events.map(|event| content(&event.unwrap())));
    rows.retain(|row| row["signature"].is_string());
    rows.iter_mut().for_each(|row| row["slot"] = json!(slot));
    rows
}

#[test]
fn mainnet_blocks_reach_nats_as_decode_gives_them_and_a_plugin_joins_midway() {
    let folder = need!(corpus("blocks"));
    let files = [133447493, 133447494, 180279461, 332254855, 361774429]
        .map(|slot| folder.join(format!("{slot}.json")));
    let mut banks = Vec::from_iter(files.iter().flat_map(|file| read_blocks(file)));
    renumber(&mut banks, 1000);
    let mut wanted = Vec::new();
    for (file, bank) in files.iter().zip(&banks) {
        wanted.extend(decode(
            file,
            bank.slot,
            if bank.slot < 1004 { &["--without", LATECOMER] } else { &[] },
        ));
    }
    assert!(wanted.iter().any(|row| row["protocol"] == LATECOMER && row["kind"] == "swap"));

    each([Source::Blocks, Source::Grpc], |source| {
        let server = need!(NatsServer::start());
        let mut rig =
            Rig::from_slot(Provider::replay(banks.clone(), Options::default()), source, 1000);
        rig.config["without"] = json!([LATECOMER]);
        rig.config["source"][0]["stall_timeout"] = json!("1h");
        let mut nats = rig.add_nats(&server, json!({}));
        rig.spawn();
        rig.wait_until("a subscription", |rig| rig.provider.subscriptions(source.service()) > 0);
        rig.provider.steps(4);
        rig.wait_until("the first blocks", |rig| rig.file.is_complete_through(1003));
        load_latecomer(&rig);
        rig.run_until("the last block", |_| {
            nats.refresh();
            nats.is_complete_through(1004)
        });
        assert_eq!(differences(&Vec::from_iter(nats.rows().map(content)), &wanted), [""; 0]);
        assert_eq!(nats.origins(&rig.provider.banks()[1..4]), ["live"]);
        nats.assert_no_gap();
    });
}

#[test]
fn a_plugin_comes_and_goes_between_slots_with_no_gap() {
    each(Source::ALL, |source| {
        let mut rig = Rig::new(source);
        rig.config["without"] = json!([LATECOMER]);
        rig.start();
        let before = rig.catch_up();
        let pace = rig.provider.pace(std::time::Duration::from_millis(20));
        load_latecomer(&rig);
        drop(pace);
        let during = rig.provider.steps(30);
        rig.catch_up();
        assert!(rig.control(&["plugin", "unload", LATECOMER]).is_some());
        let after = rig.provider.steps(30);
        let all = rig.catch_up();

        // Whether the slot has the latecomer's swaps. It must have all of them or none.
        let has_latecomer = |bank: &Arc<Bank>| {
            let (got, mut wanted) = (rig.file.swaps(std::slice::from_ref(bank)), true_swaps(bank));
            let has_it = got.iter().any(|swap| swap["protocol"] == LATECOMER);
            wanted.retain(|swap| has_it || swap["protocol"] != LATECOMER);
            assert_eq!(differences(&got, &wanted), [""; 0]);
            has_it
        };
        assert!(all.iter().filter(|bank| has_latecomer(bank)).count() > 10);
        assert!(!before.iter().chain(&after).any(has_latecomer));
        rig.file.assert_holds(&during);
        rig.file.assert_no_gap();
    });
}
