//! A cursor over one protobuf message. It is `Copy`, so a copy is a bookmark to come back to.

use std::ops::Range;

use crate::{Fault, Key, ReadError, Signature, decimal};

pub type Result<T> = std::result::Result<T, ReadError>;

const VARINT: u8 = 0;
const FIXED_64: u8 = 1;
const DELIMITED: u8 = 2;
const FIXED_32: u8 = 5;

/// The one byte that opens a field with a number below 16.
#[derive(Clone, Copy)]
pub struct Tag(u8);

pub const fn varint(number: u8) -> Tag {
    Tag(number << 3 | VARINT)
}

pub const fn double(number: u8) -> Tag {
    Tag(number << 3 | FIXED_64)
}

pub const fn delimited(number: u8) -> Tag {
    Tag(number << 3 | DELIMITED)
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Message<'a> {
    /// The frame from its first byte to this message's last, so that offsets are the frame's own.
    frame: &'a [u8],
    at: usize,
}

#[derive(Debug, Clone, Copy)]
pub struct Field<'a> {
    pub number: u64,
    wire_type: u8,
    /// The number itself, or the length of the content.
    value: u64,
    /// Where the tag is.
    start: usize,
    content: Message<'a>,
}

impl<'a> Message<'a> {
    pub fn new(frame: &'a [u8]) -> Self {
        Self { frame, at: 0 }
    }

    #[cold]
    pub fn error(self, fault: impl Into<Fault>) -> ReadError {
        ReadError { fault: fault.into(), offset: self.at }
    }

    /// Places a fault from other code at the cursor.
    #[inline(always)]
    pub fn locate<T>(self, result: std::result::Result<T, impl Into<Fault>>) -> Result<T> {
        result.map_err(|fault| self.error(fault))
    }

    #[inline(always)]
    pub fn require<T>(self, found: Option<T>, name: &'static str) -> Result<T> {
        found.ok_or_else(|| self.error(Fault::Missing(name)))
    }

    #[inline(always)]
    pub fn each(mut self, mut visit: impl FnMut(Field<'a>) -> Result<()>) -> Result<()> {
        while self.at < self.frame.len() {
            visit(self.field()?)?;
        }
        Ok(())
    }

    /// The same as [`each`](Self::each), and quicker for fields that come in the `usual` order, as
    /// encoders write them. Inlining makes of `visit` a copy for each tag, with its `match` decided.
    #[inline(always)]
    pub fn each_usually<const N: usize>(
        mut self,
        usual: [Tag; N],
        mut visit: impl FnMut(Field<'a>) -> Result<()>,
    ) -> Result<()> {
        macro_rules! runs {
            ($($place:literal)*) => {
                const { assert!(N <= [$($place),*].len()) };
                $(if let Some(&Tag(tag)) = usual.get($place) {
                    while self.frame.get(self.at) == Some(&tag) {
                        self.at += 1;
                        visit(self.field_after(self.at - 1, tag.into())?)?;
                    }
                })*
            };
        }
        runs!(0 1 2 3 4 5 6 7 8);
        self.each(visit)
    }

    /// Visits the occurrences of one field.
    #[inline(always)]
    pub fn each_of(
        self,
        number: u64,
        mut visit: impl FnMut(Field<'a>) -> Result<()>,
    ) -> Result<()> {
        self.each(|field| if field.number == number { visit(field) } else { Ok(()) })
    }

    /// The value of an integer field, which is left out when it is zero.
    #[inline]
    pub fn integer(self, number: u64) -> Result<u64> {
        let mut found = 0;
        self.each_of(number, |field| field.integer().map(|value| found = value))?;
        Ok(found)
    }

    /// Grows a bookmark to span every occurrence of a repeated field that has been met.
    #[inline(always)]
    pub fn extend_over(&mut self, field: Field<'a>) {
        if self.frame.is_empty() {
            self.at = field.start;
        }
        self.frame = field.content.frame;
    }

    #[inline(always)]
    fn field(&mut self) -> Result<Field<'a>> {
        let start = self.at;
        let tag = self.varint()?;
        self.field_after(start, tag)
    }

    #[inline(always)]
    fn field_after(&mut self, start: usize, tag: u64) -> Result<Field<'a>> {
        let (number, wire_type) = (tag >> 3, tag as u8 & 7);
        let (value, length) = match wire_type {
            DELIMITED => self.varint().map(|length| (length, length))?,
            VARINT => (self.varint()?, 0),
            FIXED_64 => (0, 8),
            FIXED_32 => (0, 4),
            _ => return Err(self.error(Fault::Expected("a protobuf field"))),
        };
        if length > (self.frame.len() - self.at) as u64 {
            return Err(self.error(Fault::Truncated));
        }
        let content = Self { frame: &self.frame[..self.at + length as usize], at: self.at };
        self.at = content.frame.len();
        Ok(Field { number, wire_type, value, start, content })
    }

    #[inline(always)]
    fn varint(&mut self) -> Result<u64> {
        match self.frame.get(self.at..) {
            Some(&[low @ ..0x80, ..]) => {
                self.at += 1;
                Ok(low.into())
            }
            Some(&[low, high @ ..0x80, ..]) => {
                self.at += 2;
                Ok(u64::from(low & 0x7f) | u64::from(high) << 7)
            }
            _ => {
                let (value, length) = self.long_varint()?;
                self.at += length;
                Ok(value)
            }
        }
    }

    /// Takes `self` by value, so that the caller's cursor can stay in registers.
    fn long_varint(self) -> Result<(u64, usize)> {
        let mut value = 0;
        for (place, &byte) in self.frame[self.at..].iter().enumerate() {
            if place == 9 && byte > 1 {
                return Err(self.error(Fault::OutOfRange("a varint")));
            }
            value |= u64::from(byte & 0x7f) << (7 * place);
            if byte < 0x80 {
                return Ok((value, place + 1));
            }
        }
        Err(self.error(Fault::Truncated))
    }
}

impl<'a> Field<'a> {
    #[inline(always)]
    pub fn integer<T: TryFrom<u64>>(self) -> Result<T> {
        if self.wire_type != VARINT {
            return Err(self.content.error(Fault::Expected("a varint field")));
        }
        self.value.try_into().map_err(|_| self.content.error(Fault::OutOfRange("a number")))
    }

