//! Where a NATS sink connects, and as whom.

use std::{
    fs::{self, File},
    path::PathBuf,
    time::Duration,
};

use anyhow::Context;
use async_nats::ConnectOptions;
use percent_encoding::percent_decode_str;
use slotweir_support::{Secret, SecretUrl};

use crate::{InvalidSink, names};

#[derive(Debug, Clone)]
pub struct NatsConfig {
    pub url: SecretUrl,
    /// Other servers of the same cluster.
    pub peers: Vec<SecretUrl>,
    pub prefix: String,
    /// `None` for core NATS.
    pub stream: Option<StreamConfig>,
    pub token: Option<Secret>,
    pub credentials_file: Option<PathBuf>,
    pub tls: TlsFiles,
}

#[derive(Debug, Clone)]
pub struct StreamConfig {
    pub name: String,
    pub max_age: Option<Duration>,
    pub replicas: usize,
}

#[derive(Debug, Clone)]
pub struct TlsFiles {
    pub ca: Option<PathBuf>,
    pub cert: Option<PathBuf>,
    pub key: Option<PathBuf>,
}

impl NatsConfig {
    pub const DEFAULT_PREFIX: &str = "solana";

    pub fn check(&self) -> Result<(), InvalidSink> {
        let url = self.url.expose();
        let is_bare = |url: &url::Url| {
            url.has_host()
                && matches!(url.path(), "" | "/")
                && url.query().or(url.fragment()).is_none()
        };
        if !is_bare(url) {
            let rule = "must be nats://[USER:PASSWORD@]HOST[:PORT]; options go in the config file";
            return Err(InvalidSink::Url(rule.to_owned()));
        }
        let has_user = |url: &url::Url| !url.username().is_empty() || url.password().is_some();
        let mut peers = self.peers.iter().map(SecretUrl::expose);
        InvalidSink::unless(
            peers.all(|peer| is_bare(peer) && peer.scheme() == url.scheme() && !has_user(peer)),
            "peers",
            "URLs with the scheme of `url` and only a host and a port",
        )?;
        InvalidSink::unless(
            names::is_safe(&self.prefix) && !self.prefix.split('.').any(str::is_empty),
            "prefix",
            "words of letters, digits, `-` or `_`, joined by `.`, and at most 128 characters",
        )?;
        InvalidSink::unless(
            self.token.is_none() || !has_user(url),
            "token",
            "left out when the URL holds credentials",
        )?;
        InvalidSink::unless(
            self.tls.cert.is_some() == self.tls.key.is_some(),
            "cert_file",
            "given together with `key_file`",
        )?;
        self.stream.as_ref().map_or(Ok(()), StreamConfig::check)
    }

    /// Without credentials, which the client library might log.
    pub fn addresses(&self) -> Vec<String> {
        [&self.url].into_iter().chain(&self.peers).map(SecretUrl::to_string).collect()
    }

    /// Reads the files anew, so that renewed credentials need no restart.
    pub fn connect_options(&self) -> anyhow::Result<ConnectOptions> {
        let url = self.url.expose();
        let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let mut options = ConnectOptions::new().name("slotweir").retain_servers_order();
        options = match (url.username(), url.password(), &self.token) {
            (user, Some(password), _) => options.user_and_password(decode(user), decode(password)),
            (_, _, Some(token)) => options.token(token.expose().to_owned()),
            ("", ..) => options,
            (token, ..) => options.token(decode(token)),
        };
        if let Some(path) = &self.credentials_file {
            options = (fs::read_to_string(path).and_then(|text| options.credentials(&text)))
                .with_context(|| format!("cannot use the credentials in {}", path.display()))?;
        }
        let TlsFiles { ca, cert, key } = self.tls.clone();
        for path in [&ca, &cert, &key].into_iter().flatten() {
            File::open(path).with_context(|| format!("cannot open {}", path.display()))?;
        }
        if let Some(ca) = ca {
            options = options.add_root_certificates(ca);
        }
        if let Some((cert, key)) = cert.zip(key) {
            options = options.add_client_certificate(cert, key);
        }
        Ok(options)
    }
}

impl StreamConfig {
    fn check(&self) -> Result<(), InvalidSink> {
        InvalidSink::unless(
            names::is_safe(&self.name) && !self.name.contains('.'),
            "stream",
            "1 to 128 letters, digits, `-` or `_`",
        )?;
        InvalidSink::unless((1..=5).contains(&self.replicas), "replicas", "from 1 to 5")?;
        // The server counts nanoseconds in an `i64`.
        let ages = Duration::from_secs(1)..=Duration::from_nanos(i64::MAX as u64);
        let is_in_range = self.max_age.is_none_or(|age| ages.contains(&age));
        InvalidSink::unless(is_in_range, "max_age", "from a second to 290 years")
    }
}
