//! A sink's name is also its spool's folder, so it must be safe, stable and its own.

use std::{
    collections::HashSet,
    os::unix::ffi::OsStrExt,
    path::{Component, Path, PathBuf},
};

use anyhow::{Context, ensure};
use slotweir_support::SecretUrl;
use xxhash_rust::xxh3::xxh3_64;

use crate::{
    InvalidSink, SinkConfig,
    config::Target,
    disk,
    sinks::{nats::NatsConfig, parquet::ParquetConfig},
    spool,
};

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
        Target::File(path) | Target::Parquet(ParquetConfig { folder: path, .. }) => {
            let kind = if matches!(target, Target::File(_)) { "file" } else { "parquet" };
            let path: PathBuf =
                path.components().filter(|part| *part != Component::CurDir).collect();
            let file: String = tidy(&path.file_name().unwrap_or_default().to_string_lossy(), 40);
            format!("{kind}-{file}-{:08x}", xxh3_64(path.as_os_str().as_bytes()) as u32)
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
        Target::Kafka(kafka) => {
            tidy(&server_name("kafka", &kafka.cluster.url, &kafka.prefix), LONGEST)
        }
        Target::ClickHouse(config) => {
            tidy(&server_name("clickhouse", &config.url, &config.schema().database), LONGEST)
        }
    }
}

fn server_name(kind: &str, url: &SecretUrl, place: &str) -> String {
    let host = url.expose().host_str().unwrap_or_default().replace(':', "_");
    let port = url.expose().port().map(|port| format!("-{port}")).unwrap_or_default();
    format!("{kind}-{host}{port}-{place}")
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
    let folders = disk::entries(spool_root).with_context(|| spool_root.display().to_string())?;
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
