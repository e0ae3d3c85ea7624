//! Raw tables in Parquet, for a range of slots or following the tip.

mod chain;
mod columns;
mod files;
mod folder;
mod nested;
mod seams;
mod tables;
mod writer;

use std::{
    ops::Range,
    pin::{Pin, pin},
    sync::{Arc, atomic::AtomicU64},
    time::{Duration, Instant},
};

use anyhow::{Context, anyhow};
pub use folder::Folder;
use slotweir_chain::{MAX_SLOT, Slot};
use slotweir_support::Backoff;
use tokio::sync::{Semaphore, mpsc};

use self::{
    chain::{Chain, State},
    seams::Seams,
    tables::TABLES,
    writer::{Step, Writer},
};
use crate::{History, Request};

/// Encoding is the slower half, so more blocks being read would only hold memory.
const MAX_READERS: usize = 4;
const TIP_POLL: Duration = Duration::from_millis(400);
/// At the tip, rows wait no longer than this for their file.
const MAX_FILE_AGE: Duration = Duration::from_mins(1);

pub struct Extraction {
    pub folder: Folder,
    /// Those above the tip are waited for. One that ends at [`MAX_SLOT`] follows the tip.
    pub slots: Range<Slot>,
    pub file_slots: u64,
    pub workers: usize,
    /// How long to go on trying while no slot can be had.
    pub give_up_after: Duration,
}

#[derive(Debug, Default)]
pub struct Progress {
    pub slots: AtomicU64,
    pub transactions: AtomicU64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    Complete,
    /// What was done by then is in the files.
    Stopped,
}

impl Extraction {
    /// Writes whatever of the range the folder lacks.
    pub async fn run(
        &self,
        history: &History,
        progress: &Progress,
        shutdown: impl Future<Output = ()>,
    ) -> anyhow::Result<Ending> {
        let claim = self.folder.claim(&self.slots);
        let claim =
            claim.with_context(|| format!("cannot write to {}", self.folder.0.display()))?;
        let (finished, mut shutdown) = (self.folder.finished()?, pin!(shutdown));
        let seams = |slots: Option<&Range<Slot>>| {
            slots.map(|slots| Seams::read(&self.folder.file(TABLES[3], slots))).transpose()
        };
        for slots in self.folder.missing(&self.slots)? {
            let last = seams(finished.iter().find(|done| done.end == slots.start))?
                .and_then(|seams| seams.last);
            let after = seams(finished.iter().find(|done| done.start == slots.end))?;
            let writer = Writer {
                folder: self.folder.clone(),
                drafts: claim.drafts.clone(),
                workers: self.workers,
                file_slots: self.file_slots,
                start: slots.start,
                seams: Seams::after(last),
                files: None,
            };
            let (sender, steps) = mpsc::channel(2);
            let writer = tokio::task::spawn_blocking(move || writer.run(steps));
            let chain = Chain {
                history,
                progress,
                workers: Arc::new(Semaphore::new(self.workers)),
                writer: sender,
                end: slots.end,
                successor: after.and_then(|seams| seams.first),
                state: State { next: slots.start, last, broken: None }.into(),
            };
            let ending = self.fill(chain, shutdown.as_mut()).await;
            writer.await??;
            if ending? == Ending::Stopped {
                return Ok(Ending::Stopped);
            }
        }
        Ok(Ending::Complete)
    }

    /// However it ends, the sound blocks so far are published.
    async fn fill(
        &self,
        chain: Chain<'_>,
        shutdown: Pin<&mut impl Future<Output = ()>>,
    ) -> anyhow::Result<Ending> {
        let ending = tokio::select! {
            outcome = self.follow(&chain) => outcome.map(|()| Ending::Complete),
            () = shutdown => Ok(Ending::Stopped),
        };
        let State { next, broken, .. } = chain.state.into_inner();
        // A writer that has stopped gives its own error.
        let _ = chain.writer.send(Step::Cut(next)).await;
        broken.map_or(ending, |broken| Err(broken.into()))
    }

    async fn follow(&self, chain: &Chain<'_>) -> anyhow::Result<()> {
        let mut backoff = Backoff::new(Duration::from_millis(250), Duration::from_secs(10));
        let (mut stuck_since, mut cut_at) = (None, Instant::now());
        loop {
            let before = chain.state.lock().next;
            let outcome = self.fetch_available(chain, before).await;
            let next = chain.state.lock().next;
            if next == chain.end || chain.is_stopped() {
                return Ok(());
            }
            if cut_at.elapsed() >= MAX_FILE_AGE && chain.writer.send(Step::Cut(next)).await.is_ok()
            {
                cut_at = Instant::now();
            }
            // With no end to reach, a chain that stands still is no fault.
            if next > before || outcome.is_ok() && self.slots.end == MAX_SLOT {
                stuck_since = None;
                backoff.reset();
            } else if stuck_since.get_or_insert_with(Instant::now).elapsed() >= self.give_up_after {
                let standstill = || anyhow!("the chain has not reached it, and stands still");
                let cause = outcome.err().unwrap_or_else(standstill);
                return Err(cause.context(format!("cannot get slot {next}")));
            }
            let pause = outcome.map_or_else(
                |error| {
                    tracing::warn!("cannot get slot {next}: {error:#}; trying again");
                    backoff.next_delay()
                },
                |()| TIP_POLL,
            );
            tokio::time::sleep(pause).await;
        }
    }

    async fn fetch_available(&self, chain: &Chain<'_>, next: Slot) -> anyhow::Result<()> {
        let tip = chain.history.tip().await?;
        let slots = next..tip.map_or(chain.end, |tip| chain.end.min(tip + 1)).max(next);
        let request = Request {
            slots,
            tip,
            programs: None,
            window: self.workers.min(MAX_READERS) + 1,
            is_strict: true,
        };
        chain.history.fetch(&request, chain).await
    }
}
