//! What `slotweir plugin new`, `build` and `test` do, apart from running the plugin.

mod compile;
mod project;
mod snapshot;
mod vaults;

pub use compile::{Built, build, wrap};
pub use project::{Template, create};
pub use snapshot::Snapshot;
pub use vaults::{Balances, Finding};
