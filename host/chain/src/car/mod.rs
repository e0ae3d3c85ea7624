//! Reads Old Faithful's CAR files, a slot at a time.
//!
//! A file is a header and then sections. Each holds a node and the hash that other nodes link to it
//! by. A slot's transactions and entries come first, and its block node ends it.

mod bincode;
mod frames;
mod node;
mod sections;
mod transaction;

use rustc_hash::{FxHashMap, FxHashSet};
pub use sections::{Boundary, find_block, header_length, next_boundary};

use self::{
    node::{BLOCK, ENTRY, Node, Result, TRANSACTION},
    sections::{Digest, Section},
    transaction::Transactions,
};
use crate::{BlockInfo, Fault, Key, Notice, ReadError, Visitor, can_follow};

/// The largest slots are those that pay an epoch's rewards, at well under 100 MB.
pub const MAX_SLOT_BYTES: usize = 256 << 20;

#[derive(Default)]
pub struct Reader {
    /// The nodes of the slot being read.
    sections: FxHashMap<Digest, Section>,
    /// Those of its transactions that no entry has linked to yet.
    unread: FxHashSet<Digest>,
    transactions: Transactions,
}

/// Follows links within one slot.
#[derive(Clone, Copy)]
struct Links<'a> {
    bytes: &'a [u8],
    sections: &'a FxHashMap<Digest, Section>,
}

impl Reader {
    /// A reader that never asks [`Visitor::skims`], so that its visitor hears every outcome.
    pub fn thorough() -> Self {
        let mut reader = Self::default();
        reader.transactions.is_thorough = true;
        reader
    }

    /// Reads one slot's sections. Nodes that belong to no slot are passed over.
    ///
    /// A block's notice has no parent hash, since the archive stores none.
    pub fn read(&mut self, bytes: &[u8], visitor: &mut impl Visitor) -> Result<()> {
        self.sections.clear();
        self.unread.clear();
        let (mut at, mut has_entries, mut has_block) = (0, false, false);
        while at < bytes.len() {
            let section = Section::at(bytes, at)?;
            let section = section.ok_or(ReadError { fault: Fault::Truncated, offset: at })?;
            let digest = section.verified_digest(bytes)?;
            at = section.end;
            match Node::open(bytes, section)? {
                (BLOCK, node) if has_block => {
                    return Err(node.error(Fault::Expected("one block in a slot")));
                }
                (BLOCK, node) => {
                    self.block(bytes, node, visitor)?;
                    (has_entries, has_block) = (false, true);
                }
                (kind, _) => {
                    has_entries |= kind == ENTRY;
                    self.unread.extend((kind == TRANSACTION).then_some(digest));
                    self.sections.insert(digest, section);
                }
            }
        }
        match has_entries || !self.unread.is_empty() {
            true => Err(ReadError { fault: Fault::Truncated, offset: at }),
            false => Ok(()),
        }
    }

    fn block(
        &mut self,
        bytes: &[u8],
        mut node: Node<'_>,
        visitor: &mut impl Visitor,
    ) -> Result<()> {
        let links = Links { bytes, sections: &self.sections };
        let slot = node.number()?;
        node.skip()?;
        let (mut entries, mut header) = (node.list()?, node.list()?);
        let parent = header.number()?;
        // The archive writes 0 for what it does not know.
        let time = header.optional(Node::signed)?.filter(|&time| time != 0);
        let height = header.optional(Node::number)?.filter(|&height| height != 0 || slot == 0);
        if !can_follow(slot, parent) {
            return Err(node.error(Fault::WrongSlot { slot, parent }));
        }
        let (mut hash, mut index) = (None, 0);
        while !entries.is_empty() {
            let (_, mut entry) = links.follow(&mut entries, ENTRY)?;
            entry.skip()?;
            hash = Some(Key(entry.array()?));
            let mut transactions = entry.list()?;
            while !transactions.is_empty() {
                let (digest, transaction) = links.follow(&mut transactions, TRANSACTION)?;
                self.unread.remove(&digest);
                self.transactions.read(links, transaction, slot, index, visitor)?;
                index += 1;
            }
        }
        if !self.unread.is_empty() {
            return Err(node.error(Fault::Missing("the block of some transactions")));
        }
        let parent_hash = hash.filter(|_| slot == 0);
        let block = BlockInfo { slot, parent, hash, parent_hash, time, height, bank: None };
        visitor.notice(Notice::Block(block));
        Ok(())
    }
}

impl<'a> Links<'a> {
    /// The node that the next item of `list` links to.
    fn follow(self, list: &mut Node<'_>, kind: u64) -> Result<(Digest, Node<'a>)> {
        let digest = list.link()?;
        let section = self.sections.get(&digest).ok_or_else(|| list.error(Fault::MissingNode))?;
        match Node::open(self.bytes, *section)? {
            (found, node) if found == kind => Ok((digest, node)),
            _ => Err(list.error(Fault::Expected("a link to a node of another kind"))),
        }
    }
}
