//! Sockets that drop, freeze, refuse and go quiet.

use std::{
    thread,
    time::{Duration, Instant},
};

use slotweir_provider::Status;

use crate::harness::*;

fn connections(rig: &Rig, source: Source) -> usize {
    rig.provider.record().connections_to(source.service()).len()
}

fn subscription_requests(rig: &Rig) -> Vec<String> {
    let record = rig.provider.record();
    let calls = record.calls.iter().filter(|call| call.method.ends_with("Subscribe"));
    let calls = calls.map(|call| format!("{} {}", call.method, call.params));
    let requests = record.grpc_requests.iter().map(|request| {
        format!(
            "{:?}",
            (&request.transactions, &request.slots, &request.blocks_meta, request.commitment)
        )
    });
    calls.chain(requests).collect()
}

#[test]
fn every_subscription_is_renewed_after_a_drop_amid_a_slot() {
    each(Source::STREAMS, |source| {
        let mut rig = Rig::new(source);
        rig.start();
        let (before, count) =
            (subscription_requests(&rig), rig.provider.subscriptions(source.service()));
        rig.provider.step_halfway(Level::Confirmed);
        assert_eq!(rig.provider.drop_connections(source.service()), 1);
        rig.wait_until("the subscriptions", |rig| {
            rig.provider.subscriptions(source.service()) == count
        });
        assert_eq!(subscription_requests(&rig)[before.len()..], before[before.len() - count..]);
        rig.provider.step();
        rig.assert_all_arrives();
    });
}

#[test]
fn a_slot_that_was_joined_midway_is_not_taken_for_whole() {
    each([Source::Grpc, Source::Helius], |source| {
        let mut rig = Rig::new(source);
        rig.provider.configure(|options| options.replay_slots = 0);
        rig.start();
        let count = rig.provider.subscriptions(source.service());
        rig.provider.refuse(source.service(), true);
        let joined = rig.provider.step_halfway(Level::Confirmed);
        rig.provider.refuse(source.service(), false);
        rig.wait_until("the subscriptions", |rig| {
            rig.provider.subscriptions(source.service()) == count
        });
        rig.provider.step();
        rig.assert_all_arrives();
        assert!(rig.file.origins(&[joined]).contains(&"repair"));
    });
}

#[test]
fn pings_without_data_and_half_open_sockets_end_in_a_new_connection() {
    each(Source::STREAMS, |source| {
        let mut rig = Rig::new(source);
        rig.provider.configure(|options| options.ping_interval = Duration::from_millis(50));
        rig.config["source"][0]["stall_timeout"] = json!("1s");
        rig.config["source"][0]["ping_interval"] = json!("100ms");
        rig.start();
        for silence in [Provider::mute, Provider::go_half_open] {
            rig.run_until("a stream to silence", |rig| {
                silence(&rig.provider, source.service()) > 0
            });
            let before = connections(&rig, source);
            rig.run_until("a new connection", |rig| connections(rig, source) > before);
            rig.go_live();
        }
        rig.assert_all_arrives();
        assert!(rig.provider.record().pings > 0);
    });
}

#[test]
fn a_client_that_is_cut_for_lagging_resumes_with_no_gap() {
    each(Source::STREAMS, |source| {
        let mut rig = Rig::new(source);
        rig.start();
        let before = connections(&rig, source);
        rig.provider.configure(|options| options.backlog = 0);
        rig.run_until("the cut", |rig| connections(rig, source) > before);
        rig.provider.configure(|options| options.backlog = usize::MAX);
        rig.provider.steps(5);
        rig.assert_all_arrives();
        rig.file.assert_no_gap();
    });
}

#[test]
fn grpc_resumes_by_replay_with_no_rpc() {
    let mut rig = Rig::new(Source::Grpc).without_repair();
    rig.start();
    rig.provider.step_halfway(Level::Confirmed);
    rig.provider.refuse(Service::Grpc, true);
    rig.provider.steps(20);
    rig.provider.refuse(Service::Grpc, false);
    rig.assert_all_arrives();
    assert_eq!(rig.provider.record().calls_to("getBlock").len(), 0);
}

#[test]
fn a_stream_that_ends_cleanly_is_not_the_end_of_the_run() {
    let mut rig = Rig::new(Source::Grpc);
    let last = rig.provider.tip(Level::Processed) + 2000;
    rig.config["to_slot"] = json!(last);
    rig.start();
    let before = connections(&rig, Source::Grpc);
    assert_eq!(rig.provider.end_grpc(&Status::ok("")), 1);
    rig.run_until("a new connection", |rig| connections(rig, Source::Grpc) > before);
    rig.assert_all_arrives();
}

#[test]
fn thirty_seconds_of_refusals_cost_under_ten_attempts() {
    let mut rig = Rig::new(Source::Grpc);
    rig.config["source"] =
        json!([{"url": rig.provider.grpc_url()}, {"url": rig.provider.ws_url()}]);
    rig.start();
    let (services, since) = ([Service::Grpc, Service::Pubsub], Instant::now());
    for service in services {
        rig.provider.refuse(service, true);
    }
    // Time itself is the subject, and a slow machine can only lower the count.
    let window = Duration::from_secs(30);
    thread::sleep(window);
    for service in services {
        let mut attempts = rig.provider.record().connections_to(service);
        attempts.retain(|attempt| attempt.was_refused && attempt.at < since + window);
        assert!((2..10).contains(&attempts.len()), "{service:?}: {} attempts", attempts.len());
    }
}
