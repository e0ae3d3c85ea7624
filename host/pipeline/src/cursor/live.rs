//! What sessions report, and the waits that follow from it.

use slotweir_chain::{BlockInfo, Commitment, MAX_SLOT, Notice, Slot, SlotStatus, can_follow};
use slotweir_events::Origin;
use slotweir_runtime::{Item, Trouble};
use slotweir_sources::{Delivery, SessionId};

use super::{
    Cursor, Millis, Rows,
    slot::{Header, Held, OpenSlot},
};

/// How long rows wait for their block's time and order.
const HEADER_PATIENCE: Millis = 2000;
/// How long a block meta waits for a status, from a server that has never sent one.
const STATUS_PATIENCE: Millis = 1000;
/// Past these, the oldest slot's rows leave unordered, and then it is forgotten.
pub(super) const MAX_HELD_BYTES: usize = 64 << 20;
const MAX_OPEN_SLOTS: usize = 1024;

impl Cursor {
    /// The items of one frame, in order.
    pub fn received(
        &mut self,
        session: SessionId,
        items: impl IntoIterator<Item = Item>,
        received_at: u64,
    ) {
        let Some(delivery) = self.sessions.get(&session).map(|tracked| tracked.delivery) else {
            return;
        };
        self.heard();
        // A block's time follows its transactions, so JSON rows are kept until the frame ends.
        let mut waiting: Vec<(Rows, _)> = Vec::new();
        for item in items {
            let (rows, bank, troubles) = match item {
                Item::Transaction { rows, bank, troubles } => {
                    (Rows::Transaction(rows), bank, troubles)
                }
                Item::Account { rows, troubles } => (Rows::Account(rows), None, troubles),
                Item::Notice(Notice::Block(block)) if delivery == Delivery::Blocks => {
                    self.live_block(session, block, std::mem::take(&mut waiting), received_at);
                    continue;
                }
                Item::Notice(notice) => {
                    // A position in a filtered block is no index.
                    for (rows, _) in
                        waiting.iter_mut().filter(|_| matches!(notice, Notice::Block(_)))
                    {
                        if let Rows::Transaction(rows) = rows {
                            rows.index = None;
                        }
                    }
                    self.notice(session, delivery, notice);
                    continue;
                }
            };
            match delivery {
                Delivery::Marked => {
                    self.marked_rows(session, Held { rows, received_at }, bank, &troubles)
                }
                _ => waiting.push((rows, troubles)),
            }
        }
        if let Delivery::Unmarked(proof) = delivery {
            for (rows, troubles) in waiting {
                self.unmarked_rows(session, proof, Held { rows, received_at }, &troubles);
            }
        }
    }

    /// A frame for `slot` could not be read, so this session cannot close that slot.
    pub fn broken(&mut self, session: SessionId, slot: Slot) {
        match self.sessions.get(&session).map(|tracked| tracked.delivery) {
            Some(Delivery::Blocks) => {
                self.notice(session, Delivery::Blocks, Notice::BlockUnavailable { slot })
            }
            Some(_) => {
                self.track(slot).into_iter().for_each(|state| state.view(session).is_void = true)
            }
            None => {}
        }
    }

    /// The slot's state, unless the slot is settled or was never wanted.
    pub(super) fn track(&mut self, slot: Slot) -> Option<&mut OpenSlot> {
        if slot > MAX_SLOT || !self.ledger.is_open(slot) {
            return None;
        }
        self.highest_seen = self.highest_seen.max(Some(slot));
        Some(self.slots.entry(slot).or_default())
    }

    /// Slots past `to_slot` are tracked for their parent links alone.
    pub(super) fn wants_rows(&self, slot: Slot) -> bool {
        self.settings.to_slot.is_none_or(|last| slot <= last)
            && self.slots.get(&slot).is_some_and(|state| !state.is_whole)
    }

    pub(super) fn begin_at(&mut self, slot: Slot) {
        self.ledger.span.get_or_insert(slot..slot);
    }

    fn live_block(
        &mut self,
        session: SessionId,
        block: BlockInfo,
        rows: Vec<(Rows, Vec<Trouble>)>,
        received_at: u64,
    ) {
        self.begin_at(block.slot);
        self.pass(session, block.slot + 1);
        // Another source has the accounts, so the slot must stay open for them.
        let closes = !self.expects_accounts;
        self.whole_block(block, rows, Origin::Live, received_at, closes);
    }

    pub(super) fn pass(&mut self, session: SessionId, next: Slot) {
        if let Some(tracked) = self.sessions.get_mut(&session) {
            tracked.pass(next, self.now);
        }
    }

