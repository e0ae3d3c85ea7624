//! From frames to acknowledged events.
//!
//! Sources push frames into the work queue. Workers decode them side by side and hand the results
//! to the sequencer, which feeds them in order to the cursor, and the cursor's outputs to the
//! sinks. What the sinks acknowledge becomes the checkpoint; what the cursor lacks, RPC fetches.

mod checkpoint;
mod cursor;
mod endpoints;
mod fetch;
mod generations;
mod group;
mod outlets;
mod pipeline;
mod plugins;
mod queue;
mod readers;
mod recent;
mod rehearsal;
mod retractions;
mod sequencer;
mod settings;
mod shared;
mod stored;
mod supervisor;
mod watch;
mod worker;

pub use pipeline::{Pipeline, lock_data_dir};
pub use plugins::{Change, Difference, Load, Replay, ReplayRequest, Trial};
pub use rehearsal::Rehearsal;
pub use settings::{Accounts, CheckpointSettings, Repair, Settings, Transactions};
pub use shared::Handle;
pub use watch::{Cause, Finding, Sample, SinkReport, SinkSample, SourceReport, Status, diagnose};
