//! The model as JSON-RPC spells it, in both directions, by way of Solana's own wire code.

use base64_simd::STANDARD as BASE64;
use serde_json::{Value, json};
use solana_message::{
    MessageHeader, VersionedMessage, compiled_instruction::CompiledInstruction, legacy, v0, v1,
};
use solana_transaction::{Address, Hash, versioned::VersionedTransaction};
use yellowstone_grpc_proto::prelude as proto;

use crate::oracle::{Info, key};

pub fn base58(bytes: impl AsRef<[u8]>) -> String {
    bs58::encode(bytes).into_string()
}

pub fn wire(signed: &proto::Transaction) -> Vec<u8> {
    let message = signed.message.clone().unwrap();
    let address = |bytes: &Vec<u8>| Address::from(key(bytes).0);
    let counts = message.header.unwrap();
    let header = MessageHeader {
        num_required_signatures: counts.num_required_signatures as u8,
        num_readonly_signed_accounts: counts.num_readonly_signed_accounts as u8,
        num_readonly_unsigned_accounts: counts.num_readonly_unsigned_accounts as u8,
    };
    let account_keys = message.account_keys.iter().map(address).collect();
    let recent_blockhash = Hash::new_from_array(key(&message.recent_blockhash).0);
    let instructions = message.instructions.into_iter().map(|call| {
        CompiledInstruction::new_from_raw_parts(
            call.program_id_index as u8,
            call.data,
            call.accounts,
        )
    });
    let instructions = instructions.collect();
    let lookups =
        message.address_table_lookups.into_iter().map(|lookup| v0::MessageAddressTableLookup {
            account_key: address(&lookup.account_key),
            writable_indexes: lookup.writable_indexes,
            readonly_indexes: lookup.readonly_indexes,
        });
    let message = match (message.config, message.versioned) {
        (Some(config), _) => {
            let config = v1::TransactionConfig {
                priority_fee: config.priority_fee,
                compute_unit_limit: config.compute_unit_limit,
                loaded_accounts_data_size_limit: config.loaded_accounts_data_size_limit,
                heap_size: config.heap_size,
            };
            let lifetime_specifier = recent_blockhash;
            VersionedMessage::V1(v1::Message {
                header,
                config,
                lifetime_specifier,
                account_keys,
                instructions,
            })
        }
        (None, true) => VersionedMessage::V0(v0::Message {
            header,
            account_keys,
            recent_blockhash,
            instructions,
            address_table_lookups: lookups.collect(),
        }),
        (None, false) => VersionedMessage::Legacy(legacy::Message {
            header,
            account_keys,
            recent_blockhash,
            instructions,
        }),
    };
    let signatures = signed.signatures.iter().map(|bytes| bytes[..].try_into().unwrap()).collect();
    wincode::serialize(&VersionedTransaction { signatures, message }).unwrap()
}

/// The `json` encoding of wire bytes.
pub fn spell_out(wire: &[u8]) -> Value {
    let VersionedTransaction { signatures, message } = wincode::deserialize_exact(wire).unwrap();
    let header = message.header();
    let instructions = message.instructions().iter().map(|call| {
        json!({ "programIdIndex": call.program_id_index, "accounts": call.accounts, "data": base58(&call.data) })
    });
    let mut spelt = json!({
        "header": {
            "numRequiredSignatures": header.num_required_signatures,
            "numReadonlySignedAccounts": header.num_readonly_signed_accounts,
            "numReadonlyUnsignedAccounts": header.num_readonly_unsigned_accounts,
        },
        "accountKeys": Value::from_iter(message.static_account_keys().iter().map(base58)),
        "recentBlockhash": base58(message.recent_blockhash()),
        "instructions": Value::from_iter(instructions),
    });
    match message {
        VersionedMessage::Legacy(_) => {}
        VersionedMessage::V0(message) => {
            let lookups = message.address_table_lookups.into_iter().map(|lookup| {
                json!({
                    "accountKey": base58(lookup.account_key),
                    "writableIndexes": lookup.writable_indexes,
                    "readonlyIndexes": lookup.readonly_indexes,
                })
            });
            spelt["addressTableLookups"] = lookups.collect();
        }
        VersionedMessage::V1(v1::Message { config, .. }) => {
            spelt["transactionConfig"] = json!({
                "priorityFee": config.priority_fee,
                "computeUnitLimit": config.compute_unit_limit,
                "loadedAccountsDataSizeLimit": config.loaded_accounts_data_size_limit,
                "heapSize": config.heap_size,
            });
        }
    }
    json!({ "signatures": Value::from_iter(signatures.iter().map(base58)), "message": spelt })
}

