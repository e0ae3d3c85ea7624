//! The output folder. Its files are the only record of what is done: a range counts once all four
//! tables have its file.

use std::{
    collections::BTreeSet,
    fs::{self, File, TryLockError},
    io,
    ops::Range,
    path::{Path, PathBuf},
};

use anyhow::{Context, bail};
use rangemap::RangeSet;
use slotweir_chain::Slot;

use super::tables::TABLES;

/// Holds a folder for each running extraction, named for its range.
const CLAIMS: &str = ".claims";

#[derive(Clone)]
pub struct Folder(pub PathBuf);

/// The sole right to write a range, and a place for its drafts. Shards can share a folder.
pub struct Claim {
    pub drafts: PathBuf,
    _lock: File,
}

impl Folder {
    pub fn file(&self, table: &str, slots: &Range<Slot>) -> PathBuf {
        self.0.join(table).join(name_of(slots)).with_added_extension("parquet")
    }

    /// The ranges that are done, in order.
    pub fn finished(&self) -> anyhow::Result<Vec<Range<Slot>>> {
        let [first, others @ ..] = self.listings()?;
        let everywhere =
            first.into_iter().filter(|slots| others.iter().all(|other| other.contains(slots)));
        Ok(everywhere.map(|(start, end)| start..end).collect())
    }

    pub fn missing(&self, slots: &Range<Slot>) -> anyhow::Result<Vec<Range<Slot>>> {
        Ok(RangeSet::from_iter(self.finished()?).gaps(slots).collect())
    }

    /// Also clears away what a crash left of the range.
    pub fn claim(&self, slots: &Range<Slot>) -> anyhow::Result<Claim> {
        let claims = self.0.join(CLAIMS);
        for folder in TABLES.into_iter().chain([CLAIMS]) {
            fs::create_dir_all(self.0.join(folder))?;
        }
        let one_at_a_time = File::create(claims.join("lock"))?;
        one_at_a_time.lock()?;
        for (start, end) in ranges_in(&claims, "")? {
            let other = claims.join(name_of(&(start..end)));
            match File::create(other.join("lock"))?.try_lock() {
                Ok(()) => fs::remove_dir_all(other)?,
                Err(TryLockError::WouldBlock) if start < slots.end && slots.start < end => {
                    bail!("another extraction is writing some of these slots, from slot {start} on")
                }
                Err(TryLockError::WouldBlock) => {}
                Err(TryLockError::Error(error)) => return Err(error.into()),
            }
        }
        let finished =
            BTreeSet::from_iter(self.finished()?.into_iter().map(|slots| (slots.start, slots.end)));
        for (table, listing) in TABLES.into_iter().zip(self.listings()?) {
            for &(start, end) in listing.difference(&finished) {
                if start < slots.end && slots.start < end {
                    fs::remove_file(self.file(table, &(start..end)))?;
                }
            }
        }
        let drafts = claims.join(name_of(slots));
        fs::create_dir(&drafts)?;
        let lock = File::create(drafts.join("lock"))?;
        lock.lock()?;
        Ok(Claim { drafts, _lock: lock })
    }

    fn listings(&self) -> anyhow::Result<[BTreeSet<(Slot, Slot)>; 4]> {
        let mut listings: [BTreeSet<_>; 4] = Default::default();
        for (table, listing) in TABLES.into_iter().zip(&mut listings) {
            let folder = self.0.join(table);
            *listing = ranges_in(&folder, ".parquet")
                .with_context(|| format!("cannot list {}", folder.display()))?;
        }
        Ok(listings)
    }
}

/// Both ends are included, and names sort as their slots do.
fn name_of(slots: &Range<Slot>) -> String {
    format!("{:012}-{:012}", slots.start, slots.end - 1)
}

/// Only names that [`name_of`] would give, so that no other file is ever taken for ours.
fn ranges_in(folder: &Path, suffix: &str) -> io::Result<BTreeSet<(Slot, Slot)>> {
    let parse = |name: &str| {
        let name = name.strip_suffix(suffix)?;
        let (first, last) = name.split_once('-')?;
        let slots = first.parse().ok()?..last.parse::<Slot>().ok()?.checked_add(1)?;
        (!slots.is_empty() && name_of(&slots) == name).then_some((slots.start, slots.end))
    };
    let entries = match fs::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(BTreeSet::new()),
        entries => entries?.collect::<io::Result<Vec<_>>>()?,
    };
    Ok(entries.iter().filter_map(|entry| parse(entry.file_name().to_str()?)).collect())
}
