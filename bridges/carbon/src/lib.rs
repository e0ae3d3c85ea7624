//! Joins Slotweir and [Carbon](carbon_core), in either direction. See `docs/carbon.md`.
//!
//! - [`Feed`] serves a Carbon datasource to a Slotweir daemon.
//! - [`Plugins`] runs Slotweir's plugins in a Carbon pipeline.

mod feed;
mod notification;
mod pipe;
mod plugins;
mod subscriber;

pub use feed::Feed;
pub use pipe::{Decoded, WithPlugins};
pub use plugins::Plugins;
pub use slotweir_chain::{Commitment, Key, Signature};
pub use slotweir_events as events;
pub use slotweir_runtime::Trouble;
