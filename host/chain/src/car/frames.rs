//! Data frames: a payload that may be split over several nodes, and may be compressed.

use std::hash::Hasher;

use crc::{CRC_64_GO_ISO, Crc, Table};
use zstd::zstd_safe::{DCtx, get_frame_content_size};

use super::{
    Links,
    node::{DATA_FRAME, Node, Result},
};
use crate::Fault;

static CRC: Crc<u64, Table<16>> = Crc::<u64, Table<16>>::new(&CRC_64_GO_ISO);

const ZSTD_MAGIC: [u8; 4] = [0x28, 0xb5, 0x2f, 0xfd];
/// A transaction's metadata is a few kilobytes, and a few megabytes where logs were not limited.
const MAX_PAYLOAD_BYTES: usize = 64 << 20;
const USUAL_PAYLOAD_BYTES: usize = 1 << 20;
const MAX_FRAMES: usize = 1 << 16;

struct Frame<'a> {
    checksum: Option<i64>,
    total: Option<u64>,
    data: &'a [u8],
    next: Option<Node<'a>>,
}

impl<'a> Frame<'a> {
    /// `node` has been read as far as its kind.
    fn read(mut node: Node<'a>) -> Result<Self> {
        let checksum = node.optional(Node::signed)?;
        node.skip()?;
        let (total, data) = (node.optional(Node::number)?, node.bytes()?);
        let next = node.optional(Node::list)?.filter(|next| !next.is_empty());
        Ok(Self { checksum, total, data, next })
    }
}

/// The payload whose first frame is `node`. It is borrowed unless it has to be joined.
pub fn join<'a>(links: Links<'a>, mut node: Node<'a>, joined: &'a mut Vec<u8>) -> Result<&'a [u8]> {
    if node.number()? != DATA_FRAME {
        return Err(node.error(Fault::Expected("a data frame")));
    }
    let Frame { checksum, total, mut data, next } = Frame::read(node.clone())?;
    let mut frames = 1;
    if let Some(next) = next {
        joined.clear();
        joined.extend_from_slice(data);
        let mut lists = vec![next];
        while let Some(mut list) = lists.pop() {
            let frame = Frame::read(links.follow(&mut list, DATA_FRAME)?.1)?;
            joined.extend_from_slice(frame.data);
            frames += 1;
            if frames > MAX_FRAMES || joined.len() > MAX_PAYLOAD_BYTES {
                return Err(node.error(Fault::OutOfRange("the size of a split payload")));
            }
            lists.extend(Some(list).filter(|rest| !rest.is_empty()));
            lists.extend(frame.next);
        }
        data = joined;
    }
    if total.is_some_and(|total| total > frames as u64) {
        return Err(node.error(Fault::Missing("a frame of a split payload")));
    }
    match checksum.map(i64::cast_unsigned) {
        Some(sum) if sum != CRC.checksum(data) && sum != older_checksum(data) => {
            Err(node.error(Fault::Damaged("a data frame")))
        }
        _ => Ok(data),
    }
}

fn older_checksum(data: &[u8]) -> u64 {
    let mut hasher = fnv::FnvHasher::default();
    hasher.write(data);
    hasher.finish()
}

/// One context and one buffer for all payloads, as making either costs more than a vote does.
#[derive(Default)]
pub struct Decompressor {
    context: DCtx<'static>,
    plain: Vec<u8>,
}

impl Decompressor {
    /// Early metadata is not compressed. Neither of its encodings can start like zstd.
    pub fn plain<'a>(&'a mut self, payload: &'a [u8]) -> std::result::Result<&'a [u8], Fault> {
        if !payload.starts_with(&ZSTD_MAGIC) {
            return Ok(payload);
        }
        // The archive's frames seldom state their size.
        let stated = get_frame_content_size(payload).ok().flatten();
        let stated = stated.map(|size| size.min(MAX_PAYLOAD_BYTES as u64) as usize);
        for room in [stated.unwrap_or(USUAL_PAYLOAD_BYTES), MAX_PAYLOAD_BYTES] {
            self.plain.clear();
            self.plain.reserve_exact(room);
            if self.context.decompress(&mut self.plain, payload).is_ok() {
                return Ok(&self.plain);
            }
        }
        Err(Fault::Expected("zstd metadata of at most 64 MiB"))
    }
}
