//! One `[[sink]]` table, or one `--sink` URL.

mod table;

use std::{path::PathBuf, time::Duration};

use bytesize::ByteSize;
use serde::Deserialize;
use slotweir_events::{Format, Kinds};

use self::table::Table;
use crate::{
    names,
    sinks::{
        clickhouse::ClickHouseConfig, kafka::KafkaConfig, nats::NatsConfig, parquet::ParquetConfig,
    },
};

#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "Table")]
pub struct SinkConfig {
    /// Whether routine events may be dropped when this sink falls behind.
    pub shed: bool,
    /// Room in memory.
    pub queue: ByteSize,
    /// Room on disk. Zero turns the spool off.
    pub spool: ByteSize,
    /// What it is sent.
    pub kinds: Kinds,
    name: Option<String>,
    pub(crate) format: Option<Format>,
    pub(crate) target: Target,
}

#[derive(Debug, Clone)]
pub(crate) enum Target {
    Stdout,
    File(PathBuf),
    Parquet(ParquetConfig),
    Nats(Box<NatsConfig>),
    Kafka(Box<KafkaConfig>),
    ClickHouse(Box<ClickHouseConfig>),
}

#[derive(Debug, thiserror::Error)]
pub enum InvalidSink {
    #[error(
        "unknown kind of sink{0}: use stdout, file:PATH, parquet:DIR, nats://HOST, tls://HOST, kafka://HOST or clickhouse+http(s)://HOST"
    )]
    UnknownScheme(String),
    #[error("the sink's URL {0}")]
    Url(String),
    #[error("`{option}` does not apply to {sink}")]
    Inapplicable { option: &'static str, sink: &'static str },
    #[error("`{option}` must be {rule}")]
    Value { option: &'static str, rule: &'static str },
    #[error("two sinks are called {0:?}: remove one, or give each a `name` of its own")]
    DuplicateName(String),
    #[error("{0}")]
    Other(String),
}

impl Target {
    /// As an error calls it.
    fn description(&self) -> &'static str {
        match self {
            Self::Stdout => "stdout",
            Self::File(_) => "a file sink",
            Self::Parquet(_) => "Parquet",
            Self::Nats(nats) if nats.stream.is_some() => "JetStream",
            Self::Nats(_) => "core NATS",
            Self::Kafka(_) => "Kafka",
            Self::ClickHouse(_) => "ClickHouse",
        }
    }
}

impl InvalidSink {
    pub(crate) fn unless(
        holds: bool,
        option: &'static str,
        rule: &'static str,
    ) -> Result<(), Self> {
        if holds { Ok(()) } else { Err(Self::Value { option, rule }) }
    }
}

impl SinkConfig {
    /// Names the sink in status and gaps, and its spool's folder.
    pub fn name(&self) -> String {
        self.name.clone().unwrap_or_else(|| names::default_name(&self.target))
    }

    /// Where events go, without secrets.
    pub fn target(&self) -> String {
        match &self.target {
            Target::Stdout => "stdout".to_owned(),
            Target::File(path) => format!("file:{}", path.display()),
            Target::Parquet(parquet) => format!("parquet:{}", parquet.folder.display()),
            Target::Nats(nats) => nats.url.to_string(),
            Target::Kafka(kafka) => kafka.cluster.url.to_string(),
            Target::ClickHouse(clickhouse) => clickhouse.url.to_string(),
        }
    }

    /// How long it gathers events before it writes them.
    pub fn flush(&self) -> Duration {
        match &self.target {
            Target::Parquet(parquet) => parquet.flush,
            Target::ClickHouse(clickhouse) => clickhouse.flush,
            Target::Stdout | Target::File(_) | Target::Nats(_) | Target::Kafka(_) => Duration::ZERO,
        }
    }

    /// Whether its readers judge by its gaps what it lacks, so that another sink's would mislead.
    pub fn takes_only_own_gaps(&self) -> bool {
        matches!(self.target, Target::Kafka(_) | Target::ClickHouse(_))
    }
}
