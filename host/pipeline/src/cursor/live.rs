//! What sessions report, and when their rows may leave.

use slotweir_chain::{BlockInfo, Commitment, Notice, Slot, SlotStatus};
use slotweir_events::Origin;
use slotweir_runtime::{Item, Trouble};
use slotweir_sources::{Delivery, Proof, SessionId};

use super::{
    Cursor, Millis, Request, Rows,
    slot::{Header, Held, OpenSlot, Seen},
};

/// A stream with no end marker is taken at its word this many slots behind the root.
const TRUST_MARGIN: u64 = 32;
/// RPC is asked to prove such a stream's slot once the stream is this far past it.
const PROOF_MARGIN: u64 = 1;
/// How long rows wait for their block's time and order.
const HEADER_PATIENCE: Millis = 2000;
/// How long a block meta waits for a status, from a server that has never sent one.
const STATUS_PATIENCE: Millis = 1000;
/// Past these, the oldest slot's rows leave unordered, and then it is forgotten.
const MAX_HELD_BYTES: usize = 64 << 20;
const MAX_OPEN_SLOTS: usize = 1024;
/// Thousands of years away, and far from overflowing.
const MAX_SLOT: Slot = 1 << 48;
const MAX_SKIPPED: u64 = 432_000;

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

    fn begin_at(&mut self, slot: Slot) {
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

    fn pass(&mut self, session: SessionId, next: Slot) {
        if let Some(tracked) = self.sessions.get_mut(&session) {
            tracked.pass(next, self.now);
        }
    }

    /// With no RPC to fill it in, a first slot that was joined midway is left out.
    fn saw_part_of(&mut self, session: SessionId, slot: Slot, has_content: bool) {
        let Some(tracked) = self.sessions.get_mut(&session) else { return };
        tracked.saw_part_of(slot);
        let first_whole = tracked.whole_from.unwrap_or(slot);
        self.begin_at(if self.settings.can_fetch && has_content {
            slot.min(first_whole)
        } else {
            first_whole
        });
    }

    fn marked_rows(
        &mut self,
        session: SessionId,
        held: Held,
        bank: Option<u64>,
        troubles: &[Trouble],
    ) {
        let slot = held.rows.slot();
        self.saw_part_of(session, slot, true);
        if self.track(slot).is_none()
            || !self.follow_bank(session, slot, bank)
            || !self.wants_rows(slot)
        {
            return;
        }
        self.blame(slot, troubles);
        if self.is_processed() {
            return self.send_once(held, Origin::Live);
        }
        self.confirm(slot);
        let Some(state) = self.slots.get_mut(&slot).filter(|_| !held.rows.is_empty()) else {
            return;
        };
        if state.seen.get(&held.rows.key()) == Some(&Seen::SentLacking) {
            state.seen.remove(&held.rows.key());
            self.ledger.revision = self.now.max(self.ledger.revision + 1);
        }
        state.hold(held);
        if state.held_bytes > MAX_HELD_BYTES {
            self.release(slot);
        }
    }

    fn unmarked_rows(
        &mut self,
        session: SessionId,
        proof: Proof,
        mut held: Held,
        troubles: &[Trouble],
    ) {
        let slot = held.rows.slot();
        let first_whole = self.sessions.get(&session).and_then(|tracked| tracked.whole_from);
        self.begin_at(first_whole.map_or(slot, |first| first.min(slot)));
        if proof == Proof::EverySlot && !self.is_processed() {
            self.pass(session, slot.saturating_sub(PROOF_MARGIN));
        }
        if self.track(slot).is_none() {
            return;
        }
        if !self.is_processed() {
            self.confirm(slot);
        }
        if !self.wants_rows(slot) {
            return;
        }
        self.blame(slot, troubles);
        let may_wait = proof == Proof::EverySlot && self.settings.can_fetch && !self.is_processed();
        let Some(state) = self.slots.get_mut(&slot).filter(|_| !held.rows.is_empty()) else {
            return;
        };
        let lacks = state.time.is_none() || held.rows.index().is_none();
        match &state.header {
            Header::NotAsked | Header::Asked(_) if may_wait && lacks => {
                if matches!(state.header, Header::NotAsked) {
                    state.header = Header::Asked(self.now);
                    self.requests.push(Request::Header(slot));
                }
                state.hold(held);
            }
            header => {
                if let (Header::Known(indexes), Rows::Transaction(rows)) = (header, &mut held.rows)
                {
                    rows.index =
                        rows.index.or(indexes.get(&super::RowsKey::of(&rows.signature)).copied());
                }
                self.send_once(held, Origin::Live);
            }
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
            state.parent = state.parent.or(parent.filter(|&parent| is_plausible(slot, parent)));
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

    fn marked_status(&mut self, session: SessionId, slot: Slot, bank: Option<u64>, is_final: bool) {
        let Some(view) = self.slots.get_mut(&slot).map(|state| state.view(session)) else { return };
        match view.bank.zip(bank) {
            // The cluster chose a version of the slot that this session did not send.
            Some((sent, chosen)) if sent != chosen && is_final => self.void(slot),
            Some((sent, other)) if sent != other => {}
            _ => view.has_status = true,
        }
    }

    /// False if what the session sends for this slot is to be ignored.
    fn follow_bank(&mut self, session: SessionId, slot: Slot, bank: Option<u64>) -> bool {
        let Some(view) = self.slots.get_mut(&slot).map(|state| state.view(session)) else {
            return false;
        };
        let earlier = view.bank;
        view.bank = bank.or(earlier);
        if earlier.is_none() || earlier == view.bank {
            return !view.is_void;
        }
        // After a second switch the banks may be interleaved, and only RPC can tell.
        let is_interleaved = std::mem::replace(&mut view.has_switched_bank, true);
        self.void(slot);
        self.slots.entry(slot).and_modify(|state| state.view(session).is_void = is_interleaved);
        !is_interleaved
    }

    pub(super) fn learn(&mut self, block: &BlockInfo) {
        if let Some(state) = self.track(block.slot) {
            state.time = block.time.or(state.time);
            state.parent = Some(block.parent)
                .filter(|&parent| is_plausible(block.slot, parent))
                .or(state.parent);
        }
    }

    /// Servers differ on whether the meta or the status comes last, so this waits for both.
    fn close_if_marked(&mut self, session: SessionId, slot: Slot) {
        let Some(state) = self.slots.get_mut(&slot) else { return self.pass(session, slot + 1) };
        let view = state.view(session);
        if !view.is_void && (view.meta_at.is_none() || !view.has_status) {
            return;
        }
        // Rows that left before the meta came lack its time. RPC can mend them, but has no accounts.
        let can_mend = self.settings.can_fetch && !self.expects_accounts;
        let closes = !(view.is_void || can_mend && state.has_sent_lacking())
            && self.sessions.get(&session).is_some_and(|tracked| tracked.can_close(slot));
        self.pass(session, slot + 1);
        if closes {
            self.close(slot, Origin::Live);
        }
    }

    /// A server that sends no statuses has only its metas to end slots with.
    pub(super) fn close_on_meta_alone(
        &mut self,
        session: SessionId,
        is_over: impl Fn(Slot, Millis) -> bool,
    ) {
        if self.sessions.get(&session).is_none_or(|tracked| tracked.sends_statuses) {
            return;
        }
        let mut over = Vec::new();
        for (&slot, state) in &mut self.slots {
            for view in
                state.views.iter_mut().filter(|view| view.session == session && !view.has_status)
            {
                view.has_status = view.meta_at.is_some_and(|at| is_over(slot, at));
                over.extend(view.has_status.then_some(slot));
            }
        }
        over.into_iter().for_each(|slot| self.close_if_marked(session, slot));
    }

    fn rooted(&mut self, session: SessionId, proof: Proof, root: Slot) {
        if proof == Proof::EverySlot {
            return self.pass(session, root.saturating_sub(PROOF_MARGIN));
        }
        let trusted = (root + 1).saturating_sub(TRUST_MARGIN);
        self.pass(session, trusted);
        let Some(tracked) = self.sessions.get(&session).filter(|_| !self.expects_accounts) else {
            return;
        };
        let closable = self.slots.range(..trusted).filter(|(slot, state)| {
            state.is_confirmed
                && tracked.can_close(**slot)
                && !state.views.iter().any(|view| view.session == session && view.is_void)
        });
        for slot in closable.map(|(slot, _)| *slot).collect::<Vec<_>>() {
            self.close(slot, Origin::Live);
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

/// A parent that is left out reads as slot 0, and must not prove the whole chain skipped.
pub(super) fn is_plausible(slot: Slot, parent: Slot) -> bool {
    slot == 0 || (parent < slot && slot - parent <= MAX_SKIPPED)
}
