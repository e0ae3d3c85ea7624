//! What a transaction did to funds and token accounts, worked out in one pass.
//!
//! Decoders ask about the same transfers and accounts many times over, so each answer is a look-up.

use std::ops::Range;

use crate::{
    MovementKind, Transaction,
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
    /// An account that was closed or drained, and the number of entries by then.
    emptyings: Vec<(u8, usize)>,
}

/// Positions count from 1, and 0 stands for none.
#[derive(Clone, Copy, Default)]
#[repr(align(8))]
struct Facts {
    balance: u16,
    opening: u16,
    is_wrapped: bool,
}

impl Ledger {
    pub const fn new() -> Self {
        Self {
            entries: Vec::new(),
            starts: Vec::new(),
            accounts: Vec::new(),
            openings: Vec::new(),
            emptyings: Vec::new(),
        }
    }

    pub fn fill<'a>(&mut self, tx: &'a Transaction<'a>) {
        self.entries.clear();
        self.starts.clear();
        self.accounts.clear();
        self.openings.clear();
        self.emptyings.clear();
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

    /// Lamports count once `SyncNative` has wrapped them.
    #[inline]
    pub fn moves_tokens(&self, entry: &Entry) -> bool {
        entry.kind != MovementKind::Native
            || self.accounts[usize::from(entry.destination)].is_wrapped
    }

    #[inline(always)]
    fn record<'a>(&mut self, effect: Effect, tx: &'a Transaction<'a>) {
        match effect {
            Effect::Moves(entry) => self.entries.push(entry),
            Effect::MovesAll(entry) => {
                let amount = self.held_by(entry.source, tx);
                self.entries.extend(amount.map(|amount| Entry { amount, ..entry }));
                self.emptyings.push((entry.source, self.entries.len()));
            }
            Effect::Opens { account, opening } if self.opening(account).is_none() => {
                self.openings.push(opening);
                self.accounts[usize::from(account)].opening = self.openings.len() as u16;
            }
            Effect::Opens { .. } => {}
            Effect::Closes(account) => self.emptyings.push((account, self.entries.len())),
            Effect::Wraps(account) => self.accounts[usize::from(account)].is_wrapped = true,
        }
    }

    /// An account's tokens after the steps so far.
    #[cold]
    fn held_by<'a>(&self, account: u8, tx: &'a Transaction<'a>) -> Option<u64> {
        let (mut held, since) = match self.emptyings.iter().rfind(|(known, _)| *known == account) {
            Some(&(_, since)) => (0, since),
            None => (tx.balances_of(account).next().map_or(0, |balance| balance.before()), 0),
        };
        for entry in &self.entries[since..] {
            if entry.destination == account && self.moves_tokens(entry) {
                held = held.checked_add(entry.amount)?;
            }
            if entry.source == account {
                held = held.checked_sub(entry.amount)?;
            }
        }
        Some(held)
    }
}
