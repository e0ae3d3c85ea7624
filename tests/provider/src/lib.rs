//! A simulated Solana provider on loopback sockets: JSON-RPC and pubsub on one port, Yellowstone
//! gRPC on another.
//!
//! The test drives the chain. A step queues its frames for the streams that are subscribed at that
//! moment, so wait for [`Provider::subscriptions`] first. The servers have a runtime of their own
//! and no method blocks, so plain and async tests use it alike.
//!
//! ```ignore
//! let provider = Provider::start(Settings::default(), Options::default());
//! connect(provider.grpc_url());
//! wait_until(|| provider.subscriptions(Service::Grpc) > 0);
//! let bank = provider.step();
//! provider.drop_connections(Service::Grpc);
//! ```

pub mod archive;
mod bank;
mod block_json;
mod corpus;
mod damage;
mod faults;
mod geyser;
mod ledger;
mod listener;
mod node;
mod options;
mod provider;
mod pubsub;
mod record;
mod rpc;
#[cfg(test)]
mod tests;

pub use bank::{Bank, Entry};
pub use corpus::{read_blocks, renumber};
pub use damage::Damage;
pub use ledger::{Fork, Level};
pub use options::{MAINNET_GENESIS, Options, Pubsub, Service};
pub use provider::{Pace, Provider};
pub use record::{Call, Connection, Record};
pub use rpc::RpcFault;
pub use slotweir_simchain::{Key, Settings, Signature, Swap, ids};
pub use tonic::Status;
