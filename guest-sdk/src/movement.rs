//! Reads the token programs' and the system program's instructions as movements of funds.

use std::ops::Range;

use crate::{
    Account, Fields, Instruction, Key, SOL, Transaction,
    key::{SYSTEM, TOKEN, TOKEN_2022},
};

const BATCH: u8 = 255;
const SYNC_NATIVE: u8 = 17;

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
    /// A checked transfer's mint and decimals.
    checked: Option<(Account<'a>, u8)>,
    /// The Token-2022 transfer fee. `None` where there may be one that the call does not state.
    pub(crate) fee: Option<u64>,
    is_sol: bool,
    /// The index of the key of the program that made it.
    program: u32,
}

impl<'a> Movement<'a> {
    pub fn mint(&self) -> Option<Key> {
        self.stated_mint().or_else(|| self.source.mint()).or_else(|| self.destination.mint())
    }

    pub fn touches(&self, account: Account<'a>) -> bool {
        self.source == account || self.destination == account
    }

    /// Whether it changes token balances. Lamports do once `SyncNative` has wrapped them.
    pub fn moves_tokens(&self) -> bool {
        let tx = self.source.tx;
        self.kind != MovementKind::Native
            || Steps::new(tx, 0..tx.calls.len()).any(|step| {
                step.is_token()
                    && step.data.first() == Some(&SYNC_NATIVE)
                    && step.account(0) == Some(self.destination)
            })
    }

    /// Everything that the same program moved in the transaction, this included.
    pub(crate) fn siblings(&self) -> impl Iterator<Item = Self> + Clone {
        let (tx, program) = (self.source.tx, self.program);
        let calls = tx.instructions().filter(move |call| call.program_index() == program);
        calls.flat_map(|call| tx.movements(call.index..call.index + 1))
    }

    pub(crate) fn stated_mint(&self) -> Option<Key> {
        match self.kind {
            _ if self.is_sol => Some(SOL),
            MovementKind::Mint => Some(self.source.key()),
            MovementKind::Burn => Some(self.destination.key()),
            _ => self.checked.map(|(mint, _)| mint.key()),
        }
    }

    pub(crate) fn stated_decimals(&self, mint: Key) -> Option<u8> {
        self.checked.filter(|(stated, _)| stated.key() == mint).map(|(_, decimals)| decimals)
    }
}

#[derive(Clone)]
pub struct Movements<'a>(Steps<'a>);

impl<'a> Movements<'a> {
    pub(crate) fn new(tx: &'a Transaction<'a>, calls: Range<usize>) -> Self {
        Self(Steps::new(tx, calls))
    }
}

impl<'a> Iterator for Movements<'a> {
    type Item = Movement<'a>;

    fn next(&mut self) -> Option<Movement<'a>> {
        self.0.find_map(Step::movement)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Builtin {
    System,
    Token,
    Token2022,
}

/// A call to a built-in program, or one item of a `Batch`.
#[derive(Clone, Copy)]
pub(crate) struct Step<'a> {
    call: Instruction<'a>,
    program: Builtin,
    accounts: &'a [u8],
    pub data: &'a [u8],
}

impl<'a> Step<'a> {
    pub fn is_token(&self) -> bool {
        self.program != Builtin::System
    }

