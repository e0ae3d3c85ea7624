//! One `[[sink]]` table, or one `--sink` URL.

use std::{path::PathBuf, str::FromStr, time::Duration};

use bytesize::ByteSize;
use serde::Deserialize;
use slotweir_events::Format;
use slotweir_support::{Secret, SecretUrl};

use crate::{
    names,
    sinks::nats::{NatsConfig, StreamConfig, TlsFiles},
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
    name: Option<String>,
    pub(crate) format: Option<Format>,
    pub(crate) target: Target,
}

#[derive(Debug, Clone)]
pub(crate) enum Target {
    Stdout,
    File(PathBuf),
    Nats(Box<NatsConfig>),
}

#[derive(Debug, thiserror::Error)]
pub enum InvalidSink {
    #[error("unknown kind of sink{0}: use stdout, file:PATH, nats://HOST or tls://HOST")]
    UnknownScheme(String),
    #[error("the sink's URL {0}")]
    Url(String),
    #[error("`{option}` does not apply to {sink}")]
    Inapplicable { option: &'static str, sink: &'static str },
    #[error("`{option}` must be {rule}")]
    Value { option: &'static str, rule: &'static str },
    #[error("two sinks are called {0:?}: remove one, or give each a `name` of its own")]
    DuplicateName(String),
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
            Target::Nats(nats) => nats.url.to_string(),
        }
    }
}

impl FromStr for SinkConfig {
    type Err = InvalidSink;

    fn from_str(url: &str) -> Result<Self, InvalidSink> {
        Table::default().into_config(url)
    }
}

/// The table as written. Each sink takes the options that it knows, and any left over is an error.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Table {
    url: String,
    name: Option<String>,
    #[serde(default)]
    shed: bool,
    queue: Option<ByteSize>,
    spool: Option<ByteSize>,
    format: Option<Format>,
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
        let (target, sink) = match url.split_once(':') {
            None if url == "stdout" => (Target::Stdout, "stdout"),
            Some(("file", path)) => (Target::File(file_path(path)?), "a file sink"),
            Some(("nats" | "tls", _)) => (Target::Nats(self.take_nats(url)?.into()), "core NATS"),
            _ => return Err(InvalidSink::UnknownScheme(quoted_scheme(url))),
        };
        if let Some(option) = self.left_over() {
            return Err(InvalidSink::Inapplicable { option, sink });
        }
        if self.format == Some(Format::Protobuf) && !matches!(target, Target::Nats(_)) {
            return Err(InvalidSink::Inapplicable { option: "format = \"protobuf\"", sink });
        }
        InvalidSink::unless(self.name.as_deref().is_none_or(names::is_safe), "name", names::RULE)?;
        let queue = self.queue.unwrap_or(ByteSize::mib(16));
        InvalidSink::unless(queue.as_u64() > 0, "queue", "more than 0 bytes")?;
        let spool = self.spool.unwrap_or(ByteSize::gib(1));
        Ok(SinkConfig {
            shed: self.shed,
            queue,
            spool,
            name: self.name,
            format: self.format,
            target,
        })
    }

    fn take_nats(&mut self, url: &str) -> Result<NatsConfig, InvalidSink> {
        let prefix = self.prefix.take().unwrap_or_else(|| NatsConfig::DEFAULT_PREFIX.to_owned());
        let stream = self.jetstream.take().unwrap_or(true).then(|| StreamConfig {
            name: self.stream.take().unwrap_or_else(|| prefix.to_uppercase().replace('.', "_")),
            max_age: self.max_age.take(),
            replicas: self.replicas.take().unwrap_or(1),
        });
        let config = NatsConfig {
            url: url.parse().map_err(|error| InvalidSink::Url(format!("is malformed: {error}")))?,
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

    fn left_over(&self) -> Option<&'static str> {
        macro_rules! first_set {
            ($($option:ident),*) => { None$(.or(self.$option.as_ref().map(|_| stringify!($option))))* };
        }
        first_set!(prefix, jetstream, stream, max_age, replicas, peers, token).or(first_set!(
            credentials_file,
            ca_file,
            cert_file,
            key_file
        ))
    }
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
