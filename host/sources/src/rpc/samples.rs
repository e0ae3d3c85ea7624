//! Single transactions, for trying out a plugin.

use bytes::Bytes;
use futures_util::future::join_all;
use serde::Deserialize;
use serde_json::json;
use slotweir_chain::{Commitment::Confirmed, Key, Signature};

use super::{RpcClient, RpcError, at, transaction_params};

/// Most recent transactions of a busy program fail, so many more are listed than are wanted.
const LISTED: usize = 200;
/// The most that a node lists in one call.
const MAX_LISTED: usize = 1000;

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
        let mut options = at(Confirmed);
        options["limit"] = count.clamp(LISTED, MAX_LISTED).into();
        for program in programs {
            let listed: Vec<Listed> =
                self.endpoint.fetch("getSignaturesForAddress", json!([program, options])).await?;
            let succeeded = listed.iter().filter(|entry| entry.err.is_none());
            signatures.extend(succeeded.map(|entry| entry.signature).take(count));
        }
        signatures.sort_unstable();
        signatures.dedup();
        let fetch = async |signature| {
            let params = transaction_params(signature, Confirmed);
            Ok((signature, self.endpoint.call("getTransaction", params).await?))
        };
        let mut answers = join_all(signatures.into_iter().map(fetch)).await;
        if answers.iter().any(Result::is_ok) {
            answers.retain(Result::is_ok);
        }
        answers.into_iter().collect()
    }
}