    pub fn account(&self, position: usize) -> Option<Account<'a>> {
        Some(Account { tx: self.call.tx, index: *self.accounts.get(position)? })
    }

    fn movement(self) -> Option<Movement<'a>> {
        use MovementKind::{Burn, Mint, Native, Token};
        let data = self.data;
        match (self.is_token(), data) {
            (true, [3, ..]) => self.between(Token, [0, 1, 2], data.u64_at(1)?),
            // Only a checked transfer may move a mint that has a fee.
            (true, [12, ..]) => self.checked(1, (self.program == Builtin::Token).then_some(0)),
            (true, [26, 1, ..]) => self.checked(2, Some(data.u64_at(11)?)),
            (true, [7 | 14, ..]) => self.between(Mint, [0, 1, 2], data.u64_at(1)?),
            (true, [8 | 15, ..]) => self.between(Burn, [0, 1, 2], data.u64_at(1)?),
            (true, [45, is_given, ..]) => {
                let amount = if *is_given == 0 { self.whole_balance() } else { data.u64_at(2) };
                Some(Movement { is_sol: true, ..self.between(Token, [0, 1, 2], amount?)? })
            }
            (false, [2, 0, 0, 0, ..]) => self.between(Native, [0, 1, 0], data.u64_at(4)?),
            (false, [11, 0, 0, 0, ..]) => self.between(Native, [0, 2, 1], data.u64_at(4)?),
            _ => None,
        }
    }

    fn between(self, kind: MovementKind, at: [usize; 3], amount: u64) -> Option<Movement<'a>> {
        Some(Movement {
            kind,
            source: self.account(at[0])?,
            destination: self.account(at[1])?,
            authority: self.account(at[2])?,
            amount,
            checked: None,
            fee: Some(0),
            is_sol: kind == MovementKind::Native,
            program: self.call.program_index(),
        })
    }

    fn checked(self, offset: usize, fee: Option<u64>) -> Option<Movement<'a>> {
        let checked = Some((self.account(1)?, self.data.u8_at(offset + 8)?));
        let plain = self.between(MovementKind::Token, [0, 2, 3], self.data.u64_at(offset)?)?;
        Some(Movement { checked, fee, ..plain })
    }

    /// What an `UnwrapLamports` with no amount took: the opening balance and all that moved since.
    fn whole_balance(self) -> Option<u64> {
        let account = self.account(0)?;
        let mut held = account.balance().map_or(0, |balance| balance.before());
        for step in Steps::new(self.call.tx, 0..self.call.index + 1) {
            if std::ptr::eq(step.data, self.data) {
                break;
            }
            if step.is_token() && matches!(step.data, [45, 0, ..] | [9, ..]) {
                held = if step.account(0) == Some(account) { 0 } else { held };
            } else if let Some(movement) = step.movement() {
                if movement.destination == account && movement.moves_tokens() {
                    held = held.checked_add(movement.amount)?;
                }
                if movement.source == account {
                    held = held.checked_sub(movement.amount)?;
                }
            }
        }
        Some(held)
    }

    /// Takes the next item off a batch: a count of accounts, a length, and the item's own data.
    fn next_item(&mut self) -> Option<Self> {
        let header = self.data.split_off(..2)?;
        let accounts = self.accounts.split_off(..usize::from(header[0]))?;
        Some(Self { accounts, data: self.data.split_off(..usize::from(header[1]))?, ..*self })
    }
}

#[derive(Clone)]
pub(crate) struct Steps<'a> {
    tx: &'a Transaction<'a>,
    calls: Range<usize>,
    /// The items of a batch that are yet to come.
    batch: Option<Step<'a>>,
}

impl<'a> Steps<'a> {
    pub fn new(tx: &'a Transaction<'a>, calls: Range<usize>) -> Self {
        Self { tx, calls, batch: None }
    }
}

impl<'a> Iterator for Steps<'a> {
    type Item = Step<'a>;

    #[inline]
    fn next(&mut self) -> Option<Step<'a>> {
        loop {
            if let Some(batch) = &mut self.batch {
                match batch.next_item() {
                    Some(item) => return Some(item),
                    None => self.batch = None,
                }
            }
            let call = Instruction { tx: self.tx, index: self.calls.next()? };
            let program = match call.program() {
                TOKEN => Builtin::Token,
                TOKEN_2022 => Builtin::Token2022,
                SYSTEM => Builtin::System,
                _ => continue,
            };
            let step = Step { call, program, accounts: call.account_indexes(), data: call.data() };
            match step.data {
                [BATCH, data @ ..] if step.is_token() => self.batch = Some(Step { data, ..step }),
                _ => return Some(step),
            }
        }
    }
}
