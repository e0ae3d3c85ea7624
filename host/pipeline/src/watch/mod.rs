//! What a running pipeline shows of itself.

mod arrivals;
mod diagnosis;
mod meters;
mod sample;
mod status;
mod tap;

pub use arrivals::{Arrivals, Attributed};
pub use diagnosis::{Cause, Finding, diagnose};
pub use meters::{Lanes, Meters};
pub use sample::{Sample, SinkSample};
pub use status::{SinkReport, SourceReport, Status};
pub use tap::Tap;
