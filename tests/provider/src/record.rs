//! What clients have done, for a test's assertions.

use std::time::Instant;

use serde_json::Value;
use yellowstone_grpc_proto::geyser::SubscribeRequest;

use crate::{Service, Signature};

#[derive(Debug, Clone, Default)]
pub struct Record {
    /// Every attempt, refused ones too.
    pub connections: Vec<Connection>,
    /// JSON-RPC requests, over HTTP and WebSockets.
    pub calls: Vec<Call>,
    /// Every gRPC request that sets filters.
    pub grpc_requests: Vec<SubscribeRequest>,
    /// The `grpc-accept-encoding` of each gRPC stream that has one.
    pub grpc_encodings: Vec<String>,
    /// Requests whose `from_slot` was older than the window.
    pub replays_refused: usize,
    /// gRPC `ping` requests and WebSocket ping frames.
    pub pings: usize,
    /// The transactions that streams left out.
    pub omitted: Vec<Signature>,
    /// The slots whose frames were damaged, or replaced by an error.
    pub spoiled: Vec<u64>,
}

#[derive(Debug, Clone, Copy)]
pub struct Connection {
    pub service: Service,
    pub at: Instant,
    pub was_refused: bool,
}

#[derive(Debug, Clone)]
pub struct Call {
    pub method: String,
    pub params: Value,
    pub at: Instant,
}

impl Record {
    pub fn connections_to(&self, service: Service) -> Vec<Connection> {
        self.connections.iter().filter(|found| found.service == service).copied().collect()
    }

    pub fn calls_to(&self, method: &str) -> Vec<&Call> {
        self.calls.iter().filter(|call| call.method == method).collect()
    }
}

impl Call {
    pub(crate) fn new(request: &Value) -> Self {
        let method = request["method"].as_str().unwrap_or_default().to_owned();
        Self { method, params: request["params"].clone(), at: Instant::now() }
    }
}
