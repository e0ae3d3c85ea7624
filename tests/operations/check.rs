//! `check` tries what `run` would use, and leaves no trace.

use slotweir_fixtures::servers::RedisServer;

use crate::{harness::*, support::*};

#[test]
fn it_tries_each_endpoint_writes_nothing_and_names_those_that_fail() {
    let (mut nats, redis) = (need!(NatsServer::start()), need!(RedisServer::start()));
    let mut rig = Rig::new(Source::Grpc);
    rig.add_source(Source::Blocks.on(&rig.provider));
    rig.add_nats(&nats, json!({}));
    rig.config["checkpoint"] = json!({"redis": redis.url()});
    let _pace = rig.provider.pace(std::time::Duration::from_millis(100));
    let text = succeed(&mut with_config(&rig, &["check"]));
    assert_eq!(text.lines().filter(|line| line.starts_with("ok ")).count(), 6, "{text}");
    assert!(text.contains("RPC calls a day: none"), "{text}");
    assert!(!rig.path("data").exists() && !rig.path("events.jsonl").exists());

    nats.stop();
    rig.provider.refuse(Service::Grpc, true);
    succeed(&mut with_config(&rig, &["check", "--offline"]));
    let (succeeded, text) = finish(&mut with_config(&rig, &["check"]));
    let failed = Vec::from_iter(
        text.lines().filter_map(|line| line.strip_prefix("FAILED  ")?.split(':').next()),
    );
    assert!(!succeeded && failed == ["source grpc+http", "sink nats"], "{text}");
}

#[test]
fn its_estimate_of_calls_for_each_slot_is_what_the_daemon_makes() {
    const SLOTS_A_DAY: f64 = 216_000.0;
    let mut rig = Rig::with(Provider::start(only_swaps(), Options::default()), Source::Helius);
    let text = succeed(&mut with_config(&rig, &["check", "--offline"]));
    let estimate: f64 =
        text.split("up to ").nth(1).unwrap().split(' ').next().unwrap().parse().unwrap();
    assert_eq!(estimate, 2.0 * SLOTS_A_DAY);

    rig.start();
    let port = Port::of(&rig);
    let measure = |rig: &Rig| {
        (port.metric("rpc_calls_total", "\"getBlock\""), rig.provider.banks().len() as f64)
    };
    let before = measure(&rig);
    for _ in 0..10 {
        rig.catch_up();
        rig.provider.step();
    }
    let after = measure(&rig);
    let each = (after.0 - before.0) / (after.1 - before.1);
    assert!((0.5..=1.25 * estimate / SLOTS_A_DAY).contains(&each), "{each} calls a block");
}
