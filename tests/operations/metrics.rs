//! The HTTP port, held against what the sinks really got.

use std::{collections::BTreeSet, net::TcpListener};

use crate::{harness::*, support::*};

#[test]
fn counts_agree_with_the_sink_and_first_arrivals_go_to_the_source_that_delivers() {
    let mut rig = Rig::new(Source::Grpc).without_repair();
    rig.add_source(Source::Blocks.on(&rig.provider));
    rig.provider.refuse(Service::Pubsub, true);
    rig.start();
    let port = Port::of(&rig);
    let firsts =
        |source: u8| port.metric("source_first_arrivals_total", &format!("source=\"{source}\""));
    assert!(firsts(0) > 0.0 && firsts(1) == 0.0);
    assert!(port.metric("source_reconnects_total", "source=\"1\"") > 0.0);
    assert_eq!((port.get("/healthz").0, port.get("/readyz").0), (200, 200));

    // With both connected each transaction comes twice, and must count once.
    rig.provider.refuse(Service::Pubsub, false);
    rig.wait_until("both sources", |_| port.metric("source_connected", "") == 2.0);
    let mut at_rest = || {
        rig.provider.steps(20);
        let tip = rig.provider.tip(Level::Processed);
        rig.wait_until("the sink to have all", |rig| {
            rig.file.is_complete_through(tip)
                && port.metric("sink_events_total", "") == rig.file.events.len() as f64
        });
        assert_eq!(port.metric("tip_slot", ""), tip as f64);
        assert_eq!(port.metric("sink_lag_slots", ""), 0.0);
        let signatures = BTreeSet::from_iter(rig.file.rows().map(|row| row["signature"].as_str()));
        (signatures.len() as f64, firsts(0) + firsts(1))
    };
    let (before, after) = (at_rest(), at_rest());
    assert!(after.0 > before.0);
    assert_eq!(after.1 - before.1, after.0 - before.0);
    assert!(port.metric("plugin_busy_seconds_total", "") > 0.0);
    let batches = port.metric("sink_ack_latency_seconds_count", "");
    let mean = port.metric("sink_ack_latency_seconds_sum", "") / batches;
    assert!(mean > 0.0 && mean < PATIENCE.as_secs_f64(), "{mean}");
    assert_eq!(port.metric("sink_ack_latency_seconds_bucket", "+Inf"), batches);

    rig.provider.refuse(Service::Grpc, true);
    let before = firsts(1);
    rig.run_until("the other source to win", |_| firsts(1) > before);
    rig.provider.refuse(Service::Pubsub, true);
    rig.wait_until("it to be unready", |_| {
        port.get("/readyz") == (503, "no source is connected\n".into())
    });
    assert_eq!(port.get("/healthz").0, 200);
}

#[test]
fn a_sink_that_only_spools_lags_and_one_that_sheds_counts_its_drops() {
    each([false, true], |sheds| {
        let mut server = need!(NatsServer::start());
        let mut rig = Rig::new(Source::Grpc);
        let shedding = json!({"shed": true, "queue": "32 KiB", "spool": "0 B"});
        rig.add_nats(&server, if sheds { shedding } else { json!({}) });
        rig.start();
        let (port, nats) = (Port::of(&rig), "sink=\"nats\"");
        rig.wait_until("readiness", |_| port.get("/readyz").0 == 200);
        server.stop();
        rig.run_until("the backlog", |_| {
            let backlog = if sheds { "sink_dropped_events_total" } else { "sink_spool_bytes" };
            port.metric(backlog, nats) > 0.0 && port.metric("sink_lag_slots", nats) > 10.0
        });
        rig.wait_until("a diagnosis", |rig| {
            rig.control(&["status"]).unwrap().contains("The sink nats is down")
        });
        assert_eq!(port.get("/readyz").0, 503);
        assert_eq!(port.metric("sink_dropped_events_total", "sink=\"file\""), 0.0);
        if sheds {
            rig.wait_until("the gaps to own up to each drop", |rig| {
                let status = rig.status();
                let gaps = status["gaps"].as_array().unwrap().iter();
                let dropped: f64 = gaps.filter_map(|gap| gap["dropped"].as_f64()).sum();
                dropped == port.metric("sink_dropped_events_total", nats)
            });
            assert!(port.metric("sink_dropped_events_total", "lane=\"low\"") > 0.0);
            assert!(port.metric("open_gaps", "shed") > 0.0);
        }
        server.restart();
        rig.run_until("it to catch up", |_| port.metric("sink_lag_slots", nats) <= 3.0);
    });
}

#[test]
fn default_daemons_share_a_machine_and_a_named_port_must_be_free() {
    let mut rigs = each([0, 1], |_| {
        let mut rig = Rig::new(Source::Grpc);
        rig.start();
        rig
    });
    let addresses = BTreeSet::from_iter(rigs.iter().map(|rig| rig.status()["listen"].to_string()));
    assert_eq!(addresses.len(), 2);
    assert!(addresses.iter().all(|address| address.starts_with("\"127.0.0.1:")), "{addresses:?}");

    let (rig, holder) = (&mut rigs[0], TcpListener::bind("127.0.0.1:0").unwrap());
    rig.stop();
    let taken = holder.local_addr().unwrap().to_string();
    let (succeeded, text) = finish(rig.run_command().args(["--listen", &taken]));
    assert!(!succeeded && text.contains(&format!("cannot listen on {taken}")), "{text}");
    rig.config["listen"] = json!("off");
    rig.start();
    assert!(rig.status()["listen"].is_null());
}
