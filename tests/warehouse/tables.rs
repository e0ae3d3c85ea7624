//! The ClickHouse sink: its tables, retries and faults.

use std::time::Duration;

use slotweir_events::{Format, Kinds, samples};
use tempfile::TempDir;

use crate::{
    broker::{Broker, LOGIN},
    conformance,
    engine::Engine,
    harness::{Driver, line_of_row, wait_until},
    streaming::*,
    support::*,
};

pub struct ClickHouseRig(Engine);

impl conformance::Rig for ClickHouseRig {
    fn start() -> Option<Self> {
        Engine::start().map(Self)
    }

    fn open(&self, options: &str) -> Driver {
        Driver::open(&self.0.url(), options)
    }

    fn stall(&mut self) {
        self.0.server.pause();
    }

    fn resume(&mut self) {
        self.0.server.resume();
    }

    /// A table has no order of arrival, and each event's slot is its number.
    fn received(&mut self) -> Vec<String> {
        let rows =
            self.0.rows("SELECT toUInt32(slot) AS at, data FROM solana.custom_log ORDER BY slot");
        let line =
            |row: &Value| line_of_row(row["at"].as_u64().unwrap(), row["data"].as_str().unwrap());
        rows.iter().map(line).collect()
    }
}

fn logs(engine: &Engine) -> Vec<String> {
    let tables = engine
        .rows("SELECT name FROM system.tables WHERE database = 'solana' AND name LIKE '%_log'");
    tables.iter().map(|table| table["name"].as_str().unwrap().to_owned()).collect()
}

/// Every row of every table, as the event that it came from.
fn stored(engine: &Engine) -> Vec<Value> {
    let mut rows = Vec::from_iter(logs(engine).iter().flat_map(|table| engine.all(table)));
    for row in &mut rows {
        let filed = if row["block_time"].is_null() { "1790000001" } else { "1790000000" };
        assert_eq!(plain(&row["time"], &[]), filed);
        if let Some(text) = row["data"].as_str() {
            row["data"] = serde_json::from_str(text).unwrap();
        }
    }
    let programs = rows.iter().filter(|row| row["program_id"].is_string());
    let programs = Vec::from_iter(
        programs.map(|row| (row["program_id"].clone(), row["plugin_programs"].clone())),
    );
    assert_eq!(json!([programs[0].0, programs[1].0]), programs[0].1);
    rows.retain(|row| row["program_id"] != programs[1].0);
    rows
}

fn assert_holds_the_samples(engine: &Engine) {
    let sent = parse_lines(samples(Format::Json, Kinds::COMMON).payloads());
    assert_same(&stored(engine), &sent, &["kind", "time", "program_id"]);
}

fn statements(arguments: &[&str]) -> Vec<String> {
    let script = String::from_utf8(stdout_of(&[&["schema"], arguments].concat())).unwrap();
    script.split_terminator(";\n").map(str::to_owned).collect()
}

#[test]
fn every_kind_arrives_as_its_json_over_tls_with_a_password_and_compression() {
    let (engine, folder) = (need!(Engine::start()), TempDir::new().unwrap());
    let url = |login| format!("clickhouse+https://{login}@127.0.0.1:{}", engine.secure_port);
    let options = format!("compression = 'lz4'\n{}", trust(&folder));
    let mut driver = Driver::open(&url(LOGIN), &options);
    deliver(&mut driver, samples(Format::RowBinary, Kinds::COMMON));
    // As when the answer to an insert is lost.
    engine.rows("SYSTEM STOP MERGES");
    deliver(&mut driver, samples(Format::RowBinary, Kinds::COMMON));
    assert_holds_the_samples(&engine);
    let layout = engine.rows(
        "SELECT sorting_key, partition_key FROM system.tables WHERE name = 'transactions_log'",
    );
    assert_eq!(
        layout,
        [json!({"sorting_key": "slot, program_id, signature", "partition_key": "toDate(time)"})]
    );
    assert_eq!((engine.count("transactions"), engine.count("program_transactions")), (1, 2));
    assert!(
        engine.rows("SELECT name FROM system.tables WHERE engine_full LIKE '% TTL %'").is_empty()
    );

    let refused = Driver::open(&url("writer:hunter2"), &options);
    refused.wait_error("Authentication failed");
    assert!(!format!("{:?}", refused.status()).contains("hunter2"));
    Driver::open(&url(LOGIN), "").wait_error("certificate");
}

#[test]
fn a_crash_of_the_server_loses_nothing_and_a_foreign_table_is_left_alone() {
    let mut engine = need!(Engine::start());
    let mut driver = Driver::open(&engine.url(), "retention = '30d'");
    driver.send(5, &[10; 4]);
    driver.wait_acknowledged();
    driver.send(5, &[10; 4]);
    engine.server.stop();
    driver.send(5, &[10; 4]);
    driver.wait_error("clickhouse+http://127.0.0.1");
    engine.server.restart();
    driver.wait_acknowledged();
    assert_eq!(engine.count("custom"), 60);
    assert_eq!(
        engine.rows("SELECT name FROM system.tables WHERE engine_full LIKE '% TTL %'").len(),
        12
    );

    engine.rows("CREATE DATABASE other");
    engine.rows("CREATE TABLE other.swaps_log (mine UInt8) ENGINE = Log");
    Driver::open(&format!("{}/other", engine.url()), "").wait_error("swaps_log is not marked");
}

#[test]
fn neither_a_full_queue_nor_the_end_waits_for_the_next_flush() {
    let engine = need!(Engine::start());
    let mut driver = Driver::open(&engine.url(), "flush = '1m'\nqueue = '64 KiB'\nspool = 0");
    for _ in 0..30 {
        wait_until("there is room", || driver.fill() < 0.5);
        driver.send(1, &[300; 10]);
    }
    wait_until("it gathers", || driver.fill() < 0.4);
    driver.send(1, &[10]);
    driver.close(Duration::from_secs(30));
    assert_eq!((driver.progress().acknowledged, engine.count("custom")), (31, 301));
}

/// Embedded, the engine reads a topic only when asked, so each view's query is run by hand.
#[test]
fn the_kafka_engine_fills_the_same_tables() {
    let (broker, engine) = (need!(Broker::get()), need!(Engine::start()));
    let options = format!("prefix = '{}'", broker.prefix);
    deliver(&mut Driver::open(&broker.url(), &options), samples(Format::Json, Kinds::COMMON));
    let brokers = broker.url().replace("kafka://", "");
    for statement in statements(&["--kafka", &brokers, "--prefix", &broker.prefix]) {
        if let Some((_, feed)) = statement.split_once("_feed TO `solana`.") {
            let (table, query) = feed.split_once(" AS\n").unwrap();
            wait_until(table, || {
                engine.rows(&format!(
                    "INSERT INTO solana.{table} (* EXCEPT time) {query} SETTINGS stream_like_engine_allow_direct_select = 1"
                ));
                engine.count(table) > 0
            });
        }
        engine.rows(&statement);
    }
    assert_holds_the_samples(&engine);
}

/// Running it takes Keeper, which this engine lacks.
#[test]
fn the_replicated_form_parses() {
    let engine = need!(Engine::start());
    for statement in statements(&["--cluster", "default", "--retention", "30d"]) {
        let quoted = statement.replace('\\', "\\\\").replace('\'', "\\'");
        let parsed = engine.rows(&format!("SELECT formatQuery('{quoted}') AS sql"));
        assert!(parsed[0]["sql"].as_str().unwrap().contains("ON CLUSTER"));
    }
}
