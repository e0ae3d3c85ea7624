//! Token balances. Nodes send a list for before and a list for after, which are joined here.

use std::ops::Range;

use slotweir_base58::are_same;

use crate::{Buffers, Fault, Key, programs, transaction::MAX_KEYS};

/// A token account before and after. One whose mint or owner changed has two entries.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct TokenBalance {
    pub account: u8,
    pub mint: Key,
    pub owner: Option<Key>,
    pub program: Option<TokenProgram>,
    pub decimals: u8,
    pub before: Option<u64>,
    pub after: Option<u64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TokenProgram {
    Token,
    Token2022,
}

/// One entry of either balance list. Ranges are base58 text in the frame, empty if absent.
#[derive(Default)]
pub(crate) struct BalanceEntry {
    pub account: u8,
    pub mint: Range<usize>,
    pub owner: Range<usize>,
    pub program: Range<usize>,
    pub decimals: u8,
    pub amount: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Moment {
    Before,
    After,
}

/// Finds an account's entry again. Its keys are compared as text, so that none is decoded twice.
#[derive(Debug)]
pub(crate) struct Joiner {
    /// The position of each account's latest entry. It may be left from another transaction.
    latest: [u16; MAX_KEYS],
    /// Where the frame spells each entry's mint and owner.
    spellings: Vec<[Range<usize>; 2]>,
}

impl Default for Joiner {
    fn default() -> Self {
        Self { latest: [0; _], spellings: Vec::new() }
    }
}

impl Joiner {
    pub fn clear(&mut self) {
        self.spellings.clear();
    }
}

impl Buffers {
    #[inline(always)]
    pub(crate) fn push_balance(
        &mut self,
        frame: &[u8],
        moment: Moment,
        entry: BalanceEntry,
    ) -> Result<(), Fault> {
        let BalanceEntry { account, mint, owner, program, decimals, amount } = entry;
        let (balances, Joiner { latest, spellings }) = (&mut self.token_balances, &mut self.joiner);
        let (latest, own) = (&mut latest[usize::from(account)], [mint, owner]);
        let [mint, owner] = [&frame[own[0].clone()], &frame[own[1].clone()]];
        let at = usize::from(*latest);
        let is_known = balances.get(at).is_some_and(|known| known.account == account)
            && are_same(mint, &frame[spellings[at][0].clone()])
            && are_same(owner, &frame[spellings[at][1].clone()]);
        let balance = if is_known {
            &mut balances[at]
        } else if balances.len() == 2 * MAX_KEYS {
            return Err(Fault::TooMany { what: "token balances", limit: balances.len() });
        } else {
            *latest = balances.len() as u16;
            spellings.push(own);
            let balance = balances.push_mut(TokenBalance {
                account,
                mint: *Key::known(mint, &mut self.known_keys)?,
                owner: None,
                program: TokenProgram::from_base58(&frame[program]),
                decimals,
                before: None,
                after: None,
            });
            if !owner.is_empty() {
                balance.owner = Some(*Key::known(owner, &mut self.known_keys)?);
            }
            balance
        };
        match moment {
            Moment::Before => balance.before = Some(amount),
            Moment::After => balance.after = Some(amount),
        }
        Ok(())
    }
}

impl TokenProgram {
    #[inline(always)]
    fn from_base58(text: &[u8]) -> Option<Self> {
        if are_same(text, programs::TOKEN_TEXT.as_bytes()) {
            Some(Self::Token)
        } else {
            are_same(text, programs::TOKEN_2022_TEXT.as_bytes()).then_some(Self::Token2022)
        }
    }
}
