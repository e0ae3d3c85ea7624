//! `slotweir schema`: ClickHouse's tables and views, as SQL.

use std::{
    io::{self, Write},
    time::Duration,
};

use humantime_serde::re::humantime::parse_duration;
use slotweir_sinks::{KafkaFeed, Schema};

#[derive(clap::Args)]
pub struct Arguments {
    /// The database to make them in
    #[arg(long, value_name = "NAME", default_value = Schema::DEFAULT_DATABASE)]
    database: String,
    /// Drop rows after this long, such as 30d [default: keep them]
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    retention: Option<Duration>,
    /// Replicate every table over this cluster
    #[arg(long, value_name = "NAME")]
    cluster: Option<String>,
    /// Feed the tables from these brokers, with ClickHouse's Kafka engine
    #[arg(long, value_name = "HOST:PORT,...")]
    kafka: Option<String>,
    /// The `prefix` of the Kafka sink
    #[arg(long, value_name = "TEXT", default_value = Schema::DEFAULT_PREFIX, requires = "kafka")]
    prefix: String,
}

pub fn run(
    Arguments { database, retention, cluster, kafka, prefix }: Arguments,
) -> anyhow::Result<()> {
    let kafka = kafka.map(|brokers| KafkaFeed { brokers, prefix });
    let schema = Schema { database, retention, cluster, kafka };
    schema.check()?;
    Ok(write!(io::stdout(), "{schema}")?)
}
