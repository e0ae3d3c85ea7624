use std::time::Duration;

pub const MAINNET_GENESIS: &str = "5eykt4UsFv8P8NJdTREpY1vzqKqZKvdpKuc147dw2N9d";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Service {
    Rpc,
    Pubsub,
    Grpc,
}

/// Whose WebSocket methods are served. All have `slotSubscribe`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Pubsub {
    Agave,
    /// The operator has left `blockSubscribe` off.
    AgaveWithoutBlocks,
    /// `transactionSubscribe` and no `blockSubscribe`.
    Helius,
}

/// How the operator has set a node up. All but `tls` can change while it runs.
#[derive(Debug, Clone)]
pub struct Options {
    pub pubsub: Pubsub,
    /// gRPC takes it as `x-token`. HTTP and WebSockets take it as a bearer token, as `x-api-key`,
    /// as `?api-key=` or as the path.
    pub token: Option<String>,
    /// On both ports, with a certificate of its own: see [`crate::Provider::certificate`].
    pub tls: bool,
    /// A test that makes it mainnet's must point the archive's URL at loopback.
    pub genesis_hash: &'static str,
    /// RPC has cleaned up the slots below this.
    pub first_available: u64,
    /// How far back `from_slot` reaches. 0 turns it off.
    pub replay_slots: u64,
    /// Older servers leave every `bank_id` out.
    pub bank_ids: bool,
    /// Sends a block's meta before its transactions, as nothing forbids another server to.
    pub early_block_meta: bool,
    /// Older Helius servers send no `transactionIndex`.
    pub transaction_indexes: bool,
    /// The most keys in one list of a gRPC filter.
    pub filter_keys: usize,
    /// The bytes of logs that the node keeps for a simulated transaction.
    pub log_bytes: usize,
    pub ping_interval: Duration,
    /// A stream is cut once this many messages wait for its client.
    pub backlog: usize,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            pubsub: Pubsub::Agave,
            token: None,
            tls: false,
            genesis_hash: "11111111111111111111111111111111",
            first_available: 0,
            replay_slots: 150,
            bank_ids: true,
            early_block_meta: false,
            transaction_indexes: true,
            filter_keys: usize::MAX,
            log_bytes: 10_000,
            ping_interval: Duration::from_secs(10),
            backlog: 250_000,
        }
    }
}

impl Options {
    pub(crate) fn admits(&self, uri: &hyper::Uri, headers: &hyper::HeaderMap) -> bool {
        let Some(token) = &self.token else { return true };
        let has = |name, value: &str| headers.get(name).is_some_and(|found| found == value);
        let mut query = uri.query().unwrap_or_default().split('&');
        has("authorization", &format!("Bearer {token}"))
            || has("x-api-key", token)
            || query.any(|pair| pair.strip_prefix("api-key=") == Some(token))
            || uri.path().trim_matches('/') == token
    }
}
