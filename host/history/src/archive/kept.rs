//! Downloads that are kept for the next run, in a folder that holds nothing of the user's.

use std::{fs, path::PathBuf};

use anyhow::Context;
use bytes::Bytes;
use slotweir_chain::{SLOTS_IN_EPOCH, Slot};
use tokio::task::block_in_place;

use crate::ArchiveConfig;

/// The number is the version of the layout.
const FOLDER: &str = "slotweir-downloads-1";

pub struct Kept {
    folder: Option<PathBuf>,
    is_growing: bool,
}

#[derive(Clone, Copy)]
pub enum Piece {
    /// The page of the index that starts at this slot.
    Page(Slot),
    Block(Slot),
}

impl Kept {
    pub fn new(config: &ArchiveConfig) -> Self {
        Self {
            folder: config.directory.as_ref().map(|folder| folder.join(FOLDER)),
            is_growing: config.keep,
        }
    }

    /// Pieces are written in place. One that a crash cut short has the wrong length, and one that
    /// is spoilt in any other way fails its hashes.
    pub fn has(&self, piece: Piece, length: u64) -> bool {
        self.path(piece)
            .and_then(|path| path.metadata().ok())
            .is_some_and(|file| file.len() == length)
    }

    pub fn get(&self, piece: Piece, length: u64) -> Option<Bytes> {
        let bytes = block_in_place(|| fs::read(self.path(piece)?).ok())?;
        (bytes.len() as u64 == length).then(|| bytes.into())
    }

    pub fn put(&self, piece: Piece, bytes: &[u8]) -> anyhow::Result<()> {
        let Some(path) = self.path(piece).filter(|_| self.is_growing) else { return Ok(()) };
        let write = || {
            path.parent().map_or(Ok(()), fs::create_dir_all)?;
            match piece {
                // An index has no hash, and zeros in it would hide blocks.
                Piece::Page(_) => slotweir_support::write_atomically(&path, bytes),
                Piece::Block(_) => fs::write(&path, bytes),
            }
        };
        block_in_place(write).with_context(|| format!("cannot keep {}", path.display()))
    }

    pub fn remove(&self, piece: Piece) {
        // It may never have been kept.
        let _ = self.path(piece).map(fs::remove_file);
    }

    fn path(&self, piece: Piece) -> Option<PathBuf> {
        let (slot, extension) = match piece {
            Piece::Page(slot) => (slot, "index"),
            Piece::Block(slot) => (slot, "block"),
        };
        Some(
            self.folder
                .as_ref()?
                .join(format!("epoch-{}/{slot}.{extension}", slot / SLOTS_IN_EPOCH)),
        )
    }
}
