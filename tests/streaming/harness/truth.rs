//! Holds a mirror against what the simulated chain knows to be so.

use std::{collections::BTreeSet, sync::Arc};

use super::*;

const SWAP_FIELDS: [&str; 17] = [
    "slot",
    "tx_index",
    "signature",
    "signer",
    "ix",
    "inner",
    "protocol",
    "pool",
    "trader",
    "router",
    "mint_in",
    "amount_in",
    "mint_out",
    "amount_out",
    "fee_in",
    "fee_out",
    "exact",
];

/// In chain order.
pub fn true_swaps(bank: &Bank) -> Vec<Value> {
    let swaps = bank.swaps().map(|(index, signature, swap)| {
        json!({
            "slot": bank.slot, "tx_index": index, "signature": signature,
            "signer": bank.entries[index].keys[0], "ix": swap.ix, "inner": swap.inner,
            "protocol": swap.protocol, "pool": swap.pool, "trader": swap.trader, "router": swap.router,
            "mint_in": swap.mint_in, "amount_in": swap.amount_in.to_string(),
            "mint_out": swap.mint_out, "amount_out": swap.amount_out.to_string(),
            "fee_in": swap.fee_in.to_string(), "fee_out": swap.fee_out.to_string(), "exact": true,
        })
    });
    swaps.collect()
}

/// The first few of each side's own, or nothing if they are equal.
pub fn differences<'a>(
    got: impl IntoIterator<Item = &'a Value>,
    wanted: impl IntoIterator<Item = &'a Value>,
) -> Vec<String> {
    let got = BTreeSet::from_iter(got.into_iter().map(Value::to_string));
    let wanted = BTreeSet::from_iter(wanted.into_iter().map(Value::to_string));
    let sides = [("missing", wanted.difference(&got)), ("unexpected", got.difference(&wanted))];
    let lines = sides.into_iter().flat_map(|(side, rows)| {
        let count = rows.clone().count();
        rows.take(3).map(move |row| format!("{side}, one of {count}: {row}"))
    });
    lines.collect()
}

impl Mirror {
    /// The standing swaps from the first of these blocks to the last, with the fields that
    /// [`true_swaps`] has.
    pub fn swaps(&self, banks: &[Arc<Bank>]) -> Vec<Value> {
        let swaps = self.rows_across(banks).filter(|row| row["kind"] == "swap");
        swaps
            .map(|row| SWAP_FIELDS.iter().map(|name| (*name, row[name].clone())).collect())
            .collect()
    }

    /// Those of skipped slots too.
    pub fn rows_across(&self, banks: &[Arc<Bank>]) -> impl Iterator<Item = &Event> {
        let slots = banks[0].slot..=banks[banks.len() - 1].slot;
        self.rows().filter(move |row| slots.contains(&row["slot"].as_u64().unwrap()))
    }

    /// How it differs from these consecutive blocks.
    pub fn faults(&self, banks: &[Arc<Bank>]) -> Vec<String> {
        let wanted = Vec::from_iter(banks.iter().flat_map(|bank| true_swaps(bank)));
        assert!(!wanted.is_empty(), "these blocks prove nothing");
        let mut faults = differences(&self.swaps(banks), &wanted);

        let entries = banks.iter().flat_map(|bank| &bank.entries);
        let launches = entries.filter_map(|entry| Some(json!(entry.simulated()?.launch?)));
        let launched = self.rows_across(banks).filter(|row| row["kind"] == "token_launched");
        faults.extend(differences(launched.map(|row| &row["mint"]), &Vec::from_iter(launches)));

        let bank_at =
            |slot| banks.binary_search_by_key(&slot, |bank| bank.slot).ok().map(|at| &banks[at]);
        for slot in banks[0].slot..=banks[banks.len() - 1].slot {
            let wanted = if bank_at(slot).is_some() { "complete" } else { "skipped" };
            if self.slots.get(&slot).is_none_or(|status| status != wanted) {
                faults.push(format!("slot {slot} is {:?}, not {wanted}", self.slots.get(&slot)));
            }
        }
        for row in self.rows_across(banks).filter(|row| !row["block_time"].is_null()) {
            let time = bank_at(row["slot"].as_u64().unwrap()).and_then(|bank| bank.time);
            if row["block_time"].as_i64() != time {
                faults.push(format!("the block's time is {time:?}: {row}"));
            }
        }
        faults.extend_from_slice(&self.violations);
        faults.truncate(20);
        faults
    }

    #[track_caller]
    pub fn assert_holds(&self, banks: &[Arc<Bank>]) {
        let faults = self.faults(banks);
        assert!(faults.is_empty(), "{}\n{}", faults.join("\n"), self.summary());
    }

    #[track_caller]
    pub fn assert_no_gap(&self) {
        assert!(self.gaps.is_empty(), "{:#?}", self.gaps);
    }
}
