//! Saved mainnet blocks, made ready to serve. Each transaction's JSON goes out as it was saved.

use std::{fs, io::Read, path::Path, sync::Arc};

use serde::Deserialize;
use serde_json::{Value, value::RawValue};
use slotweir_simchain::{Key, Signature, ids};
use solana_transaction::versioned::VersionedTransaction;
use yellowstone_grpc_proto::prelude as proto;

use crate::{
    Bank, Entry,
    bank::{Body, parse_key},
    geyser,
};

#[derive(Deserialize)]
struct Envelope<'a> {
    slot: Option<u64>,
    #[serde(borrow, alias = "block")]
    result: Option<&'a RawValue>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct SavedBlock<'a> {
    blockhash: String,
    previous_blockhash: String,
    parent_slot: u64,
    block_time: Option<i64>,
    block_height: Option<u64>,
    #[serde(borrow)]
    transactions: Vec<&'a RawValue>,
}

/// Reads `SLOT.json`, or lines of `{slot, block}`, gzipped or not. The encoding must be base64,
/// which is all that the provider serves, and no transaction may be version 1.
pub fn read_blocks(path: &Path) -> Vec<Bank> {
    let mut bytes = fs::read(path).unwrap();
    if path.extension().is_some_and(|extension| extension == "gz") {
        let packed = std::mem::take(&mut bytes);
        flate2::read::MultiGzDecoder::new(&packed[..]).read_to_end(&mut bytes).unwrap();
    }
    let named_slot = path.file_stem().and_then(|stem| stem.to_str()?.parse().ok());
    let documents = serde_json::Deserializer::from_slice(&bytes).into_iter::<&RawValue>();
    let banks = documents.map(Result::unwrap).map(|document| {
        let envelope: Envelope = serde_json::from_str(document.get()).unwrap();
        let block: SavedBlock =
            serde_json::from_str(envelope.result.unwrap_or(document).get()).unwrap();
        Bank {
            slot: envelope.slot.or(named_slot).expect("a slot, in the file or its name"),
            parent: block.parent_slot,
            hash: block.blockhash,
            parent_hash: block.previous_blockhash,
            time: block.block_time,
            height: block.block_height,
            entries: block.transactions.iter().map(|json| Arc::new(entry(json.get()))).collect(),
            id: 0,
        }
    });
    banks.collect()
}

/// Makes one unbroken chain of unrelated blocks.
pub fn renumber(banks: &mut [Bank], first_slot: u64) {
    let mut parent_hash = None;
    for (bank, slot) in banks.iter_mut().zip(first_slot..) {
        (bank.slot, bank.parent) = (slot, slot - 1);
        if let Some(hash) = parent_hash.replace(bank.hash.clone()) {
            bank.parent_hash = hash;
        }
    }
}

fn entry(json: &str) -> Entry {
    let saved: Value = serde_json::from_str(json).unwrap();
    let wire = saved["transaction"][0].as_str().expect("a base64 transaction");
    let wire = base64_simd::STANDARD.decode_to_vec(wire).unwrap();
    let VersionedTransaction { signatures, message } = wincode::deserialize(&wire).unwrap();
    let (header, lookups) = (message.header(), message.address_table_lookups());
    let message = proto::Message {
        header: Some(geyser::header([
            header.num_required_signatures,
            header.num_readonly_signed_accounts,
            header.num_readonly_unsigned_accounts,
        ])),
        account_keys: message.static_account_keys().iter().map(bytes).collect(),
        recent_blockhash: bytes(message.recent_blockhash()),
        instructions: Vec::from_iter(message.instructions().iter().map(|instruction| {
            geyser::instruction(
                instruction.program_id_index,
                &instruction.accounts,
                &instruction.data,
            )
        })),
        versioned: lookups.is_some(),
        address_table_lookups: Vec::from_iter(lookups.unwrap_or_default().iter().map(|lookup| {
            geyser::lookup(
                lookup.account_key.as_ref(),
                &lookup.writable_indexes,
                &lookup.readonly_indexes,
            )
        })),
        config: None,
    };
    let meta = meta(&saved["meta"]);
    let lists =
        [&message.account_keys, &meta.loaded_writable_addresses, &meta.loaded_readonly_addresses];
    let keys: Vec<_> =
        lists.into_iter().flatten().map(|key| Key(key[..].try_into().unwrap())).collect();
    let is_vote = matches!(&message.instructions[..], [only] if keys[only.program_id_index as usize] == ids::VOTE);
    let (version, has_failed) = (message.versioned.then_some(0), meta.err.is_some());
    let signatures: Vec<_> = signatures.iter().map(bytes).collect();
    let info = proto::SubscribeUpdateTransactionInfo {
        signature: signatures[0].clone(),
        is_vote,
        transaction: Some(proto::Transaction { signatures, message: Some(message) }),
        meta: Some(meta),
        index: 0,
    };
    let signature = Signature(info.signature[..].try_into().unwrap());
    let body = Body::Recorded { json: json.to_owned(), info: Box::new(info) };
    Entry { signature, keys, is_vote, has_failed, version, body }
}

