//! One daemon's connection.

use std::time::Duration;

use anyhow::{Context, bail};
use futures_util::{SinkExt, StreamExt};
use serde::Deserialize;
use serde_json::{Value, json};
use slotweir_chain::Commitment;
use tokio::{net::TcpStream, sync::mpsc, time::timeout};
use tokio_tungstenite::{WebSocketStream, accept_async, tungstenite::Message};

use crate::notification::SUBSCRIPTION;

const QUEUED_MESSAGES: usize = 64;
/// For a client to subscribe, and to answer a close.
const PATIENCE: Duration = Duration::from_secs(30);
const METHOD_NOT_FOUND: i32 = -32601;
const INVALID_PARAMS: i32 = -32602;

type Socket = WebSocketStream<TcpStream>;

#[derive(Deserialize)]
struct Call {
    id: Value,
    method: String,
    #[serde(default)]
    params: Value,
}

/// Once the client has subscribed, hands `joins` the way to reach it.
pub async fn serve(
    stream: TcpStream,
    commitment: Commitment,
    joins: mpsc::UnboundedSender<mpsc::Sender<Message>>,
) {
    let serving = async {
        let socket = timeout(PATIENCE, subscribe(stream, commitment)).await??;
        let (sender, messages) = mpsc::channel(QUEUED_MESSAGES);
        joins.send(sender)?;
        forward(socket, messages).await
    };
    if let Err(error) = serving.await {
        log::warn!("a connection to the feed ended: {error:#}");
    }
}

/// Filters are left to the daemon, which applies them again anyway. Its last call is for slots,
/// and gets no notifications: a datasource knows no slot's start, parent or root.
async fn subscribe(stream: TcpStream, commitment: Commitment) -> anyhow::Result<Socket> {
    stream.set_nodelay(true)?;
    let mut socket = accept_async(stream).await?;
    loop {
        let message = socket.next().await.context("it closed before it had subscribed")??;
        let Message::Text(text) = message else { continue };
        let Call { id, method, params } = serde_json::from_str(&text)?;
        let refusal = match method.as_str() {
            "transactionSubscribe" if params[1]["commitment"] != commitment.as_str() => Some((
                INVALID_PARAMS,
                format!("the Carbon datasource's commitment is {commitment}"),
            )),
            "transactionSubscribe" | "slotSubscribe" => None,
            _ => Some((METHOD_NOT_FOUND, "a Carbon feed is a helius+ws:// source".to_owned())),
        };
        let reply = match &refusal {
            Some((code, message)) => {
                json!({ "jsonrpc": "2.0", "id": id, "error": { "code": code, "message": message } })
            }
            None => json!({ "jsonrpc": "2.0", "id": id, "result": SUBSCRIPTION }),
        };
        socket.send(Message::text(reply.to_string())).await?;
        match refusal {
            Some((_, cause)) => bail!("it was refused: {cause}"),
            None if method == "slotSubscribe" => return Ok(socket),
            None => {}
        }
    }
}

async fn forward(mut socket: Socket, mut messages: mpsc::Receiver<Message>) -> anyhow::Result<()> {
    loop {
        tokio::select! {
            message = messages.recv() => match message {
                Some(message) => socket.send(message).await?,
                None => break,
            },
            // Reading is what answers pings.
            received = socket.next() => if received.transpose()?.is_none() {
                return Ok(());
            },
        }
    }
    // To close with a ping unread would reset the connection, and lose what is still on its way.
    socket.close(None).await?;
    timeout(PATIENCE, socket.count()).await?;
    Ok(())
}
