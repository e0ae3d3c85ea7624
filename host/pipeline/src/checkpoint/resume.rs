//! The cursor that a run begins with.

use std::time::Duration;

use slotweir_chain::Slot;
use slotweir_events::GapReason;

use super::Checkpoint;
use crate::{
    Settings,
    cursor::{self, Cursor, Debt, Millis},
};

pub fn start_cursor(settings: &Settings, resumed: Option<&Checkpoint>, now: Millis) -> Cursor {
    let Settings { commitment, to_slot, repair, .. } = settings;
    let cursor_settings = cursor::Settings {
        commitment: *commitment,
        to_slot: *to_slot,
        can_fetch: settings.can_fetch(),
        retry_delay: repair.retry_delay.min(Duration::from_hours(1)).as_millis() as Millis,
        give_up_after: repair.give_up_after.as_millis() as Millis,
    };
    let Some(Checkpoint { ledger, reported, .. }) = resumed else {
        return Cursor::start(cursor_settings, settings.from_slot, now);
    };
    // A backfill's checkpoint is of the very range that was given.
    let is_overruled = settings.from_slot.is_some() && !settings.is_backfill;
    let overruled = if is_overruled { ", which wins over the first slot given" } else { "" };
    tracing::info!(
        "resuming at slot {} from the checkpoint{overruled}",
        ledger.next().unwrap_or_default()
    );
    let mut ledger = ledger.clone();
    let is_gone = |debt: &Debt| {
        matches!(debt.reason, GapReason::Sink | GapReason::Shed)
            && !settings.sinks.iter().any(|sink| sink.name() == debt.scope)
    };
    for debt in ledger.debts().into_iter().filter(is_gone) {
        tracing::warn!("forgetting the gaps of the sink {}, which is not configured", debt.scope);
        ledger.pay(&debt, 0..Slot::MAX);
    }
    let mut cursor = Cursor::resume(cursor_settings, ledger, now);
    cursor.recalled = reported.clone();
    cursor
}
