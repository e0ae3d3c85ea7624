//! One `SubscribeUpdateTransactionInfo`: its outcome, then its keys, then the rest.

use super::{
    fields::{Message, Result, delimited, varint},
    meta::Meta,
};
use crate::{Buffers, Lookup, Outcome, Parts, Slot, Version, Visitor, calls::Position};

pub fn read(
    frame: &[u8],
    info: Message<'_>,
    slot: Slot,
    bank: Option<u64>,
    out: &mut Buffers,
    visitor: &mut impl Visitor,
) -> Result<()> {
    let (mut signed, mut status, mut index) = (None, None, 0);
    info.each(|field| match field.number {
        3 => field.bookmark(&mut signed),
        4 => field.bookmark(&mut status),
        5 => field.integer().map(|found| index = found),
        _ => Ok(()),
    })?;
    let signed = info.require(signed, "transaction")?;
    out.start(slot, Some(index), Outcome::Unknown);
    out.bank = bank;
    let mut meta = Meta::default();
    if let Some(status) = status {
        meta.survey(status, out)?;
    }
    if !visitor.admits(out.outcome) {
        return Ok(());
    }
    let mut body = Body::default();
    body.survey(signed, out)?;
    meta.read_loaded_keys(out)?;
    let Some(parts) = visitor.select(&out.keys) else { return Ok(()) };
    body.read(parts, out)?;
    meta.read_calls(out)?;
    let Some(parts) = visitor.narrow(&out.calls, parts) else { return Ok(()) };
    meta.read(frame, parts, out)?;
    visitor.transaction(info.locate(out.finish(frame))?);
    Ok(())
}

/// Bookmarks into a transaction's message.
#[derive(Default)]
struct Body<'a> {
    header: Option<Message<'a>>,
    instructions: Message<'a>,
    lookups: Message<'a>,
    config: Option<Message<'a>>,
}

impl<'a> Body<'a> {
    /// Reads the signatures and keys, and bookmarks the rest.
    fn survey(&mut self, signed: Message<'a>, out: &mut Buffers) -> Result<()> {
        let mut message = None;
        signed.each(|field| match field.number {
            1 => field.signature().map(|signature| out.signatures.push(signature)),
            2 => field.bookmark(&mut message),
            _ => Ok(()),
        })?;
        let usual =
            [delimited(1), delimited(2), delimited(3), delimited(4), varint(5), delimited(6)];
        signed.require(message, "message")?.each_usually(
            usual,
            #[inline(always)]
            |field| {
                match field.number {
                    1 => field.bookmark(&mut self.header)?,
                    2 => out.keys.push(*field.key()?),
                    3 => out.recent_blockhash = *field.key()?,
                    4 => self.instructions.extend_over(field),
                    5 => out.version = if field.flag()? { Version::V0 } else { Version::Legacy },
                    6 => self.lookups.extend_over(field),
                    7 => field.bookmark(&mut self.config)?,
                    _ => {}
                }
                Ok(())
            },
        )
    }

    fn read(&self, parts: Parts, out: &mut Buffers) -> Result<()> {
        self.header.unwrap_or_default().each(|field| {
            match field.number {
                1 => out.header.signers = field.integer()?,
                2 => out.header.readonly_signed = field.integer()?,
                3 => out.header.readonly_unsigned = field.integer()?,
                _ => {}
            }
            Ok(())
        })?;
        // `versioned` is set for versions 0 and 1 alike.
        if let Some(config) = self.config {
            out.version = Version::V1;
            config.each(|field| {
                match field.number {
                    1 => out.config.priority_fee = Some(field.integer()?),
                    2 => out.config.compute_unit_limit = Some(field.integer()?),
                    3 => out.config.loaded_data_limit = Some(field.integer()?),
                    4 => out.config.heap_size = Some(field.integer()?),
                    _ => {}
                }
                Ok(())
            })?;
        }
        self.instructions.each_of(4, |field| {
            read_instruction(field.message()?, Position::top_level(out.calls.len()), out)
        })?;
        if parts.contains(Parts::RECORD) {
            self.lookups.each_of(6, |field| {
                read_lookup(field.message()?).map(|lookup| out.lookups.push(lookup))
            })?;
        }
        Ok(())
    }
}

/// An inner instruction is a top-level one with a height.
#[inline(always)]
pub fn read_instruction(
    instruction: Message<'_>,
    mut position: Position,
    out: &mut Buffers,
) -> Result<()> {
    let (mut program, mut accounts, mut data) = (0, &[][..], &[][..]);
    let usual = [varint(1), delimited(2), delimited(3), varint(4)];
    instruction.each_usually(
        usual,
        #[inline(always)]
        |field| {
            match field.number {
                1 => program = field.integer()?,
                2 => accounts = field.bytes()?,
                3 => data = field.bytes()?,
                4 => position.height = Some(field.integer()?),
                _ => {}
            }
            Ok(())
        },
    )?;
    instruction.locate(out.push_call(position, program, accounts, data)).map(drop)
}

fn read_lookup(lookup: Message<'_>) -> Result<Lookup> {
    let (mut table, mut writable, mut readonly) = (None, &[][..], &[][..]);
    lookup.each(|field| match field.number {
        1 => field.key().map(|key| table = Some(*key)),
        2 => field.bytes().map(|indexes| writable = indexes),
        3 => field.bytes().map(|indexes| readonly = indexes),
        _ => Ok(()),
    })?;
    let table = lookup.require(table, "account_key")?;
    Ok(Lookup { table, writable: writable.into(), readonly: readonly.into() })
}
