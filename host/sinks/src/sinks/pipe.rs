//! Lines to stdout, a FIFO or a device: places that cannot be synced or cut back. A batch is
//! acknowledged once it is written.

use std::{
    fs::{File, Metadata},
    io::{self, ErrorKind, Write},
    os::{fd::AsFd, unix::fs::FileTypeExt},
    path::{Path, PathBuf},
};

use anyhow::Context;
use bytes::{Buf, Bytes};
use futures_util::{FutureExt, future::LocalBoxFuture};
use slotweir_events::{Format, TABLE_HEADING};
use tokio::net::unix::pipe;

use crate::{
    Failure,
    delivery::{Ended, Feed, Sink},
    disk::is_same_file,
};

/// Linux's `PIPE_BUF`. A pipe takes a write of this size whole or not at all, so its reader gets
/// no half line when the process ends while blocked.
const ATOMIC_WRITE: usize = 4096;

pub enum PipeSink {
    /// Open for good. `owed` goes out before the next batch: the table's heading, or the end of a
    /// line that an error cut short.
    Open { file: File, owed: Bytes },
    /// Opened anew for each reader.
    Fifo(PathBuf),
}

impl PipeSink {
    pub fn stdout(format: Format) -> io::Result<Self> {
        let heading = if format == Format::Table { TABLE_HEADING } else { "" };
        Ok(Self::Open { file: stdout()?, owed: heading.into() })
    }

    pub fn special_file(path: &Path, found: &Metadata) -> io::Result<Self> {
        if is_same_file(found, &stdout()?.metadata()?) {
            Self::stdout(Format::Json)
        } else if found.file_type().is_fifo() {
            Ok(Self::Fifo(path.to_owned()))
        } else {
            Ok(Self::Open { file: File::options().append(true).open(path)?, owed: Bytes::new() })
        }
    }

    async fn run(&mut self, feed: &Feed<'_>) -> Ended {
        match self {
            Self::Open { file, owed } => copy(feed, file, owed).await.map_err(fail_if_closed),
            Self::Fifo(path) => {
                let fifo = pipe::OpenOptions::new().open_sender(&path);
                let fifo = fifo.and_then(pipe::Sender::into_nonblocking_fd);
                let fifo =
                    fifo.with_context(|| format!("no reader has {} open", path.display()))?;
                copy(feed, &fifo.into(), &mut Bytes::new()).await
            }
        }
    }
}

impl Sink for PipeSink {
    fn deliver<'a>(&'a mut self, feed: &'a Feed<'a>) -> LocalBoxFuture<'a, Ended> {
        self.run(feed).boxed_local()
    }
}

/// Unlike a FIFO, what is open for good gets no second reader.
fn fail_if_closed(error: anyhow::Error) -> anyhow::Error {
    match error.downcast_ref().map(io::Error::kind) {
        Some(ErrorKind::BrokenPipe | ErrorKind::ConnectionReset) => Failure::ClosedPipe.into(),
        _ => error,
    }
}

/// A descriptor of our own, so that a blocked write holds no lock that others need.
fn stdout() -> io::Result<File> {
    io::stdout().as_fd().try_clone_to_owned().map(File::from)
}

async fn copy(feed: &Feed<'_>, file: &File, owed: &mut Bytes) -> Ended {
    feed.connected();
    loop {
        let parcel = feed.next().await?;
        write_lines(file, owed).await.context("cannot write")?;
        let lines = parcel.batch.payloads();
        let mut rest = lines.clone();
        if let Err(error) = write_lines(file, &mut rest).await {
            if lines[..lines.len() - rest.len()].last().is_some_and(|byte| *byte != b'\n') {
                *owed = rest.slice(..first_line_length(&rest));
            }
            return Err(error).context("cannot write");
        }
        feed.acknowledge(parcel.number);
    }
}

/// Leaves in `lines` what was not written.
async fn write_lines(mut file: &File, lines: &mut Bytes) -> io::Result<()> {
    while !lines.is_empty() {
        let last_break = lines[..lines.len().min(ATOMIC_WRITE)].iter().rposition(|b| *b == b'\n');
        let length = last_break.map_or_else(|| first_line_length(lines), |at| at + 1);
        match file.write(&lines[..length]) {
            Ok(0) => return Err(ErrorKind::WriteZero.into()),
            Ok(written) => lines.advance(written),
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) if error.kind() == ErrorKind::WouldBlock => {
                pipe::Sender::from_file_unchecked(file.try_clone()?)?.writable().await?;
            }
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

fn first_line_length(lines: &[u8]) -> usize {
    lines.iter().position(|byte| *byte == b'\n').map_or(lines.len(), |at| at + 1)
}
