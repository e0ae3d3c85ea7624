//! One publisher, and decoders in a consumer group.

use std::{sync::Arc, thread, time::Duration};

use rdkafka::{
    Message, Offset,
    consumer::Consumer,
    producer::{BaseProducer, BaseRecord, Producer},
};
use slotweir_fixtures::repository;

use crate::{
    broker::Broker,
    candles,
    engine::Engine,
    harness::{PATIENCE, wait_until},
    streaming::*,
    support::*,
};

fn publisher(broker: &Broker) -> Rig {
    let mut rig = Rig::new(Source::Grpc);
    add_sink(
        &mut rig,
        json!({"url": broker.url(), "prefix": broker.prefix, "partitions": 4, "kinds": ["raw_transaction"]}),
    );
    rig
}

fn decoder(broker: &Broker, engine: &Engine) -> Decoder {
    Decoder::spawn(&broker.source("group"), json!({"workers": 1, "sink": [{"url": engine.url()}]}))
}

/// Runs the chain a little, and waits until the group has delivered it all.
fn catch_up(rig: &mut Rig, engine: &Engine) -> Vec<Arc<Bank>> {
    rig.provider.steps(5);
    let banks = rig.catch_up();
    let last = banks[banks.len() - 1].slot;
    let complete = format!("slots WHERE status = 'complete' AND slot <= {last}");
    wait_until("the group has delivered every slot", || {
        engine.count(&complete) == banks.len() as u64
    });
    banks
}

/// For each partition, the group's offset and the partition's end.
fn offsets(broker: &Broker) -> Vec<(i64, i64)> {
    let (reader, partitions) =
        (broker.consumer("group"), broker.partitions("transactions.raw", Offset::Invalid));
    let committed = reader.committed_offsets(partitions, PATIENCE).unwrap();
    Vec::from_iter(committed.elements().iter().map(|entry| {
        let (_, end) = reader.fetch_watermarks(entry.topic(), entry.partition(), PATIENCE).unwrap();
        (entry.offset().to_raw().unwrap(), end)
    }))
}

/// Against what the simulated chain knows.
#[track_caller]
fn assert_true_swaps(engine: &Engine, banks: &[Arc<Bank>]) {
    let wanted = Vec::from_iter(banks.iter().flat_map(|bank| true_swaps(bank)));
    let columns =
        Vec::from_iter(wanted[0].as_object().unwrap().keys().map(|name| format!("`{name}`")))
            .join(", ");
    let rows = engine.rows(&format!(
        "SELECT {columns} FROM solana.swaps WHERE slot <= {}",
        banks[banks.len() - 1].slot
    ));
    assert_same(&rows, &wanted, &[]);
}

#[test]
fn killing_a_decoder_or_the_broker_loses_nothing_and_counts_nothing_twice() {
    let (mut broker, engine) = (need!(Broker::get()), need!(Engine::start()));
    let mut rig = publisher(&broker);
    let (survivor, victim) = (decoder(&broker, &engine), decoder(&broker, &engine));
    rig.start();
    wait_until("both decode", || {
        rig.provider.step();
        thread::sleep(Duration::from_millis(200));
        [&survivor, &victim].iter().all(|member| member.status()["complete_through"].is_u64())
    });
    catch_up(&mut rig, &engine);

    // It dies holding records that it has decoded and spooled, and that no sink has.
    let written = offsets(&broker);
    engine.server.pause();
    rig.provider.steps(20);
    let tip = rig.catch_up().last().unwrap().slot;
    wait_until("it has spooled", || {
        let status = victim.status();
        status["complete_through"].as_u64() >= Some(tip)
            && status["sinks"][0]["spooled_bytes"].as_u64() > Some(0)
    });
    // Long enough for two commits, of which neither may pass what the sinks have.
    thread::sleep(Duration::from_millis(1200));
    for ((committed, end), (_, end_before)) in offsets(&broker).into_iter().zip(written) {
        assert!(committed <= end_before && end_before < end);
    }
    drop(victim);
    engine.server.resume();
    catch_up(&mut rig, &engine);

    let newcomer = decoder(&broker, &engine);
    let pace = rig.provider.pace(Duration::from_millis(100));
    wait_until("the newcomer decodes", || newcomer.status()["complete_through"].is_u64());
    broker.node().restart();
    drop(pace);
    let banks = catch_up(&mut rig, &engine);
    assert_true_swaps(&engine, &banks);
    assert_eq!(engine.count("gaps WHERE status = 'open'"), 0);

    let times = [&banks[0], &banks[banks.len() - 1]].map(|bank| bank.time.unwrap() / 5 * 5);
    let mut swaps = Vec::from_iter(rig.file.rows().filter(|row| row["kind"] == "swap"));
    swaps.retain(|swap| (times[0] + 5..times[1]).contains(&swap["block_time"].as_i64().unwrap()));
    swaps.sort_by_key(|swap| {
        ["slot", "tx_index", "ix", "inner", "hop"].map(|name| swap[name].as_u64())
    });
    candles::assert_agree(
        &candles::query(&engine, 5, times[0] + 5, times[1]),
        &candles::reckon(swaps, 5),
    );

    // Leaving hands over all that was read.
    rig.stop();
    let last = rig.file.complete_through;
    for mut member in [newcomer, survivor] {
        wait_until("it has read all", || member.status()["complete_through"].as_u64() == last);
        member.daemon.terminate();
        assert!(member.ends_well());
    }
    offsets(&broker).into_iter().for_each(|(committed, end)| assert_eq!(committed, end));
}

