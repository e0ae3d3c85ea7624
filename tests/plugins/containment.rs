//! Real components that misbehave in a running daemon, beside the bundled plugins.

use std::{collections::BTreeSet, sync::Arc};

use slotweir_simchain::Chain;

use crate::{harness::*, operator::*, toolchain::rogue};

/// Each fault of the rogue that costs a transaction, and what the operator is told.
const FAULTS: [(&str, &str); 14] = [
    ("loop", "past its time limit of 1s"),
    ("panic", "it trapped: panicked at tests/plugins/rogue/src/lib.rs"),
    ("stack-overflow", "overflowed its stack"),
    ("eat-memory", "past its memory limit of 128 MiB"),
    ("many-events", "more than 1024 events"),
    ("large-event", "more than 4 MiB of events"),
    ("huge-event", "more than 32 MiB at once"),
    ("bad-transaction", "transaction is out of range"),
    ("bad-call", "call is out of range"),
    ("lost-verdict", "verdicts for"),
    ("exit", "it called exit"),
    ("hoard-handles", "over 1024 handles"),
    ("bad-json", "is not JSON"),
    ("foreign-swap", "which it does not own"),
];

/// A `[[plugin]]` that is named after its fault. No bytes are the start of every signature.
fn table(file: &str, fault: &str, victim: &[u8]) -> Value {
    let config =
        json!({"name": fault, "program": ids::ORCA_WHIRLPOOL, "fault": fault, "victims": [victim]});
    json!({"file": file, "config": config})
}

/// The transactions that a rogue is given.
fn offered(banks: &[Arc<Bank>]) -> BTreeSet<String> {
    let swaps =
        banks.iter().flat_map(|bank| bank.swaps()).filter(|(.., swap)| swap.protocol == ORCA);
    swaps.map(|(_, signature, _)| signature.to_string()).collect()
}

fn answered(rig: &Rig, name: &str) -> BTreeSet<String> {
    let rows = rig.file.rows().filter(|row| row["protocol"] == name);
    rows.map(|row| row["signature"].as_str().unwrap().to_owned()).collect()
}

/// Holds the bundled plugins' rows against those of a daemon that has no other plugin.
fn assert_others_are_unharmed(rig: &Rig) {
    let banks = rig.provider.banks();
    rig.file.assert_holds(&banks);
    let mut alone =
        Rig::from_slot(rig.provider.peer(Options::default()), Source::Blocks, banks[0].slot);
    alone.config["to_slot"] = json!(banks[banks.len() - 1].slot);
    alone.spawn();
    assert!(alone.exit(true).0.success());
    let [got, wanted] = [rig, &alone].map(|rig| {
        Vec::from_iter(
            rig.file.rows_across(&banks).filter(|row| row["kind"] != "custom").map(content),
        )
    });
    assert_eq!(differences(&got, &wanted), [""; 0]);
}

#[test]
fn each_fault_costs_its_own_plugin_one_transaction() {
    let file = need!(rogue());
    // Each victim is amid a batch, so that the transactions before and after it are at stake.
    let mut blocks =
        Chain::new(chain(1)).map(|block| Arc::new(Bank::from(block))).enumerate().skip(3);
    let (at, bank) =
        blocks.find(|(_, bank)| offered(std::slice::from_ref(bank)).len() >= 3).unwrap();
    let mut calls = Vec::from_iter(bank.swaps().filter(|(.., swap)| swap.protocol == ORCA));
    calls.dedup_by_key(|(index, ..)| *index);
    let victim = calls[1].1;

    let mut rig = Rig::new(Source::Blocks);
    let faults = FAULTS.iter().map(|(fault, _)| *fault).chain(["flood-logs"]);
    rig.config["plugin"] = faults.map(|fault| table(file, fault, &victim.0)).collect();
    rig.connect(Source::Blocks);
    rig.deliver(at + 10);
    rig.wait_until("the gaps", |rig| rig.file.open_gaps().count() >= FAULTS.len());

    let mut wanted = offered(&rig.provider.banks());
    assert_eq!(answered(&rig, "flood-logs"), wanted);
    assert!(wanted.remove(&victim.to_string()));
    for (fault, message) in FAULTS {
        let report = rig.report(fault);
        assert_says(report["last_failure"].as_str().unwrap_or(fault), message);
        assert!(report["failures"] == 1 && report["set_aside"].is_null(), "{report}");
        assert_eq!(answered(&rig, fault), wanted, "{fault}");
        let gap = rig.file.open_gaps().find(|gap| gap["scope"] == fault).expect(fault);
        assert_eq!(gap["reason"], "plugin");
        assert_eq!([&gap["from_slot"], &gap["to_slot"]], [bank.slot; 2]);
    }
    assert_eq!(rig.file.open_gaps().count(), FAULTS.len());
    assert!(!rig.file.is_complete_through(bank.slot));

    let log = rig.daemon().log();
    assert_says(&log, r"no \u{1b}[31mlayout fits");
    assert_says(&log, "the rest are dropped");
    assert!((20..500).contains(&log.matches("chatter").count()), "{log}");
    assert_others_are_unharmed(&rig);
}

#[test]
fn a_plugin_that_keeps_failing_or_is_too_slow_is_set_aside_until_it_is_mended() {
    let file = need!(rogue());
    let cases = [
        ("panic", "failed 32 times in a row"),
        ("dawdle", "more than 5ms a slot"),
        ("loop", "more than 5ms a slot"),
    ];
    each(cases, |(fault, reason)| {
        let mut rig = Rig::new(Source::Blocks);
        rig.config["plugin"] = json!([table(file, fault, &[])]);
        rig.config["limits"] = json!({"slot_time": "5ms"});
        rig.connect(Source::Blocks);
        rig.run_until("the alarm", |rig| rig.daemon().log().contains("is set aside"));
        let aside = rig.deliver(10);
        assert_says(&rig.control(&["status"]).unwrap(), &format!("{fault} is SET ASIDE"));
        let report = rig.report(fault);
        assert_says(report["set_aside"].as_str().unwrap(), reason);
        assert_eq!(report["failures"] == 0, fault == "dawdle");
        assert!(answered(&rig, fault).is_disjoint(&offered(&aside)));
        rig.wait_until("its gap", |rig| {
            rig.file.open_gaps().any(|gap| gap["reason"] == "plugin" && gap["scope"] == fault)
        });
        assert_says(&rig.try_plugin(&["replay", fault]).unwrap_err(), "load a mended version");
        rig.file.assert_holds(&rig.provider.banks());

        let mended = json!({"name": fault, "program": ids::ORCA_WHIRLPOOL}).to_string();
        rig.plugin(&["load", file, "--config", &rig.write("mended.json", mended)]);
        rig.plugin(&["replay", fault, "--wait"]);
        rig.finish_replays();
        let banks = rig.deliver(1);
        assert_eq!(answered(&rig, fault), offered(&rig.provider.banks()));
        rig.wait_until("its gap to close", |rig| rig.file.open_gaps().count() == 0);
        assert!(rig.file.is_complete_through(banks[0].slot));
        assert_others_are_unharmed(&rig);
    });
}

#[test]
fn a_replay_that_fails_again_says_so_and_leaves_the_gap_open() {
    let file = need!(rogue());
    let mut rig = Rig::new(Source::Blocks);
    rig.config["plugin"] = json!([table(file, "panic", &[])]);
    rig.connect(Source::Blocks);
    rig.deliver(1);
    assert_says(&rig.try_plugin(&["replay", "panic", "--wait"]).unwrap_err(), "failed again");
    assert_ne!(rig.status()["gaps"], json!([]));
}
