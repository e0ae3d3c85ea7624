//! Carbon's own pipeline, with its decoders for Slotweir's protocols and a counting processor.

use std::{
    hint::black_box,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use anyhow::{Context, anyhow, bail, ensure};
use async_trait::async_trait;
use carbon_core::{
    datasource::{Datasource, DatasourceId, TransactionUpdate, Update, UpdateType},
    error::{CarbonResult, Error},
    pipeline::Pipeline,
    processor::Processor,
    transformers::{
        transaction_metadata_from_original_meta,
        yellowstone::{create_tx_meta, create_tx_versioned},
    },
};
use prost::Message;
use solana_signature::Signature;
use tokio::sync::mpsc::Sender;
use tokio_util::sync::CancellationToken;
use yellowstone_grpc_proto::geyser::{SubscribeUpdate, subscribe_update::UpdateOneof};

use crate::{
    Pass,
    input::{Frames, Input},
};

#[derive(Clone, Default)]
struct Counter(Arc<AtomicUsize>);

/// Makes the calls of Carbon's Yellowstone and block datasources, less their clones and metrics.
/// They drop an update when the channel is full; this waits.
struct Saved {
    input: Arc<Input>,
    /// The pipeline only logs a datasource's error, so a whole reading is told here.
    readings: Counter,
}

pub fn pass(input: &Arc<Input>) -> anyhow::Result<Pass> {
    let (decoded, readings) = (Counter::default(), Counter::default());
    let count = || decoded.clone();
    let mut pipeline = Pipeline::builder()
        .datasource(Saved { input: Arc::clone(input), readings: readings.clone() })
        .instruction(carbon_jupiter_swap_decoder::JupiterSwapDecoder, count())
        .instruction(carbon_meteora_damm_v2_decoder::MeteoraDammV2Decoder, count())
        .instruction(carbon_meteora_dbc_decoder::MeteoraDbcDecoder, count())
        .instruction(carbon_meteora_dlmm_decoder::MeteoraDlmmDecoder, count())
        .instruction(carbon_meteora_pools_decoder::MeteoraPoolsDecoder, count())
        .instruction(carbon_openbook_v2_decoder::OpenbookV2Decoder, count())
        .instruction(carbon_orca_whirlpool_decoder::OrcaWhirlpoolDecoder, count())
        .instruction(carbon_phoenix_v1_decoder::PhoenixV1Decoder, count())
        .instruction(carbon_pump_swap_decoder::PumpSwapDecoder, count())
        .instruction(carbon_pumpfun_decoder::PumpfunDecoder, count())
        .instruction(carbon_raydium_amm_v4_decoder::RaydiumAmmV4Decoder, count())
        .instruction(carbon_raydium_clmm_decoder::RaydiumClmmDecoder, count())
        .instruction(carbon_raydium_cpmm_decoder::RaydiumCpmmDecoder, count())
        .instruction(carbon_raydium_launchpad_decoder::RaydiumLaunchpadDecoder, count())
        .build()?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    Pass::of(|| {
        runtime.block_on(pipeline.run())?;
        ensure!(readings.0.load(Relaxed) == 1, "it could not read {input}");
        Ok(decoded.0.load(Relaxed))
    })
}

impl<T: Sync> Processor<T> for Counter {
    async fn process(&mut self, decoded: &T) -> CarbonResult<()> {
        black_box(decoded);
        self.0.fetch_add(1, Relaxed);
        Ok(())
    }
}

#[async_trait]
impl Datasource for Saved {
    async fn consume(
        &self,
        id: DatasourceId,
        sender: Sender<(Update, DatasourceId)>,
        _: CancellationToken,
    ) -> CarbonResult<()> {
        self.send_all(&id, &sender).await.map_err(|error| Error::Custom(error.to_string()))?;
        self.readings.0.fetch_add(1, Relaxed);
        Ok(())
    }

    fn update_types(&self) -> Vec<UpdateType> {
        vec![UpdateType::Transaction]
    }
}

impl Saved {
    async fn send_all(
        &self,
        id: &DatasourceId,
        sender: &Sender<(Update, DatasourceId)>,
    ) -> anyhow::Result<()> {
        let send = |update| sender.send((Update::Transaction(Box::new(update)), id.clone()));
        match &self.input.frames {
            Frames::Updates(updates) => {
                for update in updates {
                    send(from_yellowstone(update)?).await?;
                }
            }
            Frames::Blocks(blocks) => {
                for block in blocks {
                    let parsed = block.parse()?;
                    for (index, entry) in (0..).zip(parsed.transactions.unwrap_or_default()) {
                        let Some(meta) = entry.meta.filter(|meta| meta.status.is_ok()) else {
                            continue;
                        };
                        let transaction = entry.transaction.decode().context("no transaction")?;
                        let update = TransactionUpdate {
                            signature: transaction.signatures[0],
                            transaction,
                            meta: transaction_metadata_from_original_meta(meta)?,
                            is_vote: false,
                            slot: block.slot,
                            index: Some(index),
                            block_time: parsed.block_time,
                            block_hash: None,
                        };
                        send(update).await?;
                    }
                }
            }
        }
        Ok(())
    }
}

fn from_yellowstone(bytes: &[u8]) -> anyhow::Result<TransactionUpdate> {
    let Some(UpdateOneof::Transaction(update)) = SubscribeUpdate::decode(bytes)?.update_oneof
    else {
        bail!("an update holds no transaction");
    };
    let info = update.transaction.context("no transaction")?;
    let (transaction, meta) = info.transaction.zip(info.meta).context("no message or meta")?;
    Ok(TransactionUpdate {
        signature: Signature::try_from(&info.signature[..])?,
        transaction: create_tx_versioned(transaction).map_err(|error| anyhow!("{error:?}"))?,
        meta: create_tx_meta(meta).map_err(|error| anyhow!("{error:?}"))?,
        is_vote: info.is_vote,
        slot: update.slot,
        index: Some(info.index),
        block_time: None,
        block_hash: None,
    })
}
