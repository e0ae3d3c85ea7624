//! A sink's table as it is written, and the checks that turn it into a [`SinkConfig`].

use std::{collections::BTreeMap, path::PathBuf, str::FromStr, time::Duration};

use bytesize::ByteSize;
use serde::Deserialize;
use slotweir_events::{Format, Kind, Kinds};
use slotweir_kafka::Options;
use slotweir_support::{Secret, SecretUrl};

use super::{InvalidSink, SinkConfig, Target};
use crate::{
    names,
    sinks::{
        clickhouse::{ClickHouseConfig, Compression},
        kafka::{KafkaConfig, Layout, TopicChoice},
        nats::{NatsConfig, StreamConfig, TlsFiles},
        parquet::ParquetConfig,
    },
};

impl FromStr for SinkConfig {
    type Err = InvalidSink;

    fn from_str(url: &str) -> Result<Self, InvalidSink> {
        Table::default().into_config(url)
    }
}

/// Each sink takes the options that it knows, and any left over is an error.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Table {
    url: String,
    name: Option<String>,
    #[serde(default)]
    shed: bool,
    queue: Option<ByteSize>,
    spool: Option<ByteSize>,
    format: Option<Format>,
    kinds: Option<Vec<Kind>>,
    prefix: Option<String>,
    jetstream: Option<bool>,
    stream: Option<String>,
    #[serde(default, with = "humantime_serde")]
    max_age: Option<Duration>,
    replicas: Option<usize>,
    peers: Option<Vec<SecretUrl>>,
    token: Option<Secret>,
    credentials_file: Option<PathBuf>,
    ca_file: Option<PathBuf>,
    cert_file: Option<PathBuf>,
    key_file: Option<PathBuf>,
    topics: Option<BTreeMap<String, TopicChoice>>,
    partitions: Option<u16>,
    min_in_sync: Option<usize>,
    #[serde(default, with = "humantime_serde")]
    retention: Option<Duration>,
    options: Option<Options>,
    #[serde(default, with = "humantime_serde")]
    flush: Option<Duration>,
    compression: Option<Compression>,
}

impl TryFrom<Table> for SinkConfig {
    type Error = InvalidSink;

    fn try_from(mut table: Table) -> Result<Self, InvalidSink> {
        let url = std::mem::take(&mut table.url);
        table.into_config(&url)
    }
}

impl Table {
    fn into_config(mut self, url: &str) -> Result<SinkConfig, InvalidSink> {
        let target = match url.split_once(':') {
            None if url == "stdout" => Target::Stdout,
            Some(("file", path)) => Target::File(file_path(path)?),
            Some(("parquet", path)) => Target::Parquet(self.take_parquet(path)?),
            Some(("nats" | "tls", _)) => Target::Nats(self.take_nats(url)?.into()),
            Some(("kafka" | "kafka+tls", _)) => Target::Kafka(self.take_kafka(url)?.into()),
            Some(("clickhouse+http" | "clickhouse+https", _)) => {
                Target::ClickHouse(self.take_clickhouse(url)?.into())
            }
            _ => return Err(InvalidSink::UnknownScheme(quoted_scheme(url))),
        };
        if let Some(option) = self.left_over().or(self.unfit_format(&target)) {
            return Err(InvalidSink::Inapplicable { option, sink: target.description() });
        }
        InvalidSink::unless(self.name.as_deref().is_none_or(names::is_safe), "name", names::RULE)?;
        let queue = self.queue.unwrap_or(match target {
            Target::Parquet(_) => ParquetConfig::DEFAULT_QUEUE,
            _ => ByteSize::mib(16),
        });
        InvalidSink::unless(queue.as_u64() > 0, "queue", "more than 0 bytes")?;
        let spool = self.spool.unwrap_or(ByteSize::gib(1));
        Ok(SinkConfig {
            shed: self.shed,
            queue,
            spool,
            kinds: self.kinds(&target)?,
            name: self.name,
            format: self.format,
            target,
        })
    }

    fn take_parquet(&mut self, path: &str) -> Result<ParquetConfig, InvalidSink> {
        let no_folder = |_| InvalidSink::Url("names no folder: write parquet:DIR".to_owned());
        let flush = self.flush.take().unwrap_or(ParquetConfig::DEFAULT_FLUSH);
        Ok(ParquetConfig { folder: file_path(path).map_err(no_folder)?, flush })
    }

