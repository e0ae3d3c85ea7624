//! Writes the checkpoint whenever it has changed.

use std::time::Duration;

use crate::{
    checkpoint::{Checkpoint, Store},
    pipeline::Shared,
    sequencer::Sequencer,
};

const CHECKPOINT_INTERVAL: Duration = Duration::from_millis(250);

pub struct Saver<'a> {
    shared: &'a Shared,
    store: &'a mut Store,
    saved: Option<Checkpoint>,
}

impl<'a> Saver<'a> {
    pub fn new(shared: &'a Shared, store: &'a mut Store) -> Self {
        Self { shared, store, saved: None }
    }

    pub async fn keep_saving(&mut self) -> anyhow::Result<()> {
        let wanted =
            self.shared.with_sequencer(|sequencer| sequencer.write_ahead.wants_saving.clone());
        loop {
            self.save_and_propose().await;
            let _ = tokio::time::timeout(CHECKPOINT_INTERVAL, wanted.notified()).await;
        }
    }

    /// A checkpoint that cannot be written costs repeats after a restart, so the stream goes on,
    /// and what waited for it.
    pub async fn save_and_propose(&mut self) {
        if let Err(error) = self.save().await {
            self.shared.note_error(format!("{error:#}"));
        }
        self.shared.with_sequencer(Sequencer::release_saved);
        self.shared.with_sequencer(Sequencer::propose_checkpoint);
    }

    pub async fn save(&mut self) -> anyhow::Result<()> {
        let counts_spooled = !self.store.outlives_spools();
        let newest = self.shared.with_sequencer(|sequencer| sequencer.checkpoint(counts_spooled));
        if let Some(checkpoint) = newest.filter(|newest| Some(newest) != self.saved.as_ref()) {
            self.store.save(&checkpoint).await?;
            self.saved = Some(checkpoint);
        }
        Ok(())
    }
}
