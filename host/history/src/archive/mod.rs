//! Old Faithful: one CAR file for each epoch, on disk or on a server.

mod http;
mod kept;
mod local;
mod remote;

pub use local::Local;
pub use remote::{Remote, SLOTS_IN_PAGE};
