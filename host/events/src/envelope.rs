//! Records of the raw topics. Each is a Yellowstone `SubscribeUpdate` with one more field, which
//! other readers skip: an `Event` that holds what the publisher knows and Yellowstone cannot say.

use prost::Message;
use slotweir_chain::{Commitment, Key, MAX_SLOT, SLOTS_IN_EPOCH, Slot, geyser::put_message};

use crate::{
    Gap, GapReason, Kind, Origin, SlotBlock, Stamp, State,
    fields::{PARTITIONS, Writer},
    protobuf::Protobuf,
};

/// The field's number is also the format's version.
pub(crate) const FIELD: u32 = 1000;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Envelope {
    pub stamp: Stamp,
    /// Yellowstone's own field reads as 0 when the index is not known.
    pub tx_index: Option<u32>,
    pub marker: Option<Marker>,
}

/// The publisher's state, as every partition is told it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Marker {
    pub state: State,
    pub coverage: Coverage,
    /// To how many partitions it went.
    pub partitions: u32,
}

/// What an end marker vouches for.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Coverage {
    /// Every transaction of the slot that called one of these has been published.
    pub programs: Vec<Key>,
    /// No transaction of a later slot than this was published before the marker.
    pub highest_sent: Slot,
}

#[derive(Debug, thiserror::Error)]
#[error("its envelope is not one that this version of Slotweir writes")]
pub struct InvalidEnvelope;

/// Only the sink knows the count. Protobuf merges the two envelopes.
pub fn with_partition_count(marker: &[u8], partitions: u32) -> Vec<u8> {
    let mut out = marker.to_vec();
    put_message(&mut out, FIELD, |out| Protobuf::number(out, PARTITIONS, partitions.into()));
    out
}

#[derive(Message)]
struct Update {
    #[prost(message, optional, tag = "1000")]
    envelope: Option<Event>,
}

#[derive(Message)]
struct Event {
    #[prost(uint32, tag = "1")]
    kind: u32,
    #[prost(uint64, tag = "3")]
    slot: Slot,
    #[prost(int64, optional, tag = "28")]
    block_time: Option<i64>,
    #[prost(uint32, optional, tag = "29")]
    tx_index: Option<u32>,
    #[prost(uint64, tag = "30")]
    revision: u64,
    #[prost(uint32, tag = "31")]
    origin: u32,
    #[prost(uint32, tag = "32")]
    commitment: u32,
    #[prost(uint64, optional, tag = "33")]
    received_at: Option<u64>,
    #[prost(string, tag = "58")]
    status: String,
    #[prost(uint64, optional, tag = "59")]
    parent_slot: Option<Slot>,
    #[prost(uint64, optional, tag = "60")]
    complete_through: Option<Slot>,
    #[prost(uint64, tag = "62")]
    to_slot: Slot,
    #[prost(uint32, tag = "63")]
    reason: u32,
    #[prost(string, tag = "64")]
    scope: String,
    #[prost(uint64, optional, tag = "65")]
    dropped: Option<u64>,
    #[prost(bytes = "vec", repeated, tag = "69")]
    programs: Vec<Vec<u8>>,
    #[prost(uint32, tag = "82")]
    partitions: u32,
    #[prost(uint64, tag = "83")]
    highest_sent: Slot,
}

impl Envelope {
    /// `None` for a plain update, as another publisher writes.
    pub fn read(record: &[u8]) -> Result<Option<Self>, InvalidEnvelope> {
        let event = Update::decode(record).map_err(|_| InvalidEnvelope)?.envelope;
        event.map(|event| event.into_envelope().ok_or(InvalidEnvelope)).transpose()
    }
}

impl Event {
    fn into_envelope(self) -> Option<Envelope> {
        use {Commitment::*, GapReason::*, Origin::*};
        let Self { slot, to_slot, complete_through, scope, dropped, .. } = self;
        let skipped = self.parent_slot.map_or(Some(0), |parent| slot.checked_sub(parent))?;
        let slots = [slot, to_slot, self.highest_sent, complete_through.unwrap_or(0)];
        (slots.iter().all(|slot| *slot < MAX_SLOT) && skipped <= SLOTS_IN_EPOCH).then_some(())?;
        let stamp = Stamp {
            block_time: self.block_time,
            revision: self.revision,
            origin: numbered([Live, Repair, Replay, Backfill], self.origin)?,
            commitment: numbered([Processed, Confirmed, Finalized], self.commitment)?,
            received_at: self.received_at,
            is_resent: self.revision != 0,
            partition: None,
        };
        let state = match Kind::from_number(self.kind.try_into().ok()?)? {
            Kind::Transaction | Kind::Account => None,
            Kind::Slot => {
                let block =
                    self.parent_slot.map(|parent| SlotBlock { parent, time: self.block_time });
                Some(State::Slot { slot, block, complete_through })
            }
            Kind::Gap => {
                let reason = numbered([Missing, Shed, Plugin, Sink], self.reason)?;
                let gap = Gap { from_slot: slot, to_slot, reason, scope, dropped };
                Some(State::Gap { gap, is_open: self.status == "open" })
            }
            Kind::Rollback => Some(State::Rollback { slot }),
            _ => return None,
        };
        let programs = self.programs.into_iter().map(|key| key.try_into().ok().map(Key));
        let coverage = Coverage {
            programs: programs.collect::<Option<_>>()?,
            highest_sent: self.highest_sent,
        };
        let marker = state.map(|state| Marker { state, coverage, partitions: self.partitions });
        Some(Envelope { stamp, tx_index: self.tx_index, marker })
    }
}

/// Protobuf's enums count from 1.
fn numbered<T, const N: usize>(values: [T; N], number: u32) -> Option<T> {
    values.into_iter().nth(number.checked_sub(1)? as usize)
}
