use serde::Deserialize;

use crate::access::Access;

/// Each variant says how to treat the failure. None of them holds a secret.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum RpcError {
    /// Never proof of a skip: the node may have lost the block. Only a later block's parent proves one.
    #[error("the node has no block there: it was skipped, or the node lost it")]
    Absent,
    /// Above the node's tip, not fully written, or skipped and not yet below the root. Ask again.
    #[error("the node does not have it yet")]
    NotYet,
    /// Another provider or the archive may have it.
    #[error("the node no longer keeps that slot")]
    NotRetained,
    /// Ask again. The client holds back all its callers for as long as the provider wished.
    #[error("the provider's rate limit is used up")]
    RateLimited,
    /// The network or the node is unwell. Ask again.
    #[error("{0}")]
    Unavailable(String),
    /// The token, the endpoint or the request is wrong, whatever the slot.
    #[error("{0}")]
    Refused(String),
    /// The block exists, so this is never a skip.
    #[error("the block has a transaction version that is newer than this release can read")]
    UnsupportedVersion,
    #[error("the response is larger than the limit of {limit} bytes")]
    TooLarge { limit: usize },
}

/// A JSON-RPC error, as the server wrote it.
#[derive(Debug, Deserialize, thiserror::Error)]
#[error("error {code}, {message}")]
pub struct ErrorObject {
    pub code: i64,
    #[serde(default)]
    message: String,
}

impl ErrorObject {
    pub const METHOD_NOT_FOUND: i64 = -32601;

    /// An invalid request, an unknown method or invalid parameters.
    pub fn blames_request(&self) -> bool {
        matches!(self.code, -32602..=-32600)
    }

    pub(super) fn classify(&self, access: &Access) -> RpcError {
        let told = || access.quote(&self.to_string());
        match self.code {
            -32001 => RpcError::NotRetained,
            -32004 | -32014 | -32016 => RpcError::NotYet,
            -32007 | -32009 => RpcError::Absent,
            -32011 => RpcError::Refused(format!("{}: use a node that keeps history", told())),
            -32015 => RpcError::UnsupportedVersion,
            429 => RpcError::RateLimited,
            _ if self.blames_request() => RpcError::Refused(told()),
            _ => RpcError::Unavailable(told()),
        }
    }
}
