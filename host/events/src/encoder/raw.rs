//! Writes the records of the raw topics.

use slotweir_chain::{
    BlockInfo, Slot,
    geyser::{self, put_message},
};

use super::{Encoder, write_event};
use crate::{
    AccountRows, Coverage, GapReason, Kind, Raw, SlotBlock, Stamp, State, TransactionRows,
    envelope, fields::*, protobuf::Protobuf, schema,
};

impl Encoder {
    #[inline]
    pub(super) fn raw_transaction(&mut self, transaction: &TransactionRows, stamp: &Stamp) {
        let Some(raw) = transaction.whole.as_ref().and_then(|whole| whole.raw.as_ref()) else {
            return;
        };
        let TransactionRows { slot, index, signature, .. } = *transaction;
        let content = |out: &mut Vec<u8>| {
            Protobuf::text(out, ID, &format!("{signature}:transaction"));
            Protobuf::number(out, SLOT, slot);
            Protobuf::optional(out, BLOCK_TIME, stamp.block_time, Protobuf::signed);
            Protobuf::optional(out, TX_INDEX, index.map(u64::from), Protobuf::number);
        };
        self.record(
            (Kind::RawTransaction, Kind::Transaction, slot),
            stamp,
            content,
            |out| match raw {
                Raw::Update(update) => out.extend_from_slice(update),
                Raw::Info(info) => geyser::write_transaction(out, info, slot, index),
            },
        );
    }

    pub(super) fn raw_account(&mut self, update: &AccountRows, stamp: &Stamp) {
        let AccountRows { slot, address, state_hash, raw: Some(raw), .. } = update else { return };
        let content = |out: &mut Vec<u8>| {
            Protobuf::text(out, ID, &format!("{address}:{slot}:{state_hash:016x}:account"));
            Protobuf::number(out, SLOT, *slot);
        };
        let head = (Kind::RawAccount, Kind::Account, *slot);
        self.record(head, stamp, content, |out| out.extend_from_slice(raw));
    }

    /// Tells the readers of raw transactions what concerns them. `coverage` is for a slot's end.
    pub fn marker(&mut self, state: &State, stamp: &Stamp, coverage: &Coverage) {
        let (route, block) = match state {
            State::Slot { block, .. } => (Kind::EndMarker, *block),
            State::Gap { gap, .. } if gap.reason == GapReason::Plugin => return,
            State::Gap { gap, .. } if gap.reason == GapReason::Missing && gap.scope != "all" => {
                return;
            }
            State::Gap { .. } | State::Rollback { .. } => (Kind::FaultMarker, None),
        };
        let slot = state.slot();
        let content = |out: &mut Vec<u8>| {
            schema::state::<Protobuf>(out, state, None);
            if route == Kind::EndMarker {
                Protobuf::keys(out, PROGRAMS, &coverage.programs);
                Protobuf::number(out, HIGHEST_SENT, coverage.highest_sent);
            }
        };
        self.record((route, state.kind(), slot), stamp, content, |out| match block {
            Some(SlotBlock { parent, time }) => {
                geyser::write_block_meta(
                    out,
                    &BlockInfo { slot, parent, time, ..BlockInfo::default() },
                );
            }
            None => geyser::write_ping(out),
        });
    }

    fn record(
        &mut self,
        (route, kind, slot): (Kind, Kind, Slot),
        stamp: &Stamp,
        content: impl FnOnce(&mut Vec<u8>),
        update: impl FnOnce(&mut Vec<u8>),
    ) {
        if !self.kinds.contains(route) {
            return;
        }
        self.batch.push(route, "", slot, |out| {
            let mut fingerprint = 0;
            put_message(out, envelope::FIELD, |out| {
                fingerprint = write_event::<Protobuf>(out, kind, stamp, content);
            });
            update(out);
            fingerprint
        });
    }
}
