use anyhow::ensure;
use slotweir_events::Routing;
use slotweir_history::{History, UseArchive};
use slotweir_sinks::check_names;
use slotweir_sources::{RpcClient, Source};

use crate::Settings;

/// The clients that the settings call for. Making them checks the settings, and contacts nothing.
pub struct Endpoints {
    pub rpc: Option<RpcClient>,
    pub sources: Vec<Source>,
    pub history: History,
}

impl Endpoints {
    pub fn new(settings: &Settings) -> anyhow::Result<Self> {
        check_names(&settings.sinks)?;
        ensure!(
            settings.sinks.len() <= Routing::MAX_SINKS,
            "there are more than {} sinks",
            Routing::MAX_SINKS
        );
        let rpc = settings.rpc().as_ref().map(RpcClient::new).transpose()?;
        let source = |config| Source::new(config, settings.commitment, rpc.as_ref());
        let sources = settings.sources.iter().map(source).collect::<anyhow::Result<Vec<_>>>()?;
        let usage = if settings.is_backfill { UseArchive::Always } else { UseArchive::Auto };
        let history =
            History::new(settings.archive.clone(), usage, rpc.clone(), settings.commitment)?;
        Ok(Self { rpc, sources, history })
    }
}
