//! JSON lines appended to a regular file. A batch is written at once, and acknowledged by the
//! next sync, which runs beside the writes.

use std::{
    fs::{self, File, TryLockError},
    io::{self, Write},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, bail, ensure};
use futures_util::{FutureExt, future::LocalBoxFuture};
use tokio::{sync::watch, task, time::sleep};

use super::torn_line;
use crate::{
    delivery::{Ended, Feed, Sink},
    disk::{create_durably, is_same_file},
};

/// Between syncs, so that a steady trickle does not keep the disk flushing.
const SYNC_PAUSE: Duration = Duration::from_millis(20);

pub struct FileSink {
    path: PathBuf,
    /// Opened at start to find faults early. Later attempts open the path again.
    opened: Option<LockedFile>,
}

/// Locked, since mending the tail is safe only with no other writer.
struct LockedFile(Arc<File>);

impl LockedFile {
    fn open(path: &Path) -> anyhow::Result<Self> {
        let file = create_durably(path, File::options().read(true).append(true))?;
        // Any other error means a file system without locks, which is no reason to refuse it.
        if let Err(TryLockError::WouldBlock) = file.try_lock() {
            bail!("another sink or process is writing to it");
        }
        let file = Self(Arc::new(file));
        torn_line::mend(&file.0)?;
        Ok(file)
    }
}

impl Drop for LockedFile {
    fn drop(&mut self) {
        // A sync that is still running keeps the descriptor open.
        let _ = self.0.unlock();
    }
}

impl FileSink {
    pub fn open(path: &Path) -> anyhow::Result<Self> {
        Ok(Self { path: path.to_owned(), opened: Some(LockedFile::open(path)?) })
    }

    async fn run(&mut self, feed: &Feed<'_>) -> Ended {
        let locked = self.opened.take().map_or_else(|| LockedFile::open(&self.path), Ok)?;
        let file = &locked.0;
        feed.connected();
        let (written, mut to_sync) = watch::channel(None);
        let write = async {
            loop {
                let parcel = feed.next().await?;
                append(file, parcel.batch.payloads())?;
                written.send_replace(Some(parcel.number));
                task::yield_now().await;
            }
        };
        // A failed sync may have dropped pages, and the next would not say so. It ends the attempt
        // with nothing more acknowledged, which is why one under way is always awaited.
        let mut write = std::pin::pin!(write);
        let mut write_error: Option<Ended> = None;
        loop {
            if write_error.is_none() {
                tokio::select! {
                    ended = &mut write => write_error = Some(ended),
                    _ = to_sync.changed() => {}
                }
            }
            let is_moved = !is_at(file, &self.path)?;
            let is_last = is_moved || write_error.is_some();
            let through = *to_sync.borrow_and_update();
            let mut commit = std::pin::pin!(commit(file, through, feed));
            if is_last {
                commit.await?;
                return write_error.unwrap_or_else(|| bail!("it was moved, and will be made anew"));
            }
            tokio::select! {
                committed = &mut commit => committed?,
                ended = &mut write => {
                    write_error = Some(ended);
                    commit.await?;
                }
            }
        }
    }
}

impl Sink for FileSink {
    fn deliver<'a>(&'a mut self, feed: &'a Feed<'a>) -> LocalBoxFuture<'a, Ended> {
        async { self.run(feed).await.with_context(|| format!("writing {}", self.path.display())) }
            .boxed_local()
    }
}

async fn commit(file: &Arc<File>, through: Option<u64>, feed: &Feed<'_>) -> anyhow::Result<()> {
    let Some(number) = through else { return Ok(()) };
    let synced = Arc::clone(file);
    task::spawn_blocking(move || synced.sync_data()).await??;
    ensure!(file.metadata()?.nlink() > 0, "it was deleted, and will be made anew");
    feed.acknowledge(number);
    sleep(SYNC_PAUSE).await;
    Ok(())
}

/// All the lines or, as on a full disk, none.
fn append(mut file: &File, lines: &[u8]) -> io::Result<()> {
    let length_before = file.metadata()?.len();
    // If the cut fails too, the next attempt mends the tail.
    file.write_all(lines).inspect_err(|_| drop(file.set_len(length_before)))
}

/// False once the file was rotated or deleted.
fn is_at(file: &File, path: &Path) -> io::Result<bool> {
    let open = file.metadata()?;
    Ok(fs::metadata(path).is_ok_and(|found| is_same_file(&found, &open)))
}
