//! Stopping, crashing and starting again.

use std::fs;

use slotweir_fixtures::servers::RedisServer;

use crate::harness::*;

#[test]
fn sigterm_drains_a_slow_sink_and_exits_0() {
    let server = need!(NatsServer::start());
    let mut rig = Rig::new(Source::Blocks);
    let mut nats = rig.add_nats(&server, json!({}));
    rig.start();
    let banks = rig.catch_up();
    rig.assert_arrives_at(&mut nats, &banks);
    server.pause();
    rig.provider.steps(100);
    let banks = rig.assert_all_arrives();
    rig.daemon().terminate();
    server.resume();
    let (status, log) = rig.exit(false);
    assert!(status.success(), "{status}\n{log}");
    nats.refresh();
    nats.assert_holds(&banks);
}

#[test]
fn a_clean_restart_resumes_at_the_checkpoint_and_repeats_nothing() {
    each([Source::Blocks, Source::Grpc, Source::Polling], |source| {
        let mut rig = Rig::new(source);
        rig.start();
        let tip = rig.provider.steps(10)[9].slot;
        rig.wait_until("the tip", |rig| rig.file.is_complete_through(tip));
        rig.stop();
        rig.provider.steps(20);
        rig.start();
        rig.assert_all_arrives();
        assert_eq!(
            rig.file.of_kind("swap").len(),
            rig.file.rows().filter(|row| row["kind"] == "swap").count()
        );
    });
}

#[test]
fn a_crash_amid_a_slot_loses_none_of_it() {
    each(Source::ALL, |source| {
        let mut rig = Rig::new(source);
        rig.provider.configure(|options| options.early_block_meta = true);
        rig.start();
        rig.provider.step_halfway(Level::Confirmed);
        rig.kill();
        rig.provider.steps(10);
        rig.spawn();
        rig.assert_all_arrives();
    });
}

#[test]
fn with_no_first_slot_given_a_crash_still_resumes_where_the_run_began() {
    let mut rig = Rig::new(Source::Blocks);
    rig.config.as_object_mut().unwrap().remove("from_slot");
    rig.spawn();
    rig.run_until("the first event", |rig| !rig.file.slots.is_empty());
    rig.kill();
    rig.provider.steps(10);
    rig.spawn();
    rig.assert_all_arrives();
}

#[test]
fn a_gap_reported_just_before_a_crash_is_closed_after_it() {
    let mut rig = Rig::new(Source::Blocks);
    rig.start();
    rig.provider.fail_rpc(Some("getBlock"), RpcFault::Status(503), 100_000);
    let missed = rig.miss_blocks(Source::Blocks, 5);
    rig.run_until("a gap", |rig| rig.file.open_gap_at(missed[0].slot).is_some());
    rig.kill();
    rig.provider.heal_rpc();
    rig.spawn();
    rig.assert_all_arrives();
    rig.wait_until("the gap to close", |rig| rig.file.open_gaps().count() == 0);
}

#[test]
fn a_gap_reported_on_a_full_disk_is_closed_after_a_crash() {
    let server = need!(NatsServer::start());
    let mut rig = Rig::new(Source::Blocks);
    let mut nats = rig.add_nats(&server, json!({}));
    rig.start();
    rig.daemon().set_disk_full(true);
    rig.provider.fail_rpc(Some("getBlock"), RpcFault::Status(503), 100_000);
    let missed = rig.miss_blocks(Source::Blocks, 5);
    rig.run_until("a gap", |_| {
        nats.refresh();
        nats.open_gap_at(missed[0].slot).is_some()
    });
    rig.kill();
    rig.provider.heal_rpc();
    rig.spawn();
    rig.assert_all_arrives();
    rig.wait_until("the gap to close", |_| {
        nats.refresh();
        nats.open_gaps().count() == 0
    });
    rig.stop();
    let mut files = fs::read_dir(rig.path("data")).unwrap().map(|file| file.unwrap().file_name());
    assert!(!files.any(|name| name.to_str().unwrap().starts_with("gap")));
}

#[test]
fn what_was_spooled_is_delivered_after_a_restart_with_no_refetch() {
    let mut server = need!(NatsServer::start());
    let mut rig = Rig::new(Source::Blocks);
    let mut nats = rig.add_nats(&server, json!({}));
    rig.start();
    server.stop();
    rig.provider.steps(50);
    let banks = rig.assert_all_arrives();
    rig.stop();
    rig.provider.forget_before(u64::MAX);
    server.restart();
    rig.spawn();
    rig.assert_arrives_at(&mut nats, &banks);
}

#[test]
fn a_second_daemon_cannot_take_the_data_dir() {
    let mut rig = Rig::new(Source::Blocks);
    rig.start();
    let mut second = Daemon::spawn(&mut rig.run_command());
    rig.run_until("the second to end", |_| second.exit_status().is_some());
    assert!(!second.exit_status().unwrap().success());
    assert!(second.log().contains(rig.path("data").to_str().unwrap()), "{}", second.log());
    rig.assert_all_arrives();
    rig.status();
}

#[test]
fn a_checkpoint_in_redis_outlives_the_data_dir_and_counts_nothing_spooled() {
    let (redis, mut server) = (need!(RedisServer::start()), need!(NatsServer::start()));
    let mut rig = Rig::new(Source::Blocks);
    rig.config["checkpoint"] = json!({"redis": redis.url()});
    let mut nats = rig.add_nats(&server, json!({}));
    rig.start();
    rig.provider.steps(20);
    let early = rig.catch_up();
    rig.assert_arrives_at(&mut nats, &early);
    // Only a stop makes sure that the checkpoint has got this far.
    rig.stop();
    rig.start();

    server.stop();
    rig.provider.steps(50);
    rig.catch_up();
    rig.stop();
    fs::remove_dir_all(rig.path("data")).unwrap();
    // Were `from_slot` to win over the checkpoint, its blocks would now be a gap.
    rig.provider.configure(|options| options.first_available = early[10].slot);
    server.restart();
    rig.spawn();
    let banks = rig.assert_all_arrives();
    rig.assert_arrives_at(&mut nats, &banks);
}

#[test]
fn the_stream_goes_on_while_redis_is_down() {
    let mut redis = need!(RedisServer::start());
    let mut rig = Rig::new(Source::Blocks);
    rig.config["checkpoint"] = json!({"redis": redis.url()});
    rig.start();
    redis.stop();
    rig.provider.steps(30);
    let early = rig.assert_all_arrives();
    redis.restart();
    rig.stop();
    rig.provider.configure(|options| options.first_available = early[early.len() - 1].slot);
    rig.start();
    rig.assert_all_arrives();
    rig.file.assert_no_gap();
}
