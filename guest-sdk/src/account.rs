//! An account of the transaction, and what is known of it as a token account.

use crate::{Fields, Key, Transaction, key, movement::Steps, transaction::Balance};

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
        key::from_bytes(&self.tx.keys[usize::from(self.index)])
    }

    pub fn is_signer(self) -> bool {
        usize::from(self.index) < self.tx.signers
    }

    /// The mint of a token account, even one that was opened and closed in this transaction.
    pub fn mint(self) -> Option<Key> {
        if let Some(balance) = self.balance() {
            return Some(balance.mint());
        }
        self.opening().map(|(mint, _)| mint).or_else(|| {
            let mut own = self.tx.all_movements().filter(|movement| movement.touches(self));
            own.find_map(|movement| movement.stated_mint())
        })
    }

    /// The holder of a token account. Blocks before late 2021 tell it for new accounts only.
    pub fn owner(self) -> Option<Key> {
        self.balance().and_then(Balance::owner).or_else(|| self.opening().map(|(_, owner)| owner))
    }

    /// Before and after the whole transaction. Needs `Needs::LAMPORTS`.
    pub fn lamports(self) -> Option<[u64; 2]> {
        self.tx.lamports.get(usize::from(self.index)).copied()
    }

    pub(crate) fn balance(self) -> Option<Balance<'a>> {
        self.tx.balances_of(self.index).next()
    }

    /// Mint and owner, from the call that initialized it.
    fn opening(self) -> Option<(Key, Key)> {
        Steps::new(self.tx, 0..self.tx.calls.len()).find_map(|step| {
            if !step.is_token() || step.account(0)? != self {
                return None;
            }
            let owner = match step.data.first()? {
                1 => step.account(2)?.key(),
                16 | 18 => step.data.key_at(1)?,
                _ => return None,
            };
            Some((step.account(1)?.key(), owner))
        })
    }
}
