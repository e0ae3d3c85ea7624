//! One file of a spool. All integers are little-endian and 8 bytes long.
//!
//! | Part | Layout |
//! |---|---|
//! | Header | magic, version, checksum of the rest, format, synced length, first undelivered number |
//! | Record | checksum of the rest, number, token before, token, two lengths, index, payloads |
//!
//! The header is rewritten in place, which needs no free space. Its synced length tells a write
//! that a crash tore, which lies beyond it, from damage, which lies within.

use std::{fs::File, io, os::unix::fs::FileExt};

use bytes::{Buf, BufMut, Bytes};
use slotweir_events::Encoded;
use xxhash_rust::xxh3::xxh3_64;

use super::Parcel;

const MAGIC: u64 = u64::from_le_bytes(*b"slotweir");
pub const VERSION: u64 = 1;
pub const HEADER_LENGTH: u64 = 48;
const RECORD_HEAD_LENGTH: u64 = 48;

#[derive(Debug, Clone, Copy)]
pub struct Header {
    pub format: u64,
    pub synced_length: u64,
    pub first_undelivered: u64,
}

pub enum BadHeader {
    Damaged,
    Version(u64),
}

impl Header {
    pub fn write(&self, file: &File) -> io::Result<()> {
        let mut bytes = [MAGIC, VERSION].map(u64::to_le_bytes).concat();
        let fields = [self.format, self.synced_length, self.first_undelivered];
        push_checked(&mut bytes, &fields, &[]);
        file.write_all_at(&bytes, 0)
    }

    pub fn read(file: &File) -> io::Result<Result<Self, BadHeader>> {
        let Some(mut bytes) = read_at(file, 0, HEADER_LENGTH)? else {
            return Ok(Err(BadHeader::Damaged));
        };
        Ok(match [(); 3].map(|()| bytes.get_u64_le()) {
            [MAGIC, VERSION, checksum] if checksum == xxh3_64(&bytes) => {
                let [format, synced_length, first_undelivered] =
                    [(); 3].map(|()| bytes.get_u64_le());
                Ok(Self { format, synced_length, first_undelivered })
            }
            [MAGIC, version, _] if version != VERSION => Err(BadHeader::Version(version)),
            _ => Err(BadHeader::Damaged),
        })
    }
}

pub fn record_length(parcel: &Parcel) -> u64 {
    RECORD_HEAD_LENGTH + parcel.batch.size() as u64
}

pub fn push_record(out: &mut Vec<u8>, parcel: &Parcel) {
    let Parcel { number, token_before, token, ref batch } = *parcel;
    let (index, payloads) = (batch.index(), batch.payloads());
    let fields = [number, token_before, token, index.len() as u64, payloads.len() as u64];
    push_checked(out, &fields, &[index, payloads]);
}

/// `None` unless a whole, sound record of that number starts at the offset.
pub fn read_record(file: &File, offset: u64, number: u64) -> io::Result<Option<Parcel>> {
    let Some(mut head) = read_at(file, offset, RECORD_HEAD_LENGTH)? else { return Ok(None) };
    let [checksum, found, token_before, token, index_length, payloads_length] =
        [(); 6].map(|()| head.get_u64_le());
    let length = RECORD_HEAD_LENGTH.saturating_add(index_length).saturating_add(payloads_length);
    // A damaged length must not size a buffer.
    if found != number || offset.saturating_add(length) > file.metadata()?.len() {
        return Ok(None);
    }
    let record = read_at(file, offset, length)?.filter(|record| xxh3_64(&record[8..]) == checksum);
    Ok(record.and_then(|record| {
        let mut payloads = record.slice(RECORD_HEAD_LENGTH as usize..);
        let index = payloads.split_to(index_length as usize);
        let batch = Encoded::from_parts(index, payloads).ok()?;
        Some(Parcel { number, token_before, token, batch })
    }))
}

fn push_checked(out: &mut Vec<u8>, fields: &[u64], parts: &[&[u8]]) {
    out.put_u64_le(0);
    let start = out.len();
    fields.iter().for_each(|field| out.put_u64_le(*field));
    parts.iter().for_each(|part| out.put_slice(part));
    let checksum = xxh3_64(&out[start..]);
    out[start - 8..start].copy_from_slice(&checksum.to_le_bytes());
}

/// `None` if the file ends first.
fn read_at(file: &File, offset: u64, length: u64) -> io::Result<Option<Bytes>> {
    let mut bytes = vec![0; length as usize];
    match file.read_exact_at(&mut bytes, offset) {
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Ok(None),
        result => result.map(|()| Some(bytes.into())),
    }
}
