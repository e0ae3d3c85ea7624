//! Yellowstone gRPC.

mod request;

use std::convert::Infallible;

use bytes::Bytes;
use futures_util::stream;
use prost::Message;
use slotweir_chain::{
    Slot,
    geyser::{Peek, peek},
};
use tokio::sync::mpsc;
use tonic::{
    Code, Request, Status, Streaming,
    client::Grpc,
    codec::CompressionEncoding,
    codegen::http::uri::PathAndQuery,
    metadata::MetadataMap,
    transport::{Channel, ClientTlsConfig, Endpoint},
};

use self::request::{RawCodec, ReplayInfo, SubscribeRequest};
use crate::{
    Compression, Delivery, SourceConfig, Wire,
    access::{Access, with_causes},
    failure::Failure,
    outlet::Outlet,
};

/// A confirmed slot arrives as one burst of several megabytes, which should not wait for round trips.
const WINDOW_BYTES: u32 = 16 << 20;
/// The oldest slot that a server holds moves on while we ask for it.
const MAX_REPLAY_REQUESTS: usize = 3;

pub struct Geyser {
    endpoint: Endpoint,
    compression: Option<CompressionEncoding>,
    frame_limit: usize,
}

struct Subscription {
    requests: mpsc::Sender<SubscribeRequest>,
    updates: Streaming<Bytes>,
}

/// Why a stream ended.
enum Ending {
    Status(Status),
    Failure(Failure),
}

impl Geyser {
    pub fn new(config: &SourceConfig, access: &Access) -> anyhow::Result<Self> {
        let url = access.url.expose();
        let mut endpoint = Endpoint::from_shared(url.origin().ascii_serialization())?
            .initial_stream_window_size(WINDOW_BYTES)
            .initial_connection_window_size(WINDOW_BYTES);
        if url.scheme() == "https" {
            let tls = ClientTlsConfig::new().trust_anchors(access.roots.roots.clone());
            endpoint = endpoint.tls_config(tls)?;
        }
        let compression = match config.compression {
            None | Some(Compression::None) => None,
            Some(Compression::Gzip) => Some(CompressionEncoding::Gzip),
            Some(Compression::Zstd) => Some(CompressionEncoding::Zstd),
        };
        Ok(Self { endpoint, compression, frame_limit: config.frame_limit()? })
    }

    pub async fn serve(&self, access: &Access, outlet: &Outlet<'_>) -> Result<Infallible, Failure> {
        let channel = self.endpoint.connect().await.map_err(Failure::interrupted)?;
        let mut client = Grpc::new(channel).max_decoding_message_size(self.frame_limit);
        if let Some(encoding) = self.compression {
            client = client.accept_compressed(encoding);
        }
        let (mut from_slot, mut requests) = (outlet.resume_from(), 0);
        let Subscription { requests, mut updates } = loop {
            requests += 1;
            match (open(&mut client, access, from_slot, outlet).await, from_slot) {
                (Ok(subscription), _) => break subscription,
                (Err(Ending::Status(status)), Some(slot)) if may_concern_replay(&status) => {
                    outlet.report(format_args!("no replay from slot {slot}: {}", status.message()));
                    from_slot = oldest_slot(&status)
                        .filter(|&oldest| oldest > slot && requests < MAX_REPLAY_REQUESTS);
                }
                (Err(ending), _) => return Err(self.failure(ending)),
            }
        };
        let reading = async {
            loop {
                if let Some((slot, update)) = receive(&mut updates, &requests).await? {
                    outlet.deliver(Wire::Protobuf, slot, update).await;
                }
            }
        };
        // The server's own pings go unanswered while the reader waits for room.
        let pinging = async {
            loop {
                tokio::time::sleep(outlet.ping_interval()).await;
                ping(&requests);
            }
        };
        let ending: Result<_, Ending> = tokio::select! {
            ending = reading => ending,
            ending = pinging => ending,
        };
        ending.map_err(|ending| self.failure(ending))
    }

    fn failure(&self, ending: Ending) -> Failure {
        let status = match ending {
            Ending::Status(status) => status,
            Ending::Failure(failure) => return failure,
        };
        let (code, message) = (status.code(), status.message());
        let detail = std::error::Error::source(&status).map(with_causes);
        let cause = format!("gRPC {code:?}: {}", detail.as_deref().unwrap_or(message));
        match code {
            // tonic tells of its own limit by a status, as if the server had.
            Code::OutOfRange | Code::ResourceExhausted
                if is_size_limit(message, self.frame_limit) =>
            {
                Failure::too_large(self.frame_limit)
            }
            Code::Unauthenticated | Code::PermissionDenied => {
                Failure::Refused(format!("{cause}: check `token`"))
            }
            Code::InvalidArgument | Code::Unimplemented => Failure::Refused(cause),
            _ => Failure::Interrupted(cause),
        }
    }
}

