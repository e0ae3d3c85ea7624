//! What a candidate goes through before it is live.

use crate::{harness::*, operator::*, toolchain::rogue};

const NOBODYS_PROGRAM: &str = "4Ss5JMkXAD9Z7cktFEdrqeMuT6jGMF1pVozTyPHZ6zT4";

#[test]
fn a_dry_run_shows_the_difference_and_changes_nothing() {
    let mut rig = Rig::new(Source::Blocks);
    rig.config["plugin"] = json!([{"file": rig.write("running.toml", orca("1", ORCA_SWAP))}]);
    rig.start();
    rig.deliver(10);
    let same = &rig.load_venues(&orca("2", ORCA_SWAP), &["--dry-run"])["trial"];
    assert!(same["transactions"].as_u64() > Some(0));
    assert_eq!([&same["added"], &same["removed"], &same["changed"]], [0; 3]);

    let wrong = &rig.load_venues(&wrong_orca("2"), &["--dry-run"])["trial"];
    assert_eq!(wrong["changed"], same["events_after"]);
    let Value::Object(example) = &wrong["examples"][0] else { panic!("{wrong}") };
    assert_eq!(example["after"]["pool"], json!(ids::TOKEN));
    assert_ne!(example["before"]["pool"], json!(ids::TOKEN));
    let shown = rig.try_plugin(&["load", &rig.write("wrong.toml", wrong_orca("2")), "--dry-run"]);
    let shown = shown.unwrap();
    assert_says(&shown, &format!("\"pool\":\"{}\"", ids::TOKEN));
    assert!(shown.contains("\n+ {") && !shown.contains("amount_in"), "{shown}");
    assert_eq!(rig.next_orca_versions(), ["1"]);
    rig.assert_all_arrives();
}

#[test]
fn a_dry_run_for_an_unseen_program_fetches_samples_and_fails_on_none() {
    let provider = Provider::start(chain(1), Options::default());
    provider.steps(30);
    let mut rig = Rig::with(provider, Source::Grpc);
    rig.config["without"] = json!([ORCA]);
    rig.config.as_object_mut().unwrap().remove("from_slot");
    rig.connect(Source::Grpc);
    let trial = &rig.load_venues(&orca("2", ORCA_SWAP), &["--dry-run"])["trial"];
    assert_eq!(trial["transactions"], 20, "{trial}");
    assert!(trial["events_after"].as_u64() >= Some(20));

    let dry_run = |venues| rig.try_plugin(&["load", &rig.write("new.toml", venues), "--dry-run"]);
    let unused = orca("2", ORCA_SWAP).replace(&ids::ORCA_WHIRLPOOL.to_string(), NOBODYS_PROGRAM);
    assert_says(&dry_run(unused).unwrap_err(), "nothing was tried");
    rig.provider.fail_rpc(Some("getSignaturesForAddress"), RpcFault::Error(-32601), 10);
    assert_says(&dry_run(orca("2", ORCA_SWAP)).unwrap_err(), "nothing was tried");
    assert!(rig.report(ORCA).is_null());
}

#[test]
fn a_candidate_that_would_silence_a_program_is_refused_unless_forced() {
    let mut rig = Rig::new(Source::Blocks);
    rig.start();
    rig.deliver(10);
    let mute = orca("2", &ORCA_SWAP.replace("\"swap\"", "\"swop\""));
    for venues in [mute.replacen(ORCA, "usurper", 1), mute.clone()] {
        let file = rig.write("mute.toml", venues);
        assert_says(&rig.try_plugin(&["load", &file]).unwrap_err(), "it gave no event");
        assert_says(
            &rig.try_plugin(&["load", &file, "--dry-run"]).unwrap_err(),
            "would be refused",
        );
    }
    rig.deliver(5);
    rig.assert_all_arrives();
    assert_eq!(rig.load_venues(&mute, &["--force"])["plugin"]["version"], "2");
}

#[test]
fn a_candidate_that_fails_is_refused_with_its_own_words() {
    let rogue = need!(rogue());
    let mut rig = Rig::new(Source::Blocks);
    rig.start();
    rig.deliver(10);
    let config =
        json!({"name": ORCA, "program": ids::ORCA_WHIRLPOOL, "fault": "panic", "victims": [[]]});
    let config = rig.write("rogue.json", config.to_string());
    let refusal = rig.try_plugin(&["load", rogue, "--config", &config]).unwrap_err();
    assert_says(&refusal, "in its trial it failed on transaction");
    assert_says(&refusal, "layout fits");
    let hangs = json!({"name": ORCA, "program": ids::ORCA_WHIRLPOOL, "fault": "never-start"});
    let config = rig.write("rogue.json", hangs.to_string());
    let refusal = rig.try_plugin(&["load", rogue, "--config", &config, "--force"]).unwrap_err();
    assert_says(&refusal, "past its time limit");
    assert_eq!(rig.report(ORCA)["provenance"], "bundled");
    rig.deliver(5);
    rig.assert_all_arrives();
    rig.file.assert_no_gap();
}
