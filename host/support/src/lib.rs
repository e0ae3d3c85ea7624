//! Small pieces that sources, sinks and the pipeline share.

mod backoff;
mod budget;
mod files;
mod secret;
pub mod tls;

pub use backoff::Backoff;
pub use budget::{Budget, Reservation};
pub use files::{read_if_present, write_atomically};
pub use secret::{Secret, SecretUrl};

use std::time::{SystemTime, UNIX_EPOCH};

/// Microseconds since the Unix epoch.
pub fn unix_micros() -> u64 {
    let elapsed = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    elapsed.as_micros() as u64
}
