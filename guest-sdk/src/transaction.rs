//! One transaction of the batch, laid out as `wit/plugin.wit` describes.

use std::{cell::Cell, ops::Range};

use crate::{Account, Instruction, Key, Movements, SOL, bindings::Batch, key, ledger::Ledger};

pub(crate) const SOL_DECIMALS: u8 = 9;

pub struct Transaction<'a> {
    slot: u64,
    signature: &'a [u8],
    pub(crate) signers: usize,
    pub(crate) keys: &'a [[u8; 32]],
    pub(crate) calls: &'a [[u32; 8]],
    pub(crate) offered: &'a [u32],
    pub(crate) balances: &'a [u32],
    balance_amounts: &'a [[u64; 2]],
    balance_keys: &'a [[u8; 32]],
    pub(crate) lamports: &'a [[u64; 2]],
    pub(crate) payload: &'a [u8],
    pub(crate) lines: &'a [[u32; 3]],
    pub(crate) line_bytes: &'a [u8],
    pub(crate) ledger: &'a Ledger,
}

/// One entry of the token balance lists.
#[derive(Clone, Copy)]
pub(crate) struct Balance<'a> {
    pub tx: &'a Transaction<'a>,
    pub at: usize,
}

impl Balance<'_> {
    pub fn mint(self) -> Key {
        key::from_bytes(&self.tx.balance_keys[2 * self.at])
    }

    pub fn owner(self) -> Option<Key> {
        self.has(18).then(|| key::from_bytes(&self.tx.balance_keys[2 * self.at + 1]))
    }

    pub fn decimals(self) -> u8 {
        (self.tx.balances[self.at] >> 8) as u8
    }

    pub fn is_token_2022(self) -> bool {
        self.has(19)
    }

    pub fn before(self) -> u64 {
        self.tx.balance_amounts[self.at][0]
    }

    pub fn change(self) -> i128 {
        let [before, after] = self.tx.balance_amounts[self.at];
        i128::from(after) - i128::from(before)
    }

    fn has(self, bit: u32) -> bool {
        self.tx.balances[self.at] >> bit & 1 == 1
    }
}

/// The host wrote the batch, so a short list is a bug there and traps.
fn take<'a, T>(list: &mut &'a [T], count: usize) -> &'a [T] {
    list.split_off(..count).expect("the batch ends early")
}

/// Lends each transaction of the batch in turn.
pub(crate) fn each_transaction(batch: &Batch, mut visit: impl for<'a> FnMut(&'a Transaction<'a>)) {
    thread_local! {
        static SPARE: Cell<Ledger> = const { Cell::new(Ledger::new()) };
    }
    let mut ledger = SPARE.replace(Ledger::new());
    for bare in transactions(batch) {
        ledger.fill(&bare);
        visit(&Transaction { ledger: &ledger, ..bare });
    }
    SPARE.set(ledger);
}

/// Their ledgers are yet to be filled.
fn transactions(batch: &Batch) -> impl Iterator<Item = Transaction<'_>> {
    static UNFILLED: Ledger = Ledger::new();
    let (mut words, mut amounts, mut bytes) =
        (&batch.words[..], &batch.amounts[..], &batch.bytes[..]);
    std::iter::from_fn(move || {
        let header: [u32; 8] = *words.split_off(..8)?.first_chunk()?;
        let [signers, keys, calls, offered, balances, lamports, lines, payload] =
            header.map(|count| count as usize);
        let calls = take(&mut words, 8 * calls).as_chunks().0;
        let (offered, balance_words) = (take(&mut words, offered), take(&mut words, balances));
        let lines: &[[u32; 3]] = take(&mut words, 3 * lines).as_chunks().0;
        Some(Transaction {
            ledger: &UNFILLED,
            signers,
            calls,
            offered,
            lines,
            balances: balance_words,
            slot: take(&mut amounts, 1)[0],
            balance_amounts: take(&mut amounts, 2 * balances).as_chunks().0,
            lamports: take(&mut amounts, 2 * lamports).as_chunks().0,
            signature: take(&mut bytes, 64),
            keys: take(&mut bytes, 32 * keys).as_chunks().0,
            balance_keys: take(&mut bytes, 64 * balances).as_chunks().0,
            payload: take(&mut bytes, payload),
            line_bytes: take(&mut bytes, lines.iter().map(|line| line[2] as usize).sum()),
        })
    })
}

impl<'a> Transaction<'a> {
    pub fn slot(&self) -> u64 {
        self.slot
    }

    pub fn signature(&self) -> &'a [u8] {
        self.signature
    }

    /// Every call to any program, top-level and inner, in execution order.
    pub fn instructions(&'a self) -> impl Iterator<Item = Instruction<'a>> + Clone {
        (0..self.calls.len()).map(|index| Instruction { tx: self, index })
    }

    /// What moved in a range of [`Instruction::index`].
    #[inline]
    pub fn movements(&'a self, calls: Range<usize>) -> Movements<'a> {
        Movements::new(self, calls)
    }

    pub fn account(&'a self, key: Key) -> Option<Account<'a>> {
        let index = self.keys.iter().position(|bytes| key::from_bytes(bytes) == key)?;
        Some(Account { tx: self, index: index as u8 })
    }

    /// The accounts in the token balance lists.
    pub fn token_accounts(&'a self) -> impl Iterator<Item = Account<'a>> {
        self.balances.iter().map(|&word| Account { tx: self, index: word as u8 })
    }

    pub fn is_signer(&self, key: Key) -> bool {
        self.keys[..self.signers].iter().any(|bytes| key::from_bytes(bytes) == key)
    }

    /// `None` if the transaction does not show `mint` to be a mint.
    pub fn decimals(&'a self, mint: Key) -> Option<u8> {
        if mint == SOL {
            return Some(SOL_DECIMALS);
        }
        self.balance_of_mint(mint)
            .map(Balance::decimals)
            .or_else(|| self.all_movements().find_map(|movement| movement.stated_decimals(mint)))
    }

    /// The token program of a mint, if an account in the balance lists holds it.
    pub fn token_program(&'a self, mint: Key) -> Option<Key> {
        let is_2022 = self.balance_of_mint(mint)?.is_token_2022();
        Some(if is_2022 { key::TOKEN_2022 } else { key::TOKEN })
    }

    #[inline]
    pub(crate) fn key_at(&self, index: u8) -> Key {
        key::from_bytes(&self.keys[usize::from(index)])
    }

    pub(crate) fn all_movements(&'a self) -> Movements<'a> {
        self.movements(0..self.calls.len())
    }

    /// An account whose mint or owner changed has two entries.
    pub(crate) fn balances_of(&'a self, index: u8) -> impl Iterator<Item = Balance<'a>> {
        let entries = self.balances.iter().enumerate();
        entries
            .filter(move |&(_, &word)| word as u8 == index)
            .map(|(at, _)| Balance { tx: self, at })
    }

    fn balance_of_mint(&'a self, mint: Key) -> Option<Balance<'a>> {
        (0..self.balances.len()).map(|at| Balance { tx: self, at }).find(|b| b.mint() == mint)
    }
}
