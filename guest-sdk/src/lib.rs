//! Write a Slotweir decoder or [`Filter`] in Rust.
//!
//! A decoder is a function that is offered each call to its program, as an [`Instruction`], and
//! gives events and a [`Verdict`]. [`plugin!`] makes a component of it. Every view borrows from
//! the host's batch, so reading a transaction allocates nothing. See `docs/plugins.md`.

mod account;
mod anchor;
#[cfg(feature = "config")]
pub mod config;
mod decoder;
mod fields;
mod filter;
mod flow;
mod instruction;
mod key;
mod ledger;
mod movement;
mod pool;
mod step;
mod swap;
mod swap_event;
#[cfg(not(target_arch = "wasm32"))]
pub mod testing;
#[cfg(test)]
mod tests;
mod transaction;
mod wallet;

#[doc(hidden)]
#[allow(unsafe_code, reason = "the canonical ABI passes pointers")]
pub mod bindings {
    wit_bindgen::generate!({
        path: "../wit",
        world: "decoder",
        pub_export_macro: true,
        export_macro_name: "export_component",
        additional_derives: [PartialEq],
    });
}

pub use account::Account;
pub use anchor::{Discriminator, event_discriminator, instruction_discriminator};
pub use bindings::slotweir::plugin::{
    host::Level,
    types::{
        AccountUpdate, Body, CurveCompleted, Custom, Key, Liquidity, LiquidityAction, Manifest,
        Migrated, Needs, PoolCreated, Program, Role, Route, Swap, TokenLaunched, Verdict,
    },
};
#[doc(hidden)]
pub use decoder::glue;
pub use decoder::{Decoder, Output};
pub use fields::Fields;
#[doc(hidden)]
pub use filter::bindings as filter_bindings;
pub use filter::{Amount, Filter, Identity, Judgement, Row};
pub use flow::Flow;
pub use instruction::Instruction;
pub use key::{SOL, key, key_bytes, parse_key};
pub use movement::{Movement, MovementKind, Movements};
pub use pool::{CreationAccounts, LaunchAccounts, LiquidityAccounts, MigrationAccounts};
pub use swap::{SwapAccounts, Trade};
pub use swap_event::SwapEvent;
pub use transaction::Transaction;

/// Writes to the operator's log, or in a native test to stderr.
pub fn log(level: Level, message: &str) {
    if cfg!(target_arch = "wasm32") {
        bindings::slotweir::plugin::host::log(level, message);
    } else {
        eprintln!("{level:?}: {message}");
    }
}
