//! One instruction, whether it names its accounts by index, by key or by role.

use slotweir_base58::{Decoder, KnownKeys};

use super::{
    parsed,
    scanner::{Result, Scanner},
};
use crate::{Buffers, Fault, Key, calls::Position};

/// Enough for the 10 KiB that a call may carry, and then some. Decoding takes quadratic time.
const MAX_DIGITS: usize = 32 * 1024;

#[derive(Debug, Default)]
pub struct Scratch {
    pub accounts: Vec<u8>,
    pub data: Vec<u8>,
    base58: Decoder,
    known_keys: KnownKeys,
}

impl Scratch {
    pub fn instruction(
        &mut self,
        json: &mut Scanner<'_>,
        mut position: Position,
        out: &mut Buffers,
    ) -> Result<()> {
        self.accounts.clear();
        self.data.clear();
        let (mut program, mut described, mut has_data) = (None, None, false);
        json.object(|json, name| {
            match name {
                b"programIdIndex" | b"programId" => program = Some(self.account(json, &out.keys)?),
                b"accounts" => json.array(|json, _| self.push_account(json, &out.keys))?,
                b"data" => {
                    let text = json.string()?;
                    json.locate(self.decode(&text))?;
                    has_data = true;
                }
                b"stackHeight" => position.height = json.nullable(Scanner::integer)?,
                b"parsed" => described = json.defer()?,
                _ => json.skip()?,
            }
            Ok(())
        })?;
        let program = json.locate(program.ok_or(Fault::Missing("programIdIndex")))?;
        let opaque = match described {
            Some(described) => !parsed::rebuild(described, program, &out.keys, self)?,
            None if has_data => false,
            None => return Err(json.error(Fault::Missing("data"))),
        };
        json.locate(out.push_call(position, program, &self.accounts, &self.data))?.opaque = opaque;
        Ok(())
    }

    #[inline(always)]
    pub fn push_account(&mut self, json: &mut Scanner<'_>, keys: &[Key]) -> Result<()> {
        self.account(json, keys).map(|index| self.accounts.push(index))
    }

    /// An account's index, given as that or as its key.
    #[inline(always)]
    fn account(&mut self, json: &mut Scanner<'_>, keys: &[Key]) -> Result<u8> {
        if json.peek() != Some(b'"') {
            return json.integer();
        }
        let key = json.known_key(&mut self.known_keys)?;
        let index = keys.iter().position(|known| known == key).and_then(|at| at.try_into().ok());
        json.locate(index.ok_or(Fault::Expected("one of the transaction's account keys")))
    }

    fn decode(&mut self, text: &[u8]) -> std::result::Result<(), Fault> {
        if text.len() > MAX_DIGITS {
            return Err(Fault::TooMany { what: "base58 digits", limit: MAX_DIGITS });
        }
        self.base58.decode(text, &mut self.data).map_err(|_| Fault::Expected("base58"))
    }
}
