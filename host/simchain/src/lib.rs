//! A seeded, endless chain whose transactions are laid out like real ones.
//!
//! It shares no code with the readers that it tests. Signatures and derived addresses are random
//! bytes, so nothing here would pass a validator.

mod block;
mod chain;
mod compile;
mod execution;
mod json;
mod key;
mod ledger;
mod market;
mod programs;
#[cfg(test)]
mod tests;
mod wire;

pub use block::*;
pub use chain::{Chain, Settings};
pub use key::{Key, Signature, ids};
