//! The hash chain, within a run and from one file to the next.

use std::{fmt, fs::File, path::Path};

use anyhow::{Context, ensure};
use parquet::file::metadata::{KeyValue, ParquetMetaDataReader};
use serde::{Deserialize, Serialize};
use slotweir_chain::{BlockInfo, Key, Slot};

const KEY: &str = "slotweir";
/// Of the tables' columns and of [`Seams`].
const VERSION: u32 = 1;

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Link {
    pub slot: Slot,
    pub hash: Option<Key>,
}

/// What a file's footer says of its two ends.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Seams {
    version: u32,
    /// The slot of its first block, and what that names as its parent.
    pub first: Option<(Slot, Link)>,
    /// The last block in it or before it.
    pub last: Option<Link>,
}

#[derive(Debug, thiserror::Error)]
#[error(
    "the chain is broken at slot {child}: its previous block is {named}, but the block before it is {found}"
)]
pub struct BrokenChain {
    child: Slot,
    named: Link,
    found: Link,
}

impl Link {
    pub fn to(block: &BlockInfo) -> Self {
        Self { slot: block.slot, hash: block.hash }
    }

    pub fn to_parent_of(block: &BlockInfo) -> Self {
        Self { slot: block.parent, hash: block.parent_hash }
    }

    /// Checks that this is the block that `child` has named as its parent.
    pub fn precedes(self, child: Slot, named: Self) -> Result<(), BrokenChain> {
        let differs = self.hash.zip(named.hash).is_some_and(|(found, named)| found != named);
        if differs || self.slot != named.slot {
            Err(BrokenChain { child, named, found: self })
        } else {
            Ok(())
        }
    }
}

impl fmt::Display for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.hash.map_or(Ok(()), |hash| write!(f, "{hash} "))?;
        write!(f, "in slot {}", self.slot)
    }
}

impl Seams {
    pub fn after(last: Option<Link>) -> Self {
        Self { version: VERSION, first: None, last }
    }

    pub fn push(&mut self, block: &BlockInfo) {
        self.first = self.first.or(Some((block.slot, Link::to_parent_of(block))));
        self.last = Some(Link::to(block));
    }

    pub fn to_footer(self) -> KeyValue {
        KeyValue::new(KEY.to_owned(), serde_json::json!(self).to_string())
    }

    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let read = || {
            let footer = ParquetMetaDataReader::new().parse_and_finish(&File::open(path)?)?;
            let pairs = footer.file_metadata().key_value_metadata();
            let text = pairs
                .into_iter()
                .flatten()
                .find(|pair| pair.key == KEY)
                .and_then(|pair| pair.value.as_ref());
            let seams: Self = serde_json::from_str(text.context("slotweir did not write it")?)?;
            ensure!(
                seams.version == VERSION,
                "its format version is {}, and this release writes {VERSION}",
                seams.version
            );
            Ok(seams)
        };
        read().with_context(|| format!("cannot join on to {}", path.display()))
    }
}
