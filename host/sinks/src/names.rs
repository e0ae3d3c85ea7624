//! A sink's name is also its spool's folder, so it must be safe, stable and its own.

use std::{
    collections::HashSet,
    os::unix::ffi::OsStrExt,
    path::{Component, Path, PathBuf},
};

use anyhow::{Context, ensure};
use xxhash_rust::xxh3::xxh3_64;

use crate::{InvalidSink, SinkConfig, config::Target, sinks::nats::NatsConfig, spool};

pub(crate) const RULE: &str = "1 to 128 letters, digits, `-`, `_` or `.`, with no `.` first";
const LONGEST: usize = 128;

pub(crate) fn is_safe(name: &str) -> bool {
    (1..=LONGEST).contains(&name.len()) && !name.starts_with('.') && name.chars().all(is_safe_char)
}

fn is_safe_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || "-_.".contains(c)
}

pub(crate) fn default_name(target: &Target) -> String {
    let tidy = |text: &str, most| text.chars().filter(|c| is_safe_char(*c)).take(most).collect();
    match target {
        Target::Stdout => "stdout".to_owned(),
        Target::File(path) => {
            let path: PathBuf =
                path.components().filter(|part| *part != Component::CurDir).collect();
            let file: String = tidy(&path.file_name().unwrap_or_default().to_string_lossy(), 40);
            format!("file-{file}-{:08x}", xxh3_64(path.as_os_str().as_bytes()) as u32)
        }
        Target::Nats(nats) => {
            let url = nats.url.expose();
            let mut name = format!("nats-{}", url.host_str().unwrap_or_default().replace(':', "_"));
            name.extend(url.port().filter(|port| *port != 4222).map(|port| format!("-{port}")));
            if nats.prefix != NatsConfig::DEFAULT_PREFIX {
                name.extend(["-", &nats.prefix]);
            }
            tidy(&name, LONGEST)
        }
    }
}

/// Refuses sinks that would share a name. Case does not count, as on some file systems.
pub fn check_names(sinks: &[SinkConfig]) -> Result<(), InvalidSink> {
    let mut seen = HashSet::new();
    let repeat = sinks.iter().map(SinkConfig::name).find(|name| !seen.insert(name.to_lowercase()));
    repeat.map_or(Ok(()), |name| Err(InvalidSink::DuplicateName(name)))
}

/// Refuses a spool that none of these sinks would deliver. The checkpoint has passed its events,
/// so a changed URL or name would otherwise lose them in silence.
pub fn check_spools(sinks: &[SinkConfig], spool_root: &Path) -> anyhow::Result<()> {
    let names: Vec<_> = sinks.iter().map(|sink| spool_root.join(sink.name())).collect();
    let folders = spool::entries(spool_root).with_context(|| spool_root.display().to_string())?;
    for folder in folders.iter().filter(|folder| folder.is_dir() && !names.contains(folder)) {
        ensure!(
            spool::segment_files(folder)?.is_empty(),
            "{} holds undelivered events of a sink that is no longer configured: give a sink \
             `name = {:?}` to deliver them, or delete the folder to give them up",
            folder.display(),
            folder.file_name().unwrap_or_default(),
        );
    }
    Ok(())
}
