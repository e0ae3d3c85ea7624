//! The provider file of the Amp extractor, taken as it is.

use std::{
    num::NonZeroU32,
    path::{Path, PathBuf},
};

use anyhow::Context;
use serde::Deserialize;
use slotweir_chain::Commitment;
use slotweir_history::UseArchive;
use slotweir_sources::{FallbackConfig, RpcConfig};
use slotweir_support::{Secret, SecretUrl};

use super::Config;
use crate::text_file::read_config;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Provider {
    #[serde(rename = "kind")]
    _kind: Kind,
    #[serde(rename = "name")]
    _name: Option<String>,
    pub network: String,
    pub commitment: Option<Commitment>,
    of1_car_directory: Option<PathBuf>,
    #[serde(default)]
    keep_of1_car_files: bool,
    use_archive: Option<UseArchive>,
    max_rpc_calls_per_second: Option<NonZeroU32>,
    rpc_provider_info: Option<Endpoint>,
    fallback_rpc_provider_info: Option<Endpoint>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Solana,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Endpoint {
    url: SecretUrl,
    auth_token: Option<Secret>,
    auth_header: Option<String>,
}

impl Provider {
    pub fn read(file: &Path) -> anyhow::Result<Self> {
        read_config(file).with_context(|| format!("provider file {}", file.display()))
    }

    pub fn apply_to(&self, config: &mut Config) -> anyhow::Result<()> {
        let archive = &mut config.archive;
        archive.directory = self.of1_car_directory.clone().or(archive.directory.take());
        archive.usage = Some(self.use_archive.unwrap_or(UseArchive::Always));
        archive.keep = self.keep_of1_car_files;
        let access = |endpoint: &Endpoint| FallbackConfig {
            url: endpoint.url.clone(),
            auth_token: endpoint.auth_token.clone(),
            // In this file, a header that has no token to carry means nothing.
            auth_header: endpoint.auth_token.as_ref().and(endpoint.auth_header.clone()),
            ca_file: None,
            max_calls_per_second: self.max_rpc_calls_per_second,
        };
        if let Some(FallbackConfig { url, auth_token, auth_header, max_calls_per_second, .. }) =
            self.rpc_provider_info.as_ref().map(access)
        {
            let plain = url.expose().as_str().parse().context("rpc_provider_info")?;
            let fallback = self.fallback_rpc_provider_info.as_ref().map(access);
            config.rpc = Some(RpcConfig {
                auth_token,
                auth_header,
                max_calls_per_second,
                fallback,
                ..plain
            });
        }
        Ok(())
    }
}
