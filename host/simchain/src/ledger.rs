//! Every balance. Pools and curves keep no other state, so undoing balances undoes a transaction.

use std::collections::HashMap;

use crate::{Key, ids};

pub const SOL: u64 = 1_000_000_000;
pub const TOKEN_ACCOUNT_BYTES: usize = 165;

/// The least that an account of this size must hold.
pub const fn rent(bytes: usize) -> u64 {
    (128 + bytes as u64) * 6960
}

pub fn decimals(mint: Key) -> u8 {
    if mint == ids::SOL { 9 } else { 6 }
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Account {
    pub lamports: u64,
    pub tokens: Option<Tokens>,
}

#[derive(Debug, Clone, Copy)]
pub struct Tokens {
    pub mint: Key,
    pub owner: Key,
    pub amount: u64,
}

#[derive(Default)]
pub struct Ledger(HashMap<Key, Account>);

impl Ledger {
    pub fn get(&self, key: Key) -> Account {
        self.0.get(&key).copied().unwrap_or_default()
    }

    pub fn get_mut(&mut self, key: Key) -> &mut Account {
        self.0.entry(key).or_default()
    }

    pub fn amount(&self, key: Key) -> u64 {
        self.get(key).tokens.map_or(0, |tokens| tokens.amount)
    }

    pub fn remove(&mut self, key: Key) {
        self.0.remove(&key);
    }

    /// Opens or refills the owner's token account with funds from outside the simulation.
    pub fn endow(&mut self, owner: Key, mint: Key, amount: u64) {
        let wrapped = if mint == ids::SOL { amount } else { 0 };
        let tokens = Some(Tokens { mint, owner, amount });
        *self.get_mut(owner.derive(mint)) =
            Account { lamports: rent(TOKEN_ACCOUNT_BYTES) + wrapped, tokens };
    }
}
