//! What each subscription method takes, and the notifications that it gives.

use std::sync::Arc;

use serde_json::{Value, json};
use slotweir_simchain::Key;

use crate::{
    Bank, Call, Level, Pubsub,
    bank::{Filter, parse_key},
    block_json::{RpcError, UnsupportedVersion, View, below_confirmed, error, invalid_params},
    ledger::{News, Notice},
    node::Telling,
};

const HELIUS_MAX_KEYS: usize = 50_000;

pub enum Subscription {
    Slots,
    Blocks { level: Level, mention: Option<Key>, view: View },
    Transactions { level: Level, filter: Filter, view: View },
}

impl Subscription {
    pub fn new(call: &Call, dialect: Pubsub) -> Result<Self, RpcError> {
        let (subject, config) = (&call.params[0], &call.params[1]);
        let level = Level::of(config);
        let view = || View::new(config, "base64", config["showRewards"] == true);
        Ok(match (call.method.as_str(), dialect) {
            ("slotSubscribe", _) => Self::Slots,
            ("blockSubscribe", Pubsub::Agave) if level == Level::Processed => {
                return Err(below_confirmed());
            }
            ("blockSubscribe", Pubsub::Agave) => {
                let mention = (subject != "all").then(|| key(&subject["mentionsAccountOrProgram"]));
                Self::Blocks { level, mention: mention.transpose()?, view: view()? }
            }
            ("transactionSubscribe", Pubsub::Helius) => {
                if config["maxSupportedTransactionVersion"].is_null() {
                    return Err(invalid_params("maxSupportedTransactionVersion is required"));
                }
                let filter = Filter {
                    vote: subject["vote"].as_bool(),
                    failed: subject["failed"].as_bool(),
                    signature: subject["signature"].as_str().map(str::to_owned),
                    include: keys(&subject["accountInclude"])?,
                    exclude: keys(&subject["accountExclude"])?,
                    required: keys(&subject["accountRequired"])?,
                };
                Self::Transactions { level, filter, view: view()? }
            }
            _ => return Err(error(-32601, "Method not found")),
        })
    }

    pub fn tell(&self, id: u64, Notice { bank, news }: &Notice, out: &mut Telling) {
        let slot = bank.slot;
        match (self, *news) {
            (Self::Slots, News::Created { root }) => {
                let result = json!({"slot": slot, "parent": bank.parent, "root": root});
                out.outbox.send(notification("slot", id, &result.to_string()));
            }
            (Self::Blocks { level, mention, view }, News::Reached(at)) if at == *level => {
                if let Some(value) = block(bank, *mention, view, out) {
                    send_data(notification("block", id, &in_context(slot, &value)), slot, out);
                }
            }
            (
                Self::Transactions { level, filter, view },
                News::Transaction { level: at, index, .. },
            ) if at == *level => {
                let entry = &bank.entries[index];
                if !filter.matches(entry) || out.omits(entry) {
                    return;
                }
                // What Helius does with a version that is too new is not documented. This is the worst.
                let Ok(json) = view.transaction(entry, out.options.log_bytes) else { return };
                let has_index = out.options.transaction_indexes;
                let index = if has_index {
                    format!(r#","transactionIndex":{index}"#)
                } else {
                    String::new()
                };
                let signature = entry.signature;
                let result = format!(
                    r#"{{"transaction":{json},"signature":"{signature}","slot":{slot}{index}}}"#
                );
                let frame = notification("transaction", id, &result);
                if entry.swaps().is_empty() {
                    out.outbox.send(frame)
                } else {
                    send_data(frame, slot, out)
                }
            }
            _ => {}
        }
    }
}

/// Under a filter, a block with no match is not sent at all.
fn block(bank: &Bank, mention: Option<Key>, view: &View, out: &mut Telling) -> Option<String> {
    let mut entries = Vec::from_iter(bank.entries.iter().map(Arc::as_ref));
    entries
        .retain(|entry| mention.is_none_or(|key| entry.keys.contains(&key)) && !out.omits(entry));
    if mention.is_some() && entries.is_empty() {
        return None;
    }
    let (block, err) = if std::mem::take(&mut out.outbox.faults.fails_next_block) {
        out.record.spoiled.push(bank.slot);
        ("null".to_owned(), json!("BlockStoreError"))
    } else {
        match view.block(bank, &entries, out.options.log_bytes) {
            Ok(block) => (block, Value::Null),
            Err(UnsupportedVersion(version)) => {
                ("null".to_owned(), json!({"UnsupportedTransactionVersion": version}))
            }
        }
    };
    Some(format!(r#"{{"slot":{},"block":{block},"err":{err}}}"#, bank.slot))
}

fn send_data(frame: String, slot: u64, out: &mut Telling) {
    let frame = match out.take_damage(slot) {
        Some(damage) => damage.json(frame),
        None => frame,
    };
    out.outbox.send(frame);
}

fn in_context(slot: u64, value: &str) -> String {
    format!(r#"{{"context":{{"slot":{slot}}},"value":{value}}}"#)
}

fn notification(kind: &str, id: u64, result: &str) -> String {
    format!(
        r#"{{"jsonrpc":"2.0","method":"{kind}Notification","params":{{"result":{result},"subscription":{id}}}}}"#
    )
}

fn key(text: &Value) -> Result<Key, RpcError> {
    let key = text.as_str().and_then(parse_key);
    key.ok_or_else(|| invalid_params("Invalid Request: Invalid pubkey provided"))
}

fn keys(list: &Value) -> Result<Vec<Key>, RpcError> {
    let list = list.as_array().map_or(&[][..], Vec::as_slice);
    if list.len() > HELIUS_MAX_KEYS {
        return Err(invalid_params("too many addresses"));
    }
    list.iter().map(key).collect()
}
