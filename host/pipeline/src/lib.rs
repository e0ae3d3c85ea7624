//! From frames to acknowledged events.
//!
//! Sources push frames into the work queue. Workers decode them side by side and hand the results
//! to the sequencer, which feeds them in order to the cursor, and the cursor's outputs to the
//! sinks. What the sinks acknowledge becomes the checkpoint; what the cursor lacks, RPC fetches.

mod checkpoint;
mod cursor;
mod fetch;
mod generations;
mod outlets;
mod pipeline;
mod plugins;
mod queue;
mod recent;
mod sequencer;
mod settings;
mod stored;
mod worker;

pub use pipeline::{Handle, Pipeline, Status};
pub use plugins::{Change, Difference, Load, Replay, ReplayRequest, Trial};
pub use settings::{Accounts, CheckpointSettings, Repair, Settings, Transactions};
