//! The calls on one connection, and the stream that `Subscribe` gives.

use bytes::Bytes;
use futures_util::stream;
use slotweir_chain::{
    Slot,
    geyser::{Peek, peek},
};
use tokio::sync::mpsc;
use tonic::{
    Request, Status, Streaming, client::Grpc, codegen::http::uri::PathAndQuery,
    metadata::MetadataMap, transport::Channel,
};

use super::request::{RawCodec, SubscribeRequest};
use crate::{access::Access, failure::Failure};

pub struct Client<'a> {
    pub grpc: Grpc<Channel>,
    pub access: &'a Access,
}

pub struct Subscription {
    pub pinger: Pinger,
    updates: Streaming<Bytes>,
}

#[derive(Clone)]
pub struct Pinger(mpsc::Sender<SubscribeRequest>);

pub struct Update {
    pub slot: Slot,
    pub payload: Bytes,
}

/// Why a stream ended.
pub enum Ending {
    Status(Status),
    Failure(Failure),
}

impl Client<'_> {
    /// A ping follows the request.
    pub async fn subscribe(&mut self, request: SubscribeRequest) -> Result<Subscription, Ending> {
        let (requests, mut queued) = mpsc::channel(2);
        let _ = requests.try_send(request);
        let pinger = Pinger(requests);
        pinger.ping();
        let request = self.prepare(stream::poll_fn(move |task| queued.poll_recv(task))).await?;
        let path = PathAndQuery::from_static("/geyser.Geyser/Subscribe");
        let response = self.grpc.streaming(request, path, RawCodec::default()).await;
        Ok(Subscription { pinger, updates: response.map_err(Ending::Status)?.into_inner() })
    }

    pub async fn replay_info(&mut self) -> Option<Bytes> {
        let request = self.prepare(()).await.ok()?;
        let path = PathAndQuery::from_static("/geyser.Geyser/SubscribeReplayInfo");
        Some(self.grpc.unary(request, path, RawCodec::default()).await.ok()?.into_inner())
    }

    async fn prepare<T>(&mut self, body: T) -> Result<Request<T>, Ending> {
        self.grpc.ready().await.map_err(|error| Ending::Failure(Failure::interrupted(error)))?;
        let mut request = Request::new(body);
        *request.metadata_mut() = MetadataMap::from_headers(self.access.headers.clone());
        Ok(request)
    }
}

impl Subscription {
    pub async fn update(&mut self) -> Result<Update, Ending> {
        loop {
            if let Some(update) = self.update_or_pong().await? {
                return Ok(update);
            }
        }
    }

    /// `None` for a pong.
    pub async fn update_or_pong(&mut self) -> Result<Option<Update>, Ending> {
        while let Some(payload) = self.updates.message().await.map_err(Ending::Status)? {
            match peek(&payload) {
                Ok(Peek::About(slot)) => return Ok(Some(Update { slot, payload })),
                Ok(Peek::Pong) => return Ok(None),
                Ok(Peek::Ping) => self.pinger.ping(),
                Err(error) => return Err(Ending::Failure(Failure::BadFrame(error.to_string()))),
            }
        }
        Err(Ending::Failure(Failure::Interrupted("the server ended the stream".into())))
    }
}

impl Pinger {
    /// If the queue is full, a ping is already on its way.
    pub fn ping(&self) {
        let _ = self.0.try_send(SubscribeRequest::ping());
    }
}
