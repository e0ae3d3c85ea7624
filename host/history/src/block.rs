use anyhow::Context;
use bytes::Bytes;
use futures_util::stream::BoxStream;
use slotweir_chain::{BlockInfo, LastNotice, Notice, Slot, car};
use slotweir_sources::{RpcError, Wire};

/// A block as its place gave it, unread.
pub struct Block {
    pub slot: Slot,
    pub wire: Wire,
    pub payload: Bytes,
    /// RPC's, for a block from the archive. It wins over the one in the payload.
    pub time: Option<i64>,
}

/// In the order of their slots. A failure stands where its blocks would.
pub(crate) type Blocks<'a> = BoxStream<'a, anyhow::Result<Block>>;

/// A place lacks something, which is no fault of that place.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct Absent(pub String);

pub(crate) fn is_absence(error: &anyhow::Error) -> bool {
    error.is::<Absent>() || error.downcast_ref() == Some(&RpcError::Absent)
}

impl Block {
    pub(crate) fn archived(slot: Slot, payload: Bytes) -> Self {
        Self { slot, wire: Wire::Car, payload, time: None }
    }

    /// Checks the notice that a reader ended the payload with, and gives it the better time.
    pub fn info(&self, notice: Option<Notice>) -> anyhow::Result<BlockInfo> {
        match notice {
            Some(Notice::Block(info)) if info.slot == self.slot => {
                Ok(BlockInfo { time: self.time.or(info.time), ..info })
            }
            _ => anyhow::bail!("the answer is not its block"),
        }
    }

    pub(crate) fn archived_info(&self) -> anyhow::Result<BlockInfo> {
        let mut last = LastNotice::default();
        let read = car::Reader::default().read(&self.payload, &mut last);
        read.with_context(|| format!("slot {}", self.slot))?;
        self.info(last.0)
    }
}
