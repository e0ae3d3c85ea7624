//! Reads what is new in a sink.

use std::{
    fs::File,
    io::{BufRead, BufReader, Seek, SeekFrom},
    path::{Path, PathBuf},
    time::Duration,
};

use async_nats::jetstream::{self, consumer};
use futures_util::StreamExt;
use tokio::time::timeout;

pub enum Tap {
    File { path: PathBuf, offset: u64 },
    Nats { url: String, sequence: u64 },
}

impl Tap {
    /// Gives each new event's JSON, in the order stored.
    pub fn read(&mut self, mut take: impl FnMut(&[u8])) {
        match self {
            Self::File { path, offset } => read_lines(path, offset, &mut take),
            Self::Nats { url, sequence } => {
                let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
                // A server that is down, or has no stream yet, has nothing new.
                let _ = runtime.unwrap().block_on(read_stream(url, sequence, &mut take));
            }
        }
    }
}

/// A last line with no end is still being written, or will be taken back.
fn read_lines(path: &Path, offset: &mut u64, take: &mut impl FnMut(&[u8])) {
    let Ok(file) = File::open(path) else { return };
    let (mut file, mut line) = (BufReader::new(file), Vec::new());
    file.seek(SeekFrom::Start(*offset)).unwrap();
    while file.read_until(b'\n', &mut line).is_ok() && line.ends_with(b"\n") {
        *offset += line.len() as u64;
        take(&line);
        line.clear();
    }
}

async fn read_stream(
    url: &str,
    sequence: &mut u64,
    take: &mut impl FnMut(&[u8]),
) -> anyhow::Result<()> {
    const PATIENCE: Duration = Duration::from_secs(5);
    let client = timeout(PATIENCE, async_nats::connect(url)).await??;
    let stream = jetstream::new(client).get_stream("SOLANA").await?;
    let last = stream.cached_info().state.last_sequence;
    if *sequence >= last {
        return Ok(());
    }
    let deliver_policy = consumer::DeliverPolicy::ByStartSequence { start_sequence: *sequence + 1 };
    let config = consumer::pull::OrderedConfig { deliver_policy, ..Default::default() };
    let mut messages = stream.create_consumer(config).await?.messages().await?;
    while *sequence < last
        && let Some(message) = timeout(PATIENCE, messages.next()).await?
    {
        let message = message?;
        *sequence = message.info().map_err(anyhow::Error::from_boxed)?.stream_sequence;
        take(&message.payload);
    }
    Ok(())
}
