//! Single transactions, for trying out a plugin.

use bytes::Bytes;
use futures_util::future::join_all;
use serde::Deserialize;
use serde_json::json;
use slotweir_chain::{Key, Signature};

use super::{MAX_TRANSACTION_VERSION, RpcClient, RpcError};

/// Most recent transactions of a busy program fail, so many more are listed than are wanted.
const LISTED: usize = 200;

#[derive(Deserialize)]
struct Listed {
    signature: Signature,
    err: Option<serde::de::IgnoredAny>,
}

impl RpcClient {
    /// `getTransaction` responses for `signatures`, and for up to `count` of the latest successful
    /// transactions that mention each of `programs`. It is an error only if none could be had.
    pub async fn samples(
        &self,
        programs: &[Key],
        count: usize,
        mut signatures: Vec<Signature>,
    ) -> Result<Vec<(Signature, Bytes)>, RpcError> {
        for program in programs {
            let params = json!([program, { "commitment": "confirmed", "limit": LISTED.max(count).min(1000) }]);
            let listed: Vec<Listed> =
                self.endpoint.fetch("getSignaturesForAddress", params).await?;
            signatures.extend(
                listed
                    .iter()
                    .filter(|entry| entry.err.is_none())
                    .map(|entry| entry.signature)
                    .take(count),
            );
        }
        signatures.sort_unstable();
        signatures.dedup();
        let options = json!({ "commitment": "confirmed", "encoding": "base64", "maxSupportedTransactionVersion": MAX_TRANSACTION_VERSION });
        let fetch = async |signature| {
            Ok((
                signature,
                self.endpoint.call("getTransaction", json!([signature, options])).await?,
            ))
        };
        let mut answers = join_all(signatures.into_iter().map(fetch)).await;
        if answers.iter().any(Result::is_ok) {
            answers.retain(Result::is_ok);
        }
        answers.into_iter().collect()
    }
}
