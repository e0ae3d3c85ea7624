//! The block methods, with a node's own limits and errors.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::{
    Bank, Call, Entry, Level,
    bank::parse_key,
    block_json::{RpcError, UnsupportedVersion, View, below_confirmed, error, invalid_params},
    ledger::Ledger,
    node::Handle,
};

const MAX_SLOT_RANGE: u64 = 500_000;
const MAX_SIGNATURES: u64 = 1000;

/// What one call may see.
struct Reach<'a> {
    ledger: &'a Ledger,
    first: u64,
    tip: u64,
}

pub fn call(call: &Call, handle: &Handle) -> Result<String, RpcError> {
    let Call { method, params, .. } = call;
    let config = params.as_array().and_then(|all| all.iter().find(|param| param.is_object()));
    let config = config.unwrap_or(&Value::Null);
    let level = match method.as_str() {
        "getBlockTime" => Level::Confirmed,
        _ => Level::of(config),
    };
    let slot = || params[0].as_u64().ok_or_else(|| invalid_params("Invalid params: expected u64"));
    let look = |find: &dyn Fn(Reach) -> Result<Value, RpcError>| {
        reach(handle, level, config, find).map(|found| found.to_string())
    };
    // Blocks are rendered outside the lock, so that the chain goes on meanwhile.
    let log_bytes = handle.node().options.log_bytes;

    match method.as_str() {
        "getSlot" => look(&|reach| Ok(json!(reach.tip))),
        "getGenesisHash" => Ok(json!(handle.node().options.genesis_hash).to_string()),
        "getFirstAvailableBlock" => look(&|reach| Ok(json!(reach.first))),
        "getBlock"
        | "getBlocks"
        | "getBlocksWithLimit"
        | "getTransaction"
        | "getSignaturesForAddress"
            if level == Level::Processed =>
        {
            Err(below_confirmed())
        }
        "getBlockTime" => look(&|reach| Ok(json!(reach.block(slot()?)?.time))),
        "getBlocks" => look(&|reach| {
            let longest = slot()?.saturating_add(MAX_SLOT_RANGE);
            let end = params[1].as_u64().unwrap_or(longest).min(reach.tip);
            if end.saturating_sub(slot()?) > MAX_SLOT_RANGE {
                return Err(invalid_params(format!("Slot range too large; max {MAX_SLOT_RANGE}")));
            }
            Ok(reach.from(slot()?).map(|bank| bank.slot).take_while(|slot| *slot <= end).collect())
        }),
        "getBlocksWithLimit" => look(&|reach| match params[1].as_u64() {
            Some(limit @ ..=MAX_SLOT_RANGE) => {
                Ok(reach.from(slot()?).map(|bank| bank.slot).take(limit as usize).collect())
            }
            _ => Err(invalid_params(format!("Limit too large; max {MAX_SLOT_RANGE}"))),
        }),
        "getSignaturesForAddress" => look(&|reach| reach.signatures(&params[0], config)),
        "getBlock" => {
            let view = View::new(config, "json", config["rewards"] != false)?;
            let bank = reach(handle, level, config, |reach| reach.block(slot()?))?;
            let entries = Vec::from_iter(bank.entries.iter().map(Arc::as_ref));
            Ok(view.block(&bank, &entries, log_bytes)?)
        }
        "getTransaction" => {
            let view = View::new(config, "json", false)?;
            let found = reach(handle, level, config, |reach| {
                let wanted = bs58::decode(params[0].as_str().unwrap_or_default()).into_vec();
                let wanted = wanted.map_err(|_| invalid_params("Invalid param: Invalid"))?;
                Ok(reach.from(0).find_map(|bank| {
                    let entry =
                        bank.entries.iter().find(|entry| entry.signature.0[..] == wanted)?;
                    Some((bank.slot, json!(bank.time), entry.clone()))
                }))
            })?;
            let Some((slot, time, entry)) = found else { return Ok("null".to_owned()) };
            let fields = view.transaction(&entry, log_bytes)?;
            Ok(format!(r#"{{"slot":{slot},"blockTime":{time},{}"#, &fields[1..]))
        }
        _ => Err(error(-32601, "Method not found")),
    }
}

fn reach<T>(
    handle: &Handle,
    level: Level,
    config: &Value,
    find: impl FnOnce(Reach) -> Result<T, RpcError>,
) -> Result<T, RpcError> {
    handle.with(|node, ledger| {
        let (first, tip) = (node.options.first_available.max(ledger.first_slot), ledger.tip(level));
        if config["minContextSlot"].as_u64().is_some_and(|least| least > tip) {
            return Err(node_error(-32016, tip, first));
        }
        find(Reach { ledger, first, tip })
    })
}

impl Reach<'_> {
    /// Silently starts at the first block that is kept.
    fn from(&self, slot: u64) -> impl Iterator<Item = &Arc<Bank>> {
        let kept = self.ledger.banks.range(slot.max(self.first)..).map(|(_, bank)| bank);
        kept.take_while(|bank| bank.slot <= self.tip)
    }

    /// Newest first, between `before` and `until`, neither included.
    fn signatures(&self, address: &Value, config: &Value) -> Result<Value, RpcError> {
        let address = address.as_str().and_then(parse_key);
        let address = address.ok_or_else(|| invalid_params("Invalid param: Invalid"))?;
        let limit @ 1..=MAX_SIGNATURES = config["limit"].as_u64().unwrap_or(MAX_SIGNATURES) else {
            return Err(invalid_params(format!("Invalid limit; max {MAX_SIGNATURES}")));
        };
        let banks = Vec::from_iter(self.from(0));
        let mut entries = (banks.into_iter().rev())
            .flat_map(|bank| bank.entries.iter().rev().map(move |entry| (bank, entry)));
        let is = |name, entry: &Entry| {
            config[name].as_str().is_some_and(|text| text == entry.signature.to_string())
        };
        if let Some(before) = config["before"].as_str()
            && !entries.any(|(_, entry)| is("before", entry))
        {
            return Err(error(-32020, format!("Transaction {before} not found")));
        }
        let newer = entries.take_while(|(_, entry)| !is("until", entry));
        let found = newer.filter(|(_, entry)| entry.keys.contains(&address)).take(limit as usize);
        Ok(found
            .map(|(bank, entry)| {
                let saved: Value =
                    serde_json::from_str(&entry.json(0)).expect("a transaction's JSON");
                let is_final = bank.slot <= self.ledger.tip(Level::Finalized);
                json!({
                    "signature": entry.signature, "slot": bank.slot, "err": saved["meta"]["err"],
                    "memo": null, "blockTime": bank.time,
                    "confirmationStatus": if is_final { "finalized" } else { "confirmed" },
                })
            })
            .collect())
    }

    fn block(&self, slot: u64) -> Result<Arc<Bank>, RpcError> {
        let code = match self.from(slot).next() {
            Some(bank) if bank.slot == slot => return Ok(bank.clone()),
            _ if slot < self.first => -32001,
            _ if slot <= self.ledger.tip(Level::Finalized) => -32007,
            _ => -32004,
        };
        Err(node_error(code, slot, self.first))
    }
}

impl From<UnsupportedVersion> for RpcError {
    fn from(UnsupportedVersion(version): UnsupportedVersion) -> Self {
        let message = format!(
            "Transaction version ({version}) is not supported by the requesting client. Please try the \
             request again with the following configuration parameter: \
             \"maxSupportedTransactionVersion\": {version}"
        );
        error(-32015, message)
    }
}

pub fn node_error(code: i64, slot: u64, first: u64) -> RpcError {
    let with_data = |message, data| json!({"code": code, "message": message, "data": data});
    let message = match code {
        -32001 => {
            format!(
                "Block {slot} cleaned up, does not exist on node. First available block: {first}"
            )
        }
        -32004 => format!("Block not available for slot {slot}"),
        -32005 => return with_data("Node is behind by 200 slots", json!({"numSlotsBehind": 200})),
        -32007 => {
            format!("Slot {slot} was skipped, or missing due to ledger jump to recent snapshot")
        }
        -32009 => format!("Slot {slot} was skipped, or missing in long-term storage"),
        -32011 => "Transaction history is not available from this node".to_owned(),
        -32014 => format!("Block status not yet available for slot {slot}"),
        -32015 => return UnsupportedVersion(1).into(),
        -32016 => {
            return with_data(
                "Minimum context slot has not been reached",
                json!({"contextSlot": slot}),
            );
        }
        -32019 => "Failed to query long-term storage; please try again".to_owned(),
        429 => "Too many requests".to_owned(),
        _ => "Internal error".to_owned(),
    };
    error(code, message)
}
