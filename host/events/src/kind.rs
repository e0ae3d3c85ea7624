//! The kinds of event, and the sets of them that sinks take.

use std::str::FromStr;

use serde::Deserialize;

/// The discriminants are those of `Kind` in `events.proto`, and spools store them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
#[serde(try_from = "String")]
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
    Transaction,
    SlotStatus,
    Skipped,
    // From here on they only say where a message goes, and no payload names them.
    /// A `transaction` once more, for each plugin's program that it called.
    ProgramTransaction,
    RawTransaction,
    RawAccount,
    /// A `slot`, among the raw transactions.
    EndMarker,
    /// A `gap` or a `rollback`, among the raw transactions.
    FaultMarker,
}

/// Each kind, its name, and the word that subjects and topics use for it.
const KINDS: [(Kind, &str, &str); 21] = [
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
    (Kind::Transaction, "transaction", "transactions"),
    (Kind::SlotStatus, "slot_status", "slots"),
    (Kind::Skipped, "skipped", "gaps"),
    (Kind::ProgramTransaction, "program_transaction", "programs"),
    (Kind::RawTransaction, "raw_transaction", "raw_transactions"),
    (Kind::RawAccount, "raw_account", "raw_accounts"),
    (Kind::EndMarker, "end_marker", "raw_transactions"),
    (Kind::FaultMarker, "fault_marker", "raw_transactions"),
];

#[derive(Debug, thiserror::Error)]
#[error("{0:?} is not a kind of event to choose: use {names}", names = Kinds::CONTENT.names())]
pub struct UnknownKind(String);

impl Kind {
    pub fn name(self) -> &'static str {
        KINDS[self as usize - 1].1
    }

    pub fn topic(self) -> &'static str {
        KINDS[self as usize - 1].2
    }

    /// Whether it tells of the stream, not of the chain's content.
    pub fn is_state(self) -> bool {
        !Kinds::CONTENT.contains(self) && self != Self::Retract
    }

    /// Whether it is in the lane that shedding drops first.
    pub(crate) fn is_routine(self) -> bool {
        const RARE: Kinds = Kinds::of(&[
            Kind::PoolCreated,
            Kind::TokenLaunched,
            Kind::CurveCompleted,
            Kind::Migrated,
        ]);
        Kinds::CONTENT.without(RARE).contains(self)
    }

    pub(crate) fn from_number(number: u8) -> Option<Self> {
        KINDS.get(usize::from(number).checked_sub(1)?).map(|entry| entry.0)
    }
}

/// Only content can be chosen: the stream's own state always comes with it.
impl FromStr for Kind {
    type Err = UnknownKind;

    fn from_str(name: &str) -> Result<Self, UnknownKind> {
        let found = Kinds::CONTENT.iter().find(|kind| kind.name() == name);
        found.ok_or_else(|| UnknownKind(name.to_owned()))
    }
}

impl TryFrom<String> for Kind {
    type Error = UnknownKind;

    fn try_from(name: String) -> Result<Self, UnknownKind> {
        name.parse()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Kinds(u32);

impl Kinds {
    /// What plugins make.
    pub const DECODED: Self = Self::of(&[
        Kind::Swap,
        Kind::Route,
        Kind::PoolCreated,
        Kind::Liquidity,
        Kind::TokenLaunched,
        Kind::CurveCompleted,
        Kind::Migrated,
        Kind::Custom,
    ]);
    pub const STATE: Self = Self::of(&[Kind::Slot, Kind::Gap, Kind::Rollback, Kind::Retract]);
    pub const DEFAULT: Self = Self::DECODED.with(Self::STATE).with(Self::of(&[Kind::Account]));
    /// What any sink can take. The rest have a place only among Kafka's topics.
    pub const COMMON: Self = Self::DEFAULT.with(Self::of(&[Kind::Transaction]));
    pub const FLAT: Self = Self::of(&[Kind::Transaction, Kind::ProgramTransaction]);
    pub const MARKERS: Self = Self::of(&[Kind::EndMarker, Kind::FaultMarker]);
    /// Yellowstone's protobuf, whatever the sink's format.
    pub const RAW: Self = Self::MARKERS.with(Self::of(&[Kind::RawTransaction, Kind::RawAccount]));
    pub const CONTENT: Self =
        Self::COMMON.with(Self::FLAT).with(Self::RAW).without(Self::STATE).without(Self::MARKERS);
    pub const ALL: Self = Self((2 << KINDS.len()) - 2);

    pub const fn of(mut kinds: &[Kind]) -> Self {
        let mut bits = 0;
        while let [kind, rest @ ..] = kinds {
            (bits, kinds) = (bits | 1 << *kind as u32, rest);
        }
        Self(bits)
    }

    pub const fn with(self, others: Self) -> Self {
        Self(self.0 | others.0)
    }

    pub const fn without(self, others: Self) -> Self {
        Self(self.0 & !others.0)
    }

    #[inline]
    pub fn contains(self, kind: Kind) -> bool {
        self.0 >> kind as u32 & 1 == 1
    }

    #[inline]
    pub fn has_any(self, others: Self) -> bool {
        self.0 & others.0 != 0
    }

    pub fn iter(self) -> impl Iterator<Item = Kind> {
        KINDS.iter().map(|entry| entry.0).filter(move |kind| self.contains(*kind))
    }

    pub fn names(self) -> String {
        Vec::from_iter(self.iter().map(Kind::name)).join(", ")
    }
}

impl FromIterator<Kind> for Kinds {
    fn from_iter<I: IntoIterator<Item = Kind>>(kinds: I) -> Self {
        Self(kinds.into_iter().fold(0, |bits, kind| bits | 1 << kind as u32))
    }
}
