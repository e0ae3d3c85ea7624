//! One call: its accounts, data, callees and log lines.

use std::{iter, ops::Range};

use crate::{Account, Key, Movement, MovementKind, Movements, Transaction};

const BOUNDS_ONLY: u32 = 1;
const FULLY_LOGGED: u32 = 2;

#[derive(Clone, Copy)]
pub struct Instruction<'a> {
    pub(crate) tx: &'a Transaction<'a>,
    pub(crate) index: usize,
}

impl<'a> Instruction<'a> {
    pub fn transaction(self) -> &'a Transaction<'a> {
        self.tx
    }

    /// Position among all the transaction's calls.
    pub fn index(self) -> usize {
        self.index
    }

    #[inline]
    pub fn program(self) -> Key {
        self.tx.key_at(self.program_index())
    }

    #[inline]
    pub fn data(self) -> &'a [u8] {
        let [.., offset, accounts, length, _] = *self.words();
        &self.tx.payload[(offset + accounts) as usize..][..length as usize]
    }

    #[inline]
    pub fn account(self, position: usize) -> Option<Account<'a>> {
        Some(Account { tx: self.tx, index: *self.account_indexes().get(position)? })
    }

    /// The key of the account at a position.
    pub fn key(self, position: usize) -> Option<Key> {
        self.account(position).map(Account::key)
    }

    pub fn pair(self, [first, second]: [usize; 2]) -> Option<[Account<'a>; 2]> {
        Some([self.account(first)?, self.account(second)?])
    }

    pub fn accounts(self) -> impl ExactSizeIterator<Item = Account<'a>> + Clone {
        self.account_indexes().iter().map(move |&index| Account { tx: self.tx, index })
    }

    /// The first two token accounts of this call that `holder` owns.
    pub fn vaults_of(self, holder: Key) -> Option<[Account<'a>; 2]> {
        let is_held = |account: &Account| account.balance().and_then(|b| b.owner()) == Some(holder);
        let mut held = self.accounts().filter(is_held);
        let first = held.next()?;
        Some([first, held.find(|&account| account != first)?])
    }

    /// `None` at top level. Without stack heights, the top-level instruction.
    pub fn caller(self) -> Option<Self> {
        let index = self.words()[2] as usize;
        (index < self.index).then_some(Self { index, ..self })
    }

    /// The indexes of every call made on its behalf, at any depth.
    #[inline]
    pub fn scope(self) -> Range<usize> {
        let end = self.words()[3] as usize;
        let is_bound = self.words()[7] & BOUNDS_ONLY != 0;
        self.index + 1..if is_bound { self.likely_end(end) } else { end }
    }

    /// The calls that it made itself.
    pub fn callees(self) -> impl Iterator<Item = Self> + Clone {
        let Range { start, end } = self.scope();
        let at = move |index| (index < end).then_some(Self { index, ..self });
        iter::successors(at(start), move |callee| at(callee.scope().end))
    }

    /// Token transfers made on its behalf, at any depth.
    pub fn transfers(self) -> impl Iterator<Item = Movement<'a>> + Clone {
        self.movements().filter(|movement| movement.kind == MovementKind::Token)
    }

    /// Those, and also mints, burns and transfers of native SOL.
    #[inline]
    pub fn movements(self) -> Movements<'a> {
        self.tx.movements(self.scope())
    }

    /// The text after `Program log: ` of the lines that this very call wrote. Needs `Needs::LOGS`.
    pub fn logs(self) -> impl Iterator<Item = &'a [u8]> + Clone {
        self.lines(0)
    }

    /// False if the logs were cut before the call ended, or not asked for.
    pub fn is_fully_logged(self) -> bool {
        self.words()[7] & FULLY_LOGGED != 0
    }

    /// What this call did to the lamports of an account that already existed, if no call outside
    /// it and its callers could have had a part in that. Needs `Needs::LAMPORTS`.
    pub fn lamports_gained(self, account: Account) -> Option<i128> {
        let [before, after] = account.lamports()?;
        let scope = self.scope();
        let mut listing = self.tx.instructions().filter(|call| call.lists(account.index));
        let is_alone = listing.all(|call| {
            scope.contains(&call.index) || self.lineage().any(|own| own.index == call.index)
        });
        (is_alone && before > 0).then(|| i128::from(after) - i128::from(before))
    }

    /// This call, then its callers from the nearest.
    pub(crate) fn lineage(self) -> impl Iterator<Item = Self> {
        iter::successors(Some(self), |call| call.caller())
    }

    pub(crate) fn lines(self, kind: u32) -> impl Iterator<Item = &'a [u8]> + Clone {
        let mut bytes = self.tx.line_bytes;
        self.tx.lines.iter().filter_map(move |&[call, line_kind, length]| {
            let line = bytes.split_off(..length as usize)?;
            (call as usize == self.index && line_kind == kind).then_some(line)
        })
    }

    pub(crate) fn is_same_program(self, other: Self) -> bool {
        self.program_index() == other.program_index()
    }

    #[inline]
    pub(crate) fn program_index(self) -> u8 {
        self.words()[0] as u8
    }

    #[inline]
    pub(crate) fn account_indexes(self) -> &'a [u8] {
        let [.., offset, accounts, _, _] = *self.words();
        &self.tx.payload[offset as usize..][..accounts as usize]
    }

    fn lists(self, account: u8) -> bool {
        self.account_indexes().contains(&account)
    }

    #[cold]
    #[inline(never)]
    fn likely_end(self, proved_end: usize) -> usize {
        let later = self.tx.instructions().skip(proved_end);
        proved_end + later.take_while(|&later| self.could_have_made(later)).count()
    }

    /// Stands in for a missing stack height. The runtime lets a call pass on only accounts that
    /// it was given, and a venue calls itself only to record an event, with one account.
    fn could_have_made(self, later: Self) -> bool {
        let (height, later_height) = (self.words()[1], later.words()[1]);
        let accounts = later.account_indexes();
        (later_height == 0 || later_height > height.max(2))
            && (!self.is_same_program(later) || accounts.len() <= 1)
            && accounts.iter().all(|&account| self.lists(account))
    }

    #[inline]
    fn words(self) -> &'a [u32; 8] {
        &self.tx.calls[self.index]
    }
}
