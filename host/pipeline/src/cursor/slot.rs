//! What is remembered of a slot until it is settled.

use rustc_hash::FxHashMap;
use slotweir_chain::{Signature, Slot};
use slotweir_events::{AccountRows, Row, TransactionRows};
use slotweir_sources::SessionId;

use super::Millis;

/// Events that arrive together, and are repeats together.
#[derive(Debug, Clone, PartialEq)]
pub enum Rows {
    Transaction(TransactionRows),
    Account(Box<AccountRows>),
}

/// Tells rows apart within a slot.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum RowsKey {
    /// The start of a signature, which nobody can choose.
    Transaction([u8; 16]),
    Account([u8; 8], u64),
}

impl RowsKey {
    pub fn of(signature: &Signature) -> Self {
        Self::Transaction(signature.0.as_chunks().0[0])
    }
}

impl Rows {
    pub fn slot(&self) -> Slot {
        match self {
            Self::Transaction(rows) => rows.slot,
            Self::Account(rows) => rows.slot,
        }
    }

    pub fn key(&self) -> RowsKey {
        match self {
            Self::Transaction(rows) => RowsKey::of(&rows.signature),
            Self::Account(rows) => {
                RowsKey::Account(rows.address.0.as_chunks().0[0], rows.state_hash)
            }
        }
    }

    pub fn index(&self) -> Option<u32> {
        match self {
            Self::Transaction(rows) => rows.index,
            Self::Account(_) => None,
        }
    }

    pub fn is_empty(&self) -> bool {
        match self {
            Self::Transaction(rows) => rows.is_empty(),
            Self::Account(rows) => {
                rows.account.is_none() && rows.custom.is_empty() && rows.raw.is_none()
            }
        }
    }

    /// About how many bytes it holds.
    pub fn weight(&self) -> usize {
        match self {
            Self::Transaction(rows) => {
                let whole = rows.whole.as_ref().map_or(0, |whole| whole.weight());
                size_of::<Self>() + rows.rows.capacity() * size_of::<Row>() + whole
            }
            Self::Account(rows) => {
                let custom =
                    rows.custom.iter().map(|(_, custom)| custom.data().len()).sum::<usize>();
                size_of::<AccountRows>()
                    + rows.account.as_ref().map_or(0, |account| account.data.len())
                    + rows.raw.as_ref().map_or(0, |raw| raw.len())
                    + custom
            }
        }
    }
}

#[derive(Debug)]
pub struct Held {
    pub rows: Rows,
    pub received_at: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Seen {
    /// At this position in `held`.
    Held(usize),
    /// With this index in its block.
    Sent(Option<u32>),
    /// Sent without its block's time or its index, and to be sent again once they are known.
    SentLacking,
}

impl Seen {
    /// False if the same transaction was sent at another index, which takes another bank.
    pub fn agrees_with(self, rows: &Rows) -> bool {
        !matches!((self, rows.index()), (Self::Sent(Some(sent)), Some(index)) if sent != index)
    }
}

/// The block's time and order of transactions, for streams that give neither.
#[derive(Debug, Default)]
pub enum Header {
    #[default]
    NotAsked,
    Asked(Millis),
    /// Empty if RPC did not answer in time.
    Known(FxHashMap<RowsKey, u32>),
}

impl Header {
    pub fn supply_index(&self, rows: &mut Rows) {
        if let (Self::Known(indexes), Rows::Transaction(rows)) = (self, rows) {
            rows.index = rows.index.or(indexes.get(&RowsKey::of(&rows.signature)).copied());
        }
    }
}

/// What one session with end markers has told of a slot.
#[derive(Debug)]
pub struct View {
    pub session: SessionId,
    pub bank: Option<u64>,
    pub has_switched_bank: bool,
    /// What it sent was voided, so it cannot close the slot.
    pub is_void: bool,
    pub meta_at: Option<Millis>,
    pub has_status: bool,
}

#[derive(Debug, Default)]
pub struct OpenSlot {
    pub parent: Option<Slot>,
    pub time: Option<i64>,
    pub saw_start: bool,
    pub is_confirmed: bool,
    /// All its rows have been sent.
    pub is_whole: bool,
    pub was_rolled_back: bool,
    pub has_sent: bool,
    pub seen: FxHashMap<RowsKey, Seen>,
    pub held: Vec<Held>,
    pub held_bytes: usize,
    pub header: Header,
    pub views: Vec<View>,
}

impl OpenSlot {
    pub fn view(&mut self, session: SessionId) -> &mut View {
        match self.views.iter().position(|view| view.session == session) {
            Some(at) => &mut self.views[at],
            None => self.views.push_mut(View {
                session,
                bank: None,
                has_switched_bank: false,
                is_void: false,
                meta_at: None,
                has_status: false,
            }),
        }
    }

    pub fn has_sent_lacking(&self) -> bool {
        self.seen.values().any(|seen| *seen == Seen::SentLacking)
    }

    /// The first arrival wins, unless a later one knows its index where the first did not.
    pub fn hold(&mut self, held: Held) {
        let key = held.rows.key();
        match self.seen.get(&key) {
            None => {
                self.seen.insert(key, Seen::Held(self.held.len()));
                self.held_bytes += held.rows.weight();
                self.held.push(held);
            }
            Some(&Seen::Held(at)) if self.held[at].rows.index().is_none() => {
                self.held[at].rows = held.rows
            }
            Some(_) => {}
        }
    }

    /// In chain order, accounts last. The caller must mark each as sent or forget it.
    pub fn take_held(&mut self) -> Vec<Held> {
        let mut held = std::mem::take(&mut self.held);
        self.held_bytes = 0;
        held.iter_mut().for_each(|waiting| self.header.supply_index(&mut waiting.rows));
        held.sort_by_cached_key(|waiting| waiting.rows.index().unwrap_or(u32::MAX));
        held
    }
}
