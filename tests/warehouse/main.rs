//! Kafka and ClickHouse: a real broker and the real engine, which `tests/setup-warehouse` installs.

#[macro_use]
#[path = "../../host/sinks/tests/sinks/conformance.rs"]
mod conformance;
#[allow(dead_code, reason = "the other sinks' tests use the rest")]
#[path = "../../host/sinks/tests/sinks/harness.rs"]
mod harness;
#[allow(dead_code, unused_imports, reason = "the streaming tests use the rest")]
#[path = "../streaming/harness/mod.rs"]
mod streaming;

mod bench;
mod broker;
mod candles;
mod corpus;
mod engine;
mod formats;
mod group;
mod kafka;
mod support;
mod tables;
mod views;

conforms!(kafka_conforms, crate::kafka::KafkaRig);
conforms!(clickhouse_conforms, crate::tables::ClickHouseRig);
