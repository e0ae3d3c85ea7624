//! Streams that send a slot in pieces, and then mark its end.

use slotweir_chain::Slot;
use slotweir_events::Origin;
use slotweir_runtime::Trouble;
use slotweir_sources::SessionId;

use super::{
    Cursor, Millis,
    live::MAX_HELD_BYTES,
    slot::{Held, Seen},
};

impl Cursor {
    /// With no RPC to fill it in, a first slot that was joined midway is left out.
    pub(super) fn saw_part_of(&mut self, session: SessionId, slot: Slot, has_content: bool) {
        let Some(tracked) = self.sessions.get_mut(&session) else { return };
        tracked.saw_part_of(slot);
        let first_whole = tracked.whole_from.unwrap_or(slot);
        self.begin_at(if self.settings.can_fetch && has_content {
            slot.min(first_whole)
        } else {
            first_whole
        });
    }

    pub(super) fn marked_rows(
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
        if !self.is_processed() {
            self.confirm(slot);
        }
        match (held.rows.is_empty(), self.is_processed()) {
            (true, _) => {}
            (false, true) => self.send_at_once(held),
            (false, false) => self.hold_for_end(held),
        }
    }

    fn send_at_once(&mut self, held: Held) {
        let slot = held.rows.slot();
        match self.slots.get(&slot).and_then(|state| state.seen.get(&held.rows.key())) {
            None => self.send(held, Origin::Live, false),
            // Bank ids mean nothing across sessions, so only RPC can tell which bank stands.
            Some(seen) if !seen.agrees_with(&held.rows) => self.void(slot),
            Some(_) => {}
        }
    }

    fn hold_for_end(&mut self, held: Held) {
        let (slot, key) = (held.rows.slot(), held.rows.key());
        let Some(state) = self.slots.get_mut(&slot) else { return };
        let was_sent_lacking = state.seen.get(&key) == Some(&Seen::SentLacking);
        if was_sent_lacking {
            state.seen.remove(&key);
        }
        state.hold(held);
        let is_overfull = state.held_bytes > MAX_HELD_BYTES;
        if was_sent_lacking {
            self.raise_revision();
        }
        if is_overfull {
            self.release(slot);
        }
    }

    pub(super) fn marked_status(
        &mut self,
        session: SessionId,
        slot: Slot,
        bank: Option<u64>,
        is_final: bool,
    ) {
        let Some(view) = self.slots.get_mut(&slot).map(|state| state.view(session)) else { return };
        match view.bank.zip(bank) {
            // The cluster chose a version of the slot that this session did not send.
            Some((sent, chosen)) if sent != chosen && is_final => self.void(slot),
            Some((sent, other)) if sent != other => {}
            _ => view.has_status = true,
        }
    }

    /// False if what the session sends for this slot is to be ignored.
    pub(super) fn follow_bank(
        &mut self,
        session: SessionId,
        slot: Slot,
        bank: Option<u64>,
    ) -> bool {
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

    /// Servers differ on whether the meta or the status comes last, so this waits for both.
    pub(super) fn close_if_marked(&mut self, session: SessionId, slot: Slot) {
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
}
