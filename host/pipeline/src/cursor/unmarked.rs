//! Streams that never say that a slot is over.

use slotweir_chain::Slot;
use slotweir_events::Origin;
use slotweir_runtime::Trouble;
use slotweir_sources::{Proof, SessionId};

use super::{
    Cursor, Request,
    slot::{Header, Held},
};

/// Such a stream is taken at its word this many slots behind the root.
const TRUST_MARGIN: u64 = 32;
/// RPC is asked to prove such a stream's slot once the stream is this far past it.
const PROOF_MARGIN: u64 = 1;

impl Cursor {
    pub(super) fn unmarked_rows(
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
                header.supply_index(&mut held.rows);
                self.send_once(held, Origin::Live);
            }
        }
    }

    pub(super) fn rooted(&mut self, session: SessionId, proof: Proof, root: Slot) {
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
}
