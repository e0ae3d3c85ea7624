//! Events that come from transactions and accounts. `docs/events.md` defines each field.

use std::sync::Arc;

use bytes::Bytes;
use slotweir_chain::{Commitment, Key, Signature, Slot};

use crate::{Kind, Kinds, Whole};

/// All the events of one transaction, in chain order.
#[derive(Debug, Clone, PartialEq)]
pub struct TransactionRows {
    pub slot: Slot,
    pub index: Option<u32>,
    pub signature: Signature,
    pub signer: Key,
    pub rows: Vec<Row>,
    pub whole: Option<Box<Whole>>,
}

impl TransactionRows {
    pub fn is_empty(&self) -> bool {
        self.rows.is_empty() && self.whole.is_none()
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Row {
    pub ix: u16,
    pub inner: Option<u16>,
    /// Counts the events of this kind on this call. For `custom`: of this plugin and name.
    pub hop: u16,
    pub label: Arc<Label>,
    pub body: Body,
    pub routing: Routing,
}

/// What filters decided for a row. Each mask has a bit for each sink, in the config's order.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Routing {
    pub dropped: u32,
    pub low: u32,
    pub high: u32,
}

impl Routing {
    pub const MAX_SINKS: usize = u32::BITS as usize;

    pub fn reaches(self, sink: usize) -> bool {
        self.dropped >> sink & 1 == 0
    }

    /// Whether the row is in the lane that `sink` sheds first. `high` from any filter wins.
    pub fn is_low(self, kind: Kind, sink: usize) -> bool {
        self.high >> sink & 1 == 0 && (self.low >> sink & 1 == 1 || kind.is_routine())
    }
}

impl Row {
    /// A retraction goes where the row that it withdraws went.
    #[inline]
    pub fn is_among(&self, kinds: Kinds) -> bool {
        kinds.contains(self.body.kind()) && kinds.contains(self.body.named().kind())
    }

    /// Whether two rows of one transaction have the same id.
    pub fn has_id_of(&self, other: &Self) -> bool {
        (self.ix, self.inner, self.hop) == (other.ix, other.inner, other.hop)
            && self.is_namesake_of(other)
    }

    /// Whether two rows on one call are counted together for their hop numbers.
    pub fn is_namesake_of(&self, other: &Self) -> bool {
        match (&self.body, &other.body) {
            (Body::Custom(a), Body::Custom(b)) => {
                a.name == b.name && self.label.plugin == other.label.plugin
            }
            (a, b) => a.kind() == b.kind(),
        }
    }
}

/// Who made a row. Names are safe in subjects, topics and paths.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Label {
    pub protocol: String,
    pub plugin: String,
    pub plugin_version: String,
}

/// All the events of one account update.
#[derive(Debug, Clone, PartialEq)]
pub struct AccountRows {
    pub slot: Slot,
    pub address: Key,
    pub signature: Option<Signature>,
    /// A hash of the account's new state, which tells apart updates that no signature does.
    pub state_hash: u64,
    /// Present if the user asked for the update itself.
    pub account: Option<Account>,
    pub custom: Vec<(Arc<Label>, Custom)>,
    /// The server's `SubscribeUpdate`, if a sink wants it.
    pub raw: Option<Bytes>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Account {
    pub owner: Key,
    pub lamports: u64,
    pub executable: bool,
    pub data: Vec<u8>,
}

/// What is known of rows only when they leave.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Stamp {
    pub block_time: Option<i64>,
    pub revision: u64,
    pub origin: Origin,
    pub commitment: Commitment,
    /// Microseconds since the Unix epoch.
    pub received_at: Option<u64>,
    /// A rollback or a replay may have undone an earlier sending of the same content, so a
    /// transport must not take this for a repeat.
    pub is_resent: bool,
    /// In a consumer group, the stream's state is told for each partition.
    pub partition: Option<Partition>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Partition {
    pub number: u32,
    pub of: u32,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Origin {
    #[default]
    Live = 1,
    Repair,
    Replay,
    Backfill,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Body {
    Swap(Swap),
    Route(Route),
    PoolCreated(PoolCreated),
    Liquidity(Liquidity),
    TokenLaunched(TokenLaunched),
    CurveCompleted(CurveCompleted),
    Migrated(Migrated),
    Custom(Custom),
    /// Withdraws the row that had this body, under that row's id.
    Retract(Box<Body>),
}

/// One side of a trade.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Side {
    pub mint: Key,
    pub amount: u64,
    pub decimals: Option<u8>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Swap {
    pub pool: Option<Key>,
    pub trader: Key,
    pub wallet: Option<Key>,
    pub router: Option<Key>,
    pub input: Side,
    pub output: Side,
    pub fee_in: u64,
    pub fee_out: u64,
    pub exact: bool,
    /// Of the input mint, then the output mint.
    pub reserves: Option<(u64, u64)>,
    pub sqrt_price: Option<u128>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Route {
    pub wallet: Key,
    pub input: Side,
    pub output: Side,
    pub exact: bool,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct PoolCreated {
    pub pool: Key,
    pub mints: [Key; 2],
    pub creator: Key,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Liquidity {
    pub pool: Key,
    pub provider: Key,
    pub is_removal: bool,
    pub mints: [Key; 2],
    pub amounts: [u64; 2],
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct TokenLaunched {
    pub mint: Key,
    pub name: String,
    pub symbol: String,
    pub uri: String,
    pub creator: Key,
    pub curve: Key,
    pub quote_mint: Key,
    pub token_program: Key,
    /// Of the token, then the quote.
    pub reserves: Option<(u64, u64)>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct CurveCompleted {
    pub mint: Key,
    pub curve: Key,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Migrated {
    pub mint: Key,
    pub quote_mint: Key,
    pub old_pool: Key,
    pub new_pool: Key,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Custom {
    name: String,
    /// One JSON value, on one line.
    data: String,
}

impl Custom {
    pub fn new(name: String, data: String) -> Result<Self, serde_json::Error> {
        serde_json::from_str::<serde::de::IgnoredAny>(&data)?;
        // In valid JSON a line break can only be white space.
        let has_breaks = memchr::memchr2(b'\n', b'\r', data.as_bytes()).is_some();
        let data = if has_breaks { data.replace(['\n', '\r'], " ") } else { data };
        Ok(Self { name, data })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn data(&self) -> &str {
        &self.data
    }
}

impl Body {
    /// The body that the row's id is made from.
    pub(crate) fn named(&self) -> &Self {
        if let Self::Retract(body) = self { body } else { self }
    }

    pub fn kind(&self) -> Kind {
        match self {
            Self::Swap(_) => Kind::Swap,
            Self::Route(_) => Kind::Route,
            Self::PoolCreated(_) => Kind::PoolCreated,
            Self::Liquidity(_) => Kind::Liquidity,
            Self::TokenLaunched(_) => Kind::TokenLaunched,
            Self::CurveCompleted(_) => Kind::CurveCompleted,
            Self::Migrated(_) => Kind::Migrated,
            Self::Custom(_) => Kind::Custom,
            Self::Retract(_) => Kind::Retract,
        }
    }
}

impl Origin {
    pub fn name(self) -> &'static str {
        match self {
            Self::Live => "live",
            Self::Repair => "repair",
            Self::Replay => "replay",
            Self::Backfill => "backfill",
        }
    }
}
