//! A Carbon transaction as a `transactionNotification`, which Slotweir's JSON reader takes.

use serde::Serialize;
use solana_transaction::versioned::VersionedTransaction;
use solana_transaction_status::{
    EncodedTransactionWithStatusMeta, TransactionStatusMeta, UiTransactionEncoding,
    VersionedTransactionWithStatusMeta,
};

/// Each subscription of a connection has this id, since all get the one stream.
pub const SUBSCRIPTION: u64 = 1;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Content {
    slot: u64,
    transaction_index: Option<u64>,
    transaction: EncodedTransactionWithStatusMeta,
}

pub fn write(
    slot: u64,
    index: Option<u64>,
    transaction: VersionedTransaction,
    meta: TransactionStatusMeta,
) -> anyhow::Result<String> {
    let transaction = VersionedTransactionWithStatusMeta { transaction, meta }.encode(
        UiTransactionEncoding::Base64,
        Some(u8::MAX),
        false,
    )?;
    let content = serde_json::to_string(&Content { slot, transaction_index: index, transaction })?;
    Ok(format!(
        r#"{{"jsonrpc":"2.0","method":"transactionNotification","params":{{"subscription":{SUBSCRIPTION},"result":{content}}}}}"#
    ))
}
