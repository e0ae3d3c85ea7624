//! One view of a Solana transaction, and a reader for each wire format.
//!
//! A reader borrows from its frame, asks its [`Visitor`] what to keep as early as it can, and fills
//! buffers that it reuses, so that a steady stream allocates nothing.

mod balances;
mod calls;
pub mod car;
mod decimal;
mod error;
mod failure;
pub mod geyser;
pub mod json;
mod key;
mod logs;
mod slot;
mod transaction;
mod visitor;
mod wire;

pub use balances::{TokenBalance, TokenProgram};
pub use calls::Call;
pub use error::{Fault, ReadError};
pub use key::{InvalidKey, Key, Signature, programs};
pub use logs::{LogKind, Written};
pub use slot::{MAX_SLOT, SLOTS_IN_EPOCH, Slot, can_follow};
pub use transaction::{
    Buffers, Header, Lookup, Outcome, Reward, Transaction, TransactionConfig, TransactionError,
    Version,
};
pub use visitor::{
    AccountUpdate, BlockInfo, Commitment, LastNotice, Notice, Parts, SlotStatus, Visitor,
};
