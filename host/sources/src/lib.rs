//! Live streams behind one interface, and the RPC client.

mod access;
mod clauses;
mod config;
mod failure;
mod geyser;
mod intake;
mod monitor;
mod outlet;
mod polling;
mod pubsub;
mod rpc;
mod source;

pub use config::{Compression, SourceConfig};
pub use intake::*;
pub use monitor::{SourceMonitor, SourceStatus};
pub use rpc::{BlockHeader, FallbackConfig, RpcClient, RpcConfig, RpcError};
pub use source::Source;
