//! A bounded log on disk of the batches that a sink has not acknowledged: a folder of segment
//! files, each named for the number of its first batch and deleted once all of it is delivered.
//!
//! No library fits. `yaque` neither syncs nor checksums its items. `queue-file` does both, but is
//! one ring behind a handle that stays on one thread, so a draining sink would wait on every sync
//! of what is spilled behind it, and no space returns to the disk segment by segment.

mod reader;
mod recovery;
mod segment;

use std::{
    collections::VecDeque,
    fs::{self, File},
    io,
    ops::Range,
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
};

use slotweir_events::{Encoded, Format};

pub use self::reader::Reader;
use self::segment::{HEADER_LENGTH, Header, record_length};
use crate::disk::{create_durably, entries, or_absent};

const EXTENSION: &str = "spool";
const LARGEST_SEGMENT: u64 = 16 << 20;

/// A batch with its place in the queue.
#[derive(Debug, Clone)]
pub struct Parcel {
    pub number: u64,
    /// The last token offered before this batch's own.
    pub token_before: u64,
    pub token: u64,
    pub batch: Encoded,
}

/// What a spool holds, all of it synced.
#[derive(Debug, Clone)]
pub struct Holdings {
    /// The batch numbers in each segment.
    pub segments: Vec<Range<u64>>,
    pub first_undelivered: u64,
    pub bytes: u64,
}

#[derive(Debug, Clone, Copy)]
pub struct Place {
    segment: u64,
    number: u64,
}

impl Holdings {
    pub fn end(&self) -> u64 {
        self.segments.last().map_or(0, |numbers| numbers.end)
    }

    /// Numbers are missing where an operator gave up a damaged segment.
    pub fn first_from(&self, number: u64) -> Option<Place> {
        let numbers = self.segments.iter().find(|numbers| numbers.end > number)?;
        Some(Place { segment: numbers.start, number: number.max(numbers.start) })
    }
}

#[derive(Debug, thiserror::Error)]
pub enum SpoolError {
    #[error("cannot use the spool at {}: {cause}", path.display())]
    Io { path: PathBuf, cause: io::Error },
    #[error(
        "the spool file {} is damaged at byte {offset}: delete it to go on without its events, \
         and backfill the slots that the sink then lacks",
        path.display()
    )]
    Damaged { path: PathBuf, offset: u64 },
    #[error(
        "the spool file {} has version {version}, and this build reads version {}: deliver it \
         with the build that wrote it, or delete it to give up its events",
        path.display(), segment::VERSION
    )]
    Version { path: PathBuf, version: u64 },
    #[error(
        "the spool file {} holds undelivered events in {}, which is not this sink's format now: \
         run once as before to deliver them, or delete its folder to give them up",
        path.display(), recovery::format_name(*format)
    )]
    Format { path: PathBuf, format: u64 },
}

fn at(path: &Path) -> impl FnOnce(io::Error) -> SpoolError {
    move |cause| SpoolError::Io { path: path.to_owned(), cause }
}

/// The writing end. It touches the disk only once it is given something to hold.
pub struct Spool {
    folder: PathBuf,
    format: Format,
    limit: u64,
    /// None is empty.
    segments: VecDeque<Segment>,
}

struct Segment {
    path: PathBuf,
    numbers: Range<u64>,
    header: Header,
    /// Held while the segment takes appends.
    file: Option<File>,
}

impl Spool {
    /// Checks all that an earlier run left, and cuts off what its crash tore.
    pub fn open(folder: PathBuf, format: Format, limit: u64) -> Result<Self, SpoolError> {
        let files = segment_files(&folder)?.into_iter();
        let found =
            files.filter_map(|(first, path)| recovery::recover(path, first, format).transpose());
        Ok(Self { segments: found.collect::<Result<_, _>>()?, folder, format, limit })
    }

    pub fn reader(&self) -> Reader {
        Reader::new(self.folder.clone(), self.holdings().end())
    }

    pub fn holdings(&self) -> Holdings {
        Holdings {
            segments: self.segments.iter().map(|segment| segment.numbers.clone()).collect(),
            first_undelivered: self
                .segments
                .front()
                .map_or(0, |first| first.header.first_undelivered),
            bytes: self.segments.iter().map(|segment| segment.header.synced_length).sum(),
        }
    }

