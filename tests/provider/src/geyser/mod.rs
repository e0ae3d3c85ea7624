//! Yellowstone's `Subscribe`: authentication, requests, pings and replay.

mod convert;
mod filters;

use std::{
    convert::Infallible,
    future::{Ready, ready},
    marker::PhantomData,
    time::SystemTime,
};

use bytes::BufMut;
pub use convert::{error, header, info, instruction, lookup};
pub use filters::Filters;
use futures_util::{StreamExt, stream};
use hyper::{body::Incoming, server::conn::http2};
use hyper_util::rt::{TokioExecutor, TokioIo};
use prost::Message;
use tokio::time::{Instant, interval_at};
use tonic::{
    Request, Response, Status, Streaming,
    codec::{Codec, CompressionEncoding, DecodeBuf, Decoder, EncodeBuf, Encoder},
    codegen::BoxStream,
    server::{Grpc, StreamingService, UnaryService},
};
use yellowstone_grpc_proto::geyser::{subscribe_update::UpdateOneof, *};

use crate::{
    Level, Options,
    ledger::Ledger,
    listener::Socket,
    node::{Feed, Handle, Node},
};

pub async fn serve(socket: Socket, connection: usize, handle: Handle) {
    let service = hyper::service::service_fn(move |request: hyper::Request<Incoming>| {
        let call = Call { connection, handle: handle.clone() };
        async move {
            Ok::<_, Infallible>(match request.uri().path() {
                "/geyser.Geyser/Subscribe" => server().streaming(call, request).await,
                "/geyser.Geyser/SubscribeReplayInfo" => server().unary(call, request).await,
                _ => Status::unimplemented("the simulator lacks this method").into_http(),
            })
        }
    });
    // A client that goes away is no fault of the server's.
    let _ = http2::Builder::new(TokioExecutor::new())
        .serve_connection(TokioIo::new(socket), service)
        .await;
}

fn server<R: Message + Default + 'static>() -> Grpc<RawReplies<R>> {
    let encodings = [CompressionEncoding::Gzip, CompressionEncoding::Zstd];
    encodings.into_iter().fold(Grpc::new(RawReplies(PhantomData)), |server, encoding| {
        server.accept_compressed(encoding).send_compressed(encoding)
    })
}

struct Call {
    connection: usize,
    handle: Handle,
}

fn authenticate<T>(node: &Node, request: &Request<T>) -> Result<(), Status> {
    match &node.options.token {
        Some(token) if request.metadata().get("x-token").is_none_or(|given| given != token) => {
            Err(Status::unauthenticated("No valid auth token"))
        }
        _ => Ok(()),
    }
}

/// The oldest slot that `from_slot` reaches, unless replay is off.
fn first_available(options: &Options, ledger: &Ledger) -> Option<u64> {
    let oldest = (ledger.tip(Level::Processed) + 1).saturating_sub(options.replay_slots);
    (options.replay_slots > 0).then_some(oldest.max(ledger.first_slot))
}

impl UnaryService<SubscribeReplayInfoRequest> for Call {
    type Response = Vec<u8>;
    type Future = Ready<Result<Response<Vec<u8>>, Status>>;

    fn call(&mut self, request: Request<SubscribeReplayInfoRequest>) -> Self::Future {
        ready(self.handle.with(|node, ledger| {
            authenticate(node, &request)?;
            let first_available = first_available(&node.options, ledger);
            Ok(Response::new(SubscribeReplayInfoResponse { first_available }.encode_to_vec()))
        }))
    }
}

impl StreamingService<SubscribeRequest> for Call {
    type Response = Vec<u8>;
    type ResponseStream = BoxStream<Vec<u8>>;
    type Future = Ready<Result<Response<Self::ResponseStream>, Status>>;

    fn call(&mut self, request: Request<Streaming<SubscribeRequest>>) -> Self::Future {
        let mut node = self.handle.node();
        if let Err(refusal) = authenticate(&node, &request) {
            return ready(Err(refusal));
        }
        let encodings = request.metadata().get("grpc-accept-encoding");
        node.record
            .grpc_encodings
            .extend(encodings.and_then(|list| Some(list.to_str().ok()?.into())));
        let (id, inbox) = node.open_stream(self.connection, Feed::Geyser(None));
        tokio::spawn(converse(request.into_inner(), id, self.handle.clone()));
        let updates = stream::unfold(inbox, async |mut inbox| Some((inbox.next().await?, inbox)));
        ready(Ok(Response::new(updates.boxed())))
    }
}

