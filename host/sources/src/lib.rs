//! Live streams behind one interface, and the RPC client.

mod access;
mod clauses;
mod config;
mod cost;
mod failure;
mod geyser;
mod intake;
mod kafka;
mod monitor;
mod outlet;
mod polling;
mod pubsub;
mod rpc;
mod source;

pub use access::{Access, with_causes};
pub use config::{Compression, SourceConfig};
pub use cost::{DailyCalls, SLOT_TIME};
pub use intake::*;
pub use monitor::{SourceMonitor, SourceStatus};
pub use rpc::{BlockHeader, FallbackConfig, RpcClient, RpcConfig, RpcError};
pub use source::Source;
