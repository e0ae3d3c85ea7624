//! The little of `geyser.proto` that a client sends, and a codec that leaves replies unread.

use std::{collections::BTreeMap, marker::PhantomData};

use bytes::{Buf, BufMut, Bytes};
use prost::Message;
use slotweir_chain::{Commitment, Slot};
use tonic::{
    Status,
    codec::{BufferSettings, Codec, DecodeBuf, Decoder, EncodeBuf, Encoder},
};

use crate::{
    Interest,
    clauses::{clauses, spell},
};

#[derive(Clone, Message)]
pub struct SubscribeRequest {
    #[prost(btree_map = "string, message", tag = "1")]
    accounts: BTreeMap<String, AccountFilter>,
    #[prost(btree_map = "string, message", tag = "2")]
    slots: BTreeMap<String, SlotFilter>,
    #[prost(btree_map = "string, message", tag = "3")]
    transactions: BTreeMap<String, TransactionFilter>,
    #[prost(btree_map = "string, message", tag = "5")]
    blocks_meta: BTreeMap<String, ()>,
    #[prost(int32, optional, tag = "6")]
    commitment: Option<i32>,
    #[prost(message, optional, tag = "9")]
    ping: Option<Ping>,
    #[prost(uint64, optional, tag = "11")]
    pub from_slot: Option<Slot>,
}

#[derive(Clone, PartialEq, Message)]
struct AccountFilter {
    #[prost(string, repeated, tag = "2")]
    account: Vec<String>,
    #[prost(string, repeated, tag = "3")]
    owner: Vec<String>,
}

#[derive(Clone, PartialEq, Message)]
struct SlotFilter {
    #[prost(bool, optional, tag = "2")]
    interslot_updates: Option<bool>,
}

#[derive(Clone, PartialEq, Message)]
struct TransactionFilter {
    #[prost(bool, optional, tag = "1")]
    vote: Option<bool>,
    #[prost(bool, optional, tag = "2")]
    failed: Option<bool>,
    #[prost(string, repeated, tag = "3")]
    account_include: Vec<String>,
    #[prost(string, repeated, tag = "4")]
    account_exclude: Vec<String>,
    #[prost(string, repeated, tag = "6")]
    account_required: Vec<String>,
}

#[derive(Clone, Message)]
struct Ping {
    #[prost(int32, tag = "1")]
    id: i32,
}

impl SubscribeRequest {
    /// Filter names are short, since every update repeats those that it matched.
    pub fn new(interest: &Interest, commitment: Commitment, from_slot: Option<Slot>) -> Self {
        let transactions = clauses(interest).into_iter().enumerate().map(|(number, clause)| {
            let filter = TransactionFilter {
                vote: Some(false),
                failed: Some(false),
                account_include: clause.any,
                account_exclude: spell(&interest.exclude),
                account_required: clause.required,
            };
            (format!("t{number}"), filter)
        });
        // Within one filter the two lists would both have to match, and an empty one matches all.
        let accounts = [
            ("a", AccountFilter { account: spell(&interest.accounts), owner: Vec::new() }),
            ("o", AccountFilter { account: Vec::new(), owner: spell(&interest.account_owners) }),
        ];
        let accounts =
            accounts.into_iter().filter(|(_, filter)| *filter != AccountFilter::default());
        Self {
            accounts: accounts.map(|(name, filter)| (name.into(), filter)).collect(),
            slots: [("s".into(), SlotFilter { interslot_updates: Some(true) })].into(),
            transactions: transactions.collect(),
            blocks_meta: [("m".into(), ())].into(),
            commitment: Some(match commitment {
                Commitment::Processed => 0,
                Commitment::Confirmed => 1,
                Commitment::Finalized => 2,
            }),
            ping: None,
            from_slot,
        }
    }

    /// The server answers with a pong, and keeps its filters.
    pub fn ping() -> Self {
        Self { ping: Some(Ping { id: 1 }), ..Self::default() }
    }
}

/// Sends `T`, and hands over the bytes of each reply.
#[derive(Default)]
pub struct RawCodec<T>(PhantomData<T>);

impl<T: Message + 'static> Codec for RawCodec<T> {
    type Encode = T;
    type Decode = Bytes;
    type Encoder = Self;
    type Decoder = Self;

    fn encoder(&mut self) -> Self {
        Self(PhantomData)
    }

    fn decoder(&mut self) -> Self {
        Self(PhantomData)
    }
}

impl<T: Message> Encoder for RawCodec<T> {
    type Item = T;
    type Error = Status;

    fn encode(&mut self, message: T, out: &mut EncodeBuf<'_>) -> Result<(), Status> {
        message.encode(out).map_err(|error| Status::internal(error.to_string()))
    }
}

impl<T> Decoder for RawCodec<T> {
    type Item = Bytes;
    type Error = Status;

    fn decode(&mut self, message: &mut DecodeBuf<'_>) -> Result<Option<Bytes>, Status> {
        // A slice would keep the whole receive buffer alive, and uncounted, while it is queued.
        let mut reply = Vec::with_capacity(message.remaining());
        reply.put(message);
        Ok(Some(reply.into()))
    }

    /// A transaction is about 8 kB, which is all that tonic's own buffer holds.
    fn buffer_settings(&self) -> BufferSettings {
        BufferSettings::new(64 << 10, 64 << 10)
    }
}