fn meta(saved: &Value) -> proto::TransactionStatusMeta {
    let key = |text: &Value| text.as_str().and_then(parse_key).unwrap().0.to_vec();
    let error = &saved["err"]["InstructionError"];
    proto::TransactionStatusMeta {
        // Every failure becomes a program's own error: no reader tells them apart.
        err: (!saved["err"].is_null())
            .then(|| geyser::error(number(&error[0]) as u8, number(&error[1]["Custom"]) as u32)),
        fee: number(&saved["fee"]),
        pre_balances: list(&saved["preBalances"], number),
        post_balances: list(&saved["postBalances"], number),
        inner_instructions: list(&saved["innerInstructions"], |group| proto::InnerInstructions {
            index: number(&group["index"]) as u32,
            instructions: list(&group["instructions"], |call| proto::InnerInstruction {
                program_id_index: number(&call["programIdIndex"]) as u32,
                accounts: list(&call["accounts"], |index| number(index) as u8),
                data: bs58::decode(text(&call["data"])).into_vec().unwrap(),
                stack_height: call["stackHeight"].as_u64().map(|height| height as u32),
            }),
        }),
        inner_instructions_none: saved["innerInstructions"].is_null(),
        log_messages: list(&saved["logMessages"], text),
        log_messages_none: saved["logMessages"].is_null(),
        pre_token_balances: list(&saved["preTokenBalances"], token_balance),
        post_token_balances: list(&saved["postTokenBalances"], token_balance),
        loaded_writable_addresses: list(&saved["loadedAddresses"]["writable"], key),
        loaded_readonly_addresses: list(&saved["loadedAddresses"]["readonly"], key),
        return_data_none: true,
        compute_units_consumed: saved["computeUnitsConsumed"].as_u64(),
        ..Default::default()
    }
}

fn token_balance(saved: &Value) -> proto::TokenBalance {
    let amount = &saved["uiTokenAmount"];
    proto::TokenBalance {
        account_index: number(&saved["accountIndex"]) as u32,
        mint: text(&saved["mint"]),
        ui_token_amount: Some(proto::UiTokenAmount {
            ui_amount: amount["uiAmount"].as_f64().unwrap_or_default(),
            decimals: number(&amount["decimals"]) as u32,
            amount: text(&amount["amount"]),
            ui_amount_string: text(&amount["uiAmountString"]),
        }),
        owner: text(&saved["owner"]),
        program_id: text(&saved["programId"]),
    }
}

fn list<T>(value: &Value, item: impl Fn(&Value) -> T) -> Vec<T> {
    value.as_array().into_iter().flatten().map(item).collect()
}

fn number(value: &Value) -> u64 {
    value.as_u64().unwrap_or_default()
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

fn bytes(value: &impl AsRef<[u8]>) -> Vec<u8> {
    value.as_ref().to_vec()
}
