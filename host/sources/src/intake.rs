//! What a source hands to the pipeline, and what it is told in return.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use bytes::Bytes;
use slotweir_chain::{Commitment, Key, Slot};
use slotweir_support::{Budget, Reservation};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

/// Well above a full block, which is about 10 MiB of JSON.
pub const MAX_FRAME_BYTES: usize = 256 << 20;

/// What a source runs in.
#[derive(Clone)]
pub struct Context {
    pub commitment: Commitment,
    /// Changes when a plugin is loaded or unloaded.
    pub interest: watch::Receiver<Arc<Interest>>,
    pub intake: Arc<dyn Intake>,
    /// Bounds the frames that have been received and not yet dealt with.
    pub budget: Budget,
    pub shutdown: CancellationToken,
}

pub trait Intake: Send + Sync {
    /// Never waits. One session's signals are dealt with in the order pushed.
    fn push(&self, signal: Signal);

    /// The slot that a new session should begin with, if its server can go back.
    fn resume_from(&self) -> Option<Slot>;

    /// What a member of a consumer group may commit.
    fn acknowledged(&self) -> Acknowledged {
        Acknowledged::default()
    }

    /// The brokers have stored the position that [`acknowledged`](Self::acknowledged) last gave.
    fn committed(&self, _: SessionId) {}
}

#[derive(Debug, Clone, Default)]
pub struct Acknowledged {
    pub positions: BTreeMap<SessionId, Position>,
    /// The sinks have all that has been decoded.
    pub is_everything: bool,
    /// Events wait to hear that these positions are committed.
    pub is_awaited: bool,
}

/// How far a partition has been dealt with.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Position {
    pub next_offset: i64,
    /// What the partition's next reader must know. Kafka stores it with the offset.
    pub note: String,
}

#[derive(Debug, Clone)]
pub struct Assignment {
    pub session: SessionId,
    pub partition: u32,
    pub position: Option<Position>,
}

/// What to subscribe to. A server may send more, since the pipeline applies all this again.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Interest {
    /// A transaction must mention one of these,
    pub programs: BTreeSet<Key>,
    /// and one of these, if there are any,
    pub include: BTreeSet<Key>,
    /// and none of these.
    pub exclude: BTreeSet<Key>,
    /// Updates of these accounts,
    pub accounts: BTreeSet<Key>,
    /// and of those that these programs own.
    pub account_owners: BTreeSet<Key>,
}

impl Interest {
    pub fn has_accounts(&self) -> bool {
        !self.accounts.is_empty() || !self.account_owners.is_empty()
    }
}

pub enum Signal {
    /// The server has taken every subscription. Precedes the session's frames.
    Opened(Session),
    /// In place of that, for a partition of a Kafka topic.
    Assigned(Assignment),
    Frame(Frame),
    Closed(SessionId),
}

/// Unique within the process.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SessionId(pub u64);

impl SessionId {
    pub(crate) fn fresh() -> Self {
        static SESSIONS: AtomicU64 = AtomicU64::new(0);
        Self(SESSIONS.fetch_add(1, Ordering::Relaxed))
    }
}

/// One connection, with one unchanging set of subscriptions.
#[derive(Debug, Clone)]
pub struct Session {
    pub id: SessionId,
    pub delivery: Delivery,
    /// The server's filter. `None` if it sends every transaction.
    pub filter: Option<Arc<Interest>>,
    /// The server replays from this slot, so even the first slot is whole.
    pub replay_from: Option<Slot>,
}

/// How a session tells that a slot is over.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Delivery {
    /// Each frame is one whole confirmed block.
    Blocks,
    /// Transactions and accounts one by one, then the slot's block meta and statuses.
    Marked,
    /// Transactions, or parts of blocks, with no end marker. Slot notifications run beside them.
    Unmarked(Proof),
}

/// When RPC is asked whether a stream with no end marker missed anything.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Proof {
    #[default]
    EverySlot,
    /// Only for slots that no unbroken connection spanned.
    Reconnects,
}

/// One message from a server, unread. Replies to requests and pings are not frames.
pub struct Frame {
    pub session: SessionId,
    pub wire: Wire,
    pub slot: Slot,
    /// Of a record in its Kafka partition.
    pub offset: Option<i64>,
    pub payload: Bytes,
    /// Microseconds since the Unix epoch.
    pub received_at: u64,
    pub reservation: Reservation,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Wire {
    /// A notification, or a `getBlock` response.
    Json,
    /// A Yellowstone `SubscribeUpdate`.
    Protobuf,
    /// One slot's sections of an Old Faithful file. No stream carries these.
    Car,
}
