//! Runs decoder components in a sandbox. It knows no DEX.
//!
//! A [`Sandbox`] compiles a [`Plugin`]. A [`PluginSet`] routes programs to plugins. Each worker
//! thread has a [`Decoder`], with its own instances, that turns frames into rows.

mod allowance;
mod batch;
mod bindings;
pub mod bundled;
mod convert;
mod decoder;
mod filter;
mod instance;
mod lane;
mod log;
mod manifest;
mod pending;
mod plugin;
mod record;
mod sandbox;
mod set;
mod wasi;

pub use decoder::{Counts, Decoder, Item, Trouble};
pub use manifest::{Manifest, Program, Role, World};
pub use plugin::{Plugin, Provenance, Recipe};
pub use record::{PluginReport, Undecoded};
pub use sandbox::{Limits, Sandbox};
pub use set::{PluginSet, Selection};