/// Subscribes, and opens the session once the server has shown that it took the request.
///
/// Nothing acknowledges a request. The server reads them in order, so a pong proves that the filter
/// before it was valid. A replay is judged later, so that takes a first update.
async fn open(
    client: &mut Grpc<Channel>,
    access: &Access,
    from_slot: Option<Slot>,
    outlet: &Outlet<'_>,
) -> Result<Subscription, Ending> {
    let interest = outlet.filter.clone().unwrap_or_default();
    let (requests, mut queued) = mpsc::channel(2);
    let _ =
        requests.try_send(SubscribeRequest::new(&interest, outlet.context.commitment, from_slot));
    ping(&requests);
    let request =
        prepare(client, access, stream::poll_fn(move |task| queued.poll_recv(task))).await?;
    let path = PathAndQuery::from_static("/geyser.Geyser/Subscribe");
    let response = client.streaming(request, path, RawCodec::default()).await;
    let mut updates = response.map_err(Ending::Status)?.into_inner();
    outlet.answered();
    let first = loop {
        let received = receive(&mut updates, &requests).await?;
        if received.is_some() || from_slot.is_none() {
            break received;
        }
    };
    // A server that does not know `from_slot` ignores it, and starts in the middle of some slot.
    let is_replaying = from_slot.is_some()
        && (first.as_ref().map(|(slot, _)| *slot) == from_slot || replays(client, access).await);
    outlet.open(Delivery::Marked, from_slot.filter(|_| is_replaying));
    if let Some((slot, update)) = first {
        outlet.deliver(Wire::Protobuf, slot, update).await;
    }
    Ok(Subscription { requests, updates })
}

/// The next update and its slot, or `None` for a pong.
async fn receive(
    updates: &mut Streaming<Bytes>,
    requests: &mpsc::Sender<SubscribeRequest>,
) -> Result<Option<(Slot, Bytes)>, Ending> {
    loop {
        let Some(update) = updates.message().await.map_err(Ending::Status)? else {
            return Err(Ending::Failure(Failure::Interrupted(
                "the server ended the stream".into(),
            )));
        };
        match peek(&update) {
            Ok(Peek::About(slot)) => return Ok(Some((slot, update))),
            Ok(Peek::Pong) => return Ok(None),
            Ok(Peek::Ping) => ping(requests),
            Err(error) => return Err(Ending::Failure(Failure::BadFrame(error.to_string()))),
        }
    }
}

/// If the queue is full, a ping is already on its way.
fn ping(requests: &mpsc::Sender<SubscribeRequest>) {
    let _ = requests.try_send(SubscribeRequest::ping());
}

async fn prepare<T>(
    client: &mut Grpc<Channel>,
    access: &Access,
    body: T,
) -> Result<Request<T>, Ending> {
    client.ready().await.map_err(|error| Ending::Failure(Failure::interrupted(error)))?;
    let mut request = Request::new(body);
    *request.metadata_mut() = MetadataMap::from_headers(access.headers.clone());
    Ok(request)
}

async fn replays(client: &mut Grpc<Channel>, access: &Access) -> bool {
    let Ok(request) = prepare(client, access, ()).await else { return false };
    let path = PathAndQuery::from_static("/geyser.Geyser/SubscribeReplayInfo");
    let reply = client.unary(request, path, RawCodec::default()).await.ok();
    let info = reply.and_then(|reply| ReplayInfo::decode(reply.into_inner()).ok());
    info.is_some_and(|info| info.first_available.is_some())
}

/// If the filter is at fault after all, the request without a replay will show it.
fn may_concern_replay(status: &Status) -> bool {
    matches!(status.code(), Code::OutOfRange | Code::InvalidArgument)
        || ["from_slot", "replay", "last available"]
            .iter()
            .any(|word| status.message().contains(word))
}

/// The server calls its oldest slot the last available one.
fn oldest_slot(status: &Status) -> Option<Slot> {
    status.message().rsplit_once("last available:")?.1.trim().parse().ok()
}

fn is_size_limit(message: &str, limit: usize) -> bool {
    message.contains(&format!(" {limit} bytes"))
}
