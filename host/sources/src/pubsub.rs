//! JSON-RPC subscriptions over a WebSocket: `blockSubscribe`, and Helius's `transactionSubscribe`.

use std::{convert::Infallible, sync::Arc, time::Duration};

use bytes::Bytes;
use futures_util::{
    SinkExt, StreamExt,
    stream::{SplitSink, SplitStream},
};
use reqwest::StatusCode;
use serde::Deserialize;
use serde_json::{Value, json};
use slotweir_chain::{Commitment, Slot, json::notification_slot};
use tokio::{
    net::TcpStream,
    time::{Instant, sleep_until},
};
use tokio_tungstenite::{
    Connector, MaybeTlsStream, WebSocketStream, connect_async_tls_with_config,
    tungstenite::{Error, Message, client::IntoClientRequest, protocol::WebSocketConfig},
};

use crate::{
    Delivery, Interest, Proof, SourceConfig, Wire,
    access::Access,
    clauses::{clauses, spell},
    config::Kind,
    failure::Failure,
    outlet::Outlet,
    rpc::{ErrorObject, MAX_TRANSACTION_VERSION},
};

/// Helius's limit for one list. A plain node takes only 4,096 bytes a request, and gets one key in each.
const MAX_LISTED_KEYS: usize = 50_000;
/// For a subscription that the session can do without.
const OPTIONAL_REPLY_PATIENCE: Duration = Duration::from_secs(2);

type Socket = WebSocketStream<MaybeTlsStream<TcpStream>>;

pub struct Pubsub {
    feed: Feed,
    proof: Proof,
    frame_limit: usize,
    tls: Arc<rustls::ClientConfig>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Feed {
    WholeBlocks,
    BlocksByProgram,
    Transactions,
}

enum Received {
    Notification(Slot, Bytes),
    Reply(Reply),
}

#[derive(Deserialize)]
struct Reply {
    result: Option<Value>,
    error: Option<ErrorObject>,
}

impl Pubsub {
    pub fn new(config: &SourceConfig, kind: Kind, access: &Access) -> anyhow::Result<Self> {
        let feed = match (kind, config.filter) {
            (Kind::Helius, _) => Feed::Transactions,
            (_, Some(true)) => Feed::BlocksByProgram,
            _ => Feed::WholeBlocks,
        };
        let (proof, tls) = (config.prove.unwrap_or_default(), Arc::new(access.tls()?));
        Ok(Self { feed, proof, frame_limit: config.frame_limit()?, tls })
    }

    pub fn filter(&self, interest: &Interest) -> Option<Interest> {
        let by_program = Interest { programs: interest.programs.clone(), ..Interest::default() };
        match self.feed {
            Feed::WholeBlocks => None,
            Feed::BlocksByProgram => Some(by_program),
            Feed::Transactions => Some(Interest {
                include: interest.include.clone(),
                exclude: interest.exclude.clone(),
                ..by_program
            }),
        }
    }

    pub async fn serve(&self, access: &Access, outlet: &Outlet<'_>) -> Result<Infallible, Failure> {
        let (mut requests, mut stream) = self.connect(access).await?.split();
        let early = self.subscribe(&mut requests, &mut stream, outlet).await?;
        let is_whole = self.feed == Feed::WholeBlocks;
        outlet.open(if is_whole { Delivery::Blocks } else { Delivery::Unmarked(self.proof) }, None);
        let reading = async {
            for (slot, payload) in early {
                outlet.deliver(Wire::Json, slot, payload).await;
            }
            loop {
                match self.receive(&mut stream).await? {
                    Received::Notification(slot, payload) => {
                        outlet.deliver(Wire::Json, slot, payload).await;
                    }
                    Received::Reply(Reply { error: Some(error), .. }) => {
                        return Err(Failure::Interrupted(error.to_string()));
                    }
                    Received::Reply(_) => {}
                }
            }
        };
        let pinging = async {
            loop {
                tokio::time::sleep(outlet.ping_interval()).await;
                // On a broken socket the reader still has frames to drain, and the better cause.
                let _ = requests.send(Message::Ping(Bytes::new())).await;
            }
        };
        tokio::select! {
            ending = reading => ending,
            ending = pinging => ending,
        }
    }

    async fn connect(&self, access: &Access) -> Result<Socket, Failure> {
        let request = access.url.expose().as_str().into_client_request();
        let mut request = request.map_err(|error| Failure::Refused(error.to_string()))?;
        request.headers_mut().extend(access.headers.clone());
        let limit = Some(self.frame_limit);
        let config = WebSocketConfig::default().max_message_size(limit).max_frame_size(limit);
        let tls = Connector::Rustls(Arc::clone(&self.tls));
        match connect_async_tls_with_config(request, Some(config), true, Some(tls)).await {
            Ok((socket, _)) => Ok(socket),
            Err(Error::Http(response))
                if matches!(
                    response.status(),
                    StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN
                ) =>
            {
                let status = response.status();
                Err(Failure::Refused(format!("HTTP {status}: check the key or token")))
            }
            Err(error) => Err(Failure::interrupted(error)),
        }
    }

