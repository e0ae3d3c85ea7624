//! An account of the transaction, and what is known of it as a token account.

use crate::{Key, Transaction, transaction::Balance};

/// Two accounts of one transaction are equal if their keys are.
#[derive(Clone, Copy)]
pub struct Account<'a> {
    pub(crate) tx: &'a Transaction<'a>,
    pub(crate) index: u8,
}

impl PartialEq for Account<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.index == other.index
    }
}

impl<'a> Account<'a> {
    #[inline]
    pub fn key(self) -> Key {
        self.tx.key_at(self.index)
    }

    pub fn is_signer(self) -> bool {
        usize::from(self.index) < self.tx.signers
    }

    /// The mint of a token account, even one that was opened and closed in this transaction.
    #[inline]
    pub fn mint(self) -> Option<Key> {
        self.balance().map(Balance::mint).or_else(|| self.unlisted_mint())
    }

    /// The holder of a token account. Blocks before late 2021 tell it for new accounts only.
    #[inline]
    pub fn owner(self) -> Option<Key> {
        let opened = || Some(self.tx.ledger.opening(self.index)?.owner);
        self.balance().and_then(Balance::owner).or_else(opened)
    }

    /// Before and after the whole transaction. Needs `Needs::LAMPORTS`.
    pub fn lamports(self) -> Option<[u64; 2]> {
        self.tx.lamports.get(usize::from(self.index)).copied()
    }

    #[inline]
    pub(crate) fn balance(self) -> Option<Balance<'a>> {
        self.tx.ledger.balance(self.index).map(|at| Balance { tx: self.tx, at })
    }

    #[inline(never)]
    fn unlisted_mint(self) -> Option<Key> {
        if let Some(opening) = self.tx.ledger.opening(self.index) {
            return Some(self.tx.key_at(opening.mint));
        }
        let mut own = self.tx.all_movements().filter(|movement| movement.touches(self));
        own.find_map(|movement| movement.stated_mint())
    }
}
