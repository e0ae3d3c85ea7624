//! The sinks themselves. A new one implements [`Sink`], gets a [`Target`], and joins the
//! conformance suite.

pub mod clickhouse;
mod file;
pub mod kafka;
pub mod nats;
pub mod parquet;
mod pipe;
mod tables;
mod torn_line;

use std::{
    fs,
    io::{self, IsTerminal},
};

use anyhow::Context;
use slotweir_events::Format;

use self::{
    clickhouse::ClickHouseSink, file::FileSink, kafka::KafkaSink, nats::NatsSink,
    parquet::ParquetSink, pipe::PipeSink,
};
use crate::{SinkConfig, config::Target, delivery::Sink};

/// Fails on what the user must mend first. Servers are not contacted.
pub fn open(config: &SinkConfig) -> anyhow::Result<(Box<dyn Sink>, Format)> {
    let is_table = matches!(config.target, Target::Stdout) && io::stdout().is_terminal();
    let format = config.format.unwrap_or(if is_table { Format::Table } else { Format::Json });
    let sink: Box<dyn Sink> = match &config.target {
        Target::Stdout => Box::new(PipeSink::stdout(format)?),
        Target::File(path) => {
            let context = || format!("cannot open {}", path.display());
            match fs::metadata(path) {
                Ok(found) if !found.is_file() => {
                    Box::new(PipeSink::special_file(path, &found).with_context(context)?)
                }
                _ => Box::new(FileSink::open(path).with_context(context)?),
            }
        }
        Target::Nats(nats) => Box::new(NatsSink::new(nats, format)?),
        Target::Kafka(kafka) => Box::new(KafkaSink::new(kafka, format, config.kinds)),
        Target::Parquet(parquet) => {
            return Ok((Box::new(ParquetSink::open(parquet)?), Format::RowBinary));
        }
        Target::ClickHouse(clickhouse) => {
            return Ok((Box::new(ClickHouseSink::new(clickhouse)?), Format::RowBinary));
        }
    };
    Ok((sink, format))
}
