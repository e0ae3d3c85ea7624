//! A cursor over a DAG-CBOR array, which is what every node and every list in one is.

use minicbor::{Decoder, data::Type, decode};

use super::sections::{CID_PREFIX, Digest, Section};
use crate::{Fault, ReadError};

pub type Result<T> = std::result::Result<T, ReadError>;

pub const TRANSACTION: u64 = 0;
pub const ENTRY: u64 = 1;
pub const BLOCK: u64 = 2;
pub const DATA_FRAME: u64 = 6;

const LINK_TAG: u64 = 42;

#[derive(Clone)]
pub struct Node<'a> {
    /// Over all the bytes up to the node's end, so that offsets are the caller's own.
    decoder: Decoder<'a>,
    items_left: u64,
}

impl<'a> Node<'a> {
    /// Gives its kind too.
    #[inline]
    pub fn open(bytes: &'a [u8], section: Section) -> Result<(u64, Self)> {
        let mut decoder = Decoder::new(&bytes[..section.end]);
        decoder.set_position(section.start);
        let mut node = Self { decoder, items_left: 1 }.enter()?;
        Ok((node.number()?, node))
    }

    #[cold]
    pub fn error(&self, fault: Fault) -> ReadError {
        ReadError { fault, offset: self.decoder.position().min(self.decoder.input().len()) }
    }

    pub fn is_empty(&self) -> bool {
        self.items_left == 0
    }

    pub fn number(&mut self) -> Result<u64> {
        self.item("a number", Decoder::u64)
    }

    /// A checksum is written as signed or as unsigned, so both wrap to the same 64 bits.
    pub fn signed(&mut self) -> Result<i64> {
        self.item("a number", Decoder::int).map(|number| i128::from(number) as i64)
    }

    pub fn bytes(&mut self) -> Result<&'a [u8]> {
        self.item("a byte string", Decoder::bytes)
    }

    pub fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        self.bytes()?.try_into().map_err(|_| self.error(Fault::Expected("a hash of 32 bytes")))
    }

    pub fn link(&mut self) -> Result<Digest> {
        let (tag, cid) = self.item("a link", |decoder| Ok((decoder.tag()?, decoder.bytes()?)))?;
        let digest = cid.strip_prefix(&[0]).and_then(|cid| cid.strip_prefix(&CID_PREFIX));
        let digest =
            digest.filter(|_| tag.as_u64() == LINK_TAG).and_then(|bytes| bytes.try_into().ok());
        digest.ok_or_else(|| self.error(Fault::Expected("a link")))
    }

    pub fn skip(&mut self) -> Result<()> {
        self.item("a CBOR item", Decoder::skip)
    }

    /// The next item, which is an array, to be read apart from this one.
    pub fn list(&mut self) -> Result<Self> {
        let list = self.enter()?;
        self.skip().map(|()| list)
    }

    /// An optional item is null or, at the end of its array, left out.
    pub fn optional<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<Option<T>> {
        if self.is_empty() {
            Ok(None)
        } else if matches!(self.decoder.datatype(), Ok(Type::Null)) {
            self.item("null", Decoder::null).map(|()| None)
        } else {
            read(self).map(Some)
        }
    }

    #[inline]
    fn enter(&self) -> Result<Self> {
        let mut inner = self.clone();
        let length = inner.item("an array", Decoder::array)?;
        inner.items_left = length.ok_or_else(|| self.error(Fault::Expected("an array")))?;
        Ok(inner)
    }

    #[inline(always)]
    fn item<T>(
        &mut self,
        what: &'static str,
        read: impl FnOnce(&mut Decoder<'a>) -> std::result::Result<T, decode::Error>,
    ) -> Result<T> {
        let left = self.items_left.checked_sub(1);
        self.items_left = left.ok_or_else(|| self.error(Fault::Expected(what)))?;
        read(&mut self.decoder).map_err(|_| self.error(Fault::Expected(what)))
    }
}
