//! A transaction node: its keys, then its metadata if anyone cares, then the rest.

use super::{
    Links, bincode,
    frames::{Decompressor, join},
    node::{Node, Result},
};
use crate::{
    Buffers, Fault, Key, Outcome, Slot, Visitor,
    geyser::{fields::Message, meta::Meta},
    wire::{self, Opened},
};

#[derive(Default)]
pub struct Transactions {
    pub is_thorough: bool,
    buffers: Buffers,
    decompressor: Decompressor,
    joined_wire: Vec<u8>,
    joined_meta: Vec<u8>,
}

impl Transactions {
    pub fn read(
        &mut self,
        links: Links<'_>,
        mut node: Node<'_>,
        slot: Slot,
        index: u32,
        visitor: &mut impl Visitor,
    ) -> Result<()> {
        let wire = join(links, node.list()?, &mut self.joined_wire)?;
        let meta = join(links, node.list()?, &mut self.joined_meta)?;
        if node.number()? != slot {
            return Err(node.error(Fault::Expected("a transaction of its block's slot")));
        }
        let out = &mut self.buffers;
        out.start(slot, Some(index), Outcome::Unknown);
        let mut read = || {
            let opened = wire::open(wire, out)?;
            let loaded = opened.loaded_counts(out.version)?;
            // With no lookups all keys are known, and most transactions are done with here.
            if loaded == [0, 0] && !self.is_thorough && !meta.is_empty() && visitor.skims(&out.keys)
            {
                return Ok(());
            }
            with_meta(opened, loaded, self.decompressor.plain(meta)?, out, visitor)
        };
        read().map_err(|fault| node.error(fault))
    }
}

fn with_meta(
    opened: Opened<'_>,
    loaded: [usize; 2],
    meta: &[u8],
    out: &mut Buffers,
    visitor: &mut impl Visitor,
) -> std::result::Result<(), Fault> {
    let (mut protobuf, mut older) = (Meta::default(), None);
    match meta.first() {
        None => {}
        // Bincode starts with the number of `Ok` or `Err`, and protobuf has no field 0.
        Some(0 | 1) => older = Some(bincode::Meta::survey(meta, out)?),
        Some(_) => protobuf.survey(Message::new(meta), out).map_err(|error| error.fault)?,
    }
    if !visitor.admits(out.outcome) {
        return Ok(());
    }
    if meta.is_empty() {
        // Only the metadata names these keys, and the instructions' indexes must stay in range.
        out.keys.resize(out.keys.len() + loaded[0] + loaded[1], Key::default());
        [out.loaded_writable, out.loaded_readonly] = loaded;
    } else {
        protobuf.read_loaded_keys(out).map_err(|error| error.fault)?;
    }
    let Some(parts) = visitor.select(&out.keys) else { return Ok(()) };
    opened.finish(parts, out)?;
    match older {
        Some(older) => older.read(parts, out)?,
        None => {
            protobuf.read_calls(out).map_err(|error| error.fault)?;
            let Some(parts) = visitor.narrow(&out.calls, parts) else { return Ok(()) };
            protobuf.read(meta, parts, out).map_err(|error| error.fault)?;
        }
    }
    visitor.transaction(out.finish(meta)?);
    Ok(())
}
