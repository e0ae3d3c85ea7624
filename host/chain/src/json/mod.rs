//! Reads `getBlock` and `getTransaction` results and pubsub notifications, in the encodings
//! `base64`, `json` and `jsonParsed`, with members in any order.

mod document;
mod instruction;
mod message;
mod meta;
mod parsed;
mod scanner;
mod skip;

pub use skip::MAX_DEPTH;

use self::{instruction::Scratch, scanner::Scanner};
use crate::{Buffers, Fault, ReadError, Slot, Visitor};

#[derive(Debug, Default)]
pub struct Reader {
    buffers: Buffers,
    /// The signed bytes of a transaction, or an account's data.
    decoded: Vec<u8>,
    scratch: Scratch,
}

impl Reader {
    /// Reads every document in `text`. `slot` stands in where a document does not name its own.
    pub fn read(
        &mut self,
        text: &[u8],
        slot: Option<Slot>,
        visitor: &mut impl Visitor,
    ) -> Result<(), ReadError> {
        let mut at = 0;
        while let Some(end) = self.read_next(text, at, slot, visitor)? {
            at = end;
        }
        Ok(())
    }

    /// Reads the document, or array of them, that follows `at`. Gives its end, if there was one.
    pub fn read_next(
        &mut self,
        text: &[u8],
        at: usize,
        slot: Option<Slot>,
        visitor: &mut impl Visitor,
    ) -> Result<Option<usize>, ReadError> {
        let mut json = Scanner { text, at };
        match json.peek() {
            None => return Ok(None),
            Some(b'[') => json.array(|json, _| self.document(json, slot, visitor))?,
            Some(b'{') => self.document(&mut json, slot, visitor)?,
            Some(_) => return Err(json.error(Fault::Expected("a JSON object"))),
        }
        Ok(Some(json.at))
    }
}

/// The slot of a pubsub notification, found without reading the rest.
pub fn notification_slot(text: &[u8]) -> Option<Slot> {
    let result = Scanner::new(text).member(b"params")?.member(b"result")?;
    let holder = match result.first_name()? {
        b"context" | b"value" => result.member(b"context")?,
        _ => result,
    };
    holder.member(b"slot")?.integer().ok()
}
