//! Blocks and transactions as `getBlock` and `blockSubscribe` spell them.

use std::borrow::Cow;

use serde_json::{Value, json};

use crate::{Bank, Entry};

/// A JSON-RPC `error` object.
pub type RpcError = Value;

pub fn error(code: i64, message: impl Into<String>) -> RpcError {
    json!({"code": code, "message": message.into()})
}

pub fn invalid_params(message: impl Into<String>) -> RpcError {
    error(-32602, message)
}

pub fn below_confirmed() -> RpcError {
    invalid_params("Method does not support commitment below `confirmed`")
}

pub fn reply(id: &Value, outcome: Result<String, RpcError>) -> String {
    match outcome {
        Ok(result) => format!(r#"{{"jsonrpc":"2.0","result":{result},"id":{id}}}"#),
        Err(error) => format!(r#"{{"jsonrpc":"2.0","error":{error},"id":{id}}}"#),
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Details {
    Full,
    Signatures,
    None,
}

/// What a client has asked to see.
#[derive(Clone, Copy)]
pub struct View {
    details: Details,
    max_version: Option<u64>,
    has_rewards: bool,
}

/// The version of a transaction that the client has not said it can read.
pub struct UnsupportedVersion(pub u8);

impl View {
    pub fn new(
        config: &Value,
        default_encoding: &str,
        has_rewards: bool,
    ) -> Result<Self, RpcError> {
        let details = match config["transactionDetails"].as_str().unwrap_or("full") {
            "full" => Details::Full,
            "signatures" => Details::Signatures,
            "none" => Details::None,
            other => return Err(invalid_params(format!("the simulator has no `{other}` details"))),
        };
        let encoding = config["encoding"].as_str().unwrap_or(default_encoding);
        if details == Details::Full && encoding != "base64" {
            return Err(invalid_params(format!("the simulator has no `{encoding}` encoding")));
        }
        let max_version = config["maxSupportedTransactionVersion"].as_u64();
        Ok(Self { details, max_version, has_rewards })
    }

    pub fn transaction<'a>(
        &self,
        entry: &'a Entry,
        log_bytes: usize,
    ) -> Result<Cow<'a, str>, UnsupportedVersion> {
        match entry.version {
            Some(version) if Some(version.into()) > self.max_version => {
                Err(UnsupportedVersion(version))
            }
            _ if self.max_version.is_some() => Ok(entry.json(log_bytes)),
            _ => Ok(entry.json(log_bytes).replace(r#","version":"legacy""#, "").into()),
        }
    }

    pub fn block(
        &self,
        bank: &Bank,
        entries: &[&Entry],
        log_bytes: usize,
    ) -> Result<String, UnsupportedVersion> {
        let Bank { parent_hash, hash, parent, .. } = bank;
        let contents = match self.details {
            Details::Full => {
                let items = entries.iter().map(|entry| self.transaction(entry, log_bytes));
                format!(r#","transactions":[{}]"#, items.collect::<Result<Vec<_>, _>>()?.join(","))
            }
            Details::Signatures => {
                let signatures = Vec::from_iter(entries.iter().map(|entry| entry.signature));
                format!(r#","signatures":{}"#, json!(signatures))
            }
            Details::None => String::new(),
        };
        let rewards = if self.has_rewards { r#","rewards":[]"# } else { "" };
        let (time, height) = (json!(bank.time), json!(bank.height));
        Ok(format!(
            r#"{{"previousBlockhash":"{parent_hash}","blockhash":"{hash}","parentSlot":{parent}{contents}{rewards},"blockTime":{time},"blockHeight":{height}}}"#
        ))
    }
}