    /// Lets go of the batches before this number.
    pub fn release(&mut self, first_undelivered: u64) -> Result<(), SpoolError> {
        while let Some(Segment { path, numbers, header, .. }) = self.segments.front_mut() {
            if numbers.end > first_undelivered {
                if header.first_undelivered < first_undelivered {
                    // Not synced: losing it only repeats events.
                    header.first_undelivered = first_undelivered;
                    let file = File::options().write(true).open(&path);
                    file.and_then(|file| header.write(&file)).map_err(at(path))?;
                }
                break;
            }
            or_absent(fs::remove_file(&path)).map_err(at(path))?;
            self.segments.pop_front();
        }
        Ok(())
    }

    /// Writes and syncs the first of these consecutive batches, and says how many: none if the
    /// spool is at its limit. An empty spool takes one of any size.
    pub fn append(&mut self, parcels: &[Parcel]) -> Result<usize, SpoolError> {
        let Some(first) = parcels.first().map(|parcel| parcel.number) else { return Ok(0) };
        // Room comes back a segment at a time, so a small spool has small ones.
        let full_length = (self.limit / 8).min(LARGEST_SEGMENT);
        let open_length = self.segments.back().and_then(|last| {
            let length = last.header.synced_length;
            (last.file.is_some() && last.numbers.end == first && length < full_length)
                .then_some(length)
        });
        let taken = self.holdings().bytes + open_length.map_or(HEADER_LENGTH, |_| 0);
        let mut records = Vec::new();
        let mut count = 0;
        for parcel in parcels {
            let length = records.len() as u64;
            let fits = taken + length + record_length(parcel) <= self.limit;
            let is_segment_full = count > 0 && open_length.unwrap_or(0) + length >= full_length;
            if is_segment_full || !(fits || count == 0 && self.segments.is_empty()) {
                break;
            }
            segment::push_record(&mut records, parcel);
            count += 1;
        }
        match self.segments.back_mut() {
            _ if count == 0 => {}
            Some(last) if open_length.is_some() => last.append(&records, count)?,
            _ => self.start_segment(first, &records, count)?,
        }
        Ok(count as usize)
    }

    fn start_segment(&mut self, first: u64, records: &[u8], count: u64) -> Result<(), SpoolError> {
        let path = segment_path(&self.folder, first);
        let header = Header {
            format: self.format as u64,
            synced_length: HEADER_LENGTH,
            first_undelivered: first,
        };
        let file = create(&path, &header).map_err(at(&path));
        let started = file.and_then(|file| {
            let mut segment =
                Segment { path: path.clone(), numbers: first..first, header, file: Some(file) };
            segment.append(records, count).map(|()| segment)
        });
        let segment = started.inspect_err(|_| drop(fs::remove_file(&path)))?;
        if let Some(last) = self.segments.back_mut() {
            last.file = None;
        }
        self.segments.push_back(segment);
        Ok(())
    }
}

impl Segment {
    fn append(&mut self, records: &[u8], count: u64) -> Result<(), SpoolError> {
        let file = self.file.as_ref().expect("only an open segment is appended to");
        let start = self.header.synced_length;
        if let Err(cause) = file.write_all_at(records, start).and_then(|()| file.sync_data()) {
            // If this fails too, the next append overwrites the remains, or recovery cuts them off.
            let _ = file.set_len(start);
            return Err(at(&self.path)(cause));
        }
        self.header.synced_length += records.len() as u64;
        self.numbers.end += count;
        self.header.write(file).map_err(at(&self.path))
    }
}

/// The header is synced before any record, so that no crash leaves records behind a torn one.
fn create(path: &Path, header: &Header) -> io::Result<File> {
    let file = create_durably(path, File::options().write(true).truncate(true))?;
    header.write(&file)?;
    file.sync_data()?;
    Ok(file)
}

fn segment_path(folder: &Path, first: u64) -> PathBuf {
    folder.join(format!("{first:020}.{EXTENSION}"))
}

/// Each with the number of its first batch, in order.
pub fn segment_files(folder: &Path) -> Result<Vec<(u64, PathBuf)>, SpoolError> {
    let numbered = |path: PathBuf| {
        let first = path.file_stem()?.to_str()?.parse().ok()?;
        (path == segment_path(folder, first)).then_some((first, path))
    };
    let mut files: Vec<_> =
        entries(folder).map_err(at(folder))?.into_iter().filter_map(numbered).collect();
    files.sort();
    Ok(files)
}
