//! Cuts a run of blocks into files. It has a thread of its own, as it waits on the disk.

use std::path::PathBuf;

use anyhow::Context;
use slotweir_chain::{BlockInfo, Slot};
use tokio::sync::mpsc::Receiver;

use super::{files::Files, folder::Folder, seams::Seams, tables::Rows};

pub enum Step {
    /// All slots before it are settled.
    Block(BlockInfo, Box<Rows>),
    /// Publish the slots before this one.
    Cut(Slot),
}

pub struct Writer {
    pub folder: Folder,
    pub drafts: PathBuf,
    pub workers: usize,
    /// Files end at multiples of this.
    pub file_slots: u64,
    /// Where the file in the making starts.
    pub start: Slot,
    pub seams: Seams,
    pub files: Option<Files>,
}

impl Writer {
    pub fn run(mut self, mut steps: Receiver<Step>) -> anyhow::Result<()> {
        while let Some(step) = steps.blocking_recv() {
            self.take(step)
                .with_context(|| format!("cannot write to {}", self.folder.0.display()))?;
        }
        Ok(())
    }

    fn take(&mut self, step: Step) -> anyhow::Result<()> {
        match step {
            Step::Cut(end) => self.cut(end),
            Step::Block(block, rows) => {
                self.cut(block.slot - block.slot % self.file_slots)?;
                self.seams.push(&block);
                let files = self.take_files()?;
                self.files.insert(files).push(*rows)
            }
        }
    }

    fn cut(&mut self, end: Slot) -> anyhow::Result<()> {
        if end > self.start {
            self.take_files()?.publish(&self.folder, &(self.start..end), self.seams)?;
            (self.start, self.seams) = (end, Seams::after(self.seams.last));
        }
        Ok(())
    }

    fn take_files(&mut self) -> anyhow::Result<Files> {
        self.files.take().map_or_else(|| Files::create(&self.drafts, self.workers), Ok)
    }
}
