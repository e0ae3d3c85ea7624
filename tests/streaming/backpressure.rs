//! Sinks that stop taking events.

use crate::harness::*;

fn small_room() -> Value {
    json!({"queue": "64 KiB", "spool": "128 KiB"})
}

fn has_open_gap(rig: &Rig, reason: &str) -> bool {
    rig.file.open_gaps().any(|gap| gap["reason"] == reason && gap["scope"] == "nats")
}

#[test]
fn a_full_sink_gets_its_own_gap_and_is_refilled_alone() {
    each([Source::Blocks, Source::Grpc], |source| {
        let server = need!(NatsServer::start());
        let mut rig = Rig::new(source);
        let mut nats = rig.add_nats(&server, small_room());
        rig.start();
        server.pause();
        rig.run_until("the sink's gap", |rig| has_open_gap(rig, "sink"));
        let banks = rig.provider.steps(30);
        rig.wait_until("the file to stay current", |rig| {
            rig.file.slots.contains_key(&banks[29].slot)
        });
        server.resume();

        let all = rig.assert_all_arrives();
        rig.assert_arrives_at(&mut nats, &all);
        assert_eq!(
            (rig.file.origins(&banks), nats.origins(&banks)),
            (vec!["live"], vec!["repair"])
        );
        assert!(nats.gaps.values().any(|gap| gap["reason"] == "sink"), "the sink was not told");
        rig.run_until("the gap to close", |_| {
            nats.refresh();
            nats.open_gaps().count() == 0
        });
        assert_eq!(
            rig.file.of_kind("swap").len(),
            rig.file.rows().filter(|row| row["kind"] == "swap").count()
        );
    });
}

#[test]
fn intake_pauses_when_nothing_could_refill_a_full_sink() {
    let server = need!(NatsServer::start());
    let mut rig = Rig::new(Source::Blocks).without_repair();
    let mut nats = rig.add_nats(&server, small_room());
    rig.start();
    server.pause();
    let banks = rig.provider.steps(200);
    rig.wait_until("the pause", |rig| rig.status()["is_paused"] == true);
    assert!(!rig.file.slots.contains_key(&banks[199].slot));
    server.resume();
    let all = rig.assert_all_arrives();
    rig.assert_arrives_at(&mut nats, &all);
    nats.assert_no_gap();
}

#[test]
fn shedding_drops_swaps_before_launches_and_counts_each() {
    let server = need!(NatsServer::start());
    let mut rig = Rig::new(Source::Blocks);
    let mut nats =
        rig.add_nats(&server, json!({"shed": true, "queue": "256 KiB", "spool": "1 MiB"}));
    rig.start();
    server.pause();
    rig.run_until("shedding", |rig| {
        rig.provider.steps(4);
        has_open_gap(rig, "shed")
    });
    let last = rig.provider.steps(40)[39].slot;
    rig.wait_until("the file to stay current", |rig| rig.file.slots.contains_key(&last));
    server.resume();
    let banks = rig.provider.banks();
    rig.file.assert_holds(&banks);
    rig.wait_until("every drop to be counted", |rig| {
        nats.refresh();
        let dropped: u64 = nats.gaps.values().filter_map(|gap| gap["dropped"].as_u64()).sum();
        nats.slots.contains_key(&last)
            && nats.rows().count() + dropped as usize == rig.file.rows().count()
    });

    let shed = |row: &&Event| nats.open_gap_at(row["slot"].as_u64().unwrap()).is_some();
    let launches = |mirror: &Mirror| {
        mirror.rows().filter(shed).filter(|row| row["kind"] == "token_launched").count()
    };
    assert!(launches(&nats) > 0 && launches(&nats) == launches(&rig.file));
    let kept =
        |mirror: &Mirror| Vec::from_iter(mirror.rows().filter(|row| !shed(row)).map(content));
    assert_eq!(differences(&kept(&nats), &kept(&rig.file)), [""; 0], "a drop outside the gap");
    assert!(nats.rows().count() < rig.file.rows().count());
}

#[test]
fn a_full_disk_stops_neither_the_daemon_nor_a_sink_that_needs_no_disk() {
    let server = need!(NatsServer::start());
    let mut rig = Rig::new(Source::Grpc);
    rig.config["sink"][0]["queue"] = json!("64 KiB");
    let mut nats = rig.add_nats(&server, json!({}));
    rig.start();
    rig.daemon().set_disk_full(true);
    let last = rig.provider.steps(60)[59].slot;
    rig.wait_until("NATS to stay current", |_| {
        nats.refresh();
        nats.slots.contains_key(&last)
    });
    assert!(!rig.file.slots.contains_key(&last));
    rig.daemon().set_disk_full(false);
    let banks = rig.assert_all_arrives();
    rig.assert_arrives_at(&mut nats, &banks);
    rig.stop();
}
