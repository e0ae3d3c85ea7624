//! What RPC answers.

use std::{ops::Range, sync::Arc};

use slotweir_chain::{BlockInfo, Signature, Slot, can_follow};
use slotweir_events::{GapReason, Origin, SlotBlock, Stamp, State};
use slotweir_runtime::{Item, Trouble};

use super::{Cursor, Debt, Event, Job, Output, Rows, RowsKey, slot::Header};

impl Cursor {
    /// One of a job's blocks.
    pub fn fetched(&mut self, job: &Job, block: BlockInfo, items: Vec<Item>, received_at: u64) {
        let rows = items.into_iter().filter_map(|item| match item {
            Item::Transaction { rows, troubles, .. } => Some((Rows::Transaction(rows), troubles)),
            _ => None,
        });
        let slot = block.slot;
        self.linked(job, slot, block.parent);
        if self.ledger.owing(&job.debt, slot..slot + 1).is_empty() {
            return;
        }
        self.progressed(job);
        if job.debt == Debt::replay() {
            return self.replayed(block, rows.collect(), received_at);
        }
        if job.debt.reason == GapReason::Sink {
            return self.refill(&job.debt, block, rows, received_at);
        }
        if self.expects_accounts && self.slots.get(&slot).is_none_or(|state| !state.is_whole) {
            self.owe(&Debt::accounts(), slot..slot + 1, None);
        }
        self.whole_block(block, rows.collect(), Origin::Repair, received_at, true);
    }

    /// A confirmed block at `slot` follows `parent`.
    pub fn linked(&mut self, job: &Job, slot: Slot, parent: Slot) {
        if !can_follow(slot, parent) {
            return;
        }
        let skipped = self.ledger.owing(&job.debt, parent + 1..slot);
        if !skipped.is_empty() {
            self.progressed(job);
        }
        for slots in skipped {
            match job.debt.reason {
                GapReason::Sink => self.refill_skipped(&job.debt, slots),
                GapReason::Plugin => self.mended(slots, &[]),
                _ => self.skip(slots, Origin::Repair),
            }
        }
    }

    /// `None` if RPC could not give it.
    pub fn header(&mut self, slot: Slot, header: Option<(Option<i64>, Vec<Signature>)>) {
        let Some(state) = self.slots.get_mut(&slot) else { return };
        let (time, signatures) = header.unwrap_or_default();
        state.time = state.time.or(time);
        state.header = Header::Known(signatures.iter().map(RowsKey::of).zip(0..).collect());
        self.release(slot);
    }

    /// The highest slot that RPC has at our commitment.
    pub fn tip(&mut self, slot: Slot) {
        self.heard();
        self.confirm(slot);
    }

    fn progressed(&mut self, job: &Job) {
        self.schedule.progressed(job.id);
        self.patience.progressed(self.now);
    }

    fn refill(
        &mut self,
        debt: &Debt,
        block: BlockInfo,
        rows: impl Iterator<Item = (Rows, Vec<Trouble>)>,
        received_at: u64,
    ) {
        let only = Some(Arc::from(&*debt.scope));
        self.refill_rollback(block.slot, &only);
        let stamp = Stamp {
            block_time: block.time,
            received_at: Some(received_at),
            is_resent: self.is_processed(),
            ..self.stamp(Origin::Repair)
        };
        for (rows, troubles) in rows {
            self.blame(block.slot, &troubles);
            if !rows.is_empty() {
                self.outputs.push(Output { event: Event::Rows(rows), stamp, only: only.clone() });
            }
        }
        self.refilled(debt, block.slot, Some(SlotBlock { parent: block.parent, time: block.time }));
    }

    fn refill_skipped(&mut self, debt: &Debt, slots: Range<Slot>) {
        for slot in slots {
            self.refill_rollback(slot, &Some(Arc::from(&*debt.scope)));
            self.refilled(debt, slot, None);
        }
    }

    /// The sink may have got some rows of a fork, and then missed the rollback.
    fn refill_rollback(&mut self, slot: Slot, only: &Option<Arc<str>>) {
        self.raise_revision();
        if self.is_processed() {
            self.report(State::Rollback { slot }, Origin::Repair, only.clone());
        }
    }

    fn refilled(&mut self, debt: &Debt, slot: Slot, block: Option<SlotBlock>) {
        let closed = self.ledger.pay(debt, slot..slot + 1);
        self.report_slot(slot, block, Origin::Repair, Some(Arc::from(&*debt.scope)));
        self.report_closed(closed);
    }
}
