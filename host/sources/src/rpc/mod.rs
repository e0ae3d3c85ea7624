//! The one JSON-RPC client, for polling, repair and history.

mod config;
mod endpoint;
mod error;
mod history;
mod limiter;
mod samples;
mod truncated;

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    sync::Arc,
};

use anyhow::Context;
use bytes::Bytes;
use serde::Deserialize;
use serde_json::{Value, json};
use slotweir_chain::{Commitment, Key, Signature, Slot};

use self::endpoint::{Endpoint, Tally};
pub(crate) use self::error::ErrorObject;
pub use self::{
    config::{FallbackConfig, RpcConfig},
    error::RpcError,
};

/// With a lower one, a single newer transaction fails its whole block.
pub(crate) const MAX_TRANSACTION_VERSION: u8 = 1;
/// The most that a node lists in one call.
const MAX_LISTED_SLOTS: u64 = 500_000;

/// Retries briefly; waiting out a longer fault is up to the caller. Clones share one limiter.
///
/// Nodes serve no blocks at `processed`, so every method takes that as `confirmed`.
#[derive(Clone)]
pub struct RpcClient {
    endpoint: Arc<Endpoint>,
    fallback: Option<Arc<Endpoint>>,
}

/// A block without its transactions.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
pub struct BlockHeader {
    #[serde(rename = "blockTime")]
    pub time: Option<i64>,
    /// Each transaction's first signature, in block order.
    pub signatures: Vec<Signature>,
}

impl RpcClient {
    pub fn new(config: &RpcConfig) -> anyhow::Result<Self> {
        let tally = Tally::default();
        let connect = |config: &RpcConfig| {
            Endpoint::new(config, Arc::clone(&tally))
                .map(Arc::new)
                .with_context(|| format!("RPC endpoint {}", config.url))
        };
        let fallback = config.of_fallback().as_ref().map(connect).transpose()?;
        Ok(Self { endpoint: connect(config)?, fallback })
    }

    /// A polling source's client. It uses the fallback and the tally of `shared`, and for the same
    /// URL its limiter too, since a provider counts all of a key's calls together.
    pub(crate) fn beside(
        config: &RpcConfig,
        shared: Option<&Self>,
        response_limit: usize,
    ) -> anyhow::Result<Self> {
        let tally = shared.map(|shared| Arc::clone(&shared.endpoint.tally));
        let mut endpoint = Endpoint::new(config, tally.unwrap_or_default())?;
        if let Some(shared) = shared.filter(|shared| shared.endpoint.access.url == config.url) {
            if config.auth_token.is_none() && config.ca_file.is_none() && config.timeout.is_none() {
                endpoint = Endpoint::clone(&shared.endpoint);
            }
            endpoint.limiter = Arc::clone(&shared.endpoint.limiter);
        }
        endpoint.response_limit = response_limit;
        let fallback = shared.and_then(|shared| shared.fallback.clone());
        Ok(Self { endpoint: Arc::new(endpoint), fallback })
    }

    /// How many calls may be in flight.
    pub fn concurrency(&self) -> usize {
        self.endpoint.limiter.concurrency
    }

    /// Requests sent so far by method, with retries, the fallback's and polling sources'.
    pub fn calls(&self) -> BTreeMap<String, u64> {
        let tally = self.endpoint.tally.lock();
        tally.iter().map(|(&method, &count)| (method.to_owned(), count)).collect()
    }

    pub async fn slot(&self, commitment: Commitment) -> Result<Slot, RpcError> {
        self.endpoint.fetch("getSlot", json!([at(commitment)])).await
    }

    /// For a caller with a backoff of its own, whose attempts the retries would multiply.
    pub(crate) async fn slot_once(&self, commitment: Commitment) -> Result<Slot, RpcError> {
        self.endpoint.fetch_once("getSlot", json!([at(commitment)])).await
    }

    /// The slots in `from..=to` that have a block on this node, in order. One that is left out may
    /// be skipped, above the node's tip, or lost.
    pub async fn blocks(
        &self,
        from: Slot,
        to: Slot,
        commitment: Commitment,
    ) -> Result<Vec<Slot>, RpcError> {
        let mut slots = BTreeSet::new();
        for first in (from..=to).step_by(MAX_LISTED_SLOTS as usize) {
            let last = to.min(first.saturating_add(MAX_LISTED_SLOTS - 1));
            let params = json!([first, last, at(commitment)]);
            let listed: Vec<Slot> = self.endpoint.fetch("getBlocks", params).await?;
            slots.extend(listed.into_iter().filter(|slot| (first..=last).contains(slot)));
        }
        Ok(slots.into_iter().collect())
    }

    /// The first slot at or after `slot` that has a block on this node.
    pub async fn first_block_from(
        &self,
        slot: Slot,
        commitment: Commitment,
    ) -> Result<Option<Slot>, RpcError> {
        let params = json!([slot, 1, at(commitment)]);
        let listed: Vec<Slot> = match self.endpoint.fetch("getBlocksWithLimit", params).await {
            // Some providers serve only the commoner method.
            Err(RpcError::Refused(_)) => self.blocks(slot, slot + 1000, commitment).await?,
            listed => listed?,
        };
        Ok(listed.into_iter().find(|&found| found >= slot))
    }

    /// The whole `getBlock` response, unread. The fallback provider, if there is one, supplies the
    /// logs that are truncated in successful transactions that mention `programs`.
    pub async fn block(
        &self,
        slot: Slot,
        commitment: Commitment,
        programs: &BTreeSet<Key>,
    ) -> Result<Bytes, RpcError> {
        let block = self.endpoint.call("getBlock", block_params(slot, commitment, "full")).await?;
        Ok(match &self.fallback {
            Some(fallback) => {
                truncated::mend(fallback, block, slot, commitment, Some(programs)).await
            }
            None => block,
        })
    }

    pub async fn header(
        &self,
        slot: Slot,
        commitment: Commitment,
    ) -> Result<BlockHeader, RpcError> {
        self.endpoint.fetch("getBlock", block_params(slot, commitment, "signatures")).await
    }
}

impl fmt::Debug for RpcClient {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("RpcClient").field(&self.endpoint.access.url).finish()
    }
}

fn served(commitment: Commitment) -> Commitment {
    commitment.max(Commitment::Confirmed)
}

fn at(commitment: Commitment) -> Value {
    json!({ "commitment": served(commitment) })
}

fn block_params(slot: Slot, commitment: Commitment, details: &str) -> Value {
    json!([slot, {
        "commitment": served(commitment),
        "encoding": "base64",
        "transactionDetails": details,
        "rewards": false,
        "maxSupportedTransactionVersion": MAX_TRANSACTION_VERSION,
    }])
}

fn transaction_params(signature: Signature, commitment: Commitment) -> Value {
    json!([signature, {
        "commitment": served(commitment),
        "encoding": "base64",
        "maxSupportedTransactionVersion": MAX_TRANSACTION_VERSION,
    }])
}
