//! A JSON entry in any encoding as the model, by way of serde_json and bs58.

use base64_simd::STANDARD as BASE64;
use serde_json::Value;
use yellowstone_grpc_proto::prelude as proto;

use crate::{oracle::Info, spelling::spell_out};

/// Stands for the data of a `jsonParsed` instruction that only its description tells.
pub const DESCRIBED: &[u8] = b"described";

pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn list<T>(list: &Value, read: impl Fn(&Value) -> T) -> Vec<T> {
    items(list).map(read).collect()
}

fn number<T: TryFrom<u64>>(value: &Value) -> T {
    value.as_u64().unwrap().try_into().ok().unwrap()
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}

fn bytes(value: &Value) -> Vec<u8> {
    bs58::decode(value.as_str().unwrap()).into_vec().unwrap()
}

pub fn base64_pair(pair: &Value) -> Vec<u8> {
    BASE64.decode_to_vec(text(&pair[0])).unwrap()
}

fn optional<T>(value: &Value, read: impl Fn(&Value) -> T) -> Option<T> {
    (!value.is_null()).then(|| read(value))
}

pub fn info(entry: &Value, index: u64) -> Info {
    let signed = match &entry["transaction"] {
        pair @ Value::Array(_) => &spell_out(&base64_pair(pair)),
        spelt => spelt,
    };
    let (spelt, keys) = (&signed["message"], &signed["message"]["accountKeys"]);
    let is_parsed = keys[0].is_object();
    let chosen = |is_loaded: bool, flags: &[(&str, bool)]| -> Vec<_> {
        let keys = items(keys).filter(|key| (key["source"] == "lookupTable") == is_loaded);
        let keys = keys.filter(|key| flags.iter().all(|(flag, value)| key[flag] == *value));
        keys.map(|key| bytes(key.get("pubkey").unwrap_or(key))).collect()
    };
    let count = |name, flags: &[(&str, bool)]| {
        if is_parsed { chosen(false, flags).len() as u32 } else { number(&spelt["header"][name]) }
    };
    let message = proto::Message {
        header: Some(proto::MessageHeader {
            num_required_signatures: count("numRequiredSignatures", &[("signer", true)]),
            num_readonly_signed_accounts: count(
                "numReadonlySignedAccounts",
                &[("signer", true), ("writable", false)],
            ),
            num_readonly_unsigned_accounts: count(
                "numReadonlyUnsignedAccounts",
                &[("signer", false), ("writable", false)],
            ),
        }),
        account_keys: chosen(false, &[]),
        recent_blockhash: bytes(&spelt["recentBlockhash"]),
        instructions: list(&spelt["instructions"], |call| {
            let proto::InnerInstruction { program_id_index, accounts, data, .. } =
                instruction(call, keys);
            proto::CompiledInstruction { program_id_index, accounts, data }
        }),
        versioned: entry["version"].is_number() || spelt["addressTableLookups"].is_array(),
        address_table_lookups: list(&spelt["addressTableLookups"], |lookup| {
            proto::MessageAddressTableLookup {
                account_key: bytes(&lookup["accountKey"]),
                writable_indexes: list(&lookup["writableIndexes"], number),
                readonly_indexes: list(&lookup["readonlyIndexes"], number),
            }
        }),
        config: optional(&spelt["transactionConfig"], |config| proto::TransactionConfig {
            priority_fee: config["priorityFee"].as_u64(),
            compute_unit_limit: optional(&config["computeUnitLimit"], number),
            loaded_accounts_data_size_limit: optional(
                &config["loadedAccountsDataSizeLimit"],
                number,
            ),
            heap_size: optional(&config["heapSize"], number),
        }),
    };
    let mut meta = optional(&entry["meta"], |spelt| meta(spelt, keys));
    if let Some(meta) = meta.as_mut().filter(|_| is_parsed) {
        meta.loaded_writable_addresses = chosen(true, &[("writable", true)]);
        meta.loaded_readonly_addresses = chosen(true, &[("writable", false)]);
    }
    let signatures = list(&signed["signatures"], bytes);
    let transaction = Some(proto::Transaction { signatures, message: Some(message) });
    Info { transaction, meta, index, ..Info::default() }
}

