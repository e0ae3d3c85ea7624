//! Reads Yellowstone `SubscribeUpdate`s, with fields in any order. The field numbers are those of
//! `geyser.proto` and `solana-storage.proto`.

pub(crate) mod fields;
pub(crate) mod meta;
mod transaction;
mod write;

use self::fields::{Field, Message, Result};
pub use self::write::{
    put_message, transaction_info, write_block_meta, write_ping, write_transaction,
};
use crate::{
    AccountUpdate, BlockInfo, Buffers, Commitment, Fault, Key, Notice, ReadError, Slot, SlotStatus,
    Visitor, can_follow,
};

const ACCOUNT: u64 = 2;
const SLOT: u64 = 3;
const TRANSACTION: u64 = 4;
const BLOCK: u64 = 5;
const PING: u64 = 6;
const BLOCK_META: u64 = 7;
const PONG: u64 = 9;

#[derive(Debug, Default)]
pub struct Reader {
    buffers: Buffers,
}

/// What an update is, as far as the owner of a socket needs to know.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Peek {
    About(Slot),
    Ping,
    Pong,
}

/// Looks at the outermost fields only.
pub fn peek(update: &[u8]) -> std::result::Result<Peek, ReadError> {
    let unknown = || Message::new(update).error(Fault::NoSlot);
    let (kind, body) = content(update)?.ok_or_else(unknown)?;
    Ok(match kind {
        PING => Peek::Ping,
        PONG => Peek::Pong,
        TRANSACTION => Peek::About(transaction_slot(body, body.integer(2)?)?),
        ACCOUNT => Peek::About(body.integer(2)?),
        _ => Peek::About(body.integer(1)?),
    })
}

/// Whether the update is one transaction or one account, and so can be passed on as it is.
pub fn is_single(update: &[u8]) -> bool {
    matches!(content(update), Ok(Some((TRANSACTION | ACCOUNT, _))))
}

/// The slot of an update, found without reading the rest.
pub fn update_slot(update: &[u8]) -> Option<Slot> {
    match peek(update) {
        Ok(Peek::About(slot)) => Some(slot),
        _ => None,
    }
}

impl Reader {
    /// Reads one update. Kinds that say nothing of transactions, accounts, slots or blocks are ignored.
    pub fn read(
        &mut self,
        update: &[u8],
        visitor: &mut impl Visitor,
    ) -> std::result::Result<(), ReadError> {
        match content(update)? {
            Some((TRANSACTION, body)) => {
                let (mut info, mut slot, mut bank) = (None, 0, None);
                body.each(|field| match field.number {
                    1 => field.bookmark(&mut info),
                    2 => field.integer().map(|found| slot = found),
                    3 => bank_id(field).map(|found| bank = found),
                    _ => Ok(()),
                })?;
                let (info, slot) =
                    (body.require(info, "transaction")?, transaction_slot(body, slot)?);
                transaction::read(update, info, slot, bank, &mut self.buffers, visitor)?;
            }
            Some((ACCOUNT, body)) => {
                let mut info = None;
                body.each_of(1, |field| field.bookmark(&mut info))?;
                visitor.account(account(body.require(info, "account")?, body.integer(2)?)?);
            }
            Some((SLOT, body)) => slot_status(body, visitor)?,
            Some((BLOCK_META, body)) => visitor.notice(Notice::Block(block(body, BLOCK_META)?)),
            Some((BLOCK, body)) => {
                let block @ BlockInfo { slot, bank, .. } = block(body, BLOCK)?;
                body.each_of(6, |info| {
                    let out = &mut self.buffers;
                    transaction::read(update, info.message()?, slot, bank, out, visitor)
                })?;
                body.each_of(11, |info| {
                    account(info.message()?, slot).map(|update| visitor.account(update))
                })?;
                visitor.notice(Notice::Block(block));
            }
            _ => {}
        }
        Ok(())
    }
}

/// Which member of the update's `oneof` is set.
#[inline]
fn content(update: &[u8]) -> Result<Option<(u64, Message<'_>)>> {
    let (mut kind, mut body) = (0, None);
    Message::new(update).each(|field| match field.number {
        2..=10 | 12 | 13 => field.bookmark(&mut body).map(|()| kind = field.number),
        _ => Ok(()),
    })?;
    Ok(body.map(|body| (kind, body)))
}

/// An absent slot reads as 0, and the genesis slot has no transactions.
fn transaction_slot(body: Message<'_>, slot: Slot) -> Result<Slot> {
    if slot == 0 { Err(body.error(Fault::NoSlot)) } else { Ok(slot) }
}

/// Servers that know no bank ids leave them 0.
fn bank_id(field: Field<'_>) -> Result<Option<u64>> {
    field.integer().map(|id| (id != 0).then_some(id))
}

fn account(info: Message<'_>, slot: Slot) -> Result<AccountUpdate<'_>> {
    let (mut address, mut owner, mut signature) = (None, None, None);
    let (mut lamports, mut executable, mut data) = (0, false, &[][..]);
    info.each(|field| {
        match field.number {
            1 => address = Some(*field.key()?),
            2 => lamports = field.integer()?,
            3 => owner = Some(*field.key()?),
            4 => executable = field.flag()?,
            6 => data = field.bytes()?,
            8 => signature = Some(field.signature()?),
            _ => {}
        }
        Ok(())
    })?;
    let (address, owner) = (info.require(address, "pubkey")?, info.require(owner, "owner")?);
    Ok(AccountUpdate { slot, address, owner, lamports, executable, data, signature })
}

fn slot_status(body: Message<'_>, visitor: &mut impl Visitor) -> Result<()> {
    let (mut slot, mut parent, mut code, mut bank) = (0, None, 0_u64, None);
    body.each(|field| {
        match field.number {
            1 => slot = field.integer()?,
            2 => parent = Some(field.integer()?),
            3 => code = field.integer()?,
            5 => bank = bank_id(field)?,
            _ => {}
        }
        Ok(())
    })?;
    let status = match code {
        0 => SlotStatus::Reached(Commitment::Processed),
        1 => SlotStatus::Reached(Commitment::Confirmed),
        2 => SlotStatus::Reached(Commitment::Finalized),
        5 => SlotStatus::Started,
        6 => SlotStatus::Dead,
        // 3 and 4 concern shreds, which say nothing of what was executed.
        _ => return Ok(()),
    };
    visitor.notice(Notice::Slot { slot, parent, status, bank });
    Ok(())
}

/// A block and a block's meta number their first five fields alike.
fn block(body: Message<'_>, kind: u64) -> Result<BlockInfo> {
    let (parent, parent_hash, bank) = if kind == BLOCK { (7, 8, 14) } else { (6, 7, 10) };
    let mut block = BlockInfo::default();
    body.each(|field| {
        match field.number {
            1 => block.slot = field.integer()?,
            2 => block.hash = block_hash(field)?,
            4 => block.time = Some(field.message()?.integer(1)?.cast_signed()),
            5 => block.height = Some(field.message()?.integer(1)?),
            number if number == parent => block.parent = field.integer()?,
            number if number == parent_hash => block.parent_hash = block_hash(field)?,
            number if number == bank => block.bank = bank_id(field)?,
            _ => {}
        }
        Ok(())
    })?;
    if !can_follow(block.slot, block.parent) {
        return Err(body.error(Fault::WrongSlot { slot: block.slot, parent: block.parent }));
    }
    Ok(block)
}

fn block_hash(field: Field<'_>) -> Result<Option<Key>> {
    if field.bytes()?.is_empty() { Ok(None) } else { field.base58_key().map(Some) }
}
