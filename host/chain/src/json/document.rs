//! What surrounds transactions: JSON-RPC envelopes, notifications and blocks.

use super::{
    Reader,
    message::Entry,
    scanner::{Result, Scanner},
};
use crate::{
    AccountUpdate, BlockInfo, Commitment, Fault, Key, Notice, Slot, SlotStatus, Visitor, can_follow,
};

/// The deepest real one is `params`, `result`, `value`, `block`.
const MAX_WRAPPERS: usize = 8;
const MAX_QUOTED_ERROR: usize = 300;

/// What the wrappers of one document hold between them.
#[derive(Default)]
struct Document<'a> {
    slot: Option<Slot>,
    default_slot: Option<Slot>,
    /// The slot that the block's transactions were given.
    block_slot: Option<Slot>,
    block: BlockInfo,
    parent: Option<Slot>,
    is_null_block: bool,
    /// `slotweir record` marks filtered blocks, in which a position is no index.
    is_filtered: bool,
    entry: Entry<'a>,
    index: Option<u32>,
    root: Option<Slot>,
    address: Option<Key>,
    account: Option<Scanner<'a>>,
    wrappers: usize,
}

impl Document<'_> {
    fn slot(&self, json: &Scanner<'_>) -> Result<Slot> {
        json.locate(self.slot.or(self.default_slot).ok_or(Fault::NoSlot))
    }
}

impl Reader {
    pub(super) fn document(
        &mut self,
        json: &mut Scanner<'_>,
        default_slot: Option<Slot>,
        visitor: &mut impl Visitor,
    ) -> Result<()> {
        let start = *json;
        let mut document = Document { default_slot, ..Document::default() };
        self.members(json, &mut document, visitor)?;
        if let Some(slot) = document.block_slot {
            let parent = start.locate(document.parent.ok_or(Fault::Missing("parentSlot")))?;
            if !can_follow(slot, parent) || document.slot(&start)? != slot {
                return Err(start.error(Fault::WrongSlot { slot, parent }));
            }
            visitor.notice(Notice::Block(BlockInfo { slot, parent, ..document.block }));
        } else if document.entry.has_transaction() {
            let slot = document.slot(&start)?;
            self.transaction(&start, &document.entry, slot, document.index, visitor)?;
            if let Some(time) = document.block.time {
                visitor.notice(Notice::BlockTime { slot, time });
            }
        } else if document.is_null_block {
            visitor.notice(Notice::BlockUnavailable { slot: document.slot(&start)? });
        } else if let (Some(slot), Some(root)) = (document.slot, document.root) {
            let (parent, finalized) = (document.parent, SlotStatus::Reached(Commitment::Finalized));
            visitor.notice(Notice::Slot { slot, parent, status: SlotStatus::Started, bank: None });
            visitor.notice(Notice::Slot {
                slot: root,
                parent: None,
                status: finalized,
                bank: None,
            });
        } else if let (Some(address), Some(account)) = (document.address, document.account) {
            visitor.account(self.account(account, document.slot(&start)?, address)?);
        } else {
            let is_block = document.block.hash.is_some();
            return Err(start.error(if is_block { Fault::NotFull } else { Fault::Unrecognised }));
        }
        Ok(())
    }

    fn members<'a>(
        &mut self,
        json: &mut Scanner<'a>,
        document: &mut Document<'a>,
        visitor: &mut impl Visitor,
    ) -> Result<()> {
        document.wrappers += 1;
        if document.wrappers > MAX_WRAPPERS {
            return Err(json.error(Fault::TooMany { what: "envelopes", limit: MAX_WRAPPERS }));
        }
        json.object(|json, name| {
            match name {
                b"result" if json.null() => return Err(json.error(Fault::NullResult)),
                b"error" if json.peek() != Some(b'n') => return Err(rpc_error(json)),
                b"block" if json.null() => document.is_null_block = true,
                b"block" => {
                    find_slot_ahead(json, document)?;
                    self.members(json, document, visitor)?;
                }
                b"params" | b"result" | b"value" | b"context" if json.peek() == Some(b'{') => {
                    self.members(json, document, visitor)?;
                }
                // Helius wraps a whole entry in this name.
                b"transaction" if is_entry(*json) => self.members(json, document, visitor)?,
                b"transactions" => {
                    if document.default_slot.is_none() {
                        find_slot_ahead(json, document)?;
                    }
                    let slot = *document.block_slot.insert(document.slot(json)?);
                    self.block_transactions(json, slot, !document.is_filtered, visitor)?;
                }
                b"slot" => document.slot = Some(json.integer()?),
                b"parentSlot" | b"parent" => document.parent = Some(json.integer()?),
                b"filtered" => document.is_filtered = json.boolean()?,
                b"root" => document.root = Some(json.integer()?),
                b"blockhash" => document.block.hash = Some(json.key()?),
                b"previousBlockhash" => document.block.parent_hash = Some(json.key()?),
                b"blockTime" => document.block.time = json.nullable(Scanner::signed)?,
                b"blockHeight" => document.block.height = json.nullable(Scanner::integer)?,
                b"transactionIndex" => document.index = json.nullable(Scanner::integer)?,
                b"pubkey" => document.address = Some(json.key()?),
                b"account" => document.account = json.defer()?,
                _ => document.entry.member(json, name)?,
            }
            Ok(())
        })
    }

    fn block_transactions(
        &mut self,
        json: &mut Scanner<'_>,
        slot: Slot,
        is_whole: bool,
        visitor: &mut impl Visitor,
    ) -> Result<()> {
        json.array(|json, index| {
            let (start, mut entry) = (*json, Entry::default());
            json.object(|json, name| entry.member(json, name))?;
            self.transaction(&start, &entry, slot, is_whole.then_some(index as u32), visitor)
        })
    }

    fn account(
        &mut self,
        mut json: Scanner<'_>,
        slot: Slot,
        address: Key,
    ) -> Result<AccountUpdate<'_>> {
        let (mut owner, mut lamports, mut executable) = (None, 0, false);
        self.decoded.clear();
        json.object(|json, name| match name {
            b"owner" => json.key().map(|key| owner = Some(key)),
            b"lamports" => json.integer().map(|amount| lamports = amount),
            b"executable" => json.boolean().map(|flag| executable = flag),
            b"data" => json.base64_pair(&mut self.decoded),
            _ => json.skip(),
        })?;
        let owner = json.locate(owner.ok_or(Fault::Missing("owner")))?;
        let data = &self.decoded;
        Ok(AccountUpdate { slot, address, owner, lamports, executable, data, signature: None })
    }
}

/// Transactions are handed over as they are met, so their slot must be known by then.
fn find_slot_ahead(json: &Scanner<'_>, document: &mut Document<'_>) -> Result<()> {
    if document.slot.is_none() {
        document.slot = json.later_member(b"slot")?.map(|mut slot| slot.integer()).transpose()?;
    }
    Ok(())
}

fn is_entry(json: Scanner<'_>) -> bool {
    matches!(json.first_name(), Some(b"transaction" | b"meta" | b"version"))
}

fn rpc_error(json: &mut Scanner<'_>) -> crate::ReadError {
    let start = *json;
    let text = json.raw().unwrap_or_default();
    let text = String::from_utf8_lossy(&text[..text.len().min(MAX_QUOTED_ERROR)]);
    start.error(Fault::RpcError(text.replace(char::is_control, " ")))
}
