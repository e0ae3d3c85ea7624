//! Writes blocks as CAR files and slot-range indexes.

use std::{
    borrow::Borrow,
    collections::HashMap,
    fs::{self, File},
    io::{BufWriter, Write},
    path::Path,
    sync::Arc,
};

use prost::Message;
use sha2::{Digest, Sha256};

use super::bincode;
use crate::{
    Bank, Entry,
    bank::{Body, parse_key},
};

const SLOTS_IN_EPOCH: u64 = 432_000;
/// The link of a block that has no rewards. It leads to no node.
const NO_REWARDS: [u8; 4] = [0x01, 0x55, 0, 0];

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Metadata {
    Protobuf,
    Bincode { optional_fields: usize, has_owners: bool },
    Empty,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Checksum {
    None,
    Crc,
    Fnv,
    /// In nodes whose own hashes are right.
    Wrong,
}

/// What differs between the epochs of the real archive.
#[derive(Debug, Clone, Copy)]
pub struct Style {
    pub metadata: Metadata,
    pub is_compressed: bool,
    pub checksum: Checksum,
    /// A longer payload is split.
    pub frame_bytes: usize,
    /// The seconds by which block times are off.
    pub time_error: i64,
}

impl Default for Style {
    fn default() -> Self {
        Self {
            metadata: Metadata::Protobuf,
            is_compressed: true,
            checksum: Checksum::None,
            frame_bytes: 1 << 20,
            time_error: 0,
        }
    }
}

/// A transaction's signed bytes and its metadata.
type Payloads = Arc<[Vec<u8>; 2]>;

pub struct CarWriter {
    /// Flips a bit in about one node in ten, before the node is hashed.
    pub tampers: Option<fastrand::Rng>,
    style: Style,
    out: Vec<u8>,
    compressor: zstd::bulk::Compressor<'static>,
    /// By the entry's address, which stays its own while it is held here.
    payloads: HashMap<usize, (Arc<Entry>, Payloads)>,
}

/// Writes `E/epoch-E.car` and `E/epoch-E-slot-ranges.raw` for each epoch that has a bank.
pub fn write_epochs(folder: &Path, banks: &[impl Borrow<Bank>], style: Style) {
    let mut writer = CarWriter::new(style);
    let epoch_of = |bank: &Bank| bank.slot / SLOTS_IN_EPOCH;
    for banks in banks.chunk_by(|a, b| epoch_of(a.borrow()) == epoch_of(b.borrow())) {
        let epoch = epoch_of(banks[0].borrow());
        let folder = folder.join(epoch.to_string());
        fs::create_dir_all(&folder).unwrap();
        let mut car =
            BufWriter::new(File::create(folder.join(format!("epoch-{epoch}.car"))).unwrap());
        car.write_all(&CarWriter::header()).unwrap();
        let (mut index, mut offset) =
            (vec![0; 12 * SLOTS_IN_EPOCH as usize], CarWriter::header().len());
        for bank in banks.iter().map(Borrow::borrow) {
            let (sections, at) = (writer.slot(bank), 12 * (bank.slot % SLOTS_IN_EPOCH) as usize);
            index[at..at + 8].copy_from_slice(&(offset as u64).to_le_bytes());
            index[at + 8..at + 12].copy_from_slice(&(sections.len() as u32).to_le_bytes());
            car.write_all(&sections).unwrap();
            offset += sections.len();
        }
        writer.node(array([number(4), number(epoch), array([])]));
        car.write_all(&std::mem::take(&mut writer.out)).unwrap();
        car.flush().unwrap();
        fs::write(folder.join(format!("epoch-{epoch}-slot-ranges.raw")), index).unwrap();
    }
}

impl CarWriter {
    pub fn new(style: Style) -> Self {
        // As in the real files, frames have a checksum of their own and do not state their size.
        let mut compressor = zstd::bulk::Compressor::new(3).unwrap();
        compressor.include_checksum(true).unwrap();
        compressor.include_contentsize(false).unwrap();
        Self { tampers: None, style, out: Vec::new(), compressor, payloads: HashMap::new() }
    }

    pub fn header() -> Vec<u8> {
        let header = [&b"\xa2eroots"[..], &array([link(&NO_REWARDS)]), b"gversion\x01"].concat();
        [vec![header.len() as u8], header].concat()
    }

    /// The sections of one slot.
    pub fn slot(&mut self, bank: &Bank) -> Vec<u8> {
        let mut entries = Vec::new();
        for (first, batch) in (0..).step_by(3).zip(bank.entries.chunks(3)) {
            let links = (first..)
                .zip(batch)
                .map(|(index, entry)| self.transaction(entry, bank.slot, index));
            let links = array(links.collect::<Vec<_>>());
            entries.push(self.node(array([
                number(1),
                number(1),
                bytes(&Sha256::digest(&links)),
                links,
            ])));
        }
        let hash = parse_key(&bank.hash).unwrap().0;
        entries.push(self.node(array([number(1), number(12_500), bytes(&hash), array([])])));
        let shredding = array(Vec::from_iter(
            (0..entries.len() as u64).map(|at| array([number(at), signed(-1)])),
        ));
        let time = bank.time.map_or(0, |time| time + self.style.time_error);
        let header =
            array([number(bank.parent), signed(time), bank.height.map_or_else(null, number)]);
        self.node(array([
            number(2),
            number(bank.slot),
            shredding,
            array(entries),
            header,
            link(&NO_REWARDS),
        ]));
        std::mem::take(&mut self.out)
    }

    fn transaction(&mut self, entry: &Arc<Entry>, slot: u64, index: u64) -> Vec<u8> {
        let address = Arc::as_ptr(entry).addr();
        if !self.payloads.contains_key(&address) {
            let payloads = Arc::new([wire(entry), self.metadata(entry)]);
            self.payloads.insert(address, (Arc::clone(entry), payloads));
        }
        let payloads = Arc::clone(&self.payloads[&address].1);
        let [wire, metadata] = payloads.each_ref().map(|payload| self.frames(payload));
        self.node(array([number(0), wire, metadata, number(slot), number(index)]))
    }

    fn metadata(&mut self, entry: &Entry) -> Vec<u8> {
        let meta = entry.info(0, usize::MAX).meta.unwrap();
        let plain = match self.style.metadata {
            Metadata::Protobuf => meta.encode_to_vec(),
            Metadata::Bincode { optional_fields, has_owners } => {
                bincode::metadata(&meta, optional_fields, has_owners)
            }
            Metadata::Empty => return Vec::new(),
        };
        if self.style.is_compressed { self.compressor.compress(&plain).unwrap() } else { plain }
    }

    /// Gives the first frame. It links to five more, the last of those to the next five, and so on.
    fn frames(&mut self, payload: &[u8]) -> Vec<u8> {
        let crc = || crc::Crc::<u64>::new(&crc::CRC_64_GO_ISO).checksum(payload);
        let fnv = |hash: u64, byte: &u8| (hash ^ u64::from(*byte)).wrapping_mul(0x100_0000_01b3);
        let checksum = match self.style.checksum {
            Checksum::None => null(),
            Checksum::Crc => signed(crc().cast_signed()),
            Checksum::Fnv => number(payload.iter().fold(0xcbf2_9ce4_8422_2325, fnv)),
            Checksum::Wrong => number(crc() ^ 1),
        };
        let parts = Vec::from_iter(payload.chunks(self.style.frame_bytes));
        if parts.len() <= 1 {
            return array([number(6), checksum, null(), null(), bytes(payload)]);
        }
        let frame = |index: usize, next: Vec<Vec<u8>>| {
            let (index_item, total) = (number(index as u64), number(parts.len() as u64));
            array([
                number(6),
                checksum.clone(),
                index_item,
                total,
                bytes(parts[index]),
                array(next),
            ])
        };
        let mut next = Vec::new();
        for group in Vec::from_iter(1..parts.len()).chunks(5).rev() {
            let mut links = Vec::from_iter(
                group.iter().rev().map(|&index| self.node(frame(index, std::mem::take(&mut next)))),
            );
            links.reverse();
            next = links;
        }
        frame(0, next)
    }

    /// Writes a section, and gives the link to it.
    fn node(&mut self, mut node: Vec<u8>) -> Vec<u8> {
        if let Some(rng) = &mut self.tampers
            && rng.u8(..10) == 0
        {
            let at = rng.usize(..node.len());
            node[at] ^= 1 << rng.u8(..8);
        }
        let cid = [&[0x01, 0x71, 0x12, 0x20], &Sha256::digest(&node)[..]].concat();
        prost::encoding::encode_varint((cid.len() + node.len()) as u64, &mut self.out);
        self.out.extend_from_slice(&cid);
        self.out.extend_from_slice(&node);
        link(&cid)
    }
}

fn wire(entry: &Entry) -> Vec<u8> {
    match &entry.body {
        Body::Simulated(transaction) => transaction.to_wire(),
        Body::Recorded { json, .. } => {
            let saved: serde_json::Value = serde_json::from_str(json).unwrap();
            base64_simd::STANDARD.decode_to_vec(saved["transaction"][0].as_str().unwrap()).unwrap()
        }
    }
}

/// The start of a CBOR item, in its shortest form.
fn head(major_type: u8, value: u64) -> Vec<u8> {
    let (mark, length) = match value {
        0..24 => (value as u8, 0),
        24..0x100 => (24, 1),
        0x100..0x1_0000 => (25, 2),
        0x1_0000..0x1_0000_0000 => (26, 4),
        _ => (27, 8),
    };
    [&[major_type << 5 | mark], &value.to_be_bytes()[8 - length..]].concat()
}

fn number(value: u64) -> Vec<u8> {
    head(0, value)
}

fn signed(value: i64) -> Vec<u8> {
    if value < 0 { head(1, !value as u64) } else { number(value as u64) }
}

fn null() -> Vec<u8> {
    vec![0xf6]
}

fn bytes(content: &[u8]) -> Vec<u8> {
    [&head(2, content.len() as u64), content].concat()
}

fn array(items: impl AsRef<[Vec<u8>]>) -> Vec<u8> {
    [head(4, items.as_ref().len() as u64), items.as_ref().concat()].concat()
}

fn link(cid: &[u8]) -> Vec<u8> {
    [head(6, 42), bytes(&[&[0], cid].concat())].concat()
}