#[test]
fn a_plugin_that_the_publisher_lacks_is_a_gap_until_it_is_loaded_and_replayed() {
    let (broker, engine) = (need!(Broker::get()), need!(Engine::start()));
    let mut rig = publisher(&broker);
    rig.config["without"] = json!(["pumpfun"]);
    let member = decoder(&broker, &engine);
    rig.start();
    rig.provider.steps(20);
    let banks = catch_up(&mut rig, &engine);
    let open = "gaps WHERE status = 'open' AND reason = 'plugin' AND scope = 'pumpfun'";
    assert_eq!(engine.count(open), 4);
    assert_eq!(member.status()["gaps"][0]["scope"], "pumpfun");
    let range = candles::range(1, banks[0].time.unwrap(), banks[banks.len() - 1].time.unwrap());
    let is_priced = || engine.count(&format!("candles{range} WHERE swaps IS NOT NULL")) > 0;
    assert!(!is_priced());

    // The gap is the partition's, and outlives the member that opened it.
    let mut member = member;
    member.daemon.terminate();
    assert!(member.ends_well());
    let _successor = decoder(&broker, &engine);
    let (component, first) =
        (repository().join("plugins/dist/pumpfun.wasm"), banks[0].slot.to_string());
    let pace = rig.provider.pace(Duration::from_millis(100));
    assert!(
        rig.control(&["plugin", "load", component.to_str().unwrap(), "--from-slot", &first])
            .is_some()
    );
    wait_until("the gaps close", || engine.count(open) == 0);
    drop(pace);
    assert_true_swaps(&engine, &catch_up(&mut rig, &engine));
    assert!(is_priced());
}

#[test]
fn at_processed_rollbacks_and_gaps_pass_through_and_rows_get_their_time() {
    let (broker, engine) = (need!(Broker::get()), need!(Engine::start()));
    let mut rig = publisher(&broker);
    rig.config["commitment"] = json!("processed");
    rig.provider.set_lags(2, 6);
    let _member = decoder(&broker, &engine);
    rig.start();
    for (count, fork) in
        [Fork::Abandoned, Fork::Detour, Fork::DuplicateBank].into_iter().enumerate()
    {
        rig.provider.fork(fork);
        rig.run_until("the fork", |rig| rig.provider.abandoned().len() > count);
        rig.catch_up();
    }
    rig.provider.refuse(Service::Rpc, true);
    rig.miss_blocks(Source::Grpc, 5);
    rig.run_until("a gap", |rig| rig.file.open_gaps().count() > 0);
    wait_until("the group tells of it", || {
        engine.count("gaps WHERE status = 'open' AND reason = 'missing'") >= 4
    });
    rig.provider.refuse(Service::Rpc, false);

    let banks = catch_up(&mut rig, &engine);
    assert_true_swaps(&engine, &banks);
    assert!(
        engine.count("rollbacks_log") > 0 && engine.count("swaps_log WHERE block_time IS NULL") > 0
    );
    wait_until("the gap closes", || engine.count("gaps WHERE status = 'open'") == 0);
    for row in engine.rows("SELECT DISTINCT toUInt32(slot) AS at, block_time FROM solana.swaps") {
        if let Some(bank) = banks.iter().find(|bank| row["at"] == bank.slot) {
            assert_eq!(candles::number(&row["block_time"]), bank.time.map(|time| time as f64));
        }
    }
}

