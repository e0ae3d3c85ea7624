//! Streams with no end marker: what each kind of proof catches, and what it costs in RPC calls.

use std::{collections::BTreeMap, sync::Arc};

use crate::harness::*;

/// How many `getBlock` calls asked for each of these blocks at this level of detail.
fn fetches(rig: &Rig, banks: &[Arc<Bank>], details: &str) -> BTreeMap<u64, usize> {
    let mut counts = BTreeMap::new();
    for call in rig.provider.record().calls_to("getBlock") {
        let slot = call.params[0].as_u64().unwrap();
        let asked = call.params[1]["transactionDetails"].as_str().unwrap_or("full");
        if asked == details && banks.iter().any(|bank| bank.slot == slot) {
            *counts.entry(slot).or_default() += 1;
        }
    }
    counts
}

#[test]
fn proving_every_slot_catches_an_omission_at_two_calls_a_block() {
    each(Source::UNMARKED, |source| {
        let mut rig = Rig::new(source);
        rig.provider.configure(|options| options.transaction_indexes = false);
        rig.start();
        rig.provider.omit_next(Service::Pubsub);
        let banks = rig.provider.steps(20);
        rig.assert_all_arrives();

        let omitted = json!(rig.provider.record().omitted[0]);
        assert_eq!(
            rig.file.rows().find(|row| row["signature"] == omitted).unwrap()["origin"],
            "repair"
        );
        assert!(rig.file.rows().all(|row| row["block_time"].is_i64()));
        assert_eq!(Vec::from_iter(fetches(&rig, &banks, "full").into_values()), [1; 20]);
        assert!(fetches(&rig, &banks, "signatures").values().all(|count| *count == 1));
    });
}

#[test]
fn proving_around_reconnects_costs_nothing_in_between() {
    each(Source::UNMARKED, |source| {
        let mut rig = Rig::new(source);
        rig.config["source"][0]["prove"] = json!("reconnects");
        rig.start();
        let before = rig.provider.steps(30);
        rig.catch_up();
        let missed = rig.miss_blocks(source, 5);
        rig.go_live();
        let after = rig.provider.steps(30);
        let banks = rig.catch_up();

        for details in ["full", "signatures", "none"] {
            assert_eq!(fetches(&rig, &[&before[..], &after].concat(), details), BTreeMap::new());
        }
        assert_eq!(fetches(&rig, &missed, "full").len(), missed.len());
        // A filtered block does not tell a transaction's index.
        let unindexed = |mut swap: Value| {
            swap["tx_index"].take();
            swap
        };
        let wanted = Vec::from_iter(banks.iter().flat_map(|bank| true_swaps(bank)).map(unindexed));
        let got = Vec::from_iter(rig.file.swaps(&banks).into_iter().map(unindexed));
        assert_eq!(differences(&got, &wanted), [""; 0]);
        assert_eq!(rig.file.violations, [""; 0]);
    });
}

#[test]
fn a_marked_stream_costs_no_calls() {
    each([Source::Blocks, Source::Grpc], |source| {
        let mut rig = Rig::new(source);
        rig.start();
        let banks = rig.provider.steps(30);
        rig.assert_all_arrives();
        assert_eq!(rig.file.origins(&banks), ["live"]);
        assert!(
            ["full", "signatures", "none"]
                .iter()
                .all(|details| fetches(&rig, &banks, details).is_empty())
        );
    });
}

#[test]
fn a_second_provider_is_asked_only_for_truncated_logs() {
    let mut rig = Rig::new(Source::Polling);
    let second = rig.provider.peer(Options::default());
    rig.config["rpc"]["fallback"] = json!({"url": second.rpc_url(), "max_calls_per_second": 2000});
    rig.start();
    rig.provider.steps(10);
    rig.assert_all_arrives();
    assert_eq!(second.record().calls.len(), 0);

    rig.provider.configure(|options| options.log_bytes = 600);
    let banks = rig.provider.steps(10);
    rig.assert_all_arrives();
    // Only a log line tells a Whirlpool's price.
    let whirlpool = Vec::from_iter(
        rig.file.rows_across(&banks).filter(|row| row["protocol"] == "orca-whirlpool"),
    );
    assert!(!whirlpool.is_empty() && whirlpool.iter().all(|row| row["sqrt_price"].is_string()));
}
