//! sol-parser-sdk with its zero-copy parsers and a swaps-only filter, on its sequential path.

use std::{hint::black_box, sync::Arc};

use anyhow::bail;
use prost::Message;
use sol_parser_sdk::{
    grpc::{EventType, EventTypeFilter, parse_subscribe_update_transaction_low_latency},
    parse_rpc_transaction,
};
use solana_transaction_status::EncodedConfirmedTransactionWithStatusMeta;
use yellowstone_grpc_proto::geyser::{SubscribeUpdate, subscribe_update::UpdateOneof};

use crate::{
    Pass,
    input::{Block, Frames, Input},
};

const SWAPS: [EventType; 11] = [
    EventType::PumpFunTrade,
    EventType::PumpSwapTrade,
    EventType::RaydiumAmmV4Swap,
    EventType::RaydiumClmmSwap,
    EventType::RaydiumCpmmSwap,
    EventType::RaydiumLaunchlabTrade,
    EventType::OrcaWhirlpoolSwap,
    EventType::MeteoraDlmmSwap,
    EventType::MeteoraPoolsSwap,
    EventType::MeteoraDammV2Swap,
    EventType::MeteoraDbcSwap,
];

pub fn pass(input: &Arc<Input>) -> anyhow::Result<Pass> {
    let filter = EventTypeFilter::include_only(SWAPS.to_vec());
    Pass::of(|| match &input.frames {
        Frames::Updates(updates) => updates.iter().map(|each| update(each, &filter)).sum(),
        Frames::Blocks(blocks) => blocks.iter().map(|each| block(each, &filter)).sum(),
    })
}

fn update(bytes: &[u8], filter: &EventTypeFilter) -> anyhow::Result<usize> {
    let Some(UpdateOneof::Transaction(update)) = SubscribeUpdate::decode(bytes)?.update_oneof
    else {
        bail!("an update holds no transaction");
    };
    let events = parse_subscribe_update_transaction_low_latency(&update, 0, None, Some(filter));
    Ok(black_box(events).len())
}

fn block(block: &Block, filter: &EventTypeFilter) -> anyhow::Result<usize> {
    let (parsed, mut events) = (block.parse()?, 0);
    for (index, transaction) in (0..).zip(parsed.transactions.unwrap_or_default()) {
        let transaction = EncodedConfirmedTransactionWithStatusMeta {
            slot: block.slot,
            transaction,
            block_time: parsed.block_time,
            transaction_index: Some(index),
        };
        events += black_box(parse_rpc_transaction(&transaction, Some(filter))?).len();
    }
    Ok(events)
}
