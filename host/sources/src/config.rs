//! One `[[source]]` table.

use std::{
    num::{NonZeroU32, NonZeroUsize},
    path::PathBuf,
    str::FromStr,
    time::Duration,
};

use anyhow::{Context, bail, ensure};
use bytesize::ByteSize;
use serde::Deserialize;
use slotweir_support::{Secret, SecretUrl};
use url::Url;

use crate::{MAX_FRAME_BYTES, Proof, RpcConfig, access::Access};

/// Every option is optional, so that one which does not apply to the URL can be refused.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SourceConfig {
    pub url: SecretUrl,
    pub ca_file: Option<PathBuf>,
    pub max_frame: Option<ByteSize>,
    #[serde(default, with = "humantime_serde")]
    pub reconnect_delay: Option<Duration>,
    #[serde(default, with = "humantime_serde")]
    pub max_reconnect_delay: Option<Duration>,
    #[serde(default, with = "humantime_serde")]
    pub connect_timeout: Option<Duration>,
    #[serde(default, with = "humantime_serde")]
    pub stall_timeout: Option<Duration>,
    #[serde(default, with = "humantime_serde")]
    pub ping_interval: Option<Duration>,
    /// One `blockSubscribe` for each program, in place of whole blocks.
    pub filter: Option<bool>,
    pub prove: Option<Proof>,
    /// Yellowstone's `x-token`.
    pub token: Option<Secret>,
    pub compression: Option<Compression>,
    pub auth_token: Option<Secret>,
    pub auth_header: Option<String>,
    pub max_calls_per_second: Option<NonZeroU32>,
    pub concurrency: Option<NonZeroUsize>,
    #[serde(default, with = "humantime_serde")]
    pub timeout: Option<Duration>,
    #[serde(default, with = "humantime_serde")]
    pub poll_interval: Option<Duration>,
    pub group: Option<String>,
    /// librdkafka's.
    pub options: Option<slotweir_kafka::Options>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Compression {
    None,
    Gzip,
    Zstd,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Blocks,
    Helius,
    Geyser,
    Polling,
    Kafka,
}

pub(crate) struct Timing {
    pub first_delay: Duration,
    pub longest_delay: Duration,
    pub connect_timeout: Duration,
    pub stall_timeout: Duration,
    pub ping_interval: Duration,
}

impl FromStr for SourceConfig {
    type Err = anyhow::Error;

    fn from_str(url: &str) -> anyhow::Result<Self> {
        let config: Self = from_url(url)?;
        config.endpoint()?;
        Ok(config)
    }
}

/// A table that has a `url` and nothing else.
pub(crate) fn from_url<T: for<'a> Deserialize<'a>>(url: &str) -> anyhow::Result<T> {
    serde_json::from_value(serde_json::json!({ "url": url })).context("not a URL")
}

/// Zero would spin, and the clock's arithmetic must not overflow.
pub(crate) fn period(
    name: &str,
    given: Option<Duration>,
    default: Duration,
) -> anyhow::Result<Duration> {
    let period = given.unwrap_or(default);
    let allowed = Duration::from_millis(1)..=Duration::from_hours(24);
    ensure!(allowed.contains(&period), "`{name}` must be between 1ms and 24h");
    Ok(period)
}

impl SourceConfig {
    /// The RPC endpoint to use when none is configured.
    pub fn implied_rpc(&self) -> Option<RpcConfig> {
        let (kind, mut url) = self.endpoint().ok()?;
        match kind {
            Kind::Geyser | Kind::Kafka => return None,
            Kind::Polling => {}
            Kind::Blocks | Kind::Helius => {
                let port = url.port().map(|port| if port == 8900 { 8899 } else { port });
                url.set_scheme(if url.scheme() == "wss" { "https" } else { "http" }).ok()?;
                url.set_port(port).ok()?;
            }
        }
        Some(RpcConfig {
            url: url.into(),
            auth_token: self.auth_token.clone(),
            auth_header: self.auth_header.clone(),
            ca_file: self.ca_file.clone(),
            max_calls_per_second: self.max_calls_per_second,
            concurrency: self.concurrency,
            timeout: self.timeout,
            max_response: None,
            fallback: None,
            socket: None,
        })
    }

    pub fn is_kafka(&self) -> bool {
        slotweir_kafka::SCHEMES.contains(&self.url.expose().scheme())
    }

    pub fn is_grpc(&self) -> bool {
        matches!(self.endpoint(), Ok((Kind::Geyser, _)))
    }

    /// Whether it sends no marker at a slot's end.
    pub(crate) fn is_unmarked(&self, kind: Kind) -> bool {
        kind == Kind::Helius || self.filter == Some(true)
    }

    /// The kind that the scheme names, and the URL without that prefix.
    fn endpoint(&self) -> anyhow::Result<(Kind, Url)> {
        let url = self.url.expose();
        let (kind, prefix) = match url.scheme() {
            "ws" | "wss" => (Kind::Blocks, ""),
            "helius+ws" | "helius+wss" => (Kind::Helius, "helius+"),
            "grpc+http" | "grpc+https" => (Kind::Geyser, "grpc+"),
            "http" | "https" => (Kind::Polling, ""),
            _ if self.is_kafka() => (Kind::Kafka, ""),
            other => bail!(
                "`{other}://` is not a kind of source: use ws(s)://, helius+ws(s)://, \
                 grpc+http(s)://, http(s):// or kafka://"
            ),
        };
        ensure!(url.has_host(), "the URL has no host");
        Ok((kind, url.as_str()[prefix.len()..].parse().context("not a URL")?))
    }

