//! Works out how far the sinks have got, and writes that whenever it has changed.

use std::{convert::Infallible, time::Duration};

use anyhow::Context;

use super::{Checkpoint, Store, reminders::Reminders};
use crate::{Settings, cursor::Ledger, sequencer::Sequencer, shared::Shared};

const CHECKPOINT_INTERVAL: Duration = Duration::from_millis(250);

pub struct Saver {
    store: Store,
    reminders: Reminders,
    saved: Option<Checkpoint>,
}

impl Saver {
    /// Also gives what the last run left.
    pub async fn open(settings: &Settings) -> anyhow::Result<(Self, Option<Checkpoint>)> {
        let mut store = Store::new(settings)?;
        let mut resumed = store.load().await?;
        let reminders = Reminders::open(&settings.data_dir)
            .with_context(|| format!("data dir {}", settings.data_dir.display()))?;
        // With no checkpoint, this run does not go over their slots again, and cannot close them.
        if let Some(checkpoint) = &mut resumed {
            reminders.gaps().iter().for_each(|gap| checkpoint.note_report(gap.clone()));
        }
        Ok((Self { store, reminders, saved: None }, resumed))
    }

    pub async fn keep_saving(&mut self, shared: &Shared) -> Infallible {
        let wanted = shared.with_sequencer(|sequencer| sequencer.write_ahead.wants_saving.clone());
        loop {
            self.save_and_propose(shared).await;
            let _ = tokio::time::timeout(CHECKPOINT_INTERVAL, wanted.notified()).await;
        }
    }

    /// A checkpoint that cannot be written costs repeats after a restart, so the stream goes on,
    /// and what waited for it.
    pub async fn save_and_propose(&mut self, shared: &Shared) {
        if let Err(error) = self.save(shared).await {
            shared.note_error(format!("{error:#}"));
        }
        shared.with_sequencer(Sequencer::release_saved);
        shared.with_sequencer(Sequencer::propose_checkpoint);
    }

    pub async fn save(&mut self, shared: &Shared) -> anyhow::Result<()> {
        let counts_spooled = !self.store.outlives_spools();
        let newest = shared.with_sequencer(|sequencer| sequencer.checkpoint(counts_spooled));
        let Some(checkpoint) = newest.filter(|newest| Some(newest) != self.saved.as_ref()) else {
            return Ok(());
        };
        if let Err(error) = self.store.save(&checkpoint).await {
            return Err(match self.reminders.add(&checkpoint.reported) {
                Ok(()) => error,
                Err(_) => error.context("a crash now would forget to close a gap"),
            });
        }
        self.reminders.clear();
        self.saved = Some(checkpoint);
        Ok(())
    }
}

impl Sequencer {
    fn release_saved(&mut self) {
        self.outlets.send(&mut self.write_ahead.release(), &mut self.cursor);
    }

    /// Notes where the cursor stands, to become the checkpoint once the sinks get that far.
    fn propose_checkpoint(&mut self) {
        if self.outlets.is_blocked()
            || self.write_ahead.is_behind_ledger()
            || self.cursor.ledger().span.is_none()
        {
            return;
        }
        let checkpoint = Checkpoint {
            ledger: self.cursor.ledger().clone(),
            decoded_by: self.decoded_by.clone(),
            reported: self.cursor.recalled.clone(),
        };
        // A full sink is sent its gap events only when it has recovered.
        let reports = if self.outlets.is_flushed() { self.write_ahead.reports() } else { 0 };
        self.proposals.push(&self.outlets, (checkpoint, reports));
    }

    /// The newest checkpoint that is safe to save.
    fn checkpoint(&mut self, counts_spooled: bool) -> Option<Checkpoint> {
        let tokens = self.outlets.confirmed(counts_spooled, &mut self.cursor);
        if let Some((checkpoint, reports)) = self.proposals.confirm(&self.outlets, &tokens) {
            self.write_ahead.confirm(reports);
            self.confirmed = Some(checkpoint);
        }
        // Where the stream began is true at once, and a crash must not forget it.
        let start = self.cursor.ledger().span.as_ref()?.start;
        let first =
            || Checkpoint { ledger: Ledger::starting_at(Some(start)), ..Checkpoint::default() };
        let mut checkpoint = self.confirmed.clone().unwrap_or_else(first);
        checkpoint.ledger.horizon = self.cursor.horizon();
        self.write_ahead.prepare(&mut checkpoint);
        Some(checkpoint)
    }
}
