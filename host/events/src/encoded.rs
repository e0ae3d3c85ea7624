//! A batch of encoded events, flat, so that sinks share it and spools store it as it is.

use bytes::Bytes;
use prost::encoding::decode_varint;
use slotweir_chain::Slot;

use crate::{Format, Kind, Kinds};

/// Cheap to clone.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Encoded {
    /// For each event, little-endian: kind (1), payload length (4), slot (8), fingerprint (16),
    /// protocol length (1), protocol.
    index: Bytes,
    payloads: Bytes,
    count: usize,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Message<'a> {
    pub kind: Kind,
    /// Letters, digits, `-` and `_`. Empty if no plugin made the event. For a
    /// [`Kind::ProgramTransaction`], the program.
    pub protocol: &'a str,
    pub slot: Slot,
    /// A hash of the id, the slot and the content. Equal fingerprints mean a repeat.
    pub fingerprint: u128,
    /// In the text formats it ends with a line break.
    pub payload: &'a [u8],
}

impl<'a> Message<'a> {
    /// The signature or address that its id begins with. The stream's own state has neither.
    pub fn key(&self, format: Format) -> &'a [u8] {
        // Every format writes the id first, after the kind.
        let mut rest = self.payload;
        let varints = match format {
            _ if Kinds::RAW.contains(self.kind) => 6,
            Format::Protobuf => 4,
            Format::RowBinary => 1,
            _ => {
                rest = rest.splitn(8, |byte| *byte == b'"').last().unwrap_or_default();
                0
            }
        };
        (0..varints).for_each(|_| drop(decode_varint(&mut rest)));
        rest.split(|byte| *byte == b':').next().unwrap_or_default()
    }
}

#[derive(Debug, thiserror::Error)]
#[error("the index of an event batch does not fit its payloads")]
pub struct Malformed;

impl Encoded {
    /// The reverse of [`index`](Self::index) and [`payloads`](Self::payloads).
    pub fn from_parts(index: Bytes, payloads: Bytes) -> Result<Self, Malformed> {
        let mut messages = Messages { index: &index, payloads: &payloads };
        let count = messages.by_ref().count();
        if !messages.index.is_empty() || !messages.payloads.is_empty() {
            return Err(Malformed);
        }
        Ok(Self { index, payloads, count })
    }

    pub fn index(&self) -> &Bytes {
        &self.index
    }

    /// All payloads, one after another. `slice_ref` gives one of them without a copy.
    pub fn payloads(&self) -> &Bytes {
        &self.payloads
    }

    pub fn len(&self) -> usize {
        self.count
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// Bytes held.
    pub fn size(&self) -> usize {
        self.index.len() + self.payloads.len()
    }

    pub fn messages(&self) -> impl Iterator<Item = Message<'_>> {
        Messages { index: &self.index, payloads: &self.payloads }
    }

    pub fn filter(&self, keep: impl FnMut(&Message<'_>) -> bool) -> Self {
        let mut kept = Builder::default();
        for message in self.messages().filter(keep) {
            kept.push(message.kind, message.protocol, message.slot, |out| {
                out.extend_from_slice(message.payload);
                message.fingerprint
            });
        }
        kept.take()
    }
}

struct Messages<'a> {
    index: &'a [u8],
    payloads: &'a [u8],
}

impl<'a> Iterator for Messages<'a> {
    type Item = Message<'a>;

    fn next(&mut self) -> Option<Message<'a>> {
        let (&kind, rest) = self.index.split_first()?;
        let (&length, rest) = rest.split_first_chunk()?;
        let (&slot, rest) = rest.split_first_chunk()?;
        let (&fingerprint, rest) = rest.split_first_chunk()?;
        let (&protocol_length, rest) = rest.split_first()?;
        let (protocol, rest) = rest.split_at_checked(protocol_length.into())?;
        let message = Message {
            kind: Kind::from_number(kind)?,
            protocol: str::from_utf8(protocol).ok()?,
            slot: Slot::from_le_bytes(slot),
            fingerprint: u128::from_le_bytes(fingerprint),
            payload: self.payloads.split_off(..u32::from_le_bytes(length) as usize)?,
        };
        self.index = rest;
        Some(message)
    }
}

#[derive(Default)]
pub(crate) struct Builder {
    index: Vec<u8>,
    pub payloads: Vec<u8>,
    pub count: usize,
}

impl Builder {
    /// `write` appends the payload and returns its fingerprint.
    #[inline]
    pub fn push(
        &mut self,
        kind: Kind,
        protocol: &str,
        slot: Slot,
        write: impl FnOnce(&mut Vec<u8>) -> u128,
    ) {
        let start = self.payloads.len();
        let fingerprint = write(&mut self.payloads);
        self.index.push(kind as u8);
        self.index.extend(((self.payloads.len() - start) as u32).to_le_bytes());
        self.index.extend(slot.to_le_bytes());
        self.index.extend(fingerprint.to_le_bytes());
        self.index.push(protocol.len() as u8);
        self.index.extend_from_slice(protocol.as_bytes());
        self.count += 1;
    }

    /// Copies into buffers of the exact size, since queues count what they hold by length.
    pub fn take(&mut self) -> Encoded {
        let [index, payloads] = [&mut self.index, &mut self.payloads].map(|buffer| {
            let bytes = Bytes::copy_from_slice(buffer);
            buffer.clear();
            bytes
        });
        Encoded { index, payloads, count: std::mem::take(&mut self.count) }
    }
}