#[test]
fn what_a_full_kafka_sink_missed_is_a_gap_of_the_group_alone_and_is_refilled() {
    let (mut broker, engine) = (need!(Broker::get()), need!(Engine::start()));
    let mut rig = publisher(&broker);
    (rig.config["sink"][1]["queue"], rig.config["sink"][1]["spool"]) = (json!("128 KiB"), json!(0));
    rig.config["sink"][0]["kinds"] = json!(["swap", "transaction"]);
    add_sink(&mut rig, json!({"url": format!("{}/direct", engine.url())}));
    rig.start();
    broker.node().pause();
    rig.run_until("a gap", |rig| rig.file.open_gaps().count() > 0);
    broker.node().resume();

    let _member = decoder(&broker, &engine);
    let banks = catch_up(&mut rig, &engine);
    wait_until("the gap closes", || {
        engine.count("gaps WHERE scope = 'publisher-sink' AND status = 'closed'") >= 4
            && engine.count("gaps WHERE status = 'open'") == 0
    });
    assert_true_swaps(&engine, &banks);
    let last = banks[banks.len() - 1].slot;
    let flat = rig.file.rows_across(&banks).filter(|row| row["kind"] == "transaction");
    assert_same(&engine.all(&format!("transactions WHERE slot <= {last}")), flat, NOT_CONTENT);
    assert!(engine.count("transactions WHERE origin = 'repair'") > 0);
    assert!(rig.file.of_kind("route").is_empty() && engine.count("routes") > 0);
    assert!(engine.rows("SELECT id FROM direct.gaps_log WHERE scope LIKE 'kafka%'").is_empty());
}

#[test]
fn a_name_that_is_not_utf8_arrives_as_text_and_a_broken_record_is_a_gap() {
    let (broker, engine) = (need!(Broker::get()), need!(Engine::start()));
    let mut rig = publisher(&broker);
    rig.start();
    rig.run_until("a launch", |rig| !rig.file.of_kind("token_launched").is_empty());
    let banks = rig.catch_up();
    rig.stop();
    let launch = rig.file.of_kind("token_launched")[0];
    let name = launch["name"].as_str().unwrap();
    let hostile = [&b"\"\n\0\xff'"[..], &name.as_bytes()[5..]].concat();

    // The topic is copied with that name changed, and with a record of rubbish.
    let (copy, producer): (_, BaseProducer) =
        (broker.topic("copy"), broker.client().create().unwrap());
    let send = |payload: &[u8]| {
        producer
            .send(BaseRecord::<(), _>::to(&copy).payload(payload))
            .map_err(|(error, _)| error)
            .unwrap()
    };
    let records = broker.records("transactions.raw");
    let home = records
        .iter()
        .find(|record| record.key() == launch["signature"].as_str().map(str::as_bytes))
        .unwrap()
        .partition();
    for record in records.iter().filter(|record| record.partition() == home) {
        let mut payload = record.payload().unwrap().to_vec();
        let places = Vec::from_iter(memchr::memmem::find_iter(&payload, name));
        if !places.is_empty() {
            send(b"\xff\xff");
        }
        places.into_iter().for_each(|at| payload[at..at + name.len()].copy_from_slice(&hostile));
        send(&payload);
    }
    producer.flush(PATIENCE).unwrap();

    let kafka = json!({"url": broker.url(), "prefix": broker.topic("out"), "kinds": ["token_launched", "raw_transaction"]});
    let config =
        json!({"to_slot": banks[banks.len() - 1].slot, "sink": [{"url": engine.url()}, kafka]});
    let mut member = Decoder::spawn(&format!("{}/{copy}?group={copy}", broker.url()), config);
    assert!(!member.ends_well() && member.daemon.log().contains("gaps stay open"));
    let text = String::from_utf8_lossy(&hostile);
    for rows in [engine.all("launches"), broker.events("out.launches")] {
        assert_eq!(rows.iter().find(|row| row["id"] == launch["id"]).unwrap()["name"], *text);
    }
    assert!(
        engine.count(&format!(
            "gaps WHERE scope = 'topic' AND {} BETWEEN from_slot AND to_slot",
            launch["slot"]
        )) > 0
    );
    assert!(
        !broker.topics().contains_key("out.transactions.raw"),
        "a member published what it read"
    );
}
