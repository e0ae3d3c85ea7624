use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::{Call, Key, Outcome, Signature, Slot, Transaction};

bitflags::bitflags! {
    /// The costly parts of a transaction. Keys and calls are always read.
    #[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
    pub struct Parts: u8 {
        const LOGS = 1;
        const TOKEN_BALANCES = 1 << 1;
        const LAMPORTS = 1 << 2;
        /// Everything else: fee, error, compute units, lookups, return data and rewards.
        const RECORD = 1 << 3;
        /// Only formats that carry the signed bytes can give it.
        const MESSAGE_HASH = 1 << 4;
    }
}

/// What a reader asks and tells its caller.
///
/// If the reader then fails, the frame is broken, and all that it told of that frame is void.
pub trait Visitor {
    /// Asked first, with all of a transaction's keys, by a reader to which its outcome is costly.
    /// If the visitor would not select it, it may say so here, and is asked nothing more.
    fn skims(&mut self, _keys: &[Key]) -> bool {
        false
    }

    /// Asked once for each transaction, before its keys are read.
    fn admits(&mut self, outcome: Outcome) -> bool;

    /// Asked once for each admitted transaction, with lookup-table keys included. `None` drops it.
    fn select(&mut self, keys: &[Key]) -> Option<Parts>;

    /// Asked of a selected transaction once its calls are read, in no order. Many mention a
    /// program that they never call, and then need fewer parts, or none.
    fn narrow(&mut self, _calls: &[Call], selected: Parts) -> Option<Parts> {
        Some(selected)
    }

    fn transaction(&mut self, transaction: Transaction<'_>);

    fn account(&mut self, update: AccountUpdate<'_>);

    fn notice(&mut self, notice: Notice);
}

/// Wants no transaction, and keeps what the frame said last.
#[derive(Debug, Default)]
pub struct LastNotice(pub Option<Notice>);

impl Visitor for LastNotice {
    fn skims(&mut self, _: &[Key]) -> bool {
        true
    }

    fn admits(&mut self, _: Outcome) -> bool {
        false
    }

    fn select(&mut self, _: &[Key]) -> Option<Parts> {
        None
    }

    fn transaction(&mut self, _: Transaction<'_>) {}

    fn account(&mut self, _: AccountUpdate<'_>) {}

    fn notice(&mut self, notice: Notice) {
        self.0 = Some(notice);
    }
}

/// What a frame says about the chain.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Notice {
    /// Follows the transactions of a block; on gRPC it is the block's meta.
    Block(BlockInfo),
    /// Follows a lone transaction whose document gave the time of its block.
    BlockTime {
        slot: Slot,
        time: i64,
    },
    /// The node could not send this confirmed block, and will not try again.
    BlockUnavailable {
        slot: Slot,
    },
    Slot {
        slot: Slot,
        parent: Option<Slot>,
        status: SlotStatus,
        bank: Option<u64>,
    },
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct BlockInfo {
    pub slot: Slot,
    pub parent: Slot,
    pub hash: Option<Key>,
    pub parent_hash: Option<Key>,
    pub time: Option<i64>,
    pub height: Option<u64>,
    /// Tells apart the versions of one slot, within one connection.
    pub bank: Option<u64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SlotStatus {
    /// The node has begun the slot, which may be on a fork.
    Started,
    Reached(Commitment),
    Dead,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct AccountUpdate<'a> {
    pub slot: Slot,
    pub address: Key,
    pub owner: Key,
    pub lamports: u64,
    pub executable: bool,
    pub data: &'a [u8],
    /// The transaction that wrote it, if the source tells.
    pub signature: Option<Signature>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Commitment {
    Processed,
    #[default]
    Confirmed,
    Finalized,
}

impl Commitment {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Processed => "processed",
            Self::Confirmed => "confirmed",
            Self::Finalized => "finalized",
        }
    }
}

impl FromStr for Commitment {
    type Err = serde::de::value::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Self::deserialize(serde::de::value::StrDeserializer::new(text))
    }
}

impl fmt::Display for Commitment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}
