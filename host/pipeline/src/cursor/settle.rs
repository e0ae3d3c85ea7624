//! Sending rows once, and settling slots along the parent chain.

use std::{collections::hash_map::Entry, ops::Range, sync::Arc};

use slotweir_chain::{BlockInfo, Slot};
use slotweir_events::{GapReason, Origin, SlotBlock, Stamp, State};
use slotweir_runtime::Trouble;

use super::{
    Cursor, Debt, Event, Output, Rows, RowsKey,
    slot::{Header, Held, OpenSlot, Seen},
};

impl Cursor {
    /// Sends rows of an open slot, unless they are a repeat.
    pub(super) fn send_once(&mut self, held: Held, origin: Origin) {
        let is_new = self
            .slots
            .get(&held.rows.slot())
            .is_some_and(|state| !state.seen.contains_key(&held.rows.key()));
        if is_new && !held.rows.is_empty() {
            self.send(held, origin, false);
        }
    }

    pub(super) fn send(
        &mut self,
        Held { rows, received_at }: Held,
        origin: Origin,
        has_waited: bool,
    ) {
        let key = rows.key();
        if self.is_processed() {
            let landings = self.landings.entry(key).or_default();
            *landings += 1;
            if *landings > 1 {
                self.raise_revision();
            }
        }
        let stamp = self.stamp(origin);
        let Some(state) = self.slots.get_mut(&rows.slot()) else { return };
        // Only rows that waited in vain, for a header or an end marker, are worth sending twice.
        let lacks = state.time.is_none()
            || matches!(&rows, Rows::Transaction(rows) if rows.index.is_none());
        let is_lacking = lacks && (has_waited || !matches!(state.header, Header::NotAsked));
        let seen = if is_lacking { Seen::SentLacking } else { Seen::Sent(rows.index()) };
        state.seen.insert(key, seen);
        state.has_sent = true;
        let stamp = Stamp {
            block_time: state.time,
            received_at: Some(received_at),
            is_resent: state.was_rolled_back,
            ..stamp
        };
        self.outputs.push(Output { event: Event::Rows(rows), stamp, only: None });
    }

    pub(super) fn release(&mut self, slot: Slot) {
        let held = self.slots.get_mut(&slot).map(OpenSlot::take_held).unwrap_or_default();
        held.into_iter().for_each(|held| self.send(held, Origin::Live, true));
    }

    /// Everything of the slot has arrived.
    pub(super) fn close(&mut self, slot: Slot, origin: Origin) {
        self.release(slot);
        if let Some(state) = self.slots.get_mut(&slot) {
            state.is_whole = true;
            if state.is_confirmed {
                self.settle(slot, origin);
            }
        }
    }

    /// A confirmed block with all its transactions, from a stream or from RPC.
    pub(super) fn whole_block(
        &mut self,
        block: BlockInfo,
        rows: Vec<(Rows, Vec<Trouble>)>,
        origin: Origin,
        received_at: u64,
        closes: bool,
    ) {
        let slot = block.slot;
        let is_unsure = self.is_processed() && self.unsure_through >= Some(slot);
        let Some(state) = self.track(slot) else { return };
        // Rows of another bank may have been sent and forgotten, unless this run saw the slot begin.
        let may_have_strays = is_unsure && !state.saw_start && !state.was_rolled_back;
        state.has_sent |= may_have_strays;
        if may_have_strays || (self.is_processed() && self.has_strays(slot, &rows)) {
            self.void(slot);
        }
        self.learn(&block);
        self.confirm_as(slot, origin);
        if !self.wants_rows(slot) {
            return;
        }
        let Some(state) = self.slots.get_mut(&slot) else { return };
        // The block's own rows replace those that waited. It has no accounts, so those stay.
        let mut waiting = state.take_held();
        waiting.retain(|held| matches!(held.rows, Rows::Account(_)));
        let was_lacking = state.has_sent_lacking();
        state.seen.retain(|_, seen| matches!(seen, Seen::Sent(_)));
        // What is not remembered may have been sent with less in it.
        if was_lacking
            || self.unsure_through >= Some(slot)
            || (origin == Origin::Repair && self.schedule.was_reported(slot))
        {
            self.raise_revision();
        }
        for (rows, troubles) in rows {
            self.blame(slot, &troubles);
            self.send_once(Held { rows, received_at }, origin);
        }
        waiting.into_iter().for_each(|held| self.send(held, Origin::Live, true));
        if closes {
            self.close(slot, origin);
        }
    }