fn instruction(call: &Value, keys: &Value) -> proto::InnerInstruction {
    let account = |account: &Value| match account {
        Value::String(_) => items(keys).position(|key| key["pubkey"] == *account).unwrap() as u8,
        index => number(index),
    };
    let (described, details) = (&call["parsed"], &call["parsed"]["info"]);
    let named = |names: &[&str]| names.iter().map(|name| account(&details[name])).collect();
    let amount = |amount: &Value| text(amount).parse::<u64>().unwrap().to_le_bytes();
    let has_one_authority = details["authority"].is_string();
    let (accounts, data) = match (call["program"].as_str(), described["type"].as_str()) {
        _ if described.is_null() => (list(&call["accounts"], account), bytes(&call["data"])),
        (Some("spl-token"), Some("transfer")) if has_one_authority => (
            named(&["source", "destination", "authority"]),
            [&[3][..], &amount(&details["amount"])].concat(),
        ),
        (Some("spl-token"), Some("transferChecked")) if has_one_authority => {
            let checked = &details["tokenAmount"];
            let data = [&[12][..], &amount(&checked["amount"]), &[number(&checked["decimals"])]];
            (named(&["source", "mint", "destination", "authority"]), data.concat())
        }
        (Some("system"), Some("transfer")) => {
            let lamports = number::<u64>(&details["lamports"]).to_le_bytes();
            (named(&["source", "destination"]), [&[2, 0, 0, 0][..], &lamports].concat())
        }
        _ => (Vec::new(), DESCRIBED.into()),
    };
    let program_id_index = account(call.get("programId").unwrap_or(&call["programIdIndex"])).into();
    let stack_height = optional(&call["stackHeight"], number);
    proto::InnerInstruction { program_id_index, accounts, data, stack_height }
}

fn meta(meta: &Value, keys: &Value) -> proto::TransactionStatusMeta {
    let token_balance = |balance: &Value| proto::TokenBalance {
        account_index: number(&balance["accountIndex"]),
        mint: text(&balance["mint"]),
        owner: text(&balance["owner"]),
        program_id: text(&balance["programId"]),
        ui_token_amount: Some(proto::UiTokenAmount {
            decimals: number(&balance["uiTokenAmount"]["decimals"]),
            amount: text(&balance["uiTokenAmount"]["amount"]),
            ..Default::default()
        }),
    };
    proto::TransactionStatusMeta {
        err: optional(&meta["err"], |error| proto::TransactionError {
            err: error.to_string().into(),
        }),
        fee: number(&meta["fee"]),
        pre_balances: list(&meta["preBalances"], number),
        post_balances: list(&meta["postBalances"], number),
        inner_instructions: list(&meta["innerInstructions"], |inner| proto::InnerInstructions {
            index: number(&inner["index"]),
            instructions: list(&inner["instructions"], |call| instruction(call, keys)),
        }),
        inner_instructions_none: meta["innerInstructions"].is_null(),
        log_messages: list(&meta["logMessages"], text),
        pre_token_balances: list(&meta["preTokenBalances"], token_balance),
        post_token_balances: list(&meta["postTokenBalances"], token_balance),
        rewards: list(&meta["rewards"], |reward| proto::Reward {
            pubkey: text(&reward["pubkey"]),
            lamports: reward["lamports"].as_i64().unwrap(),
            post_balance: number(&reward["postBalance"]),
            reward_type: proto::RewardType::from_str_name(&text(&reward["rewardType"]))
                .map_or(0, i32::from),
            commission: optional(&reward["commission"], Value::to_string).unwrap_or_default(),
            ..Default::default()
        }),
        loaded_writable_addresses: list(&meta["loadedAddresses"]["writable"], bytes),
        loaded_readonly_addresses: list(&meta["loadedAddresses"]["readonly"], bytes),
        return_data: optional(&meta["returnData"], |returned| proto::ReturnData {
            program_id: bytes(&returned["programId"]),
            data: base64_pair(&returned["data"]),
        }),
        compute_units_consumed: meta["computeUnitsConsumed"].as_u64(),
        cost_units: meta["costUnits"].as_u64(),
        ..Default::default()
    }
}
