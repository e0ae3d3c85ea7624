//! Figures, not checks. Run them one at a time, with `SLOTWEIR_BIN` naming a release build:
//! `cargo test -p slotweir --test warehouse bench_ -- --ignored --nocapture --test-threads 1`

use std::{
    thread,
    time::{Duration, Instant},
};

use rdkafka::{
    Message, Offset,
    consumer::Consumer,
    producer::{BaseRecord, DefaultProducerContext, ThreadedProducer},
};
use slotweir_support::unix_micros;

use crate::{
    broker::Broker,
    candles::number,
    engine::Engine,
    harness::{Driver, wait_until},
    streaming::*,
    support::*,
};

const BLOCK_TRANSACTIONS: usize = 25;
/// With that, 5,000 transactions a second.
const BLOCK_INTERVAL: Duration = Duration::from_millis(5);
const WARM_UP: Duration = Duration::from_secs(3);
const MEASURED: Duration = Duration::from_secs(4);

fn report(what: &str, mut micros: Vec<u64>) {
    micros.sort_unstable();
    let at = |share: f64| micros[((micros.len() - 1) as f64 * share) as usize] as f64 / 1000.0;
    println!("{what}: median {:.2} ms, p99 {:.2} ms, of {}", at(0.5), at(0.99), micros.len());
}

/// `emit` makes one block. `look` gives the `received_at` of each swap that has become readable
/// since its last call.
fn measure_latency(what: &str, emit: impl Fn() + Sync, mut look: impl FnMut() -> Vec<u64>) {
    let start = Instant::now();
    let (mut delays, measured_from) = (Vec::new(), unix_micros() + WARM_UP.as_micros() as u64);
    let blocks = thread::scope(|scope| {
        let chain = scope.spawn(|| {
            let mut blocks = 0;
            while start.elapsed() < WARM_UP + MEASURED {
                thread::sleep((BLOCK_INTERVAL * blocks).saturating_sub(start.elapsed()));
                emit();
                blocks += 1;
            }
            blocks
        });
        // What is slow to arrive must be counted too.
        let mut last_news = Instant::now();
        while !chain.is_finished() || last_news.elapsed() < Duration::from_millis(500) {
            let (arrived, now) = (look(), unix_micros());
            last_news = if arrived.is_empty() { last_news } else { Instant::now() };
            delays.extend(arrived.into_iter().filter(|at| *at >= measured_from).map(|at| now - at));
        }
        chain.join().unwrap()
    });
    let rate = f64::from(blocks) * BLOCK_TRANSACTIONS as f64 / (WARM_UP + MEASURED).as_secs_f64();
    report(&format!("{what}, at {rate:.0} transactions a second"), delays);
}

fn stepping(provider: &Provider) -> impl Fn() + Sync {
    || provider.forget_before(provider.step().slot.saturating_sub(200))
}

/// Each record ends with its `received_at`.
fn consuming(broker: &Broker, topic: &str) -> impl FnMut() -> Vec<u64> + use<> {
    let consumer = broker.consumer(topic);
    consumer.assign(&broker.partitions(topic, Offset::End)).unwrap();
    move || {
        let Some(Ok(record)) = consumer.poll(Duration::from_millis(50)) else { return Vec::new() };
        let digits = record.payload().unwrap().rsplit(|byte| *byte == b':').next().unwrap();
        vec![str::from_utf8(&digits[..digits.len() - 1]).unwrap().parse().unwrap()]
    }
}

fn streaming_to(sink: Value) -> Rig {
    let mut rig = Rig::with(dex_chain(BLOCK_TRANSACTIONS), Source::Grpc).without_repair();
    (rig.config["commitment"], rig.config["sink"]) = (json!("processed"), json!([sink]));
    rig.spawn();
    rig.wait_until("a subscription", |rig| rig.provider.subscriptions(Service::Grpc) > 0);
    rig.wait_until("the sink", |rig| {
        rig.control(&["status"]).is_some() && rig.status()["sinks"][0]["connected"] == true
    });
    rig
}

#[test]
#[ignore = "a benchmark"]
fn bench_socket_to_kafka_consumer() {
    let broker = need!(Broker::get());
    for (name, kinds) in [("swaps", &["swap"][..]), ("swaps-and-raw", &["swap", "raw_transaction"])]
    {
        let options = json!({"linger.ms": 0});
        let mut rig = streaming_to(
            json!({"url": broker.url(), "prefix": broker.topic(name), "kinds": kinds, "options": options}),
        );
        let look = consuming(&broker, &format!("{name}.swaps"));
        measure_latency(
            &format!("socket to Kafka consumer ({name})"),
            stepping(&rig.provider),
            look,
        );
        rig.kill();
    }

    // What the broker and its clients take by themselves, for records of a swap's size.
    let mut config = broker.client();
    config
        .set("enable.idempotence", "true")
        .set("linger.ms", "0")
        .set("socket.nagle.disable", "true");
    let producer: ThreadedProducer<DefaultProducerContext> = config.create().unwrap();
    let (topic, filler) = (broker.topic("swaps.swaps"), "x".repeat(900));
    let emit = || {
        for _ in 0..BLOCK_TRANSACTIONS {
            let payload = format!("{filler}:{}}}", unix_micros());
            assert!(producer.send(BaseRecord::<(), _>::to(&topic).payload(&payload)).is_ok());
        }
    };
    measure_latency("a bare producer to Kafka consumer", emit, consuming(&broker, "swaps.swaps"));
}