/// Takes requests and sends pings for as long as the stream lives, even once the requests end.
async fn converse(requests: Streaming<SubscribeRequest>, id: u64, handle: Handle) {
    let period = handle.node().options.ping_interval;
    let mut pings = interval_at(Instant::now() + period, period);
    let mut requests = requests.chain(stream::pending());
    loop {
        let request = tokio::select! {
            request = requests.next() => request,
            _ = pings.tick() => None,
        };
        if !handle.with(|node, ledger| answer(node, ledger, id, request)) {
            return;
        }
    }
}

/// With no request, pings. Gives whether the stream lives on.
fn answer(
    node: &mut Node,
    ledger: &Ledger,
    id: u64,
    request: Option<Result<SubscribeRequest, Status>>,
) -> bool {
    let Some(stream) = node.streams.get(&id) else { return false };
    match request {
        None => stream.outbox.send(update(Vec::new(), UpdateOneof::Ping(SubscribeUpdatePing {}))),
        Some(Ok(SubscribeRequest { ping: Some(SubscribeRequestPing { id }), .. })) => {
            node.record.pings += 1;
            stream.outbox.send(update(Vec::new(), UpdateOneof::Pong(SubscribeUpdatePong { id })));
        }
        Some(request) => {
            if let Err(status) = request.and_then(|request| subscribe(node, ledger, id, request)) {
                node.streams.remove(&id).expect("a live stream").outbox.end(status);
                return false;
            }
        }
    }
    true
}

/// Replaces the stream's filters, with no acknowledgement.
fn subscribe(
    node: &mut Node,
    ledger: &Ledger,
    id: u64,
    request: SubscribeRequest,
) -> Result<(), Status> {
    let Node { options, record, streams, .. } = node;
    record.grpc_requests.push(request.clone());
    let filters = Filters::new(&request, options.filter_keys)
        .map_err(|cause| Status::invalid_argument(format!("failed to create filter: {cause}")))?;
    let stream = streams.get_mut(&id).expect("a live stream");
    stream.feed = Feed::Geyser(Some(filters));

    let Some(from_slot) = request.from_slot else { return Ok(()) };
    let oldest = first_available(options, ledger);
    let oldest = oldest.ok_or_else(|| Status::internal("from_slot is not supported"))?;
    if from_slot > ledger.tip(Level::Processed) {
        return Err(Status::internal("failed to get replay response"));
    } else if from_slot < oldest {
        record.replays_refused += 1;
        let message =
            format!("broadcast from {from_slot} is not available, last available: {oldest}");
        return Err(Status::out_of_range(message));
    }
    for notice in ledger.history.iter().filter(|notice| notice.bank.slot >= from_slot) {
        stream.tell(notice, options, record);
    }
    Ok(())
}

fn update(filters: Vec<String>, content: UpdateOneof) -> Vec<u8> {
    let created_at = Some(SystemTime::now().into());
    SubscribeUpdate { filters, update_oneof: Some(content), created_at }.encode_to_vec()
}

/// Takes requests of type `R`, and sends replies that are already bytes, so that a test can spoil them.
struct RawReplies<R>(PhantomData<fn() -> R>);

impl<R: Message + Default + 'static> Codec for RawReplies<R> {
    type Encode = Vec<u8>;
    type Decode = R;
    type Encoder = Self;
    type Decoder = Self;

    fn encoder(&mut self) -> Self {
        Self(PhantomData)
    }

    fn decoder(&mut self) -> Self {
        Self(PhantomData)
    }
}

impl<R> Encoder for RawReplies<R> {
    type Item = Vec<u8>;
    type Error = Status;

    fn encode(&mut self, reply: Vec<u8>, out: &mut EncodeBuf<'_>) -> Result<(), Status> {
        out.put_slice(&reply);
        Ok(())
    }
}

impl<R: Message + Default> Decoder for RawReplies<R> {
    type Item = R;
    type Error = Status;

    fn decode(&mut self, bytes: &mut DecodeBuf<'_>) -> Result<Option<R>, Status> {
        R::decode(bytes).map(Some).map_err(|error| Status::internal(error.to_string()))
    }
}