    pub(crate) fn resolve(&self) -> anyhow::Result<(Kind, Access)> {
        let (kind, url) = self.endpoint()?;
        ensure!(
            kind != Kind::Blocks || !url.host_str().is_some_and(|host| host.contains("helius")),
            "Helius serves no blockSubscribe: use helius+wss:// with the same address"
        );
        self.refuse_stray_options(kind)?;
        let (token, header) = match kind {
            Kind::Geyser => {
                let token = self.token.clone().or(token_in(&url)?);
                let header = token.is_some().then_some("x-token");
                (token, header)
            }
            _ => (self.auth_token.clone(), self.auth_header.as_deref()),
        };
        let ca_file = self.ca_file.as_deref().filter(|_| kind != Kind::Kafka);
        Ok((kind, Access::new(url.into(), token.as_ref(), header, ca_file)?))
    }

    fn refuse_stray_options(&self, kind: Kind) -> anyhow::Result<()> {
        let is_unmarked = self.is_unmarked(kind);
        let blocks = (kind == Kind::Blocks, "ws(s):// sources");
        let unmarked = (is_unmarked, "helius+ws(s):// sources, and ws(s):// with `filter = true`");
        let geyser = (kind == Kind::Geyser, "grpc+http(s):// sources");
        let not_geyser = (
            !matches!(kind, Kind::Geyser | Kind::Kafka),
            "WebSocket and http(s):// sources; gRPC has `token`",
        );
        let polling = (kind == Kind::Polling, "http(s):// sources; repair is set up in [rpc]");
        let streams = (!matches!(kind, Kind::Polling | Kind::Kafka), "WebSocket and gRPC sources");
        let kafka = (kind == Kind::Kafka, "kafka:// sources");
        let nodes = (kind != Kind::Kafka, "sources that are nodes; Kafka has `options`");
        for (name, is_set, (applies, scope)) in [
            ("filter", self.filter.is_some(), blocks),
            ("prove", self.prove.is_some(), unmarked),
            ("token", self.token.is_some(), geyser),
            ("compression", self.compression.is_some(), geyser),
            ("auth_token", self.auth_token.is_some(), not_geyser),
            ("auth_header", self.auth_header.is_some(), not_geyser),
            ("ping_interval", self.ping_interval.is_some(), streams),
            ("max_calls_per_second", self.max_calls_per_second.is_some(), polling),
            ("concurrency", self.concurrency.is_some(), polling),
            ("timeout", self.timeout.is_some(), polling),
            ("poll_interval", self.poll_interval.is_some(), polling),
            ("group", self.group.is_some(), kafka),
            ("options", self.options.is_some(), kafka),
            ("max_frame", self.max_frame.is_some(), nodes),
            ("reconnect_delay", self.reconnect_delay.is_some(), nodes),
            ("max_reconnect_delay", self.max_reconnect_delay.is_some(), nodes),
            ("connect_timeout", self.connect_timeout.is_some(), nodes),
            ("stall_timeout", self.stall_timeout.is_some(), nodes),
        ] {
            ensure!(applies || !is_set, "`{name}` applies only to {scope}");
        }
        Ok(())
    }

    pub(crate) fn timing(&self) -> anyhow::Result<Timing> {
        let seconds = Duration::from_secs;
        let first_delay = period("reconnect_delay", self.reconnect_delay, seconds(1))?;
        let ceiling = seconds(30).max(first_delay);
        Ok(Timing {
            first_delay,
            longest_delay: period("max_reconnect_delay", self.max_reconnect_delay, ceiling)?,
            connect_timeout: period("connect_timeout", self.connect_timeout, seconds(15))?,
            stall_timeout: period("stall_timeout", self.stall_timeout, seconds(30))?,
            ping_interval: period("ping_interval", self.ping_interval, seconds(10))?,
        })
    }

    pub(crate) fn frame_limit(&self) -> anyhow::Result<usize> {
        size_limit("max_frame", self.max_frame)
    }
}

pub(crate) fn size_limit(name: &str, given: Option<ByteSize>) -> anyhow::Result<usize> {
    let limit = given.map_or(MAX_FRAME_BYTES as u64, |size| size.as_u64());
    ensure!((1 << 10..=2 << 30).contains(&limit), "`{name}` must be between 1 KiB and 2 GiB");
    Ok(limit as usize)
}

/// gRPC has no use for a path or a query, which leaves `?token=` free for the command line.
fn token_in(url: &Url) -> anyhow::Result<Option<Secret>> {
    let token = url.query().and_then(|query| query.strip_prefix("token="));
    ensure!(
        url.path() == "/" && url.query().is_some() == token.is_some(),
        "a gRPC URL is a host and a port: give the key as the option `token`, or as ?token=KEY"
    );
    let decoded =
        token.map(|token| percent_encoding::percent_decode_str(token).decode_utf8_lossy());
    Ok(decoded.map(Secret::new))
}
