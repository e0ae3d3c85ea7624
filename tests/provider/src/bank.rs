//! A block as the node holds it, whether simulated or recorded.

use std::{borrow::Cow, sync::Arc};

use slotweir_simchain::{AccountUpdate, Block, Key, Signature, Swap, Transaction, Version};
use yellowstone_grpc_proto::geyser::SubscribeUpdateTransactionInfo;

use crate::geyser;

#[derive(Clone)]
pub struct Bank {
    pub slot: u64,
    pub parent: u64,
    pub hash: String,
    pub parent_hash: String,
    pub time: Option<i64>,
    pub height: Option<u64>,
    /// In block order.
    pub entries: Vec<Arc<Entry>>,
    /// Tells apart the banks of one slot.
    pub id: u64,
}

/// One transaction.
pub struct Entry {
    pub signature: Signature,
    /// Those from lookup tables too.
    pub keys: Vec<Key>,
    pub is_vote: bool,
    pub has_failed: bool,
    /// `None` for legacy.
    pub version: Option<u8>,
    pub(crate) body: Body,
}

pub(crate) enum Body {
    Simulated(Box<Transaction>),
    Recorded { json: String, info: Box<SubscribeUpdateTransactionInfo> },
}

impl From<Block> for Bank {
    fn from(block: Block) -> Self {
        Self {
            slot: block.slot,
            parent: block.parent,
            hash: block.hash.to_string(),
            parent_hash: block.parent_hash.to_string(),
            time: Some(block.time),
            height: Some(block.height),
            entries: block.transactions.into_iter().map(|made| Arc::new(made.into())).collect(),
            id: 0,
        }
    }
}

impl Bank {
    /// The ground truth, in chain order, with each transaction's index.
    pub fn swaps(&self) -> impl Iterator<Item = (usize, Signature, &Swap)> {
        self.entries.iter().enumerate().flat_map(|(index, entry)| {
            entry.swaps().iter().map(move |swap| (index, entry.signature, swap))
        })
    }
}

impl From<Transaction> for Entry {
    fn from(transaction: Transaction) -> Self {
        Self {
            signature: transaction.signature(),
            keys: transaction.keys().collect(),
            is_vote: transaction.is_vote(),
            has_failed: transaction.meta.failure.is_some(),
            version: match transaction.message.version {
                Version::Legacy => None,
                Version::V0(_) => Some(0),
                Version::V1 { .. } => Some(1),
            },
            body: Body::Simulated(Box::new(transaction)),
        }
    }
}

impl Entry {
    /// `None` if it was recorded, and so has no ground truth.
    pub fn simulated(&self) -> Option<&Transaction> {
        match &self.body {
            Body::Simulated(transaction) => Some(transaction),
            Body::Recorded { .. } => None,
        }
    }

    pub fn swaps(&self) -> &[Swap] {
        self.simulated().map_or(&[], |transaction| &transaction.swaps)
    }

    pub fn writes(&self) -> &[AccountUpdate] {
        self.simulated().map_or(&[], |transaction| &transaction.writes)
    }

    pub(crate) fn json(&self, log_bytes: usize) -> Cow<'_, str> {
        match &self.body {
            Body::Simulated(transaction) => limit_logs(transaction, log_bytes).to_json().into(),
            Body::Recorded { json, .. } => json.into(),
        }
    }

    pub(crate) fn info(&self, index: usize, log_bytes: usize) -> SubscribeUpdateTransactionInfo {
        let info = match &self.body {
            Body::Simulated(transaction) => geyser::info(&limit_logs(transaction, log_bytes)),
            Body::Recorded { info, .. } => (**info).clone(),
        };
        SubscribeUpdateTransactionInfo { index: index as u64, ..info }
    }
}

/// A line that would reach the limit is dropped, and shorter ones after it are still kept.
fn limit_logs(transaction: &Transaction, limit: usize) -> Cow<'_, Transaction> {
    if transaction.meta.logs.iter().map(String::len).sum::<usize>() < limit {
        return Cow::Borrowed(transaction);
    }
    let mut limited = transaction.clone();
    let (mut written, mut has_warned) = (0, false);
    for line in std::mem::take(&mut limited.meta.logs) {
        if written + line.len() < limit {
            written += line.len();
            limited.meta.logs.push(line);
        } else if !has_warned {
            has_warned = true;
            limited.meta.logs.push("Log truncated".to_owned());
        }
    }
    Cow::Owned(limited)
}

/// The transaction filter that Yellowstone and Helius share. Every part must hold.
#[derive(Default)]
pub(crate) struct Filter {
    pub vote: Option<bool>,
    pub failed: Option<bool>,
    pub signature: Option<String>,
    pub include: Vec<Key>,
    pub exclude: Vec<Key>,
    pub required: Vec<Key>,
}

impl Filter {
    pub fn matches(&self, entry: &Entry) -> bool {
        let mentions = |key| entry.keys.contains(key);
        self.vote.is_none_or(|vote| vote == entry.is_vote)
            && self.failed.is_none_or(|failed| failed == entry.has_failed)
            && self.signature.as_ref().is_none_or(|text| *text == entry.signature.to_string())
            && (self.include.is_empty() || self.include.iter().any(mentions))
            && !self.exclude.iter().any(mentions)
            && self.required.iter().all(mentions)
    }
}

pub(crate) fn parse_key(text: &str) -> Option<Key> {
    bs58::decode(text).into_vec().ok()?.try_into().ok().map(Key)
}
