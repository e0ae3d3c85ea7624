use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    io::Write,
    process::{Command, Stdio},
};

use serde_json::json;
use slotweir_fixtures::{need, program, shared};

use crate::*;

fn blocks(seed: u64, count: usize) -> Vec<Block> {
    Chain::new(Settings { seed, ..Settings::default() }).take(count).collect()
}

fn transactions(seed: u64) -> impl Iterator<Item = Transaction> {
    blocks(seed, 150).into_iter().flat_map(|block| block.transactions)
}

#[test]
fn a_seed_decides_the_chain() {
    assert_eq!(blocks(1, 20), blocks(1, 20));
    assert_ne!(blocks(1, 20), blocks(2, 20));
}

#[test]
fn the_hash_chain_is_unbroken_across_skipped_slots() {
    let blocks = blocks(3, 200);
    for [parent, child] in blocks.array_windows() {
        assert_eq!((child.parent, child.parent_hash), (parent.slot, parent.hash));
        assert_eq!(child.height, parent.height + 1);
    }
    assert!(blocks.iter().any(|block| block.slot > block.parent + 1));
}

#[test]
fn balances_add_up() {
    for transaction in transactions(4) {
        let Meta { lamports, tokens, fee, failure, .. } = &transaction.meta;
        let [before, after] = lamports.each_ref().map(|side| side.iter().sum::<u64>());
        assert_eq!(before, after + fee);
        let supplies = tokens.each_ref().map(|side| {
            let mut supply = BTreeMap::<Key, u64>::new();
            for balance in side.iter().filter(|balance| Some(balance.mint) != transaction.launch) {
                *supply.entry(balance.mint).or_default() += balance.amount;
            }
            supply
        });
        assert_eq!(supplies[0], supplies[1]);
        if failure.is_some() {
            assert_eq!((&tokens[0], &lamports[0][1..]), (&tokens[1], &lamports[1][1..]));
            assert!(transaction.swaps.is_empty() && transaction.writes.is_empty());
        }
    }
}

#[test]
fn every_version_occurs_and_keeps_to_its_size() {
    let mut seen = BTreeSet::new();
    for transaction in transactions(5) {
        let (name, limit) = match transaction.message.version {
            Version::Legacy => ("legacy", 1232),
            Version::V0(_) => ("v0", 1232),
            Version::V1 { .. } => ("v1", 4096),
        };
        assert!(transaction.to_wire().len() <= limit, "{transaction:?}");
        assert!(transaction.keys().count() <= 64);
        seen.extend(transaction.swaps.iter().map(|swap| (name, swap.protocol)));
    }
    assert_eq!(seen.len(), 9, "{seen:?}");
}

#[test]
fn a_long_chain_keeps_trading() {
    let settings = Settings { dex_percent: 100, failed_percent: 0, ..Settings::default() };
    for transaction in Chain::new(settings).take(2000).flat_map(|block| block.transactions) {
        assert!(!transaction.swaps.is_empty());
        assert!(transaction.swaps.iter().all(|swap| swap.amount_in > 0 && swap.amount_out > 0));
    }
}

#[test]
fn the_ledger_checker_bears_out_the_ground_truth() {
    let (checker, python) = (need!(shared("tools/check_swaps.py")), need!(program("python3")));
    let folder = tempfile::tempdir().unwrap();
    let (mut events, mut swaps) = (String::new(), 0);
    for block in blocks(6, 25) {
        fs::write(folder.path().join(format!("{}.json", block.slot)), block.to_json()).unwrap();
        for transaction in &block.transactions {
            for swap in &transaction.swaps {
                let event = json!({
                    "kind": "swap", "signature": transaction.signature(), "ix": swap.ix,
                    "inner": swap.inner, "protocol": swap.protocol, "pool": swap.pool,
                    "mint_in": swap.mint_in, "amount_in": swap.amount_in.to_string(),
                    "mint_out": swap.mint_out, "amount_out": swap.amount_out.to_string(),
                });
                events += &format!("{event}\n");
                swaps += 1;
            }
        }
    }
    let mut command = Command::new(python);
    command.arg("-B").arg(checker).arg(folder.path()).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = command.spawn().unwrap();
    child.stdin.take().unwrap().write_all(events.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && report.starts_with(&format!("{swaps} swaps")), "{report}");
}
