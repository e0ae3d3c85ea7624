//! The four Parquet files of one slot range, from drafts to their places.

use std::{
    collections::VecDeque,
    fs::{self, File},
    io::BufWriter,
    ops::Range,
    path::{Path, PathBuf},
    thread::{self, JoinHandle},
};

use anyhow::anyhow;
use arrow_array::RecordBatch;
use parquet::{
    arrow::{
        ArrowWriter,
        arrow_writer::{
            ArrowColumnChunk, ArrowColumnWriter, ArrowRowGroupWriterFactory, compute_leaves,
        },
    },
    basic::{Compression, ZstdLevel},
    errors::Result,
    file::{
        properties::{EnabledStatistics, WriterProperties},
        writer::SerializedFileWriter,
    },
};
use slotweir_chain::Slot;

use super::{
    folder::Folder,
    seams::Seams,
    tables::{self, Rows, TABLES},
};

/// Blocks gather into row groups of this size, over all four tables.
const GROUP_BYTES: usize = 16 << 20;
/// Each holds its rows and their encoding, so this bounds the memory on any number of cores.
const MAX_GROUPS_AT_ONCE: usize = 4;

pub struct Files {
    tables: Vec<Table>,
    gathered: Vec<Rows>,
    gathered_bytes: usize,
    /// Oldest first. Each gives the chunks of one row group of each table.
    encoding: VecDeque<JoinHandle<Result<Vec<Vec<ArrowColumnChunk>>>>>,
    groups_at_once: usize,
}

struct Table {
    draft: PathBuf,
    file: SerializedFileWriter<BufWriter<File>>,
    factory: ArrowRowGroupWriterFactory,
    groups: usize,
}

impl Files {
    pub fn create(drafts: &Path, workers: usize) -> anyhow::Result<Self> {
        let properties = WriterProperties::builder()
            .set_compression(Compression::ZSTD(ZstdLevel::default()))
            .set_statistics_enabled(EnabledStatistics::Chunk)
            // A page is held as eight bytes a value until it is full.
            .set_data_page_size_limit(256 << 10)
            .build();
        let table = |(name, rows): (&str, RecordBatch)| {
            let draft = drafts.join(name);
            let file = BufWriter::new(File::create(&draft)?);
            let writer = ArrowWriter::try_new(file, rows.schema(), Some(properties.clone()))?;
            let (file, factory) = writer.into_serialized_writer()?;
            anyhow::Ok(Table { draft, file, factory, groups: 0 })
        };
        Ok(Self {
            tables: TABLES
                .into_iter()
                .zip(tables::of_any_block())
                .map(table)
                .collect::<anyhow::Result<_>>()?,
            gathered: Vec::new(),
            gathered_bytes: 0,
            encoding: VecDeque::new(),
            groups_at_once: workers.min(MAX_GROUPS_AT_ONCE),
        })
    }

    pub fn push(&mut self, rows: Rows) -> anyhow::Result<()> {
        self.gathered_bytes += rows.iter().map(RecordBatch::get_array_memory_size).sum::<usize>();
        self.gathered.push(rows);
        if self.gathered_bytes >= GROUP_BYTES { self.start_group() } else { Ok(()) }
    }

    /// A crash between two renames leaves files that the next run removes.
    pub fn publish(
        mut self,
        folder: &Folder,
        slots: &Range<Slot>,
        seams: Seams,
    ) -> anyhow::Result<()> {
        self.start_group()?;
        self.append_groups(0)?;
        let mut drafts = Vec::new();
        for Table { draft, mut file, .. } in self.tables {
            file.append_key_value_metadata(seams.to_footer());
            file.into_inner()?.into_inner().map_err(|error| error.into_error())?.sync_all()?;
            drafts.push(draft);
        }
        for (draft, table) in drafts.into_iter().zip(TABLES) {
            fs::rename(draft, folder.file(table, slots))?;
        }
        TABLES.into_iter().try_for_each(|table| Ok(File::open(folder.0.join(table))?.sync_all()?))
    }

    fn start_group(&mut self) -> anyhow::Result<()> {
        self.append_groups(self.groups_at_once - 1)?;
        let blocks = std::mem::take(&mut self.gathered);
        self.gathered_bytes = 0;
        let mut writers = Vec::new();
        for (at, table) in self.tables.iter_mut().enumerate() {
            let has_rows = blocks.iter().any(|rows| rows[at].num_rows() > 0);
            writers.push(if has_rows {
                table.factory.create_column_writers(table.groups)?
            } else {
                Vec::new()
            });
            table.groups += usize::from(has_rows);
        }
        let work = move || {
            let table = |(at, writers)| {
                let batches = blocks.iter().map(|rows: &Rows| -> &RecordBatch { &rows[at] });
                encode(&Vec::from_iter(batches.filter(|batch| batch.num_rows() > 0)), writers)
            };
            writers.into_iter().enumerate().map(table).collect()
        };
        self.encoding.push_back(thread::Builder::new().spawn(work)?);
        Ok(())
    }

    /// Waits until no more than `left` are being encoded.
    fn append_groups(&mut self, left: usize) -> anyhow::Result<()> {
        while self.encoding.len() > left
            && let Some(oldest) = self.encoding.pop_front()
        {
            let groups = oldest.join().map_err(|_| anyhow!("a thread died"))??;
            for (table, chunks) in
                self.tables.iter_mut().zip(groups).filter(|(_, chunks)| !chunks.is_empty())
            {
                let mut group = table.file.next_row_group()?;
                chunks.into_iter().try_for_each(|chunk| chunk.append_to_row_group(&mut group))?;
                group.close()?;
            }
        }
        Ok(())
    }
}

/// One column at a time, since a writer holds many times its values until it is closed.
fn encode(
    batches: &[&RecordBatch],
    writers: Vec<ArrowColumnWriter>,
) -> Result<Vec<ArrowColumnChunk>> {
    let (mut unused, mut chunks) = (writers.into_iter(), Vec::new());
    let fields = batches.first().map(|batch| batch.schema_ref().fields());
    for (at, field) in fields.into_iter().flatten().enumerate() {
        let mut writers = Vec::new();
        for batch in batches {
            let leaves = compute_leaves(field, batch.column(at))?;
            writers.extend(unused.by_ref().take(leaves.len() - writers.len()));
            leaves.iter().zip(&mut writers).try_for_each(|(leaf, writer)| writer.write(leaf))?;
        }
        for writer in writers {
            chunks.push(writer.close()?);
        }
    }
    Ok(chunks)
}