    /// Gives the notifications that overtook the last reply.
    async fn subscribe(
        &self,
        requests: &mut SplitSink<Socket, Message>,
        stream: &mut SplitStream<Socket>,
        outlet: &Outlet<'_>,
    ) -> Result<Vec<(Slot, Bytes)>, Failure> {
        let (mut early, mut early_bytes, mut id) = (Vec::new(), 0, 0);
        for (method, calls) in
            self.subscriptions(outlet.filter.as_deref(), outlet.context.commitment)
        {
            let mut awaited = calls.len();
            for params in calls {
                id += 1;
                let call =
                    json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params });
                requests.send(call.to_string().into()).await.map_err(Failure::interrupted)?;
            }
            // When RPC proves every slot, slot notifications only make that sooner.
            let is_optional = method == "slotSubscribe" && self.proof == Proof::EverySlot;
            let deadline = Instant::now() + OPTIONAL_REPLY_PATIENCE;
            while awaited > 0 {
                let received = tokio::select! {
                    received = self.receive(stream) => received?,
                    () = sleep_until(deadline), if is_optional => break,
                };
                match received {
                    Received::Reply(Reply { error: Some(error), .. }) if is_optional => {
                        tracing::warn!("going on without {method}: error {}", error.code);
                        break;
                    }
                    Received::Reply(Reply { error: Some(error), .. }) => {
                        return Err(refusal(method, &error));
                    }
                    Received::Reply(_) => awaited -= 1,
                    Received::Notification(slot, payload) => {
                        if early_bytes > self.frame_limit {
                            let cause = format!("data comes, but {method} gets no reply");
                            return Err(Failure::Interrupted(cause));
                        }
                        early_bytes += payload.len();
                        early.push((slot, payload));
                    }
                }
            }
        }
        Ok(early)
    }

    /// Each method with the parameters of its calls. Slots come last, and only after the other
    /// replies, so that every slot that is notified began under the whole filter.
    fn subscriptions(
        &self,
        filter: Option<&Interest>,
        commitment: Commitment,
    ) -> Vec<(&'static str, Vec<Value>)> {
        let options = json!({
            "commitment": commitment,
            "encoding": "base64",
            "transactionDetails": "full",
            "showRewards": false,
            "maxSupportedTransactionVersion": MAX_TRANSACTION_VERSION,
        });
        let Some(filter) = filter else {
            return vec![("blockSubscribe", vec![json!(["all", options])])];
        };
        let (method, filters) = if self.feed == Feed::Transactions {
            ("transactionSubscribe", transaction_filters(filter))
        } else {
            let mentions = |program| json!({ "mentionsAccountOrProgram": program });
            ("blockSubscribe", filter.programs.iter().map(mentions).collect())
        };
        let calls = filters.into_iter().map(|filter| json!([filter, options])).collect();
        vec![(method, calls), ("slotSubscribe", vec![json!([])])]
    }

    async fn receive(&self, stream: &mut SplitStream<Socket>) -> Result<Received, Failure> {
        let closed = "the server closed the connection";
        let payload = loop {
            match stream.next().await {
                Some(Ok(message @ (Message::Text(_) | Message::Binary(_)))) => {
                    break message.into_data();
                }
                Some(Ok(Message::Close(Some(frame)))) => {
                    return Err(Failure::Interrupted(format!("{closed}: {frame}")));
                }
                Some(Ok(Message::Close(None))) | None => {
                    return Err(Failure::Interrupted(closed.into()));
                }
                Some(Ok(_)) => {}
                Some(Err(Error::Capacity(_))) => return Err(Failure::too_large(self.frame_limit)),
                Some(Err(error)) => return Err(Failure::interrupted(error)),
            }
        };
        if let Some(slot) = notification_slot(&payload) {
            return Ok(Received::Notification(slot, payload));
        }
        match serde_json::from_slice(&payload) {
            Ok(Reply { result: None, error: None }) | Err(_) => {
                // Much more than is ever shown, so that no secret is cut in two before it is blanked.
                let start = String::from_utf8_lossy(&payload[..payload.len().min(16 << 10)]);
                Err(Failure::BadFrame(format!(
                    "it is no JSON-RPC reply, and names no slot: {start}"
                )))
            }
            Ok(reply) => Ok(Received::Reply(reply)),
        }
    }
}

fn transaction_filters(interest: &Interest) -> Vec<Value> {
    let mut exclude = spell(&interest.exclude);
    // The pipeline applies the rest of the list.
    exclude.truncate(MAX_LISTED_KEYS);
    let mut filters = Vec::new();
    for clause in clauses(interest) {
        for any in clause.any.chunks(MAX_LISTED_KEYS) {
            let mut filter = json!({ "vote": false, "failed": false, "accountInclude": any });
            for (name, keys) in
                [("accountRequired", &clause.required), ("accountExclude", &exclude)]
            {
                if !keys.is_empty() {
                    filter[name] = json!(keys);
                }
            }
            filters.push(filter);
        }
    }
    filters
}

fn refusal(method: &str, error: &ErrorObject) -> Failure {
    let advice = match (error.code, method) {
        (ErrorObject::METHOD_NOT_FOUND, "blockSubscribe") => {
            ": for Helius use helius+wss://; elsewhere use grpc+https://, or https:// to poll"
        }
        (ErrorObject::METHOD_NOT_FOUND, "transactionSubscribe") => {
            ": only Helius serves it; for a plain node use wss://"
        }
        _ => "",
    };
    let cause = format!("{method} failed with {error}{advice}");
    if error.blames_request() { Failure::Refused(cause) } else { Failure::Interrupted(cause) }
}
