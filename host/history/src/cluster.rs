//! Which cluster an RPC endpoint is on. The archive holds mainnet only.

use anyhow::{Context, bail, ensure};
use slotweir_sources::RpcError;

use crate::{History, UseArchive};

const MAINNET: &str = "mainnet";
const GENESIS_HASHES: [(&str, &str); 3] = [
    (MAINNET, "5eykt4UsFv8P8NJdTREpY1vzqKqZKvdpKuc147dw2N9d"),
    ("devnet", "EtWTRABZaYq6iMfeYKouRu166VU2xqa1wcaWoxPkrZBG"),
    ("testnet", "4uhcVJyU9pJkvQyS88uRDiswHXSCkY3zQawwpjk2NsNY"),
];

pub(crate) enum Cluster {
    /// There is no endpoint, so the archive is the only chain in play.
    Unasked,
    /// The endpoint does not serve the method.
    Untold,
    Genesis(String),
}

impl Cluster {
    fn name(&self) -> Option<&'static str> {
        let Self::Genesis(hash) = self else { return None };
        GENESIS_HASHES.iter().find(|(_, known)| known == hash).map(|(name, _)| *name)
    }

    /// Why the archive is of no use here.
    pub fn mismatch(&self) -> Option<String> {
        let Self::Genesis(hash) = self else { return None };
        let name = self.name().unwrap_or("another cluster");
        (name != MAINNET).then(|| {
            format!("the archive holds mainnet only, and RPC is on {name} (genesis hash {hash})")
        })
    }
}

impl History {
    pub(crate) async fn cluster(&self) -> anyhow::Result<&Cluster> {
        let ask = async || {
            let Some(rpc) = &self.rpc else { return Ok(Cluster::Unasked) };
            match rpc.genesis_hash().await {
                Ok(hash) => Ok(Cluster::Genesis(hash.to_string())),
                Err(RpcError::Refused(_)) => Ok(Cluster::Untold),
                Err(error) => Err(error).context("RPC does not give its genesis hash"),
            }
        };
        self.cluster.get_or_try_init(ask).await
    }

    /// For a command, which should stop at once where a daemon would go on without the archive.
    pub async fn check(&self, network: Option<&str>) -> anyhow::Result<()> {
        let uses_archive = self.usage != UseArchive::Never;
        ensure!(
            uses_archive || self.rpc.is_some(),
            "without the archive, an RPC endpoint is needed"
        );
        let cluster = self.cluster().await?;
        if let Some(network) = network {
            let name = network.trim_start_matches("solana-").trim_end_matches("-beta");
            let is_public = GENESIS_HASHES.iter().any(|(known, _)| *known == name);
            ensure!(
                name == MAINNET || !uses_archive,
                "the archive holds mainnet only: for the network {network:?}, set use_archive = \"never\""
            );
            match cluster {
                Cluster::Genesis(hash) if cluster.name() != is_public.then_some(name) => bail!(
                    "the network is given as {network:?}, but RPC is on {} (genesis hash {hash})",
                    cluster.name().unwrap_or("another cluster")
                ),
                Cluster::Untold => tracing::warn!(
                    "RPC does not give its genesis hash, so the network is not checked"
                ),
                _ => {}
            }
        }
        match cluster.mismatch().filter(|_| uses_archive) {
            Some(reason) if self.config.is_named() => bail!("{reason}: use --use-archive never"),
            Some(reason) => tracing::info!("{reason}, so all blocks come from RPC"),
            None => {}
        }
        Ok(())
    }
}