#[test]
#[ignore = "a benchmark"]
fn bench_socket_to_queryable_row() {
    for flush in ["100ms", "50ms"] {
        measure_row_latency(&need!(Engine::start()), flush);
    }
}

fn measure_row_latency(engine: &Engine, flush: &str) {
    let mut rig = streaming_to(json!({"url": engine.url(), "kinds": ["swap"], "flush": flush}));
    let (mut newest, mut slot) = (0, 0);
    measure_latency(
        &format!("socket to a row in swaps_log, polled (flush {flush})"),
        stepping(&rig.provider),
        || {
            let rows = engine.rows(&format!(
            "SELECT groupArray(received_at) AS times, max(slot) AS last FROM solana.swaps_log WHERE slot >= {slot} AND received_at > {newest}"
        ));
            let times = Vec::from_iter(
                rows[0]["times"].as_array().unwrap().iter().map(|at| number(at).unwrap() as u64),
            );
            newest = times.iter().copied().fold(newest, u64::max);
            slot = slot.max(number(&rows[0]["last"]).unwrap() as u64);
            thread::sleep(Duration::from_millis(3));
            times
        },
    );
    rig.kill();
}

/// A decoder reads a full topic into each sink in turn, so each figure is of the whole pipeline.
#[test]
#[ignore = "a benchmark"]
fn bench_events_a_second_for_each_sink() {
    let (broker, engine, nats) =
        (need!(Broker::get()), need!(Engine::start()), need!(NatsServer::start()));
    let mut rig = Rig::with(dex_chain(1000), Source::Grpc);
    let banks =
        [rig.provider.banks(), rig.provider.steps(setting("BLOCKS").unwrap_or(60))].concat();
    let (last, swaps) =
        (banks[banks.len() - 1].slot, banks.iter().map(|bank| bank.swaps().count()).sum::<usize>());
    rig.config["to_slot"] = json!(last);
    rig.config["sink"] =
        json!([{"url": broker.url(), "prefix": broker.prefix, "kinds": ["raw_transaction"]}]);
    let mut publisher = Daemon::spawn(&mut rig.run_command());
    wait_until("all is published", || publisher.exit_status().is_some());
    assert!(publisher.exit_status().unwrap().success(), "{}", publisher.log());

    let file = format!("file:{}", rig.path("swaps.jsonl").display());
    let kafka = json!({"url": broker.url(), "prefix": broker.topic("out")});
    for mut sink in [
        json!({"url": "stdout"}),
        json!({"url": file}),
        json!({"url": format!("parquet:{}", rig.path("tables").display())}),
        json!({"url": nats.url()}),
        kafka,
        json!({"url": engine.url()}),
    ] {
        let name = sink["url"].as_str().unwrap().split([':', '+']).next().unwrap().to_owned();
        sink["kinds"] = json!(["swap"]);
        let mut member =
            Decoder::spawn(&broker.source(&name), json!({"to_slot": last, "sink": [sink]}));
        wait_until("it reads", || member.daemon.log().contains("assigned"));
        let start = Instant::now();
        assert!(member.ends_well());
        println!(
            "Kafka to {name}: {:.0} swaps a second, of {swaps}",
            swaps as f64 / start.elapsed().as_secs_f64()
        );
    }
}

#[test]
#[ignore = "a benchmark"]
fn bench_slot_range_query_on_ten_million_rows() {
    let engine = need!(Engine::start());
    let driver = Driver::open(&engine.url(), "");
    wait_until("the schema is made", || driver.status().connected);
    engine.rows(
        "INSERT INTO solana.transactions_log (slot, block_time, program_id, signature, id, fee, commitment) \
         SELECT 400000000 + intDiv(number, 500), 1790000000 + intDiv(number, 1250), concat('program', toString(number % 14)), \
         hex(sipHash128(number)) AS signature, signature, 5000 + number % 1000, 'confirmed' FROM numbers(10000000)",
    );
    for table in ["transactions_log", "program_transactions"] {
        let times = (0..50).map(|round| {
            let (first, start) = (400_000_000 + round * 397, Instant::now());
            let rows = engine.rows(&format!(
                "SELECT count() AS n, sum(fee) FROM solana.{table} WHERE slot BETWEEN {first} AND {first} + 99 AND program_id = 'program3'"
            ));
            assert!(number(&rows[0]["n"]) > Some(3500.0));
            start.elapsed().as_micros() as u64
        });
        report(&format!("100 slots of one program in {table}, over HTTP"), times.collect());
    }
}