    #[inline(always)]
    pub fn flag(self) -> Result<bool> {
        self.integer().map(|value: u64| value != 0)
    }

    /// One occurrence of a repeated integer field, packed or not.
    #[inline]
    pub fn integers(self, mut visit: impl FnMut(u64) -> Result<()>) -> Result<()> {
        if self.wire_type == VARINT {
            return visit(self.value);
        }
        let mut packed = self.message()?;
        while packed.at < packed.frame.len() {
            visit(packed.varint()?)?;
        }
        Ok(())
    }

    #[inline(always)]
    pub fn message(self) -> Result<Message<'a>> {
        if self.wire_type != DELIMITED {
            return Err(self.content.error(Fault::Expected("a length-delimited field")));
        }
        Ok(self.content)
    }

    /// Protobuf would merge a second occurrence into the first. No server splits a message, and
    /// keeping either half would be wrong, so that is refused.
    #[inline(always)]
    pub fn bookmark(self, place: &mut Option<Message<'a>>) -> Result<()> {
        match place.replace(self.message()?) {
            None => Ok(()),
            Some(_) => Err(self.content.error(Fault::Expected("a message in one piece"))),
        }
    }

    #[inline(always)]
    pub fn range(self) -> Result<Range<usize>> {
        self.message().map(|content| content.at..content.frame.len())
    }

    #[inline(always)]
    pub fn bytes(self) -> Result<&'a [u8]> {
        self.message().map(|content| &content.frame[content.at..])
    }

    #[inline(always)]
    pub fn key(self) -> Result<&'a Key> {
        let key = bytemuck::try_from_bytes(self.bytes()?);
        key.map_err(|_| self.content.error(Fault::Expected("a key of 32 bytes")))
    }

    #[inline(always)]
    pub fn signature(self) -> Result<Signature> {
        let bytes = self.bytes()?.try_into().map(Signature);
        bytes.map_err(|_| self.content.error(Fault::Expected("a signature of 64 bytes")))
    }

    pub fn base58_key(self) -> Result<Key> {
        self.content.locate(Key::from_base58(self.bytes()?))
    }

    /// A whole number that is written as text, as token amounts are.
    #[inline(always)]
    pub fn decimal(self) -> Result<u64> {
        let value = decimal::ending(self.content.frame, self.range()?.len());
        value.ok_or_else(|| self.content.error(Fault::Expected("a whole number below 2^64")))
    }
}
