//! An undisturbed stream from each kind of source, and from several.

use std::{collections::BTreeSet, fs};

use crate::harness::*;

fn position(row: &Event) -> [Option<u64>; 4] {
    ["slot", "tx_index", "ix", "inner"].map(|field| row[field].as_u64())
}

#[test]
fn every_source_gives_the_same_rows_for_every_transaction_version() {
    let contents = each(Source::ALL, |source| {
        let mut rig = Rig::new(source);
        rig.start();
        rig.provider.steps(30);
        let banks = rig.assert_all_arrives();
        rig.file.assert_no_gap();

        let live = rig.file.rows().filter(|row| row["origin"] == "live");
        let live = BTreeSet::from_iter(live.map(|row| row["signature"].as_str().unwrap()));
        let entries = banks.iter().flat_map(|bank| &bank.entries);
        let entries = entries.filter(|entry| live.contains(&*entry.signature.to_string()));
        let versions = BTreeSet::from_iter(entries.map(|entry| entry.version));
        assert_eq!(versions, [None, Some(0), Some(1)].into());
        assert!(
            rig.file
                .rows()
                .all(|row| row["block_time"].is_i64() && row["commitment"] == "confirmed")
        );
        Vec::from_iter(rig.file.rows_across(&banks[..33]).map(content))
    });
    for other in &contents[1..] {
        assert_eq!(differences(other, &contents[0]), [""; 0]);
    }
}

#[test]
fn a_marked_slots_rows_leave_in_chain_order_and_then_its_slot_event() {
    let cases = [
        (Source::Blocks, "confirmed"),
        (Source::Polling, "confirmed"),
        (Source::Grpc, "confirmed"),
        (Source::Grpc, "finalized"),
        (Source::Blocks, "finalized"),
    ];
    each(cases, |(source, commitment)| {
        let mut rig = Rig::new(source);
        rig.config["commitment"] = json!(commitment);
        rig.provider.set_lags(1, 4);
        rig.start();
        let banks = rig.provider.steps(30);
        rig.assert_all_arrives();

        let slots = banks[0].slot..=banks[29].slot;
        let is_wanted = |event: &&Event| slots.contains(&event["slot"].as_u64().unwrap());
        let events = Vec::from_iter(rig.file.events.iter().filter(is_wanted));
        let order =
            |event: &&Event| (event["slot"].as_u64(), event["kind"] == "slot", position(event));
        assert!(events.iter().is_sorted_by_key(order), "{events:#?}");
        for event in events.iter().filter(|event| event["kind"] == "slot") {
            assert_eq!(event["complete_through"], event["slot"]);
        }
        let level = if commitment == "finalized" { Level::Finalized } else { Level::Confirmed };
        let tip = rig.provider.tip(level);
        rig.wait_until("the tip", |rig| rig.file.is_complete_through(tip));
        assert!(rig.file.events.iter().all(|event| event["slot"].as_u64() <= Some(tip)));
    });
}

#[test]
fn a_slot_is_not_closed_by_a_block_meta_that_comes_first() {
    let mut rig = Rig::new(Source::Grpc);
    rig.provider.configure(|options| options.early_block_meta = true);
    rig.start();
    let banks = rig.provider.steps(10);
    rig.assert_all_arrives();
    assert_eq!(rig.file.origins(&banks), ["live"]);
}

#[test]
fn of_several_sources_the_first_wins_and_any_may_die() {
    let mut rig = Rig::new(Source::Grpc).without_repair();
    let other = rig.provider.peer(Options::default());
    rig.add_source(Source::Blocks.on(&other));
    rig.start();
    for (dies_on_other, service) in [(false, Service::Grpc), (true, Service::Pubsub)] {
        rig.run_until("both sources", |rig| {
            rig.provider.subscriptions(Service::Grpc) > 0
                && other.subscriptions(Service::Pubsub) > 0
        });
        rig.provider.steps(10);
        rig.catch_up();
        rig.provider.step_halfway(Level::Confirmed);
        if dies_on_other { &other } else { &rig.provider }.refuse(service, true);
        rig.provider.steps(10);
        rig.assert_all_arrives();
        if dies_on_other { &other } else { &rig.provider }.refuse(service, false);
    }
    rig.file.assert_no_gap();
    let ids = BTreeSet::from_iter(rig.file.events.iter().map(|event| event["id"].as_str()));
    assert_eq!(ids.len(), rig.file.events.len(), "an event came twice");
}

