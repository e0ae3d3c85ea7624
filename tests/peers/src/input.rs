//! The bytes that every side reads, held in memory.

use std::{
    fmt, fs,
    path::{Path, PathBuf},
};

use anyhow::Context;
use serde::{Deserialize, de::IgnoredAny};
use solana_transaction_status::UiConfirmedBlock;

pub struct Input {
    pub files: Vec<PathBuf>,
    pub transactions: usize,
    pub frames: Frames,
}

pub enum Frames {
    /// Yellowstone `SubscribeUpdate`s, each with one transaction.
    Updates(Vec<Vec<u8>>),
    Blocks(Vec<Block>),
}

/// A `getBlock` result.
pub struct Block {
    pub slot: u64,
    pub text: String,
    has_envelope: bool,
}

#[derive(Deserialize)]
struct Outline {
    result: Option<Box<Outline>>,
    #[serde(default)]
    transactions: Vec<IgnoredAny>,
}

#[derive(Deserialize)]
struct Envelope {
    result: UiConfirmedBlock,
}

impl Input {
    pub fn updates(file: PathBuf) -> anyhow::Result<Self> {
        let bytes = fs::read(&file).with_context(|| file.display().to_string())?;
        let (mut rest, mut updates) = (&bytes[..], Vec::new());
        while let Some((length, tail)) = rest.split_first_chunk() {
            let split = tail.split_at_checked(u32::from_be_bytes(*length) as usize);
            let (update, tail) = split.context("the capture is cut short")?;
            updates.push(update.to_vec());
            rest = tail;
        }
        let transactions = updates.len();
        Ok(Self { files: vec![file], transactions, frames: Frames::Updates(updates) })
    }

    pub fn blocks(folder: &Path, slots: &[u64]) -> anyhow::Result<Self> {
        let (mut files, mut transactions, mut blocks) = (Vec::new(), 0, Vec::new());
        for &slot in slots {
            let file = folder.join(format!("{slot}.json"));
            let text = fs::read_to_string(&file).with_context(|| file.display().to_string())?;
            let outline: Outline = serde_json::from_str(&text)?;
            transactions += outline.result.as_deref().unwrap_or(&outline).transactions.len();
            blocks.push(Block { slot, text, has_envelope: outline.result.is_some() });
            files.push(file);
        }
        Ok(Self { files, transactions, frames: Frames::Blocks(blocks) })
    }
}

impl Block {
    /// What both peers start from. Solana's RPC client, which they use, builds a `Value` first;
    /// this spares them that.
    pub fn parse(&self) -> serde_json::Result<UiConfirmedBlock> {
        if self.has_envelope {
            serde_json::from_str(&self.text).map(|Envelope { result }| result)
        } else {
            serde_json::from_str(&self.text)
        }
    }
}

impl fmt::Display for Input {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (format, bytes): (_, usize) = match &self.frames {
            Frames::Updates(updates) => {
                ("Yellowstone protobuf", updates.iter().map(Vec::len).sum())
            }
            Frames::Blocks(blocks) => {
                ("getBlock JSON", blocks.iter().map(|block| block.text.len()).sum())
            }
        };
        write!(f, "{format}: {} transactions, {:.1} MB", self.transactions, bytes as f64 / 1e6)
    }
}
