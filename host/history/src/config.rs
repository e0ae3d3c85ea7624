use std::{num::NonZeroUsize, path::PathBuf, str::FromStr};

use anyhow::ensure;
use serde::{Deserialize, de::value};
use slotweir_support::SecretUrl;

const MAX_CONCURRENCY: usize = 256;

/// The `[archive]` table.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct ArchiveConfig {
    /// Without one, the public archive.
    pub url: Option<SecretUrl>,
    /// Holds whole epochs that the user has, and what `keep` keeps.
    pub directory: Option<PathBuf>,
    pub keep: bool,
    #[serde(rename = "use")]
    pub usage: Option<UseArchive>,
    pub ca_file: Option<PathBuf>,
    pub concurrency: Option<NonZeroUsize>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum UseArchive {
    /// RPC supplies only what the archive lacks.
    Always,
    /// The same, but RPC goes first near the tip.
    Auto,
    Never,
}

impl ArchiveConfig {
    pub(crate) fn check(&self) -> anyhow::Result<()> {
        let scheme = self.url.as_ref().map_or("https", |url| url.expose().scheme());
        ensure!(matches!(scheme, "http" | "https"), "the archive's URL must be http(s)://");
        ensure!(
            !self.keep || self.directory.is_some(),
            "keeping downloads needs a directory for them"
        );
        ensure!(
            self.downloads() <= MAX_CONCURRENCY,
            "the archive's `concurrency` must be at most {MAX_CONCURRENCY}"
        );
        Ok(())
    }

    /// Whether the user has said where an archive is.
    pub(crate) fn is_named(&self) -> bool {
        self.url.is_some() || self.directory.is_some()
    }

    pub(crate) fn downloads(&self) -> usize {
        self.concurrency.map_or(16, usize::from)
    }
}

impl FromStr for UseArchive {
    type Err = value::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Self::deserialize(value::StrDeserializer::new(text))
    }
}
