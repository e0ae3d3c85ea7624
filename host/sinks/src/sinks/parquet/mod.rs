//! A folder of Parquet files for each kind of event. A file is of no use without its footer, so
//! events are acknowledged only when theirs is in place. Until then the spool holds them.

mod columns;

use std::{
    fs::{self, File},
    io::Write,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::Context;
use arrow_array::RecordBatch;
use bytesize::ByteSize;
use futures_util::{FutureExt, future::LocalBoxFuture};
use parquet::{
    arrow::ArrowWriter,
    basic::{Compression, ZstdLevel},
    file::properties::WriterProperties,
};
use slotweir_chain::Slot;
use slotweir_events::{Message, Shape};
use tokio::time::Instant;
use xxhash_rust::xxh3::Xxh3;

use self::columns::{Column, finish_all};
use super::tables::{self, Turn};
use crate::{
    delivery::{Ended, Feed, Sink},
    disk::create_durably,
};

/// A stream has an event for every slot, so such a silence means that someone waits for the files.
const SILENCE: Duration = Duration::from_secs(2);
/// Of events as they come. The files are about a quarter of that.
const MAX_FLUSH_BYTES: usize = 128 << 20;
const ROWS_ENCODED_AT_ONCE: usize = 4096;

#[derive(Debug, Clone)]
pub struct ParquetConfig {
    pub folder: PathBuf,
    pub flush: Duration,
}

impl ParquetConfig {
    pub const DEFAULT_FLUSH: Duration = Duration::from_mins(1);
    /// Without a spool, this bounds the size of the files.
    pub const DEFAULT_QUEUE: ByteSize = ByteSize::mib(128);
}

pub struct ParquetSink {
    config: ParquetConfig,
    shapes: Vec<Shape>,
}

/// One file in the making, in memory.
struct Draft {
    columns: Vec<Column>,
    rows: usize,
    writer: ArrowWriter<Vec<u8>>,
    slots: (Slot, Slot),
    /// Of its rows. It ends the name, so a retry replaces its own file and never another.
    hash: Xxh3,
}

impl Sink for ParquetSink {
    fn deliver<'a>(&'a mut self, feed: &'a Feed<'a>) -> LocalBoxFuture<'a, Ended> {
        self.run(feed).boxed_local()
    }
}

impl ParquetSink {
    pub fn open(config: &ParquetConfig) -> anyhow::Result<Self> {
        fs::create_dir_all(&config.folder)
            .with_context(|| format!("cannot make {}", config.folder.display()))?;
        let mut shapes = Shape::all();
        shapes.sort_by_key(Turn::of);
        Ok(Self { config: config.clone(), shapes })
    }

    async fn run(&self, feed: &Feed<'_>) -> Ended {
        feed.connected();
        loop {
            let (drafts, last) = self.gather(feed).await?;
            for (shape, draft) in self.shapes.iter().zip(drafts) {
                let folder = self.config.folder.join(tables::name(shape));
                let published = draft.map_or(Ok(()), |draft| draft.publish(&folder));
                published.with_context(|| format!("cannot write to {}", folder.display()))?;
            }
            feed.acknowledge(last);
        }
    }

    /// A draft for each shape that has rows, and the number of the last batch among them.
    async fn gather(&self, feed: &Feed<'_>) -> anyhow::Result<(Vec<Option<Draft>>, u64)> {
        let mut drafts = Vec::from_iter(self.shapes.iter().map(|_| None));
        let (mut parcel, mut size) = (feed.next().await?, 0);
        let opened = Instant::now();
        loop {
            for message in parcel.batch.messages() {
                let at = tables::position(&self.shapes, &message)?;
                let draft = match &mut drafts[at] {
                    Some(draft) => draft,
                    none => none.insert(Draft::new(&self.shapes[at])?),
                };
                draft.push(&message)?;
            }
            size += parcel.batch.size();
            let time_left = self.config.flush.saturating_sub(opened.elapsed());
            if !time_left.is_zero()
                && size < MAX_FLUSH_BYTES
                && let Some(next) = feed.next_by(Instant::now() + time_left.min(SILENCE)).await?
            {
                parcel = next;
            } else {
                return Ok((drafts, parcel.number));
            }
        }
    }
}

impl Draft {
    fn new(shape: &Shape) -> anyhow::Result<Self> {
        // A transaction comes once for each of its programs. Here the first row, without that, is all.
        let own = shape.columns.iter().filter(|column| column.name != Shape::PROGRAM_COLUMN);
        let columns = own.map(|column| Column::new(&column.name, &column.sql_type));
        let mut columns = columns.collect::<anyhow::Result<Vec<_>>>()?;
        let properties =
            WriterProperties::builder().set_compression(Compression::ZSTD(ZstdLevel::default()));
        let schema = RecordBatch::from(finish_all(&mut columns)).schema();
        let writer = ArrowWriter::try_new(Vec::new(), schema, Some(properties.build()))?;
        Ok(Self { columns, rows: 0, writer, slots: (Slot::MAX, 0), hash: Xxh3::new() })
    }

    fn push(&mut self, message: &Message<'_>) -> anyhow::Result<()> {
        let mut row = message.payload;
        let pushed = self.columns.iter_mut().try_for_each(|column| column.push(&mut row));
        pushed.context("an event does not fit its table")?;
        self.slots = (self.slots.0.min(message.slot), self.slots.1.max(message.slot));
        self.hash.update(message.payload);
        self.rows += 1;
        if self.rows.is_multiple_of(ROWS_ENCODED_AT_ONCE) { self.encode() } else { Ok(()) }
    }

    fn encode(&mut self) -> anyhow::Result<()> {
        Ok(self.writer.write(&finish_all(&mut self.columns).into())?)
    }

    fn publish(mut self, folder: &Path) -> anyhow::Result<()> {
        self.encode()?;
        let name = format!("{:012}-{:012}-{:016x}", self.slots.0, self.slots.1, self.hash.digest());
        // Readers of a folder pass over hidden files.
        let (hidden, bytes) = (folder.join(format!(".{name}")), self.writer.into_inner()?);
        let mut file = create_durably(&hidden, File::options().write(true).truncate(true))?;
        let written = file.write_all(&bytes).and_then(|()| file.sync_all());
        written.inspect_err(|_| drop(fs::remove_file(&hidden)))?;
        fs::rename(hidden, folder.join(name + ".parquet"))?;
        Ok(File::open(folder)?.sync_all()?)
    }
}
