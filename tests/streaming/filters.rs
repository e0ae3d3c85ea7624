//! The user's include and exclude lists.

use crate::harness::*;

#[test]
fn include_and_exclude_mean_the_same_live_and_repaired() {
    each(Source::STREAMS, |source| {
        let mut rig = Rig::new(source);
        let traders = rig.provider.banks().into_iter().flat_map(|bank| {
            Vec::from_iter(bank.swaps().map(|(index, ..)| bank.entries[index].keys[0]))
        });
        let include = Vec::from_iter(traders.take(12));
        rig.config["transactions"] = json!({"include": include, "exclude": [ids::JUPITER]});
        rig.start();
        let live = rig.provider.steps(30);
        rig.catch_up();
        let missed = rig.miss_blocks(source, 30);
        rig.catch_up();

        for (banks, origin) in [(live, "live"), (missed, "repair")] {
            let mut wanted = Vec::new();
            for bank in &banks {
                let is_wanted = |swap: &Value| {
                    let keys = &bank.entries[swap["tx_index"].as_u64().unwrap() as usize].keys;
                    include.iter().any(|key| keys.contains(key)) && !keys.contains(&ids::JUPITER)
                };
                wanted.extend(true_swaps(bank).into_iter().filter(is_wanted));
            }
            assert_eq!(differences(&rig.file.swaps(&banks), &wanted), [""; 0]);
            assert!(rig.file.origins(&banks).contains(&origin));
        }
    });
}

#[test]
fn the_server_is_asked_only_for_the_loaded_plugins_programs() {
    each([Source::FilteredBlocks, Source::Helius, Source::Grpc], |source| {
        let mut rig = Rig::new(source);
        rig.config["without"] = json!(["pumpfun"]);
        rig.start();
        let record = rig.provider.record();
        let asked = format!("{:?} {:?}", record.calls, record.grpc_requests);
        assert!(asked.contains(&ids::ORCA_WHIRLPOOL.to_string()));
        assert!(!asked.contains(&ids::PUMPFUN.to_string()));
    });
}
