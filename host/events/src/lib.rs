//! The event schema, and its encodings. `config/events.proto` publishes the binary one.

mod encoded;
mod encoder;
mod fields;
mod json;
mod protobuf;
mod row;
mod schema;
mod state;
mod table;

pub use encoded::{Encoded, Malformed, Message};
pub use encoder::{Encoder, Format};
pub use row::*;
pub use state::*;
pub use table::{TABLE_HEADING, printable};

/// The discriminants are those of `Kind` in `events.proto`, and spools store them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    Swap = 1,
    Route,
    PoolCreated,
    Liquidity,
    TokenLaunched,
    CurveCompleted,
    Migrated,
    Custom,
    Account,
    Slot,
    Gap,
    Rollback,
    Retract,
}

/// Each kind, its name, and the word that subjects and topics use for it.
const KINDS: [(Kind, &str, &str); 13] = [
    (Kind::Swap, "swap", "swaps"),
    (Kind::Route, "route", "routes"),
    (Kind::PoolCreated, "pool_created", "pools"),
    (Kind::Liquidity, "liquidity", "liquidity"),
    (Kind::TokenLaunched, "token_launched", "launches"),
    (Kind::CurveCompleted, "curve_completed", "completions"),
    (Kind::Migrated, "migrated", "migrations"),
    (Kind::Custom, "custom", "custom"),
    (Kind::Account, "account", "accounts"),
    (Kind::Slot, "slot", "slots"),
    (Kind::Gap, "gap", "gaps"),
    (Kind::Rollback, "rollback", "rollbacks"),
    (Kind::Retract, "retract", "retractions"),
];

impl Kind {
    pub fn name(self) -> &'static str {
        KINDS[self as usize - 1].1
    }

    pub fn topic(self) -> &'static str {
        KINDS[self as usize - 1].2
    }

    /// Whether it tells of the stream, not of the chain's content.
    pub fn is_state(self) -> bool {
        matches!(self, Self::Slot | Self::Gap | Self::Rollback)
    }

    /// Whether it is in the lane that shedding drops first.
    fn is_routine(self) -> bool {
        matches!(self, Self::Swap | Self::Route | Self::Liquidity | Self::Custom | Self::Account)
    }

    fn from_number(number: u8) -> Option<Self> {
        KINDS.get(usize::from(number).checked_sub(1)?).map(|entry| entry.0)
    }
}
