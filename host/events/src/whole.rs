//! The transaction itself, kept only when a sink wants it.

use std::ops::Range;

use bytes::Bytes;
use slotweir_chain::{Key, Transaction};

#[derive(Debug, Clone, PartialEq)]
pub struct Whole {
    pub flat: Option<Flat>,
    pub raw: Option<Raw>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Raw {
    /// A `SubscribeUpdate`, as the server sent it.
    Update(Bytes),
    /// A `SubscribeUpdateTransactionInfo` without its index, which may be learnt later.
    Info(Vec<u8>),
}

/// The body of a `transaction` event.
#[derive(Debug, Clone, PartialEq)]
pub struct Flat {
    pub(crate) fee: u64,
    pub(crate) compute_units: Option<u64>,
    /// Each once, in the order of their first calls.
    pub(crate) programs: Vec<Key>,
    pub(crate) plugin_programs: Vec<Key>,
    pub(crate) account_keys: Vec<Key>,
    pub(crate) instructions: Vec<Instruction>,
    /// What the ranges of the instructions are in.
    pub(crate) payload: Vec<u8>,
    pub(crate) token_balances: Vec<Balance>,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Instruction {
    pub ix: u16,
    pub inner: Option<u16>,
    pub depth: Option<u8>,
    pub program: Key,
    pub accounts: Range<usize>,
    pub data: Range<usize>,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Balance {
    pub account: Key,
    pub mint: Key,
    pub owner: Option<Key>,
    pub decimals: u8,
    pub before: Option<u64>,
    pub after: Option<u64>,
}

impl Whole {
    /// About how many bytes it holds.
    pub fn weight(&self) -> usize {
        let flat = self.flat.as_ref().map_or(0, |flat| {
            size_of_val(&*flat.account_keys)
                + size_of_val(&*flat.instructions)
                + size_of_val(&*flat.token_balances)
                + flat.payload.len()
        });
        let raw = match &self.raw {
            Some(Raw::Update(bytes)) => bytes.len(),
            Some(Raw::Info(bytes)) => bytes.capacity(),
            None => 0,
        };
        size_of::<Self>() + flat + raw
    }
}

impl Flat {
    /// The transaction must have been read with its record and token balances.
    pub fn new(transaction: Transaction<'_>, has_plugin: impl Fn(&Key) -> bool) -> Self {
        let (mut programs, mut payload) =
            (Vec::new(), Vec::with_capacity(transaction.payload.len()));
        let mut keep = |bytes: &[u8]| {
            payload.extend_from_slice(bytes);
            payload.len() - bytes.len()..payload.len()
        };
        let instructions = Vec::from_iter(transaction.calls.iter().map(|call| Instruction {
            ix: call.ix,
            inner: call.inner,
            depth: (call.height != 0).then_some(call.height),
            program: *transaction.program(call),
            accounts: keep(transaction.accounts(call)),
            data: keep(transaction.data(call)),
        }));
        for Instruction { program, .. } in &instructions {
            if !programs.contains(program) {
                programs.push(*program);
            }
        }
        let balances = transaction.token_balances.iter().map(|balance| Balance {
            account: transaction.keys[usize::from(balance.account)],
            mint: balance.mint,
            owner: balance.owner,
            decimals: balance.decimals,
            before: balance.before,
            after: balance.after,
        });
        Self {
            fee: transaction.fee,
            compute_units: transaction.compute_units,
            plugin_programs: programs.iter().copied().filter(has_plugin).collect(),
            programs,
            account_keys: transaction.keys.clone(),
            instructions,
            payload,
            token_balances: balances.collect(),
        }
    }
}