    fn take_nats(&mut self, url: &str) -> Result<NatsConfig, InvalidSink> {
        let prefix = self.prefix.take().unwrap_or_else(|| NatsConfig::DEFAULT_PREFIX.to_owned());
        let stream = self.jetstream.take().unwrap_or(true).then(|| StreamConfig {
            name: self.stream.take().unwrap_or_else(|| prefix.to_uppercase().replace('.', "_")),
            max_age: self.max_age.take(),
            replicas: self.replicas.take().unwrap_or(1),
        });
        let config = NatsConfig {
            url: parse_url(url)?,
            peers: self.peers.take().unwrap_or_default(),
            prefix,
            stream,
            token: self.token.take(),
            credentials_file: self.credentials_file.take(),
            tls: TlsFiles {
                ca: self.ca_file.take(),
                cert: self.cert_file.take(),
                key: self.key_file.take(),
            },
        };
        config.check()?;
        Ok(config)
    }

    fn take_kafka(&mut self, url: &str) -> Result<KafkaConfig, InvalidSink> {
        let (ca_file, options) = (self.ca_file.take(), self.options.take().unwrap_or_default());
        let config = KafkaConfig {
            cluster: KafkaConfig::cluster(parse_url(url)?, ca_file.as_deref(), options)?,
            prefix: self.prefix.take().unwrap_or_else(|| KafkaConfig::DEFAULT_PREFIX.to_owned()),
            topics: self.topics.take().unwrap_or_default(),
            layout: Layout {
                partitions: self.partitions.take(),
                replicas: self.replicas.take(),
                min_in_sync: self.min_in_sync.take(),
                retention: self.retention.take(),
            },
        };
        config.check().map(|()| config)
    }

    fn take_clickhouse(&mut self, url: &str) -> Result<ClickHouseConfig, InvalidSink> {
        let config = ClickHouseConfig {
            url: parse_url(url)?,
            ca_file: self.ca_file.take(),
            flush: self.flush.take().unwrap_or(ClickHouseConfig::DEFAULT_FLUSH),
            compression: self.compression.take().unwrap_or_default(),
            retention: self.retention.take(),
        };
        config.check().map(|()| config)
    }

    fn kinds(&self, target: &Target) -> Result<Kinds, InvalidSink> {
        let chosen = self.kinds.as_deref().map(Kinds::of);
        let unfit = chosen.unwrap_or(Kinds::COMMON).without(Kinds::COMMON);
        match target {
            Target::Kafka(kafka) => Ok(kafka.kinds(chosen.unwrap_or(Kinds::CONTENT))),
            _ if unfit.has_any(Kinds::ALL) => Err(InvalidSink::Other(format!(
                "only Kafka takes {}, and this is {}",
                unfit.names(),
                target.description()
            ))),
            Target::ClickHouse(_) => Ok(chosen.unwrap_or(Kinds::COMMON).with(Kinds::STATE)),
            _ => Ok(chosen.unwrap_or(Kinds::DEFAULT).with(Kinds::STATE)),
        }
    }

    fn unfit_format(&self, target: &Target) -> Option<&'static str> {
        match (target, self.format?) {
            (Target::Parquet(_) | Target::ClickHouse(_), _) => Some("format"),
            (Target::Stdout | Target::File(_), Format::Protobuf) => Some("format = \"protobuf\""),
            _ => None,
        }
    }

    fn left_over(&self) -> Option<&'static str> {
        macro_rules! first_set {
            ($($option:ident),*) => { None$(.or(self.$option.as_ref().map(|_| stringify!($option))))* };
        }
        first_set!(prefix, jetstream, stream, max_age, replicas, peers, token)
            .or(first_set!(credentials_file, ca_file, cert_file, key_file))
            .or(first_set!(topics, partitions, min_in_sync, retention, options, flush, compression))
    }
}

fn parse_url(url: &str) -> Result<SecretUrl, InvalidSink> {
    url.parse().map_err(|error| InvalidSink::Url(format!("is malformed: {error}")))
}

fn file_path(text: &str) -> Result<PathBuf, InvalidSink> {
    match text.strip_prefix("//").unwrap_or(text) {
        "" => Err(InvalidSink::Url("names no file: write file:PATH".to_owned())),
        path => Ok(path.into()),
    }
}

/// Only what is surely a scheme is repeated, since any other part may be a secret.
fn quoted_scheme(url: &str) -> String {
    let is_scheme = |text: &&str| text.chars().all(|c| c.is_ascii_alphanumeric() || c == '+');
    let scheme = url.split_once("://").map(|(scheme, _)| scheme).filter(is_scheme);
    scheme.map(|scheme| format!(" `{scheme}://`")).unwrap_or_default()
}
