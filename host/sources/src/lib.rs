//! Live streams behind one interface, and the RPC client.

mod intake;

pub use intake::*;
