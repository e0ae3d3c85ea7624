//! Holds swaps against the balances that the node recorded.
//!
//! It reads no transfer and no log, so it shares no logic with a decoder. A swap does not name its
//! vaults, so any account of its call may be one, if it holds the mint and is not the trader's.

use std::collections::HashMap;

use slotweir_chain::{
    AccountUpdate, Call, Key, Notice, Outcome, Parts, Signature, TokenBalance, Transaction, Visitor,
};
use slotweir_events::{Body, Row, Swap, TransactionRows};

const SOL: &str = "So11111111111111111111111111111111111111112";

/// Ordered from best to worst.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Finding {
    Proved,
    /// Other calls used its vaults too, or it does not claim to be exact.
    Unproved,
    Contradicted(String),
}

/// Give it to a reader as its visitor.
#[derive(Default)]
pub struct Balances(HashMap<Signature, Ledger>);

struct Ledger {
    keys: Vec<Key>,
    /// Each with its accounts.
    calls: Vec<(Call, Vec<u8>)>,
    tokens: Vec<TokenBalance>,
    lamport_changes: Vec<i128>,
}

impl Balances {
    /// One for each swap among the rows.
    pub fn check<'a>(&self, rows: &'a TransactionRows) -> Vec<(&'a Row, Finding)> {
        let swaps = Vec::from_iter(rows.rows.iter().filter_map(|row| match &row.body {
            Body::Swap(swap) => Some((row, swap)),
            _ => None,
        }));
        let finding = |row: &Row, swap: &Swap| {
            let ledger = self.0.get(&rows.signature).filter(|_| swap.exact)?;
            let is_on = |row: &Row, call: &Call| (call.ix, call.inner) == (row.ix, row.inner);
            let at = ledger.calls.iter().position(|(call, _)| is_on(row, call))?;
            let on_call = swaps.iter().filter(|(other, _)| is_on(other, &ledger.calls[at].0));
            let is_alone = on_call.count() == 1;
            let (gained, lost) = (i128::from(swap.input.amount), i128::from(swap.output.amount));
            let input = ledger.check_side(at, swap, swap.input.mint, gained, is_alone);
            Some(input.max(ledger.check_side(at, swap, swap.output.mint, -lost, is_alone)))
        };
        swaps
            .iter()
            .map(|&(row, swap)| (row, finding(row, swap).unwrap_or(Finding::Unproved)))
            .collect()
    }
}

impl Ledger {
    fn check_side(
        &self,
        at: usize,
        swap: &Swap,
        mint: Key,
        claim: i128,
        is_alone: bool,
    ) -> Finding {
        let listed = &self.calls[at].1;
        let held = || {
            self.tokens.iter().filter(|token| token.mint == mint && listed.contains(&token.account))
        };
        let is_traders = |owner| owner == swap.trader || Some(owner) == swap.wallet;
        let vaults = held().filter(|token| !token.owner.is_some_and(is_traders));
        let mut changes =
            Vec::from_iter(vaults.map(|token| (token.account, change(token.before, token.after))));
        // A bonding curve holds its SOL itself.
        let pool = listed
            .iter()
            .find(|&&account| self.keys.get(usize::from(account)) == swap.pool.as_ref());
        if let Some(&pool) = pool.filter(|_| mint.to_string() == SOL) {
            changes
                .extend(self.lamport_changes.get(usize::from(pool)).map(|&change| (pool, change)));
        }
        if changes.iter().any(|&(_, change)| change == claim) {
            return Finding::Proved;
        }
        let has_no_vault = self.tokens.is_empty() || changes.is_empty() && held().next().is_some();
        if !is_alone || has_no_vault || changes.iter().any(|&(vault, _)| self.is_shared(vault, at))
        {
            return Finding::Unproved;
        }
        changes.retain(|&(_, change)| change != 0);
        let seen = Vec::from_iter(changes.iter().map(|(_, change)| format!("{change:+}")));
        let seen = if seen.is_empty() { "nothing".to_owned() } else { seen.join(" and ") };
        Finding::Contradicted(format!(
            "it says that a vault of {mint} changed by {claim:+}, and the balances show {seen}"
        ))
    }

    /// Whether a call was given the account that is neither above the call `at` nor below it.
    fn is_shared(&self, account: u8, at: usize) -> bool {
        let reaches = |from: usize, to| (from..self.calls[from].0.end.into()).contains(&to);
        let mut users = self.calls.iter().enumerate().filter(|(_, call)| call.1.contains(&account));
        users.any(|(other, _)| other != at && !reaches(at, other) && !reaches(other, at))
    }
}

fn change(before: Option<u64>, after: Option<u64>) -> i128 {
    i128::from(after.unwrap_or(0)) - i128::from(before.unwrap_or(0))
}

impl Visitor for Balances {
    fn admits(&mut self, outcome: Outcome) -> bool {
        outcome == Outcome::Succeeded
    }

    fn select(&mut self, _: &[Key]) -> Option<Parts> {
        Some(Parts::TOKEN_BALANCES | Parts::LAMPORTS | Parts::LOGS)
    }

    fn transaction(&mut self, transaction: Transaction<'_>) {
        let calls =
            transaction.calls.iter().map(|call| (*call, transaction.accounts(call).to_vec()));
        let lamports = transaction.lamports_before.iter().zip(&transaction.lamports_after);
        let ledger = Ledger {
            keys: transaction.keys.clone(),
            calls: calls.collect(),
            tokens: transaction.token_balances.clone(),
            lamport_changes: lamports
                .map(|(&before, &after)| change(Some(before), Some(after)))
                .collect(),
        };
        self.0.insert(*transaction.signature(), ledger);
    }

    fn account(&mut self, _: AccountUpdate<'_>) {}

    fn notice(&mut self, _: Notice) {}
}
