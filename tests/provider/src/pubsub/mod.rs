//! The WebSocket: its handshake, its requests and its limits.

mod subscription;

use std::{collections::BTreeMap, time::Duration};

use futures_util::{SinkExt, StreamExt};
use hyper::StatusCode;
use serde_json::Value;
pub use subscription::Subscription;
use tokio::time::{Instant, interval_at};
use tokio_tungstenite::{
    accept_hdr_async_with_config,
    tungstenite::{
        Message,
        handshake::server::{Callback, ErrorResponse, Request, Response},
        protocol::WebSocketConfig,
    },
};

use crate::{
    Call, Options, Pubsub,
    block_json::{error, invalid_params, reply},
    listener::Socket,
    node::{Feed, Handle, Node},
};

const AGAVE_MAX_MESSAGE_BYTES: usize = 4096;
const HELIUS_IDLE_TIMEOUT: Duration = Duration::from_mins(10);

impl Callback for &Options {
    fn on_request(self, request: &Request, response: Response) -> Result<Response, ErrorResponse> {
        if self.admits(request.uri(), request.headers()) {
            return Ok(response);
        }
        Err(Response::builder().status(StatusCode::UNAUTHORIZED).body(None).unwrap())
    }
}

pub async fn serve(socket: Socket, connection: usize, handle: &Handle) {
    let options = handle.node().options.clone();
    let is_helius = options.pubsub == Pubsub::Helius;
    let limit = (!is_helius).then_some(AGAVE_MAX_MESSAGE_BYTES);
    let config = WebSocketConfig::default().max_message_size(limit);
    let Ok(mut socket) = accept_hdr_async_with_config(socket, &options, Some(config)).await else {
        return;
    };
    let (stream, mut inbox) = handle.node().open_stream(connection, Feed::Pubsub(BTreeMap::new()));
    let mut pings = interval_at(Instant::now() + options.ping_interval, options.ping_interval);
    let mut active_at = Instant::now();
    loop {
        let outgoing = tokio::select! {
            incoming = socket.next() => {
                match incoming {
                    Some(Ok(Message::Text(text))) => request(&mut handle.node(), stream, &text),
                    Some(Ok(Message::Ping(_))) => handle.node().record.pings += 1,
                    Some(Ok(Message::Pong(_))) => continue,
                    Some(Ok(_)) => {}
                    Some(Err(_)) | None => return,
                }
                active_at = Instant::now();
                continue;
            }
            frame = inbox.next() => {
                let Some(Ok(frame)) = frame else { return };
                active_at = Instant::now();
                Message::Text(frame.try_into().expect("a text frame is UTF-8"))
            }
            _ = pings.tick() => Message::Ping(Default::default()),
        };
        let is_idle = is_helius && active_at.elapsed() > HELIUS_IDLE_TIMEOUT;
        if is_idle || socket.send(outgoing).await.is_err() {
            return;
        }
    }
}

fn request(node: &mut Node, stream: u64, text: &str) {
    let request = serde_json::from_str(text).unwrap_or(Value::Null);
    let (call, dialect) = (Call::new(&request), node.options.pubsub);
    node.record.calls.push(call.clone());
    // Helius's ids run to 16 digits.
    let id = node.next_id() + if dialect == Pubsub::Helius { 4_743_323_479_349_000 } else { 0 };
    let Some(stream) = node.streams.get_mut(&stream) else { return };
    let Feed::Pubsub(subscriptions) = &mut stream.feed else { return };
    let outcome = if request.is_null() {
        Err(error(-32700, "Parse error"))
    } else if call.method.ends_with("Unsubscribe") {
        let ended = call.params[0].as_u64().and_then(|id| subscriptions.remove(&id));
        ended.map(|_| "true".to_owned()).ok_or_else(|| invalid_params("Invalid subscription id."))
    } else {
        Subscription::new(&call, dialect).map(|subscription| {
            subscriptions.insert(id, subscription);
            id.to_string()
        })
    };
    stream.outbox.send(reply(&request["id"], outcome));
}
