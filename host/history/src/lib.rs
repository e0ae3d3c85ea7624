//! Past blocks, from whichever place has them: CAR files on disk, an Old Faithful server, or RPC.
//!
//! [`History::fetch`] runs a range through a [`Consumer`]. Repair, replay, backfill and
//! [`extract`] are its consumers.

mod archive;
mod block;
mod cluster;
mod config;
mod cost;
mod dates;
pub mod extract;
mod fetch;
mod history;
mod place;
mod task;

pub use block::Block;
pub use config::{ArchiveConfig, UseArchive};
pub use cost::Cost;
pub use fetch::{Consumer, Request};
pub use history::History;
