//! A Carbon datasource of saved RPC results, so that the examples and tests need no network.
//! Any other datasource can take its place.

use std::{fs, path::Path};

use anyhow::Context;
use async_trait::async_trait;
use carbon_core::{
    datasource::{Datasource, DatasourceId, TransactionUpdate, Update, UpdateType},
    error::{CarbonResult, Error},
    transformers::transaction_metadata_from_original_meta,
};
use serde_json::{Value, from_value};
use solana_transaction_status::EncodedTransactionWithStatusMeta;
use tokio::sync::mpsc::Sender;
use tokio_util::sync::CancellationToken;

#[derive(Clone)]
pub struct Saved(pub Vec<TransactionUpdate>);

impl Saved {
    /// Reads `getTransaction` results, and `getBlock` results in files named for their slots, all
    /// in the `base64` encoding.
    pub fn read(files: impl IntoIterator<Item = impl AsRef<Path>>) -> anyhow::Result<Self> {
        let mut updates = Vec::new();
        for file in files {
            let file = file.as_ref();
            updates.extend(read(file).with_context(|| file.display().to_string())?);
        }
        updates.sort_by_key(|update| update.slot);
        Ok(Self(updates))
    }
}

fn read(file: &Path) -> anyhow::Result<Vec<TransactionUpdate>> {
    let mut document: Value = serde_json::from_slice(&fs::read(file)?)?;
    let mut result = document.get_mut("result").map(Value::take).unwrap_or(document);
    let named = || file.file_stem()?.to_str()?.parse().ok();
    let slot = result["slot"].as_u64().or_else(named).context("it names no slot")?;
    let block_time = result["blockTime"].as_i64();
    let entries = match result.get_mut("transactions").map(Value::take) {
        Some(Value::Array(entries)) => (0..).map(Some).zip(entries).collect(),
        _ => vec![(result["transactionIndex"].as_u64(), result)],
    };
    let updates = entries.into_iter().map(|(index, entry)| {
        let EncodedTransactionWithStatusMeta { transaction, meta, .. } = from_value(entry)?;
        let transaction = transaction.decode().context("a transaction is not in base64")?;
        Ok(TransactionUpdate {
            signature: transaction.signatures[0],
            transaction,
            meta: transaction_metadata_from_original_meta(meta.context("it has no meta")?)?,
            is_vote: false,
            slot,
            index,
            block_time,
            block_hash: None,
        })
    });
    updates.collect()
}

#[async_trait]
impl Datasource for Saved {
    async fn consume(
        &self,
        id: DatasourceId,
        sender: Sender<(Update, DatasourceId)>,
        _: CancellationToken,
    ) -> CarbonResult<()> {
        for update in &self.0 {
            let sending = sender.send((Update::Transaction(Box::new(update.clone())), id.clone()));
            sending.await.map_err(|error| Error::Custom(error.to_string()))?;
        }
        Ok(())
    }

    fn update_types(&self) -> Vec<UpdateType> {
        vec![UpdateType::Transaction]
    }
}
