use std::ops::Deref;

use slotweir_base58::KnownKeys;

use crate::{
    Call, Fault, Key, Signature, Slot, TokenBalance, Written, balances::Joiner, logs::LogLine,
};

/// Instructions address keys with one byte.
pub(crate) const MAX_KEYS: usize = 256;

/// A transaction as every format gives it. Parts that the visitor did not select are empty.
///
/// Every index in it is in range, and it has a signature and a key.
#[derive(Clone, Copy)]
pub struct Transaction<'a> {
    frame: &'a [u8],
    buffers: &'a Buffers,
}

/// A reader's working memory, reused from one transaction to the next.
#[derive(Debug, Default)]
pub struct Buffers {
    pub slot: Slot,
    /// Position in the block, or in the part of it that the frame holds.
    pub index: Option<u32>,
    pub bank: Option<u64>,
    pub outcome: Outcome,
    pub signatures: Vec<Signature>,
    pub version: Version,
    pub header: Header,
    pub recent_blockhash: Key,
    /// Static keys, then all loaded writable ones, then all loaded read-only ones.
    pub keys: Vec<Key>,
    pub loaded_writable: usize,
    pub loaded_readonly: usize,
    /// In execution order.
    pub calls: Vec<Call>,
    /// Each call's account indexes, followed by its data.
    pub payload: Vec<u8>,
    /// False where the node did not record inner instructions.
    pub has_inner_calls: bool,
    /// The lines that programs wrote, each credited to its call.
    pub written: Vec<Written>,
    pub token_balances: Vec<TokenBalance>,
    pub lamports_before: Vec<u64>,
    pub lamports_after: Vec<u64>,
    pub fee: u64,
    pub error: Option<TransactionError>,
    pub compute_units: Option<u64>,
    pub cost_units: Option<u64>,
    pub lookups: Vec<Lookup>,
    pub config: TransactionConfig,
    pub return_data: Option<(Key, Vec<u8>)>,
    pub rewards: Vec<Reward>,
    pub message_hash: Option<Key>,
    pub(crate) known_keys: KnownKeys,
    pub(crate) joiner: Joiner,
    pub(crate) logs: Vec<LogLine>,
    /// Log lines that could not be borrowed from the frame.
    pub(crate) unescaped: Vec<u8>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Outcome {
    Succeeded,
    Failed,
    /// The source has no status for it.
    #[default]
    Unknown,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Version {
    #[default]
    Legacy,
    V0,
    V1,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Header {
    pub signers: u8,
    pub readonly_signed: u8,
    pub readonly_unsigned: u8,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Lookup {
    pub table: Key,
    pub writable: Vec<u8>,
    pub readonly: Vec<u8>,
}

/// The budget that a version 1 transaction carries in its message.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct TransactionConfig {
    pub priority_fee: Option<u64>,
    pub compute_unit_limit: Option<u32>,
    pub loaded_data_limit: Option<u32>,
    pub heap_size: Option<u32>,
}

/// Kept as the source spelt it, since Solana keeps adding variants.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum TransactionError {
    Json(String),
    Bincode(Vec<u8>),
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Reward {
    pub address: Key,
    pub lamports: i64,
    pub balance_after: u64,
    pub kind: Option<String>,
    pub commission: Option<u8>,
}

impl Buffers {
    pub(crate) fn start(&mut self, slot: Slot, index: Option<u32>, outcome: Outcome) {
        (self.slot, self.index, self.outcome, self.bank) = (slot, index, outcome, None);
        (self.version, self.header, self.recent_blockhash, self.config) = Default::default();
        (self.loaded_writable, self.loaded_readonly, self.has_inner_calls) = Default::default();
        (self.fee, self.error, self.return_data) = Default::default();
        (self.compute_units, self.cost_units, self.message_hash) = (None, None, None);
        self.signatures.clear();
        self.keys.clear();
        self.calls.clear();
        self.payload.clear();
        self.written.clear();
        self.token_balances.clear();
        self.joiner.clear();
        self.lamports_before.clear();
        self.lamports_after.clear();
        self.lookups.clear();
        self.rewards.clear();
        self.logs.clear();
        self.unescaped.clear();
    }

    /// Checks what a reader pushed, and works out the call tree and who wrote each log line.
    pub(crate) fn finish<'a>(&'a mut self, frame: &'a [u8]) -> Result<Transaction<'a>, Fault> {
        let keys = self.keys.len();
        if self.signatures.is_empty() {
            return Err(Fault::Missing("signatures"));
        }
        if keys > MAX_KEYS {
            return Err(Fault::TooMany { what: "account keys", limit: MAX_KEYS });
        }
        if keys == 0 || usize::from(self.header.signers) > keys {
            return Err(Fault::OutOfRange("the number of signers"));
        }
        if self.token_balances.iter().any(|balance| usize::from(balance.account) >= keys) {
            return Err(Fault::OutOfRange("a token balance's account index"));
        }
        let lamports = [self.lamports_before.len(), self.lamports_after.len()];
        if lamports != [0, 0] && lamports != [keys, keys] {
            return Err(Fault::Expected("one lamport balance for each key"));
        }
        self.order_calls()?;
        self.credit_logs(frame);
        self.link_calls();
        Ok(Transaction { frame, buffers: self })
    }
}

impl<'a> Transaction<'a> {
    pub fn signature(&self) -> &'a Signature {
        &self.buffers.signatures[0]
    }

    pub fn fee_payer(&self) -> &'a Key {
        &self.buffers.keys[0]
    }

    pub fn program(&self, call: &Call) -> &'a Key {
        &self.buffers.keys[usize::from(call.program)]
    }

    /// Indexes into `keys`.
    pub fn accounts(&self, call: &Call) -> &'a [u8] {
        &self.buffers.payload[call.accounts()]
    }

    pub fn data(&self, call: &Call) -> &'a [u8] {
        &self.buffers.payload[call.data()]
    }

    /// Every line, as the node wrote it.
    pub fn logs(&self) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        let Self { frame, buffers } = *self;
        buffers.logs.iter().map(move |line| line.text(frame, &buffers.unescaped))
    }

    /// The line without its `Program log: ` or `Program data: `.
    pub fn text(&self, written: &Written) -> &'a [u8] {
        let line = self.buffers.logs[written.line].text(self.frame, &self.buffers.unescaped);
        &line[written.kind.prefix().len()..]
    }
}

impl Deref for Transaction<'_> {
    type Target = Buffers;

    fn deref(&self) -> &Buffers {
        self.buffers
    }
}
