//! Changing the plugins of a running pipeline, and remembering that over restarts.

mod library;
mod manager;
mod operations;
mod trial;

pub use library::{Library, ObjectId};
pub use manager::Manager;
pub use operations::{Change, Load, Replay, ReplayRequest};
pub use trial::{Difference, Trial};