    /// Whether rows were sent for a transaction that the confirmed version of the slot lacks, or has
    /// at another index.
    fn has_strays(&self, slot: Slot, rows: &[(Rows, Vec<Trouble>)]) -> bool {
        self.slots.get(&slot).is_some_and(|OpenSlot { seen, .. }| {
            let sent = seen.keys().filter(|key| matches!(key, RowsKey::Transaction(_))).count();
            let stands = |rows: &Rows| {
                !rows.is_empty() && seen.get(&rows.key()).is_some_and(|seen| seen.agrees_with(rows))
            };
            rows.iter().filter(|(rows, _)| stands(rows)).count() < sent
        })
    }

    /// This version of the slot is abandoned, though another may yet be confirmed.
    pub(super) fn void(&mut self, slot: Slot) {
        if !self.slots.contains_key(&slot) {
            return;
        }
        let OpenSlot { is_confirmed, has_sent, was_rolled_back, mut views, .. } = self.forget(slot);
        if has_sent {
            self.roll_back(slot, Origin::Live);
        }
        for view in &mut views {
            (view.is_void, view.meta_at, view.has_status) = (true, None, false);
        }
        let was_rolled_back = was_rolled_back || has_sent;
        self.slots
            .insert(slot, OpenSlot { is_confirmed, was_rolled_back, views, ..OpenSlot::default() });
    }

    fn roll_back(&mut self, slot: Slot, origin: Origin) {
        self.raise_revision();
        self.report(State::Rollback { slot }, origin, None);
    }

    pub(super) fn forget(&mut self, slot: Slot) -> OpenSlot {
        let state = self.slots.remove(&slot).unwrap_or_default();
        if self.is_processed() {
            for key in state.seen.keys() {
                if let Entry::Occupied(mut landings) = self.landings.entry(*key) {
                    *landings.get_mut() -= 1;
                    if *landings.get() == 0 {
                        landings.remove();
                    }
                }
            }
        }
        state
    }

    pub(super) fn confirm(&mut self, slot: Slot) {
        self.confirm_as(slot, Origin::Live);
    }

    /// The slot is on the chain, and so are its ancestors.
    pub(super) fn confirm_as(&mut self, slot: Slot, origin: Origin) {
        let Some(state) = self.track(slot) else { return };
        if state.is_confirmed && state.parent.is_none() {
            return;
        }
        state.is_confirmed = true;
        let mut parent = state.parent;
        self.ledger.extend_to(self.settings.to_slot.map_or(slot, |last| slot.min(last)) + 1);
        let mut chain = vec![slot];
        while let Some((slot, state)) = parent.and_then(|slot| Some((slot, self.track(slot)?))) {
            if std::mem::replace(&mut state.is_confirmed, true) {
                break;
            }
            parent = state.parent;
            chain.push(slot);
        }
        chain.into_iter().rev().for_each(|slot| self.settle(slot, origin));
    }

    /// Does what a confirmed slot allows: its link proves skips, and if whole it is complete.
    fn settle(&mut self, slot: Slot, origin: Origin) {
        let Some(&OpenSlot { parent: Some(parent), time, is_whole, .. }) = self.slots.get(&slot)
        else {
            return;
        };
        self.skip(parent + 1..slot, origin);
        if !self.ledger.unsettled.contains(&slot) {
            self.forget(slot);
        } else if is_whole {
            self.forget(slot);
            self.settled(slot, Some(SlotBlock { parent, time }), origin);
        }
    }

    pub(super) fn skip(&mut self, slots: Range<Slot>, origin: Origin) {
        if slots.is_empty() {
            return;
        }
        for slot in self.ledger.owing(&Debt::blocks(), slots).into_iter().flatten() {
            if self.forget(slot).has_sent || self.unsure_through >= Some(slot) {
                self.roll_back(slot, origin);
            }
            self.settled(slot, None, origin);
        }
    }

    fn settled(&mut self, slot: Slot, block: Option<SlotBlock>, origin: Origin) {
        let closed = self.ledger.pay(&Debt::blocks(), slot..slot + 1);
        self.report_closed(closed);
        self.report_slot(slot, block, origin, None);
    }

    pub(super) fn report_slot(
        &mut self,
        slot: Slot,
        block: Option<SlotBlock>,
        origin: Origin,
        only: Option<Arc<str>>,
    ) {
        // A reader that goes by gaps must not take this slot for whole in the meantime.
        if self.grown.iter().any(|(debt, _)| debt.reason == GapReason::Plugin) {
            self.report_grown_gaps();
        }
        let complete_through = self.ledger.complete_through();
        self.report(State::Slot { slot, block, complete_through }, origin, only);
    }
}