    fn notice(&mut self, session: SessionId, delivery: Delivery, notice: Notice) {
        match (notice, delivery) {
            (Notice::Block(block), Delivery::Marked) => {
                self.saw_part_of(session, block.slot, true);
                if self.track(block.slot).is_some()
                    && self.follow_bank(session, block.slot, block.bank)
                {
                    self.learn(&block);
                    let now = self.now;
                    self.slots
                        .entry(block.slot)
                        .and_modify(|state| state.view(session).meta_at = Some(now));
                    if !self.is_processed() {
                        self.confirm(block.slot);
                    }
                }
                self.close_if_marked(session, block.slot);
                if let Some(tracked) = self.sessions.get_mut(&session) {
                    tracked.metas += 1;
                    self.close_on_meta_alone(session, |slot, _| slot < block.slot);
                }
            }
            (Notice::Block(block), _) => {
                self.begin_at(block.slot);
                self.learn(&block);
                self.confirm(block.slot);
            }
            (Notice::BlockUnavailable { slot }, _) => {
                self.begin_at(slot);
                if delivery == Delivery::Blocks {
                    self.pass(session, slot + 1);
                }
                self.confirm(slot);
            }
            (Notice::Slot { slot, parent, status, bank }, _) => {
                self.status(session, delivery, slot, status, bank, parent);
            }
            (Notice::BlockTime { .. }, _) => {}
        }
    }

    fn status(
        &mut self,
        session: SessionId,
        delivery: Delivery,
        slot: Slot,
        status: SlotStatus,
        bank: Option<u64>,
        parent: Option<Slot>,
    ) {
        let (own, is_marked) = (self.settings.commitment, delivery == Delivery::Marked);
        let Some(tracked) = self.sessions.get_mut(&session) else { return };
        tracked.sends_statuses |= matches!(status, SlotStatus::Reached(_));
        match status {
            // Above `processed`, a slot's content comes in one burst, long after its start.
            SlotStatus::Started if !is_marked || own == Commitment::Processed => {
                tracked.saw_start_of(slot);
                if is_marked {
                    self.saw_part_of(session, slot, false);
                }
            }
            SlotStatus::Reached(level) if is_marked && level == own => {
                self.saw_part_of(session, slot, false)
            }
            SlotStatus::Reached(_) if !is_marked => {
                if let Some(first) = tracked.whole_from {
                    self.begin_at(first);
                }
            }
            _ => {}
        }
        if let Some(state) = self.track(slot) {
            state.saw_start |= status == SlotStatus::Started;
            state.parent = state.parent.or(parent.filter(|&parent| can_follow(slot, parent)));
        }
        match status {
            SlotStatus::Dead if self.is_processed() => self.void(slot),
            SlotStatus::Reached(level) if level >= own => {
                let is_final = level >= Commitment::Confirmed;
                if is_marked && self.slots.contains_key(&slot) {
                    self.marked_status(session, slot, bank, is_final);
                }
                if is_marked && (level == own || self.slots.contains_key(&slot)) {
                    self.close_if_marked(session, slot);
                }
                if is_final {
                    self.confirm(slot);
                }
                if let Delivery::Unmarked(proof) = delivery {
                    self.rooted(session, proof, slot);
                }
            }
            _ => {}
        }
    }

    pub(super) fn learn(&mut self, block: &BlockInfo) {
        if let Some(state) = self.track(block.slot) {
            state.time = block.time.or(state.time);
            state.parent = Some(block.parent)
                .filter(|&parent| can_follow(block.slot, parent))
                .or(state.parent);
        }
    }

    /// Ends the waits that have gone on too long, and keeps memory bounded.
    pub(super) fn expire(&mut self) {
        let (now, mut held_bytes) = (self.now, 0);
        let mut overdue = Vec::new();
        for (&slot, state) in self.slots.iter_mut().rev() {
            held_bytes += state.held_bytes;
            if matches!(state.header, Header::Asked(at) if now - at >= HEADER_PATIENCE) {
                state.header = Header::Known(Default::default());
                overdue.push(slot);
            } else if held_bytes > MAX_HELD_BYTES {
                overdue.push(slot);
            }
        }
        overdue.into_iter().rev().for_each(|slot| self.release(slot));
        for session in self.sessions.keys().copied().collect::<Vec<_>>() {
            self.close_on_meta_alone(session, |_, meta_at| now - meta_at >= STATUS_PATIENCE);
        }
        while let Some(&oldest) =
            self.slots.keys().next().filter(|_| self.slots.len() > MAX_OPEN_SLOTS)
        {
            self.release(oldest);
            if self.forget(oldest).has_sent && self.is_processed() {
                self.unsure_through = self.unsure_through.max(Some(oldest));
            }
        }
    }
}
