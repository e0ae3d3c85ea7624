//! Where a ClickHouse sink connects, and as whom.

use std::{path::PathBuf, time::Duration};

use anyhow::anyhow;
use clickhouse::Client;
use hyper_rustls::HttpsConnectorBuilder;
use hyper_util::{
    client::legacy::{self, connect::HttpConnector},
    rt::TokioExecutor,
};
use percent_encoding::percent_decode_str;
use serde::Deserialize;
use slotweir_support::{SecretUrl, tls};

use super::Schema;
use crate::InvalidSink;

/// The server closes an idle connection after 3 s or more.
const IDLE_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Debug, Clone)]
pub struct ClickHouseConfig {
    pub url: SecretUrl,
    pub ca_file: Option<PathBuf>,
    pub flush: Duration,
    pub compression: Compression,
    pub retention: Option<Duration>,
}

#[derive(Debug, Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Compression {
    #[default]
    None,
    Lz4,
}

impl ClickHouseConfig {
    pub const DEFAULT_FLUSH: Duration = Duration::from_millis(100);

    pub fn check(&self) -> Result<(), InvalidSink> {
        let url = self.url.expose();
        if !url.has_host() || url.query().or(url.fragment()).is_some() {
            let rule = "must be clickhouse+http(s)://[USER:PASSWORD@]HOST[:PORT][/DATABASE]";
            return Err(InvalidSink::Url(rule.to_owned()));
        }
        let flushes = Duration::from_millis(1)..=Duration::from_mins(1);
        InvalidSink::unless(flushes.contains(&self.flush), "flush", "from 1ms to 1m")?;
        InvalidSink::unless(
            self.has_tls() || self.ca_file.is_none(),
            "ca_file",
            "left out without https",
        )?;
        self.schema().check()
    }

    pub fn schema(&self) -> Schema {
        let database = match self.url.expose().path().trim_matches('/') {
            "" => Schema::DEFAULT_DATABASE,
            name => name,
        };
        Schema {
            database: database.to_owned(),
            retention: self.retention,
            cluster: None,
            kafka: None,
        }
    }

    /// Makes what the server or the library wrote fit to show.
    pub fn explain(&self, error: &anyhow::Error) -> anyhow::Error {
        let text = self.url.scrub(&format!("{error:#}")).replace(char::is_control, " ");
        anyhow!("{}: {text:.600}", self.url)
    }

    fn has_tls(&self) -> bool {
        self.url.expose().scheme() == "clickhouse+https"
    }

    pub fn client(&self) -> anyhow::Result<Client> {
        let mut tcp = HttpConnector::new();
        // The client's own connector leaves Nagle's algorithm on, which can hold an insert for 40 ms.
        tcp.set_nodelay(true);
        tcp.enforce_http(false);
        let mut http = legacy::Client::builder(TokioExecutor::new());
        http.pool_idle_timeout(IDLE_TIMEOUT);
        let (client, scheme, port) = if self.has_tls() {
            let roots = tls::roots(self.ca_file.as_deref())?;
            let tls = HttpsConnectorBuilder::new().with_tls_config(tls::client(roots.into())?);
            let connector = tls.https_only().enable_http1().wrap_connector(tcp);
            (Client::with_http_client(http.build(connector)), "https", 8443)
        } else {
            (Client::with_http_client(http.build(tcp)), "http", 8123)
        };
        let url = self.url.expose();
        let (host, port) = (url.host_str().unwrap_or_default(), url.port().unwrap_or(port));
        let mut client = client.with_url(format!("{scheme}://{host}:{port}"));
        let decode = |text| percent_decode_str(text).decode_utf8_lossy();
        if !url.username().is_empty() {
            client = client.with_user(decode(url.username()));
        }
        if let Some(password) = url.password() {
            client = client.with_password(decode(password));
        }
        Ok(client.with_compression(match self.compression {
            Compression::None => clickhouse::Compression::None,
            Compression::Lz4 => clickhouse::Compression::Lz4,
        }))
    }
}
