//! Replaces truncated logs in a `getBlock` response with a second provider's.

use std::{collections::BTreeSet, ops::Range};

use bytes::Bytes;
use futures_util::future::join_all;
use serde::Deserialize;
use serde_json::{json, value::RawValue};
use slotweir_chain::{
    AccountUpdate, Commitment, Key, Notice, Outcome, Parts, Signature, Slot, Transaction, Visitor,
    json::Reader,
};

use super::{
    RpcError,
    endpoint::{Endpoint, Envelope},
    transaction_params,
};

const MARKER: &[u8] = b"Log truncated";

#[derive(Deserialize)]
struct Block<'a> {
    #[serde(borrow)]
    transactions: Vec<Entry<&'a RawValue>>,
}

#[derive(Deserialize)]
struct Entry<Logs> {
    slot: Option<Slot>,
    meta: Option<Meta<Logs>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Meta<Logs> {
    log_messages: Option<Logs>,
}

/// A transaction whose logs are cut short, and where in the response they are.
struct Truncated {
    signature: Signature,
    logs: Range<usize>,
    lines: usize,
}

/// Where the second provider cannot help, the first one's logs stay: the block is worth more.
/// Without `programs`, every transaction's logs matter.
pub async fn mend(
    fallback: &Endpoint,
    block: Bytes,
    slot: Slot,
    commitment: Commitment,
    programs: Option<&BTreeSet<Key>>,
) -> Bytes {
    if programs.is_some_and(BTreeSet::is_empty) || memchr::memmem::find(&block, MARKER).is_none() {
        return block;
    }
    let (text, programs) = (block.clone(), programs.cloned());
    let search = tokio::task::spawn_blocking(move || find(&text, slot, programs.as_ref()));
    // A block that cannot be read is for its reader to report.
    let Ok(Some(truncated)) = search.await else { return block };
    let fetches = truncated.iter().map(|one| fetch_logs(fallback, one.signature, slot, commitment));
    let (mut mended, mut copied) = (Vec::new(), 0);
    for (Truncated { signature, logs, lines }, fetched) in
        truncated.iter().zip(join_all(fetches).await)
    {
        match fetched {
            Ok(fuller) if fuller.len() >= *lines => {
                mended.extend_from_slice(&block[copied..logs.start]);
                mended.extend_from_slice(json!(fuller).to_string().as_bytes());
                copied = logs.end;
            }
            Ok(_) => {}
            Err(error) => {
                tracing::warn!(fallback = %fallback.access.url, %signature, "logs stay truncated: {error}");
            }
        }
    }
    if copied == 0 { block } else { [&mended, &block[copied..]].concat().into() }
}

async fn fetch_logs(
    fallback: &Endpoint,
    signature: Signature,
    slot: Slot,
    commitment: Commitment,
) -> Result<Vec<String>, RpcError> {
    let entry: Entry<Vec<String>> =
        fallback.fetch("getTransaction", transaction_params(signature, commitment)).await?;
    // In another slot it was another run, which may have logged other amounts.
    let meta = entry.meta.filter(|_| entry.slot == Some(slot));
    Ok(meta.and_then(|meta| meta.log_messages).unwrap_or_default())
}

fn find(text: &[u8], slot: Slot, programs: Option<&BTreeSet<Key>>) -> Option<Vec<Truncated>> {
    let mut search = Search { programs, found: Vec::new() };
    Reader::default().read(text, Some(slot), &mut search).ok()?;
    if search.found.is_empty() {
        return None;
    }
    let block = serde_json::from_slice::<Envelope<Block<'_>>>(text).ok()?.result?;
    let locate = |(index, signature, lines): (u32, Signature, usize)| {
        let logs = block.transactions.get(index as usize)?.meta.as_ref()?.log_messages?.get();
        let start = logs.as_ptr().addr() - text.as_ptr().addr();
        Some(Truncated { signature, logs: start..start + logs.len(), lines })
    };
    search.found.into_iter().map(locate).collect()
}

struct Search<'a> {
    programs: Option<&'a BTreeSet<Key>>,
    /// Position in the block, signature and number of log lines.
    found: Vec<(u32, Signature, usize)>,
}

impl Visitor for Search<'_> {
    fn admits(&mut self, outcome: Outcome) -> bool {
        outcome == Outcome::Succeeded || self.programs.is_none()
    }

    fn select(&mut self, keys: &[Key]) -> Option<Parts> {
        let is_mentioned = |programs: &BTreeSet<Key>| keys.iter().any(|key| programs.contains(key));
        self.programs.is_none_or(is_mentioned).then_some(Parts::LOGS)
    }

    fn transaction(&mut self, transaction: Transaction<'_>) {
        if let Some(index) = transaction.index
            && transaction.logs().any(|line| line == MARKER)
        {
            self.found.push((index, *transaction.signature(), transaction.logs().count()));
        }
    }

    fn account(&mut self, _: AccountUpdate<'_>) {}

    fn notice(&mut self, _: Notice) {}
}
