//! What a transaction did to funds and token accounts, worked out in one pass.
//!
//! Decoders ask about the same transfers and accounts many times over, so each answer is a look-up.

use std::ops::Range;

use crate::{
    Transaction,
    step::{Effect, Entry, Opening, Step},
};

/// Its memory is reused from one transaction to the next.
pub(crate) struct Ledger {
    entries: Vec<Entry>,
    /// For each call, its first entry. Then the number of entries.
    starts: Vec<usize>,
    /// One for each key.
    accounts: Vec<Facts>,
    openings: Vec<Opening>,
    /// The accounts whose tokens have been counted, because they were closed or drained.
    tallies: Vec<Tally>,
}

/// Positions count from 1, and 0 stands for none.
#[derive(Clone, Copy, Default)]
#[repr(align(8))]
struct Facts {
    balance: u16,
    opening: u16,
    /// The number of entries by its last `SyncNative` or closing.
    synced: u32,
}

/// What an account holds, but for the entries from `since` on.
struct Tally {
    account: u8,
    held: u64,
    since: usize,
}

impl Ledger {
    pub const fn new() -> Self {
        Self {
            entries: Vec::new(),
            starts: Vec::new(),
            accounts: Vec::new(),
            openings: Vec::new(),
            tallies: Vec::new(),
        }
    }

