//! Slotweir's decoder as one of a Carbon pipeline's transaction pipes.

use std::sync::{Arc, Mutex, PoisonError};

use async_trait::async_trait;
use carbon_core::{
    error::{CarbonResult, Error},
    filter::Filter,
    instruction::InstructionMetadata,
    pipeline::PipelineBuilder,
    processor::Processor,
    transaction::{TransactionMetadata, TransactionPipes},
};
use slotweir_chain::{Key, Visitor, json};
use slotweir_events::Row;
use slotweir_runtime::{Decoder, Item, PluginSet, Trouble};
use solana_instruction::Instruction;
use solana_transaction::versioned::VersionedTransaction;
use tokio::sync::watch;

use crate::{Plugins, notification};

/// A successful transaction that gave rows, or that a plugin had trouble with.
#[derive(Debug, Clone)]
pub struct Decoded {
    pub transaction: Arc<TransactionMetadata>,
    /// In chain order.
    pub rows: Vec<Row>,
    /// If there are any, rows may be missing.
    pub troubles: Vec<Trouble>,
}

pub trait WithPlugins {
    /// Runs `plugins` on each transaction, beside the pipeline's other pipes.
    fn slotweir<P>(self, plugins: &Plugins, processor: P) -> Self
    where
        P: Processor<Decoded> + Send + Sync + 'static;
}

struct Pipe<P> {
    /// Never locked. Carbon wants its pipes `Sync`, though it runs them through `&mut`.
    worker: Mutex<Worker>,
    processor: P,
}

struct Worker {
    set: watch::Receiver<Arc<PluginSet>>,
    reader: json::Reader,
    decoder: Decoder,
}

impl WithPlugins for PipelineBuilder {
    fn slotweir<P>(mut self, plugins: &Plugins, processor: P) -> Self
    where
        P: Processor<Decoded> + Send + Sync + 'static,
    {
        let set = plugins.set.subscribe();
        let decoder = Decoder::new(&set.borrow(), Arc::default());
        let worker = Mutex::new(Worker { set, reader: json::Reader::default(), decoder });
        self.transaction_pipes.push(Box::new(Pipe { worker, processor }));
        self
    }
}

#[async_trait]
impl<P: Processor<Decoded> + Send + Sync> TransactionPipes<'_> for Pipe<P> {
    async fn run(
        &mut self,
        transaction: Arc<TransactionMetadata>,
        _: &[(InstructionMetadata, Instruction)],
    ) -> CarbonResult<()> {
        let worker = self.worker.get_mut().unwrap_or_else(PoisonError::into_inner);
        let decoded = worker.decode(transaction).map_err(|error| {
            Error::Custom(format!("Slotweir cannot read the transaction: {error:#}"))
        })?;
        match decoded {
            Some(decoded) => self.processor.process(&decoded).await,
            None => Ok(()),
        }
    }

    fn filters(&self) -> &[Box<dyn Filter>] {
        &[]
    }
}

impl Worker {
    fn decode(&mut self, transaction: Arc<TransactionMetadata>) -> anyhow::Result<Option<Decoded>> {
        let TransactionMetadata { slot, index, signature, message, meta, .. } = &*transaction;
        self.decoder.switch_to(&self.set.borrow());
        let loaded = &meta.loaded_addresses;
        let keys = [message.static_account_keys(), &loaded.writable, &loaded.readonly];
        let keys = Vec::from_iter(keys.into_iter().flatten().map(|key| Key(key.to_bytes())));
        if meta.status.is_err() || self.decoder.select(&keys).is_none() {
            return Ok(None);
        }
        // Carbon keeps the first signature alone, and no plugin is shown another.
        let signatures = vec![*signature; message.header().num_required_signatures.into()];
        let signed = VersionedTransaction { signatures, message: message.clone() };
        let text = notification::write(*slot, *index, signed, meta.clone())?;
        let outcome = self.reader.read(text.as_bytes(), None, &mut self.decoder);
        let item = self.decoder.finish().last();
        outcome?;
        let Some(Item::Transaction { rows, troubles, .. }) = item else { return Ok(None) };
        // The processor stands where a daemon's first sink does, for a filter plugin's verdicts.
        let mut rows = rows.rows;
        rows.retain(|row| row.routing.reaches(0));
        let has_news = !rows.is_empty() || !troubles.is_empty();
        Ok(has_news.then_some(Decoded { transaction, rows, troubles }))
    }
}
