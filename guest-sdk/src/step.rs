//! The instructions of the token programs and the system program.

use crate::{
    Fields, Instruction, Key, MovementKind,
    key::{SYSTEM, TOKEN, TOKEN_2022},
};

const BATCH: u8 = 255;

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
    data: &'a [u8],
}

/// What a step does. Accounts are the indexes of their keys.
pub(crate) enum Effect {
    Moves(Entry),
    /// `UnwrapLamports` with no amount takes all that the source holds.
    MovesAll(Entry),
    Opens {
        account: u8,
        opening: Opening,
    },
    Closes(u8),
    /// `SyncNative` makes tokens of the lamports that an account was sent.
    Wraps(u8),
}

/// A [`crate::Movement`] as it is stored.
#[derive(Clone, Copy)]
pub(crate) struct Entry {
    pub kind: MovementKind,
    pub source: u8,
    pub destination: u8,
    pub authority: u8,
    pub amount: u64,
    /// A checked transfer's mint and decimals.
    pub checked: Option<(u8, u8)>,
    /// The Token-2022 transfer fee. `None` where there may be one that the call does not state.
    pub fee: Option<u64>,
    pub is_sol: bool,
    /// Lamports do only if a later `SyncNative` wraps them.
    pub moves_tokens: bool,
    pub program: u8,
}

#[derive(Clone, Copy)]
pub(crate) struct Opening {
    pub mint: u8,
    pub owner: Key,
}

impl<'a> Step<'a> {
    /// Visits the steps of a call, which has none if it is to another program.
    #[inline(always)]
    pub fn each(call: Instruction<'a>, mut visit: impl FnMut(Self)) {
        let program = match call.program() {
            TOKEN => Builtin::Token,
            TOKEN_2022 => Builtin::Token2022,
            SYSTEM => Builtin::System,
            _ => return,
        };
        let whole = Self { call, program, accounts: call.account_indexes(), data: call.data() };
        let mut batch = match whole.data {
            [BATCH, data @ ..] if program != Builtin::System => Some(Self { data, ..whole }),
            _ => None,
        };
        let mut next = if let Some(batch) = &mut batch { batch.next_item() } else { Some(whole) };
        while let Some(step) = next {
            visit(step);
            next = batch.as_mut().and_then(Self::next_item);
        }
    }

    #[inline(always)]
    pub fn effect(self) -> Option<Effect> {
        use MovementKind::{Burn, Mint, Native, Token};
        let data = self.data;
        let entry = match (self.program != Builtin::System, data) {
            (true, [3, ..]) => self.between(Token, [0, 1, 2], data.u64_at(1)?)?,
            // Only a checked transfer may move a mint that has a fee.
            (true, [12, ..]) => self.checked(1, (self.program == Builtin::Token).then_some(0))?,
            (true, [26, 1, ..]) => self.checked(2, Some(data.u64_at(11)?))?,
            (true, [7 | 14, ..]) => self.between(Mint, [0, 1, 2], data.u64_at(1)?)?,
            (true, [8 | 15, ..]) => self.between(Burn, [0, 1, 2], data.u64_at(1)?)?,
            (true, [45, 0, ..]) => return self.unwrapping(0).map(Effect::MovesAll),
            (true, [45, _, ..]) => self.unwrapping(data.u64_at(2)?)?,
            (true, [1, ..]) => return self.opening(self.call.tx.key_at(self.account(2)?)),
            (true, [16 | 18, ..]) => return self.opening(data.key_at(1)?),
            (true, [9, ..]) => return self.account(0).map(Effect::Closes),
            (true, [17, ..]) => return self.account(0).map(Effect::Wraps),
            (false, [2, 0, 0, 0, ..]) => self.between(Native, [0, 1, 0], data.u64_at(4)?)?,
            (false, [11, 0, 0, 0, ..]) => self.between(Native, [0, 2, 1], data.u64_at(4)?)?,
            _ => return None,
        };
        Some(Effect::Moves(entry))
    }

    #[inline(always)]
    fn account(self, position: usize) -> Option<u8> {
        self.accounts.get(position).copied()
    }

    #[inline(always)]
    fn between(self, kind: MovementKind, at: [usize; 3], amount: u64) -> Option<Entry> {
        Some(Entry {
            kind,
            source: self.account(at[0])?,
            destination: self.account(at[1])?,
            authority: self.account(at[2])?,
            amount,
            checked: None,
            fee: Some(0),
            is_sol: kind == MovementKind::Native,
            moves_tokens: kind != MovementKind::Native,
            program: self.call.program_index(),
        })
    }

    #[inline(always)]
    fn checked(self, offset: usize, fee: Option<u64>) -> Option<Entry> {
        let checked = Some((self.account(1)?, self.data.u8_at(offset + 8)?));
        let plain = self.between(MovementKind::Token, [0, 2, 3], self.data.u64_at(offset)?)?;
        Some(Entry { checked, fee, ..plain })
    }

    #[inline(always)]
    fn unwrapping(self, amount: u64) -> Option<Entry> {
        Some(Entry { is_sol: true, ..self.between(MovementKind::Token, [0, 1, 2], amount)? })
    }

    #[inline(always)]
    fn opening(self, owner: Key) -> Option<Effect> {
        let opening = Opening { mint: self.account(1)?, owner };
        Some(Effect::Opens { account: self.account(0)?, opening })
    }

    /// Takes the next item off a batch: a count of accounts, a length, and the item's own data.
    #[inline(always)]
    fn next_item(&mut self) -> Option<Self> {
        let header = self.data.split_off(..2)?;
        let accounts = self.accounts.split_off(..usize::from(header[0]))?;
        Some(Self { accounts, data: self.data.split_off(..usize::from(header[1]))?, ..*self })
    }
}
