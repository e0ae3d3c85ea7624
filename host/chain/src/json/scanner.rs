//! A cursor over JSON text. It is `Copy`, so a copy is a bookmark to come back to.

use std::{borrow::Cow, ops::Range};

use slotweir_base58::KnownKeys;

use super::skip;
use crate::{Fault, Key, ReadError};

pub type Result<T> = std::result::Result<T, ReadError>;

#[derive(Debug, Clone, Copy)]
pub struct Scanner<'a> {
    pub text: &'a [u8],
    pub at: usize,
}

impl<'a> Scanner<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        Self { text, at: 0 }
    }

    #[cold]
    pub fn error(self, fault: impl Into<Fault>) -> ReadError {
        ReadError { fault: fault.into(), offset: self.at }
    }

    /// Places a fault from other code at the cursor.
    #[inline]
    pub fn locate<T>(&self, result: std::result::Result<T, impl Into<Fault>>) -> Result<T> {
        result.map_err(|fault| self.error(fault))
    }

    #[cold]
    fn expected(self, what: &'static str) -> ReadError {
        self.error(if self.at < self.text.len() { Fault::Expected(what) } else { Fault::Truncated })
    }

    /// The next byte that is not white space.
    #[inline(always)]
    pub fn peek(&mut self) -> Option<u8> {
        loop {
            match *self.text.get(self.at)? {
                byte @ b'!'.. => return Some(byte),
                b' ' | b'\n' | b'\r' | b'\t' => self.at += 1,
                byte => return Some(byte),
            }
        }
    }

    #[inline(always)]
    fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == Some(byte);
        self.at += usize::from(found);
        found
    }

    #[inline(always)]
    fn expect(&mut self, byte: u8, what: &'static str) -> Result<()> {
        if self.eat(byte) { Ok(()) } else { Err(self.expected(what)) }
    }

    /// Takes a `null`, if that is what comes next.
    #[inline(always)]
    pub fn null(&mut self) -> bool {
        let found = self.peek() == Some(b'n') && self.text[self.at..].starts_with(b"null");
        self.at += 4 * usize::from(found);
        found
    }

    #[inline]
    pub fn nullable<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<Option<T>> {
        if self.null() { Ok(None) } else { read(self).map(Some) }
    }

    /// Calls `member` with each name. It must consume the value.
    #[inline(always)]
    pub fn object(
        &mut self,
        mut member: impl FnMut(&mut Self, &'a [u8]) -> Result<()>,
    ) -> Result<()> {
        self.expect(b'{', "an object")?;
        self.sequence(b'}', "`,` or `}`", |json| {
            let name = json.name()?;
            member(json, name)
        })
    }

    /// Calls `item` with each position. It must consume the value. `null` counts as empty.
    #[inline(always)]
    pub fn array(&mut self, mut item: impl FnMut(&mut Self, usize) -> Result<()>) -> Result<()> {
        if self.null() {
            return Ok(());
        }
        self.expect(b'[', "an array")?;
        let mut count = 0;
        self.sequence(b']', "`,` or `]`", |json| {
            count += 1;
            item(json, count - 1)
        })
    }

    #[inline(always)]
    fn sequence(
        &mut self,
        close: u8,
        separators: &'static str,
        mut element: impl FnMut(&mut Self) -> Result<()>,
    ) -> Result<()> {
        if self.eat(close) {
            return Ok(());
        }
        loop {
            element(self)?;
            if !self.eat(b',') {
                return self.expect(close, separators);
            }
        }
    }

    #[inline(always)]
    fn name(&mut self) -> Result<&'a [u8]> {
        let name = self.raw_string()?.0;
        self.expect(b':', "`:`")?;
        Ok(&self.text[name])
    }

    /// The name of the first member, if an object with one comes next.
    pub fn first_name(mut self) -> Option<&'a [u8]> {
        self.eat(b'{').then(|| self.name().ok())?
    }

    /// Looks ahead, from a member's value, for a later member of the same object.
    pub fn later_member(mut self, wanted: &[u8]) -> Result<Option<Self>> {
        loop {
            self.skip()?;
            if !self.eat(b',') {
                return Ok(None);
            }
            if self.name()? == wanted {
                return Ok(Some(self));
            }
        }
    }

    /// The value of a member of the object that comes next. Nothing after it is looked at.
    pub fn member(mut self, wanted: &[u8]) -> Option<Self> {
        if !self.eat(b'{') {
            return None;
        }
        if self.name().ok()? == wanted { Some(self) } else { self.later_member(wanted).ok()? }
    }

    /// What lies between the quotes, and whether it has escapes.
    #[inline(always)]
    pub fn raw_string(&mut self) -> Result<(Range<usize>, bool)> {
        self.expect(b'"', "a string")?;
        let (start, mut escaped) = (self.at, false);
        loop {
            let Some(length) = self.text.get(self.at..).and_then(skip::string_stop) else {
                self.at = self.text.len();
                return Err(self.error(Fault::Truncated));
            };
            self.at += length + 1;
            if self.text[self.at - 1] == b'"' {
                return Ok((start..self.at - 1, escaped));
            }
            (self.at, escaped) = (self.at + 1, true);
        }
    }

    #[inline]
    pub fn string(&mut self) -> Result<Cow<'a, [u8]>> {
        match self.raw_string()? {
            (range, false) => Ok(Cow::Borrowed(&self.text[range])),
            (range, true) => self.unescape(range).map(Cow::Owned),
        }
    }

    #[cold]
    pub fn unescape(&self, range: Range<usize>) -> Result<Vec<u8>> {
        let quoted = &self.text[range.start - 1..=range.end];
        let text = serde_json::from_slice::<String>(quoted);
        text.map(String::into_bytes).map_err(|_| self.error(Fault::Expected("a valid string")))
    }

    #[inline]
    pub fn key(&mut self) -> Result<Key> {
        let text = self.raw_string()?.0;
        self.locate(Key::from_base58(&self.text[text]))
    }

    #[inline(always)]
    pub fn known_key<'k>(&mut self, known: &'k mut KnownKeys) -> Result<&'k Key> {
        let text = self.raw_string()?.0;
        self.locate(Key::known(&self.text[text], known))
    }

    /// A whole number that is not negative, bare or in quotes as token amounts are.
    #[inline(always)]
    pub fn integer<T: TryFrom<u64>>(&mut self) -> Result<T> {
        let quoted = self.eat(b'"');
        let (start, mut value) = (self.at, Some(0_u64));
        while let Some(digit @ b'0'..=b'9') = self.text.get(self.at) {
            value =
                value.and_then(|value| value.checked_mul(10)?.checked_add((digit - b'0').into()));
            self.at += 1;
        }
        if self.at == start || matches!(self.text.get(self.at), Some(b'.' | b'e' | b'E')) {
            return Err(self.expected("a whole number"));
        }
        if quoted {
            self.expect(b'"', "a whole number")?;
        }
        self.locate(
            value.and_then(|value| value.try_into().ok()).ok_or(Fault::OutOfRange("a number")),
        )
    }

    pub fn signed(&mut self) -> Result<i64> {
        if self.eat(b'-') { self.integer().map(i64::wrapping_neg) } else { self.integer() }
    }

    pub fn boolean(&mut self) -> Result<bool> {
        match self.raw()? {
            b"true" => Ok(true),
            b"false" => Ok(false),
            _ => Err(self.expected("true or false")),
        }
    }

    pub fn byte_array(&mut self, out: &mut Vec<u8>) -> Result<()> {
        self.array(|json, _| json.integer().map(|byte| out.push(byte)))
    }

    /// Appends the bytes of a `["…", "base64"]` pair.
    pub fn base64_pair(&mut self, out: &mut Vec<u8>) -> Result<()> {
        self.expect(b'[', "data and its encoding")?;
        let text = self.string()?;
        self.expect(b',', "data and its encoding")?;
        if *self.string()? != *b"base64" {
            return Err(self.expected("the encoding base64, json or jsonParsed"));
        }
        base64_simd::STANDARD.decode_append(text, out).map_err(|_| self.expected("base64"))?;
        self.expect(b']', "`]`")
    }

    #[inline]
    pub fn skip(&mut self) -> Result<()> {
        match self.peek() {
            Some(b'"') => return self.raw_string().map(drop),
            Some(b'[') if self.text.get(self.at + 1) == Some(&b']') => self.at += 2,
            Some(b'[' | b'{') => match skip::container(&self.text[self.at + 1..]) {
                Ok(length) => self.at += 1 + length,
                Err(Fault::Truncated) => {
                    self.at = self.text.len();
                    return Err(self.error(Fault::Truncated));
                }
                Err(fault) => return Err(self.error(fault)),
            },
            Some(b'-' | b'0'..=b'9' | b't' | b'f' | b'n') => {
                let rest = self.text[self.at..].iter();
                self.at += rest
                    .take_while(|&&byte| byte.is_ascii_alphanumeric() || b"+-.".contains(&byte))
                    .count();
            }
            _ => return Err(self.expected("a JSON value")),
        }
        Ok(())
    }

    /// Skips a value, and gives a bookmark at it unless it is `null`.
    #[inline]
    pub fn defer(&mut self) -> Result<Option<Self>> {
        self.nullable(|json| {
            let bookmark = *json;
            json.skip().map(|()| bookmark)
        })
    }

    /// Skips a value, and gives its text.
    pub fn raw(&mut self) -> Result<&'a [u8]> {
        self.peek();
        let start = self.at;
        self.skip().map(|()| &self.text[start..self.at])
    }
}
