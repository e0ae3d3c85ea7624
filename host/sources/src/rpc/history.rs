//! The calls that only history needs.

use bytes::Bytes;
use serde::Deserialize;
use serde_json::json;
use slotweir_chain::{BlockInfo, Commitment, Key, Slot};

use super::{RpcClient, RpcError, block_params, truncated};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Summary {
    parent_slot: Slot,
    blockhash: Option<Key>,
    previous_blockhash: Option<Key>,
    block_time: Option<i64>,
}

impl RpcClient {
    pub async fn genesis_hash(&self) -> Result<Key, RpcError> {
        self.endpoint.fetch("getGenesisHash", json!([])).await
    }

    pub async fn first_available_block(&self) -> Result<Slot, RpcError> {
        self.endpoint.fetch("getFirstAvailableBlock", json!([])).await
    }

    /// `None` if this node has no time for the slot, and so will not have one later either.
    pub async fn block_time(&self, slot: Slot) -> Result<Option<i64>, RpcError> {
        // Null is this method's answer for the earliest blocks, and is not worth a retry.
        let time = match self.endpoint.fetch_once("getBlockTime", json!([slot])).await {
            Err(RpcError::RateLimited | RpcError::Unavailable(_)) => {
                self.endpoint.fetch("getBlockTime", json!([slot])).await
            }
            answer => answer,
        };
        match time {
            Err(RpcError::RateLimited | RpcError::Unavailable(_)) => time.map(Some),
            // A key that is turned away says nothing of what the node has.
            Err(RpcError::Refused(ref cause)) if cause.starts_with("HTTP") => time.map(Some),
            _ => Ok(time.ok()),
        }
    }

    pub async fn block_info(
        &self,
        slot: Slot,
        commitment: Commitment,
    ) -> Result<BlockInfo, RpcError> {
        let found: Summary =
            self.endpoint.fetch("getBlock", block_params(slot, commitment, "none")).await?;
        Ok(BlockInfo {
            slot,
            parent: found.parent_slot,
            hash: found.blockhash,
            parent_hash: found.previous_blockhash,
            time: found.block_time,
            ..BlockInfo::default()
        })
    }

    /// As [`block`](Self::block), with rewards, and with every truncated log mended.
    pub async fn whole_block(&self, slot: Slot, commitment: Commitment) -> Result<Bytes, RpcError> {
        let mut params = block_params(slot, commitment, "full");
        params[1]["rewards"] = true.into();
        let block = self.endpoint.call("getBlock", params).await?;
        let Some(fallback) = &self.fallback else { return Ok(block) };
        Ok(truncated::mend(fallback, block, slot, commitment, None).await)
    }
}
