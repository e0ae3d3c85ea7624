//! Loading, rolling back, restarting and rereading the config.

use std::{fs, time::Duration};

use rustix::process::Signal;

use crate::{harness::*, operator::*};

const BUNDLED: &str = env!("CARGO_PKG_VERSION");

#[test]
fn two_hundred_reloads_change_no_event_and_keep_no_memory() {
    const RELOADED: [&str; 4] = [ORCA, "pumpfun", "jupiter", "raydium-amm-v4"];
    let mut rig = Rig::new(Source::Grpc);
    let first = rig.provider.banks()[0].slot;
    let mut undisturbed =
        Rig::from_slot(rig.provider.peer(Options::default()), Source::Grpc, first);
    undisturbed.connect(Source::Grpc);
    rig.start();

    let mut memory = Vec::new();
    for number in 0..200 {
        let name = RELOADED[number % RELOADED.len()];
        let file = rig.write("next.wasm", variant(name, number as u32 / 4 % 2));
        // Each reload finds a slot half sent, and its frames still on their way.
        rig.provider.step_halfway(Level::Confirmed);
        let change = rig.plugin(&["load", &file]);
        assert!(change["plugin"]["name"] == name && change["first_slot"].is_u64(), "{change}");
        rig.provider.step();
        if number % 150 == 49 {
            rig.deliver(2);
            memory.push(["VmRSS", "VmSize"].map(|kind| rig.daemon().memory(kind)));
        }
    }

    let banks = rig.assert_all_arrives();
    undisturbed.catch_up();
    let [events, wanted] = [&rig, &undisturbed].map(|rig| {
        let last = banks[banks.len() - 1].slot;
        let live = rig.file.events.iter().filter(|event| event["signature"].is_string());
        let slots = banks[10].slot..=last;
        Vec::from_iter(
            live.filter(|row| slots.contains(&row["slot"].as_u64().unwrap())).map(content),
        )
    });
    assert!(wanted.len() > 1000, "{}", wanted.len());
    assert_eq!(differences(&events, &wanted), [""; 0]);
    assert!(events == wanted, "the order differs, or there are repeats");
    rig.file.assert_no_gap();

    // An instance reserves 4 GiB of addresses, and compiled code takes 0.2 MiB or more. Meanwhile
    // the store of recent frames has been filling.
    let [[resident_before, reserved_before], [resident, reserved]] = memory[..] else {
        unreachable!()
    };
    assert!(resident < resident_before + (24 << 20), "{memory:?}");
    assert!(reserved < reserved_before + (40 << 30), "{memory:?}");
    assert!(fs::read_dir(rig.path("data/plugins/objects")).unwrap().count() < 60);
}

#[test]
fn a_version_takes_over_at_the_slot_named_and_survives_a_restart_as_its_rollbacks_do() {
    let mut rig = Rig::new(Source::Blocks);
    rig.start();
    assert_says(&rig.try_plugin(&["rollback", ORCA]).unwrap_err(), "no plugin called");
    let pace = rig.provider.pace(Duration::from_millis(20));
    let first = rig.load_venues(&orca("2", ORCA_SWAP), &[])["first_slot"].as_u64().unwrap();
    drop(pace);
    rig.deliver(10);
    for row in rig.file.rows().filter(|row| row["protocol"] == ORCA) {
        let wanted = if row["slot"].as_u64() < Some(first) { BUNDLED } else { "2" };
        assert_eq!(row["plugin_version"], wanted, "{row}");
    }

    rig.load_venues(&orca("3", ORCA_SWAP), &[]);
    rig.plugin(&["unload", "meteora-dlmm"]);
    fs::remove_file(rig.path("venues.toml")).unwrap();
    rig.start();
    assert_eq!(rig.next_orca_versions(), ["3"]);
    assert!(rig.report("meteora-dlmm").is_null());

    assert_says(&rig.try_plugin(&["rollback", ORCA]).unwrap(), "orca-whirlpool 2 runs from slot");
    assert_eq!(rig.next_orca_versions(), ["2"]);
    rig.plugin(&["rollback", ORCA]);
    rig.plugin(&["rollback", "meteora-dlmm"]);
    rig.stop();
    rig.start();
    assert_eq!(rig.next_orca_versions(), [BUNDLED]);
    assert_eq!(rig.report("meteora-dlmm")["provenance"], "bundled");
    assert_says(&rig.try_plugin(&["rollback", ORCA]).unwrap_err(), "earlier version");
    rig.assert_all_arrives();
}

