//! What the chain is made of, in the shape that a node stores it.

use serde::Serialize;

use crate::{Key, Signature, ids};

#[derive(Debug, Clone, PartialEq)]
pub struct Block {
    pub slot: u64,
    pub parent: u64,
    pub hash: Key,
    pub parent_hash: Key,
    /// Seconds since the Unix epoch.
    pub time: i64,
    pub height: u64,
    pub transactions: Vec<Transaction>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Transaction {
    pub signatures: Vec<Signature>,
    pub message: Message,
    pub meta: Meta,
    /// The ground truth, in execution order. Empty if the transaction failed.
    pub swaps: Vec<Swap>,
    /// The mint of the token that it launched.
    pub launch: Option<Key>,
    /// The pools and curves that it changed, as it left them.
    pub writes: Vec<AccountUpdate>,
}

impl Transaction {
    pub fn signature(&self) -> Signature {
        self.signatures[0]
    }

    /// Static keys, then loaded writable, then loaded read-only: the space that indexes point into.
    pub fn keys(&self) -> impl Iterator<Item = Key> {
        let Loaded { writable, readonly } = &self.meta.loaded;
        self.message.keys.iter().chain(writable).chain(readonly).copied()
    }

    pub fn is_vote(&self) -> bool {
        let Message { instructions, keys, .. } = &self.message;
        matches!(&instructions[..], [only] if keys[usize::from(only.program)] == ids::VOTE)
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Message {
    pub version: Version,
    /// Required signatures, read-only signed keys, read-only unsigned keys.
    pub header: [u8; 3],
    pub keys: Vec<Key>,
    pub recent_hash: Key,
    pub instructions: Vec<Instruction>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Version {
    Legacy,
    V0(Vec<Lookup>),
    V1 { priority_fee: u64, compute_unit_limit: u32 },
}

#[derive(Debug, Clone, PartialEq)]
pub struct Lookup {
    pub table: Key,
    pub writable: Vec<u8>,
    pub readonly: Vec<u8>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Instruction {
    pub program: u8,
    pub accounts: Vec<u8>,
    pub data: Vec<u8>,
    /// 1 at top level.
    pub height: u8,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Meta {
    pub failure: Option<Failure>,
    pub fee: u64,
    /// Before, then after. One for each key.
    pub lamports: [Vec<u64>; 2],
    /// Before, then after.
    pub tokens: [Vec<TokenBalance>; 2],
    /// The index of a top-level instruction, and the calls made under it.
    pub inner: Vec<(u8, Vec<Instruction>)>,
    pub logs: Vec<String>,
    pub loaded: Loaded,
    pub compute_units: u64,
}

/// A program's own error code, and the top-level instruction that it ended.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Failure {
    pub instruction: u8,
    pub code: u32,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Loaded {
    pub writable: Vec<Key>,
    pub readonly: Vec<Key>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct TokenBalance {
    pub account: u8,
    pub mint: Key,
    pub owner: Key,
    pub amount: u64,
    pub decimals: u8,
}

impl TokenBalance {
    /// In whole tokens. A node gives none for zero.
    pub fn ui_amount(&self) -> Option<f64> {
        (self.amount > 0).then(|| self.amount as f64 / 10_f64.powi(self.decimals.into()))
    }

    pub fn ui_amount_string(&self) -> String {
        let unit = 10_u64.pow(self.decimals.into());
        let width = self.decimals.into();
        let text = format!("{}.{:0width$}", self.amount / unit, self.amount % unit);
        text.trim_end_matches('0').trim_end_matches('.').to_owned()
    }
}

/// What a `swap` event must say. Amounts are the pool's side.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Swap {
    pub ix: u8,
    pub inner: Option<u8>,
    pub protocol: &'static str,
    pub pool: Key,
    pub trader: Key,
    pub router: Option<Key>,
    pub mint_in: Key,
    pub amount_in: u64,
    pub mint_out: Key,
    pub amount_out: u64,
    pub fee_in: u64,
    pub fee_out: u64,
}

#[derive(Debug, Clone, PartialEq)]
pub struct AccountUpdate {
    pub address: Key,
    pub owner: Key,
    pub lamports: u64,
    pub data: Vec<u8>,
}
