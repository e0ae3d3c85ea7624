use std::{
    num::{NonZeroU32, NonZeroUsize},
    path::PathBuf,
    str::FromStr,
    time::Duration,
};

use anyhow::ensure;
use bytesize::ByteSize;
use serde::Deserialize;
use slotweir_support::{Secret, SecretUrl};

use crate::config::from_url;

/// The `[rpc]` table.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RpcConfig {
    pub url: SecretUrl,
    pub auth_token: Option<Secret>,
    /// The header that carries the token as it is. Without one, it is a bearer token.
    pub auth_header: Option<String>,
    pub ca_file: Option<PathBuf>,
    pub max_calls_per_second: Option<NonZeroU32>,
    pub concurrency: Option<NonZeroUsize>,
    #[serde(default, with = "humantime_serde")]
    pub timeout: Option<Duration>,
    pub max_response: Option<ByteSize>,
    pub fallback: Option<FallbackConfig>,
    /// Reaches the demo's node, in place of the URL's host.
    #[serde(skip)]
    pub socket: Option<PathBuf>,
}

/// A second provider, asked only for logs that the first one truncated.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FallbackConfig {
    pub url: SecretUrl,
    pub auth_token: Option<Secret>,
    pub auth_header: Option<String>,
    pub ca_file: Option<PathBuf>,
    pub max_calls_per_second: Option<NonZeroU32>,
}

impl FromStr for RpcConfig {
    type Err = anyhow::Error;

    fn from_str(url: &str) -> anyhow::Result<Self> {
        let config: Self = from_url(url)?;
        config.check_scheme()?;
        Ok(config)
    }
}

impl RpcConfig {
    pub(super) fn check_scheme(&self) -> anyhow::Result<()> {
        let scheme = self.url.expose().scheme();
        ensure!(matches!(scheme, "http" | "https"), "RPC needs http(s)://, not `{scheme}://`");
        Ok(())
    }

    /// The fallback has its own address and rate, and the other limits of the first provider.
    pub fn of_fallback(&self) -> Option<Self> {
        let FallbackConfig { url, auth_token, auth_header, ca_file, max_calls_per_second } =
            self.fallback.clone()?;
        Some(Self {
            url,
            auth_token,
            auth_header,
            ca_file,
            max_calls_per_second,
            fallback: None,
            socket: None,
            ..*self
        })
    }
}
