//! Where events go. Each sink sits behind an [`Outlet`]: a queue in memory that spills to a spool
//! on disk, and a thread that delivers from both and retries for ever.

mod backlog;
mod config;
mod delivery;
mod disk;
mod latency;
mod names;
mod outlet;
mod probe;
mod queue;
mod sinks;
mod spool;

pub use config::{InvalidSink, SinkConfig};
pub use delivery::Failure;
pub use latency::Latency;
pub use names::{check_names, check_spools};
pub use outlet::{Outlet, OutletStatus};
pub use queue::{Full, Progress};
pub use sinks::clickhouse::{KafkaFeed, Schema};