/// A `{transaction, meta, version}` entry, in `base64` or else in `json`.
pub fn entry(info: &Info, is_base64: bool) -> Value {
    let signed = info.transaction.as_ref().unwrap();
    let (message, wire) = (signed.message.as_ref().unwrap(), wire(signed));
    json!({
        "transaction": if is_base64 { json!([BASE64.encode_to_string(wire), "base64"]) } else { spell_out(&wire) },
        "meta": info.meta.as_ref().map(meta),
        "version": if message.versioned { json!(u8::from(message.config.is_some())) } else { json!("legacy") },
    })
}

fn meta(meta: &proto::TransactionStatusMeta) -> Value {
    let present = |text: &str| (!text.is_empty()).then(|| text.to_owned());
    let inner = meta.inner_instructions.iter().map(|list| {
        let instructions = list.instructions.iter().map(|call| {
            json!({
                "programIdIndex": call.program_id_index,
                "accounts": call.accounts,
                "data": base58(&call.data),
                "stackHeight": call.stack_height,
            })
        });
        json!({ "index": list.index, "instructions": Value::from_iter(instructions) })
    });
    let token_balance = |balance: &proto::TokenBalance| {
        let amount = balance.ui_token_amount.as_ref().unwrap();
        json!({
            "accountIndex": balance.account_index,
            "mint": balance.mint,
            "owner": present(&balance.owner),
            "programId": present(&balance.program_id),
            "uiTokenAmount": { "amount": amount.amount, "decimals": amount.decimals, "uiAmount": amount.ui_amount },
        })
    };
    let rewards = meta.rewards.iter().map(|reward| {
        json!({
            "pubkey": reward.pubkey,
            "lamports": reward.lamports,
            "postBalance": reward.post_balance,
            "rewardType": (reward.reward_type != 0).then(|| reward.reward_type().as_str_name()),
            "commission": reward.commission.parse::<u8>().ok(),
        })
    });
    json!({
        "err": meta.err.as_ref().map(|error| serde_json::from_slice::<Value>(&error.err).unwrap()),
        "fee": meta.fee,
        "preBalances": meta.pre_balances,
        "postBalances": meta.post_balances,
        "innerInstructions": (!meta.inner_instructions_none).then(|| Value::from_iter(inner)),
        "logMessages": meta.log_messages,
        "preTokenBalances": Value::from_iter(meta.pre_token_balances.iter().map(token_balance)),
        "postTokenBalances": Value::from_iter(meta.post_token_balances.iter().map(token_balance)),
        "rewards": Value::from_iter(rewards),
        "loadedAddresses": {
            "writable": Value::from_iter(meta.loaded_writable_addresses.iter().map(base58)),
            "readonly": Value::from_iter(meta.loaded_readonly_addresses.iter().map(base58)),
        },
        "returnData": meta.return_data.as_ref().map(|returned| {
            json!({ "programId": base58(&returned.program_id), "data": [BASE64.encode_to_string(&returned.data), "base64"] })
        }),
        "computeUnitsConsumed": meta.compute_units_consumed,
        "costUnits": meta.cost_units,
    })
}
