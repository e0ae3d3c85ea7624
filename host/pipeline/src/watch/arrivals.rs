//! Which source delivers each transaction first.

use std::{collections::BTreeMap, sync::Arc};

use slotweir_chain::Slot;
use slotweir_runtime::Item;
use slotweir_sources::{Acknowledged, Intake, SessionId, Signal};

use crate::{cursor::Cursor, shared::Shared};

#[derive(Default)]
pub struct Arrivals {
    sources: BTreeMap<SessionId, usize>,
    /// Transactions with events, for each source in the config's order.
    pub firsts: Vec<u64>,
}

impl Arrivals {
    /// Before the cursor is given these items.
    pub fn count(&mut self, session: SessionId, items: &[Item], cursor: &Cursor) {
        let Some(&source) = self.sources.get(&session) else { return };
        let has_rivals = self.firsts.len() > 1;
        let is_first = |item: &&Item| {
            matches!(item, Item::Transaction { rows, .. }
                if !rows.is_empty() && (!has_rivals || cursor.lacks(rows)))
        };
        self.firsts[source] += items.iter().filter(is_first).count() as u64;
    }

    pub fn closed(&mut self, session: SessionId) {
        self.sources.remove(&session);
    }
}

/// One source's intake, which notes whose each session is.
pub struct Attributed {
    pub shared: Arc<Shared>,
    pub source: usize,
}

impl Intake for Attributed {
    fn push(&self, signal: Signal) {
        if let Signal::Opened(session) = &signal {
            self.shared.with_sequencer(|sequencer| {
                sequencer.arrivals.sources.insert(session.id, self.source);
            });
        }
        self.shared.push(signal);
    }

    fn resume_from(&self) -> Option<Slot> {
        self.shared.resume_from()
    }

    fn acknowledged(&self) -> Acknowledged {
        self.shared.acknowledged()
    }

    fn committed(&self, session: SessionId) {
        self.shared.committed(session);
    }
}
