//! A backfill's own data dir, below the daemon's.

use std::{
    fs, io,
    ops::Range,
    path::{Path, PathBuf},
};

use anyhow::Context;
use slotweir_chain::Slot;
use slotweir_pipeline::lock_data_dir;
use slotweir_sinks::SinkConfig;
use walkdir::WalkDir;
use xxhash_rust::xxh3::xxh3_64;

/// Makes it, with the plugins that the daemon has now. `forgets` drops an earlier run's checkpoint.
pub fn prepare(
    daemons: &Path,
    slots: &Range<Slot>,
    sinks: &[SinkConfig],
    forgets: bool,
) -> anyhow::Result<PathBuf> {
    let own = daemons.join("backfill").join(job_name(slots, sinks));
    let fill = || {
        let (_lock, checkpoint) = (lock_data_dir(&own)?, own.join("checkpoint.json"));
        if forgets && checkpoint.exists() {
            fs::remove_file(checkpoint)?;
        }
        copy_plugins(&daemons.join("plugins"), &own.join("plugins"))
            .context("cannot copy the daemon's plugins")
    };
    fill().with_context(|| format!("data dir {}", own.display()))?;
    Ok(own)
}

/// Another range, shard or set of sinks must not take up this one's checkpoint.
fn job_name(slots: &Range<Slot>, sinks: &[SinkConfig]) -> String {
    let mut targets =
        Vec::from_iter(sinks.iter().map(|sink| format!("{} {}", sink.name(), sink.target())));
    targets.sort();
    format!("{}-{}-{:016x}", slots.start, slots.end - 1, xxh3_64(targets.join("\n").as_bytes()))
}

/// The list goes first, so that the components that it names are among those copied after it.
fn copy_plugins(from: &Path, to: &Path) -> io::Result<()> {
    if !from.exists() {
        return Ok(());
    }
    for entry in WalkDir::new(from).sort_by_key(|entry| entry.file_type().is_dir()) {
        let entry = entry?;
        let target = to.join(entry.path().strip_prefix(from).map_err(io::Error::other)?);
        match entry.file_type().is_dir() {
            true => fs::create_dir_all(target)?,
            false => fs::copy(entry.path(), target).map(drop)?,
        }
    }
    Ok(())
}