    pub fn fill<'a>(&mut self, tx: &'a Transaction<'a>) {
        self.entries.clear();
        self.starts.clear();
        self.accounts.clear();
        self.openings.clear();
        self.tallies.clear();
        self.accounts.resize(tx.keys.len(), Facts::default());
        for (at, &word) in tx.balances.iter().enumerate().rev() {
            self.accounts[usize::from(word as u8)].balance = at as u16 + 1;
        }
        self.starts.push(0);
        for call in tx.instructions() {
            Step::each(call, |step| {
                if let Some(effect) = step.effect() {
                    self.record(effect, tx);
                }
            });
            self.starts.push(self.entries.len());
        }
    }

    /// What moved in a range of calls.
    #[inline]
    pub fn entries(&self, calls: Range<usize>) -> &[Entry] {
        &self.entries[self.starts[calls.start.min(calls.end)]..self.starts[calls.end]]
    }

    /// The position of an account's first token balance.
    #[inline]
    pub fn balance(&self, account: u8) -> Option<usize> {
        usize::from(self.accounts[usize::from(account)].balance).checked_sub(1)
    }

    /// From the first call that initialized the account.
    #[inline]
    pub fn opening(&self, account: u8) -> Option<&Opening> {
        self.openings.get(usize::from(self.accounts[usize::from(account)].opening).checked_sub(1)?)
    }

    #[inline(always)]
    fn record<'a>(&mut self, effect: Effect, tx: &'a Transaction<'a>) {
        match effect {
            Effect::Moves(entry) => self.entries.push(entry),
            Effect::MovesAll(entry) => {
                let amount = self.held_by(entry.source, tx);
                self.entries.extend(amount.map(|amount| Entry { amount, ..entry }));
                self.empty(entry.source);
            }
            Effect::Opens { account, opening } if self.opening(account).is_none() => {
                self.openings.push(opening);
                self.accounts[usize::from(account)].opening = self.openings.len() as u16;
            }
            Effect::Opens { .. } => {}
            Effect::Closes(account) => {
                self.accounts[usize::from(account)].synced = self.entries.len() as u32;
                self.empty(account);
            }
            Effect::Wraps(account) => self.wrap(account),
        }
    }

    #[inline(always)]
    fn empty(&mut self, account: u8) {
        self.tallies.push(Tally { account, held: 0, since: self.entries.len() });
    }

    /// Makes tokens of the lamports that an account was sent since it was last synced.
    fn wrap(&mut self, account: u8) {
        let synced = &mut self.accounts[usize::from(account)].synced;
        let first = std::mem::replace(synced, self.entries.len() as u32) as usize;
        for (entry, at) in self.entries[first..].iter_mut().zip(first..) {
            if entry.destination == account && !entry.moves_tokens {
                entry.moves_tokens = true;
                // Draining an account leaves what is not wrapped yet.
                let tally = self.tallies.iter_mut().rfind(|tally| tally.account == account);
                if let Some(tally) = tally.filter(|tally| at < tally.since) {
                    tally.held = tally.held.saturating_add(entry.amount);
                }
            }
        }
    }

    /// An account's tokens after the steps so far. It misses lamports that the account was opened
    /// with, since the transaction does not tell how many of those are rent.
    #[cold]
    fn held_by<'a>(&self, account: u8, tx: &'a Transaction<'a>) -> Option<u64> {
        let (mut held, since) = match self.tallies.iter().rfind(|tally| tally.account == account) {
            Some(tally) => (tally.held, tally.since),
            None => (tx.balances_of(account).next().map_or(0, |balance| balance.before()), 0),
        };
        for entry in self.entries[since..].iter().filter(|entry| entry.moves_tokens) {
            if entry.destination == account {
                held = held.checked_add(entry.amount)?;
            }
            if entry.source == account {
                held = held.checked_sub(entry.amount)?;
            }
        }
        Some(held)
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use crate::{
        Flow, Key, SOL,
        key::{SYSTEM, TOKEN},
        testing::{TestTransaction, TokenBalance, address},
    };

    const WALLET: Key = address(0);
    const VENUE: Key = address(1);
    const WRAPPED: Key = address(2);
    const OTHER: Key = address(3);

    #[test]
    fn a_wrapped_account_is_followed_through_any_order_of_transfers_syncs_and_unwraps() {
        for seed in 0..2000 {
            let (mut rng, mut tx) = (Rng::with_seed(seed), TestTransaction::signed_by(WALLET));
            let before = rng.u64(..1000);
            let (mut tokens, mut unsynced, mut unwrapped) = (before, 0, Vec::new());
            tx.call(1, VENUE, &[], &[]);
            for _ in 0..rng.u8(..12) {
                let (sent, spent) = (rng.u64(..1000), rng.u64(..=tokens));
                match rng.u8(..5) {
                    0 => {
                        let transfer = [&[2, 0, 0, 0][..], &sent.to_le_bytes()].concat();
                        tx.call(2, SYSTEM, &[WALLET, WRAPPED], &transfer);
                        unsynced += sent;
                    }
                    1 => {
                        tx.call(2, TOKEN, &[WRAPPED], &[17]);
                        tokens += std::mem::take(&mut unsynced);
                    }
                    2 => {
                        tx.transfer(2, [OTHER, WRAPPED, WALLET], sent);
                        tx.transfer(2, [WRAPPED, OTHER, WALLET], spent);
                        tokens = tokens + sent - spent;
                    }
                    3 => {
                        tx.call(2, TOKEN, &[WRAPPED, WALLET, WALLET], &[45, 0]);
                        unwrapped.push(std::mem::take(&mut tokens));
                    }
                    _ => {
                        let twice = [255, 3, 2, 45, 0, 3, 2, 45, 0];
                        tx.call(2, TOKEN, &[WRAPPED, WALLET, WALLET].repeat(2), &twice);
                        unwrapped.extend([std::mem::take(&mut tokens), 0]);
                    }
                }
            }
            let (account, after) = (WRAPPED, tokens);
            tx.balance(TokenBalance { account, mint: SOL, owner: WALLET, before, after });
            tx.view(|tx| {
                let venue = tx.instructions().next().unwrap();
                let paid_out = venue.transfers().filter(|m| m.destination.key() == WALLET);
                assert_eq!(Vec::from_iter(paid_out.map(|m| m.amount)), unwrapped, "seed {seed}");
                let mut flow = Flow::new(tx.account(WRAPPED).unwrap());
                venue.movements().for_each(|movement| flow.add(&movement));
                assert_eq!(flow.net, i128::from(after) - i128::from(before), "seed {seed}");
            });
        }
    }

    #[test]
    fn a_range_holds_its_own_calls_and_nothing_is_left_from_the_last_transaction() {
        let mut first = TestTransaction::signed_by(WALLET);
        first.call(1, TOKEN, &[WRAPPED, SOL, WALLET], &[1]);
        for amount in 1..=3 {
            first.transfer(1, [WRAPPED, OTHER, WALLET], amount);
        }
        first.view(|tx| {
            let amounts = |start, end| Vec::from_iter(tx.movements(start..end).map(|m| m.amount));
            assert_eq!([amounts(0, 4), amounts(2, 3)], [vec![1, 2, 3], vec![2]]);
            assert!(amounts(4, 4).is_empty() && amounts(3, 2).is_empty());
            assert_eq!(tx.account(WRAPPED).unwrap().owner(), Some(WALLET));
        });
        TestTransaction::signed_by(WALLET).call(1, TOKEN, &[WRAPPED], &[]).view(|tx| {
            assert_eq!(tx.movements(0..1).count(), 0);
            assert_eq!(tx.account(WRAPPED).unwrap().owner(), None);
        });
    }
}
