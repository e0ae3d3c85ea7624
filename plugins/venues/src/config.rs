//! The config's shape, and what makes one wrong.

use serde::Deserialize;
use slotweir_sdk::{
    config::{Address, parse},
    instruction_discriminator,
};

/// The most that the host counts unknown calls by.
const MAX_TAG_BYTES: usize = 16;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    pub name: String,
    pub version: Option<String>,
    pub venue: Vec<Venue>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Venue {
    pub protocol: String,
    pub program: Address,
    pub swaps: Vec<SwapLayout>,
    #[serde(default)]
    pub ignore: Vec<Tag>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SwapLayout {
    pub instruction: Tag,
    pub pool: u8,
    pub vaults: [u8; 2],
    pub trader: Option<u8>,
    pub users: Option<[u8; 2]>,
}

/// The bytes that an instruction starts with, written as hex after `0x` or as an Anchor name.
#[derive(Deserialize)]
#[serde(try_from = "String")]
pub struct Tag(pub Vec<u8>);

impl TryFrom<String> for Tag {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let is_name = text.starts_with(|first: char| first.is_ascii_lowercase())
            && text.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'));
        // Hex that lacks its `0x` would be hashed as a name, and then match nothing.
        let is_bare_hex = hex::decode(&text).is_ok();
        match text.strip_prefix("0x").map(hex::decode) {
            Some(Ok(bytes)) if (1..=MAX_TAG_BYTES).contains(&bytes.len()) => Ok(Self(bytes)),
            None if is_name && !is_bare_hex => {
                Ok(Self(instruction_discriminator(&text).to_le_bytes().into()))
            }
            _ => Err(format!(
                "{text:?} is neither 0x and 1 to {MAX_TAG_BYTES} bytes of hex, like \"0x09\", \
                 nor an Anchor name in snake case, like \"swap_v2\""
            )),
        }
    }
}

impl Config {
    pub fn parse(json: &str) -> Result<Self, String> {
        let config: Self = parse(json)?;
        for venue in &config.venue {
            venue.check().map_err(|fault| format!("venue {:?}: {fault}", venue.protocol))?;
        }
        Ok(config)
    }
}

impl Venue {
    pub fn tags(&self) -> impl Iterator<Item = &Tag> {
        self.swaps.iter().map(|swap| &swap.instruction).chain(&self.ignore)
    }

    fn check(&self) -> Result<(), String> {
        if self.swaps.is_empty() {
            return Err("`swaps` is empty".into());
        }
        for (at, Tag(tag)) in self.tags().enumerate() {
            if self
                .tags()
                .take(at)
                .any(|other| other.0.starts_with(tag) || tag.starts_with(&other.0))
            {
                return Err(format!("two instructions both match 0x{}", hex::encode(tag)));
            }
        }
        for (at, swap) in self.swaps.iter().enumerate() {
            let positions: Vec<_> = swap.vaults.iter().chain(swap.users.iter().flatten()).collect();
            if (1..positions.len()).any(|later| positions[..later].contains(&positions[later])) {
                return Err(format!("swaps[{at}] repeats a position among `vaults` and `users`"));
            }
        }
        Ok(())
    }
}
