//! Epochs that the user has on disk. They are only ever read, and need no index: slots are in
//! order, so a search by halves finds any of them in a few reads.

use std::{
    fs::{self, File},
    io::{self, Read, Seek, SeekFrom},
    ops::Range,
    path::PathBuf,
};

use anyhow::{Context, ensure};
use bytes::{Bytes, BytesMut};
use futures_util::{StreamExt, stream};
use slotweir_chain::{
    ReadError, SLOTS_IN_EPOCH, Slot,
    car::{self, Boundary, MAX_SLOT_BYTES},
};
use tokio::{sync::mpsc, task};

use crate::{
    Block,
    block::{Absent, Blocks},
};

const READ_BYTES: usize = 4 << 20;
const PROBE_BYTES: u64 = 256 << 10;
const BLOCKS_AHEAD: usize = 4;

#[derive(Clone)]
pub struct Local(pub PathBuf);

/// Reads a file's slots in order.
struct Slots {
    file: File,
    /// Read, and not yet given out.
    buffer: BytesMut,
    /// Where in the file the buffer starts.
    offset: u64,
}

impl Local {
    /// `slots` lie within an epoch.
    pub fn blocks(&self, slots: Range<Slot>) -> anyhow::Result<Blocks<'static>> {
        let (file, name) = self.open(slots.start)?;
        let (sender, mut receiver) = mpsc::channel(BLOCKS_AHEAD);
        task::spawn_blocking(move || {
            let read = || {
                let mut reader = Slots::near(file, slots.start)?;
                let mut last = None;
                while let Some((slot, bytes)) = reader.next()? {
                    let is_heard = !slots.contains(&slot)
                        || sender.blocking_send(Ok(Block::archived(slot, bytes))).is_ok();
                    if slot >= slots.end - 1 || !is_heard {
                        return anyhow::Ok(());
                    }
                    last = Some(slot);
                }
                let after = last.map(|slot| format!(" after slot {slot}")).unwrap_or_default();
                Err(Absent(format!("it ends{after}, at byte {}", reader.offset)).into())
            };
            // Nobody may be listening any more.
            let _ = read().context(name).map_err(|error| sender.blocking_send(Err(error)));
        });
        Ok(stream::poll_fn(move |context| receiver.poll_recv(context)).boxed())
    }

    pub fn bytes_of(&self, slots: Range<Slot>) -> anyhow::Result<u64> {
        let offset_of = |slot| {
            let mut reader = Slots::near(self.open(slots.start)?.0, slot)?;
            let mut offset = reader.offset;
            while reader.next()?.is_some_and(|(found, _)| found < slot) {
                offset = reader.offset;
            }
            anyhow::Ok(offset)
        };
        let bytes = task::block_in_place(|| {
            anyhow::Ok(offset_of(slots.end)?.saturating_sub(offset_of(slots.start)?))
        })?;
        ensure!(bytes > 0, Absent("it has none of the slots".to_owned()));
        Ok(bytes)
    }

    pub async fn first_slot(&self) -> Option<Slot> {
        let epochs = fs::read_dir(&self.0).ok()?.filter_map(|entry| {
            let name = entry.ok()?.file_name().into_string().ok()?;
            name.trim_start_matches("epoch-").trim_end_matches(".car").parse::<u32>().ok()
        });
        let start = u64::from(epochs.min()?) * SLOTS_IN_EPOCH;
        Some(self.blocks(start..start + SLOTS_IN_EPOCH).ok()?.next().await?.ok()?.slot)
    }

    /// In the folder itself, or laid out as on the server.
    fn open(&self, slot: Slot) -> anyhow::Result<(File, String)> {
        let epoch = slot / SLOTS_IN_EPOCH;
        let name = format!("epoch-{epoch}.car");
        for folder in [self.0.clone(), self.0.join(epoch.to_string())] {
            match File::open(folder.join(&name)) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                opened => return Ok((opened.with_context(|| name.clone())?, name)),
            }
        }
        Err(Absent(format!("it has no {name}")).into())
    }
}

impl Slots {
    /// Stands at the start of `slot`, or of one a little before it.
    fn near(mut file: File, slot: Slot) -> anyhow::Result<Self> {
        let mut low = car::header_length(&read_at(&mut file, 0, PROBE_BYTES)?)? as u64;
        let mut high = file.metadata()?.len();
        while low + PROBE_BYTES < high {
            let middle = low.midpoint(high);
            match first_block_after(&mut file, middle)? {
                Some((found, end)) if found < slot => low = end,
                _ => high = middle,
            }
        }
        file.seek(SeekFrom::Start(low))?;
        Ok(Self { file, buffer: BytesMut::new(), offset: low })
    }

    /// `None` at the end of the file, wherever that falls: only a block's parent link proves a skip.
    fn next(&mut self) -> anyhow::Result<Option<(Slot, Bytes)>> {
        let mut at = 0;
        loop {
            let in_file = |error: ReadError| ReadError {
                offset: self.offset as usize + error.offset,
                ..error
            };
            match car::next_boundary(&self.buffer, at).map_err(in_file)? {
                Boundary::SlotEnd { slot, end } => {
                    self.offset += end as u64;
                    return Ok(Some((slot, self.buffer.split_to(end).freeze())));
                }
                Boundary::Beyond { resume_at } => at = resume_at,
            }
            let filled = self.buffer.len();
            ensure!(
                filled <= MAX_SLOT_BYTES,
                "the slot at byte {} is larger than {} MiB",
                self.offset,
                MAX_SLOT_BYTES >> 20
            );
            self.buffer.resize(filled + READ_BYTES, 0);
            let count = self.file.read(&mut self.buffer[filled..])?;
            self.buffer.truncate(filled + count);
            if count == 0 {
                return Ok(None);
            }
        }
    }
}

/// Its slot, and where it ends.
fn first_block_after(file: &mut File, offset: u64) -> io::Result<Option<(Slot, u64)>> {
    let mut length = PROBE_BYTES;
    loop {
        let bytes = read_at(file, offset, length)?;
        let found = car::find_block(&bytes).map(|(slot, end)| (slot, offset + end as u64));
        if found.is_some() || (bytes.len() as u64) < length || bytes.len() >= MAX_SLOT_BYTES {
            return Ok(found);
        }
        length *= 4;
    }
}

fn read_at(file: &mut File, offset: u64, length: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(length as usize);
    file.seek(SeekFrom::Start(offset))?;
    file.take(length).read_to_end(&mut bytes).map(|_| bytes)
}