#[test]
fn a_silent_source_does_not_hold_back_another() {
    let mut rig = Rig::new(Source::Grpc).without_repair();
    rig.add_source(Source::Blocks.on(&rig.provider));
    rig.config["source"][0]["stall_timeout"] = json!("1h");
    rig.start();
    rig.run_until("both sources", |rig| {
        rig.provider.subscriptions(Service::Grpc) * rig.provider.subscriptions(Service::Pubsub) > 0
    });
    rig.provider.step_halfway(Level::Confirmed);
    rig.provider.go_half_open(Service::Grpc);
    rig.provider.steps(10);
    rig.assert_all_arrives();
    rig.file.assert_no_gap();
}

#[test]
fn tokens_reach_the_server_over_tls_and_nothing_else() {
    const TOKEN: &str = "hunter2hunter2";
    each([Source::Grpc, Source::Helius], |source| {
        let options = Options { tls: true, token: Some(TOKEN.to_owned()), ..Options::default() };
        let mut rig = Rig::with(Provider::start(chain(1), options), source);
        let table = &mut rig.config["source"][0];
        table["ca_file"] = json!(rig.provider.certificate());
        if source == Source::Grpc {
            (table["token"], table["compression"]) = (json!(TOKEN), json!("zstd"));
        } else {
            table["url"] = json!(format!("{}/?api-key={TOKEN}", rig.provider.helius_url()));
        }
        rig.config["rpc"]["url"] = json!(format!("{}/{TOKEN}", rig.provider.rpc_url()));
        rig.config["rpc"]["ca_file"] = json!(rig.provider.certificate());
        rig.start();
        rig.provider.fail_rpc(None, RpcFault::Status(502), 5);
        rig.miss_blocks(source, 5);
        rig.assert_all_arrives();

        let events = fs::read_to_string(rig.path("events.jsonl")).unwrap();
        let shown = [rig.daemon().log(), rig.status().to_string(), events].concat();
        assert!(shown.contains("127.0.0.1") && !shown.contains(TOKEN));
    });
}

#[test]
fn a_recorded_stream_decodes_to_the_same_swaps() {
    each([(Source::Grpc, "capture.bin"), (Source::Blocks, "capture.jsonl")], |(source, name)| {
        let mut rig = Rig::new(source);
        let (url, capture) = (rig.config["source"][0]["url"].clone(), rig.path(name));
        let mut command = slotweir();
        command.args(["record", "--source", url.as_str().unwrap(), "--out"]).arg(&capture);
        let mut recorder = Daemon::spawn(&mut command);
        rig.wait_until("a subscription", |rig| {
            assert_eq!(recorder.exit_status(), None, "{}", recorder.log());
            rig.provider.subscriptions(source.service()) > 0
        });
        let banks = rig.provider.steps(10);
        let decode = || {
            let output = slotweir().arg("decode").arg(&capture).output().unwrap();
            let path = capture.with_extension("decoded");
            fs::write(&path, &output.stdout).unwrap();
            let mut mirror = Mirror::new(Tap::File { path, offset: 0 });
            mirror.refresh();
            (output.status, mirror)
        };
        let later = rig.provider.steps(200)[0].slot;
        rig.wait_until("the capture", |_| !decode().1.rows_in(later).is_empty());
        recorder.terminate();
        rig.wait_until("the recorder to end", |_| recorder.exit_status().is_some());
        assert!(recorder.exit_status().unwrap().success(), "{}", recorder.log());

        let (status, decoded) = decode();
        assert!(status.success());
        let wanted = Vec::from_iter(banks.iter().flat_map(|bank| true_swaps(bank)));
        assert_eq!(differences(&decoded.swaps(&banks), &wanted), [""; 0]);
    });
}
