//! Movements of funds: transfers of tokens or lamports, mints and burns.

use std::{ops::Range, slice};

use crate::{Account, Key, SOL, Transaction, step::Entry};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum MovementKind {
    /// Out of a token account. `UnwrapLamports` is one too.
    Token,
    /// Lamports, through the system program.
    Native,
    /// The source is the mint.
    Mint,
    /// The destination is the mint.
    Burn,
}

#[derive(Clone, Copy)]
pub struct Movement<'a> {
    pub kind: MovementKind,
    pub source: Account<'a>,
    pub destination: Account<'a>,
    pub authority: Account<'a>,
    /// What left the source. See [`Movement::received`] for what arrived.
    pub amount: u64,
    pub(crate) entry: &'a Entry,
}

impl<'a> Movement<'a> {
    #[inline]
    pub fn mint(&self) -> Option<Key> {
        self.stated_mint().or_else(|| self.source.mint()).or_else(|| self.destination.mint())
    }

    #[inline]
    pub fn touches(&self, account: Account<'a>) -> bool {
        self.source == account || self.destination == account
    }

    /// Whether it changes token balances. Lamports do if a later `SyncNative` wraps them.
    #[inline]
    pub fn moves_tokens(&self) -> bool {
        self.entry.moves_tokens
    }

    /// Everything that the same program moved in the transaction, this included.
    pub(crate) fn siblings(&self) -> impl Iterator<Item = Self> + Clone {
        let program = self.entry.program;
        self.source.tx.all_movements().filter(move |other| other.entry.program == program)
    }

    #[inline]
    pub(crate) fn stated_mint(&self) -> Option<Key> {
        match self.kind {
            _ if self.entry.is_sol => Some(SOL),
            MovementKind::Mint => Some(self.source.key()),
            MovementKind::Burn => Some(self.destination.key()),
            _ => self.entry.checked.map(|(mint, _)| self.source.tx.key_at(mint)),
        }
    }

    pub(crate) fn stated_decimals(&self, mint: Key) -> Option<u8> {
        let (stated, decimals) = self.entry.checked?;
        (self.source.tx.key_at(stated) == mint).then_some(decimals)
    }
}

#[derive(Clone)]
pub struct Movements<'a> {
    tx: &'a Transaction<'a>,
    entries: slice::Iter<'a, Entry>,
}

impl<'a> Movements<'a> {
    #[inline]
    pub(crate) fn new(tx: &'a Transaction<'a>, calls: Range<usize>) -> Self {
        Self { tx, entries: tx.ledger.entries(calls).iter() }
    }
}

impl<'a> Iterator for Movements<'a> {
    type Item = Movement<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Movement<'a>> {
        let entry = self.entries.next()?;
        let account = |index| Account { tx: self.tx, index };
        Some(Movement {
            kind: entry.kind,
            source: account(entry.source),
            destination: account(entry.destination),
            authority: account(entry.authority),
            amount: entry.amount,
            entry,
        })
    }
}
