//! Gaps that were reported while no checkpoint could be saved.
//!
//! Each is the name of an empty file in the data dir. Such a file takes no block, so it can still be
//! made when the disk is full.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

use slotweir_events::{Gap, GapReason};

use crate::cursor::is_same_gap;

/// With the format's version.
const PREFIX: &str = "gap-v1.";
const MAX_REMINDERS: usize = 1024;

pub struct Reminders {
    folder: PathBuf,
    gaps: Vec<Gap>,
}

impl Reminders {
    pub fn open(folder: &Path) -> io::Result<Self> {
        let mut gaps = Vec::new();
        for file in fs::read_dir(folder)? {
            gaps.extend(file?.file_name().to_str().and_then(gap_named));
        }
        Ok(Self { folder: folder.to_owned(), gaps })
    }

    pub fn gaps(&self) -> &[Gap] {
        &self.gaps
    }

    pub fn add(&mut self, gaps: &[Gap]) -> io::Result<()> {
        for gap in gaps {
            let is_known = self.gaps.iter().any(|known| is_same_gap(known, gap));
            if !is_known && self.gaps.len() < MAX_REMINDERS {
                File::create(self.folder.join(name_of(gap)))?;
                self.gaps.push(gap.clone());
            }
        }
        Ok(())
    }

    /// One that stays behind only has its gap reported once more.
    pub fn clear(&mut self) {
        for gap in self.gaps.drain(..) {
            let _ = fs::remove_file(self.folder.join(name_of(&gap)));
        }
    }
}

fn name_of(Gap { from_slot, to_slot, reason, scope, .. }: &Gap) -> String {
    format!("{PREFIX}{}.{from_slot}.{to_slot}.{scope}", reason.name())
}

fn gap_named(name: &str) -> Option<Gap> {
    let mut parts = name.strip_prefix(PREFIX)?.splitn(4, '.');
    let reason = serde_json::from_value(parts.next()?.into()).ok()?;
    Some(Gap {
        reason,
        from_slot: parts.next()?.parse().ok()?,
        to_slot: parts.next()?.parse().ok()?,
        scope: parts.next()?.to_owned(),
        dropped: (reason == GapReason::Shed).then_some(0),
    })
}