#[test]
fn a_new_program_is_subscribed_for_before_its_first_slot() {
    each([Source::Grpc, Source::FilteredBlocks, Source::Helius], |source| {
        let mut rig = Rig::new(source);
        rig.config["without"] = json!([ORCA, "jupiter"]);
        rig.start();
        let pace = rig.provider.pace(Duration::from_millis(40));
        let first = rig.load_venues(&orca("2", ORCA_SWAP), &[])["first_slot"].as_u64().unwrap();
        drop(pace);
        rig.provider.steps(15);
        let mut banks = rig.catch_up();
        banks.retain(|bank| bank.slot >= first);
        rig.file.assert_holds(&banks);
        rig.file.assert_no_gap();
        let orca = Vec::from_iter(rig.file.rows().filter(|row| row["protocol"] == ORCA));
        assert!(orca.iter().all(|row| row["slot"].as_u64() >= Some(first)));
        assert!(orca.iter().any(|row| row["origin"] == "live"));
    });
}

fn hang_up(rig: &mut Rig, answer: &str) {
    let before = rig.daemon().log().matches(answer).count();
    // It writes the config file.
    rig.run_command();
    rig.daemon().signal(Signal::HUP);
    rig.wait_until(answer, |rig| rig.daemon().log().matches(answer).count() > before);
}

#[test]
fn sighup_applies_the_whole_config_or_none_of_it() {
    const DONE: &str = "are in force";
    let mut rig = Rig::new(Source::Blocks);
    let file = rig.write("configured.toml", orca("2", ORCA_SWAP));
    rig.config["plugin"] = json!([{"file": file}]);
    rig.start();
    assert_eq!(rig.next_orca_versions(), ["2"]);

    rig.write("configured.toml", orca("3", ORCA_SWAP));
    let filter = |action| json!({"bundled": "event-filter", "config": {"action": action, "protocols": [ORCA]}});
    rig.config["plugin"] = json!([{"file": file}, filter("lose")]);
    hang_up(&mut rig, "unknown variant `lose`");
    assert_eq!(rig.next_orca_versions(), ["2"]);

    rig.config["plugin"][1] = filter("drop");
    hang_up(&mut rig, DONE);
    assert_eq!(rig.next_orca_versions(), [""; 0]);

    // An entry that has not changed leaves a later load alone.
    rig.load_venues(&orca("4", ORCA_SWAP), &[]);
    rig.config["plugin"] = json!([{"file": file}]);
    hang_up(&mut rig, DONE);
    assert_eq!(rig.next_orca_versions(), ["4"]);

    rig.config["plugin"] = json!([]);
    hang_up(&mut rig, DONE);
    assert_eq!(rig.next_orca_versions(), [BUNDLED]);
    rig.file.assert_no_gap();
}

#[test]
fn a_damaged_store_stops_the_start_and_names_the_way_out() {
    let mut rig = Rig::new(Source::Blocks);
    rig.start();
    rig.load_venues(&orca("2", ORCA_SWAP), &[]);
    rig.stop();
    for file in slotweir_fixtures::files(&rig.path("data/plugins/objects")) {
        if fs::read(&file).unwrap().starts_with(br#"{"name":"orca"#) {
            fs::write(file, "{}").unwrap();
        }
    }
    rig.spawn();
    let (status, log) = rig.exit(false);
    assert!(!status.success());
    assert_says(&log, "is damaged");
    assert_says(&log, "loaded.json");
    fs::remove_file(rig.path("data/plugins/loaded.json")).unwrap();
    rig.start();
    assert_eq!(rig.next_orca_versions(), [BUNDLED]);
}
