//! The config's shape, and what makes one wrong.

use serde::Deserialize;
use slotweir_sdk::config::{Address, parse};

use crate::size::Minimum;

const KINDS: [&str; 8] = [
    "swap",
    "route",
    "pool_created",
    "liquidity",
    "token_launched",
    "curve_completed",
    "migrated",
    "custom",
];

/// An event matches if it meets every list that is given, by any one entry.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    pub name: Option<String>,
    pub action: Action,
    pub mints: Option<Vec<Address>>,
    pub pools: Option<Vec<Address>>,
    pub wallets: Option<Vec<Address>>,
    pub protocols: Option<Vec<String>>,
    pub kinds: Option<Vec<String>>,
    pub min_size: Option<Vec<Minimum>>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Keep,
    Drop,
    Low,
    High,
}

impl Config {
    /// The lists of addresses come sorted.
    pub fn parse(json: &str) -> Result<Self, String> {
        let mut config: Self = parse(json)?;
        let lengths = [
            ("mints", config.mints.as_ref().map(Vec::len)),
            ("pools", config.pools.as_ref().map(Vec::len)),
            ("wallets", config.wallets.as_ref().map(Vec::len)),
            ("protocols", config.protocols.as_ref().map(Vec::len)),
            ("kinds", config.kinds.as_ref().map(Vec::len)),
            ("min_size", config.min_size.as_ref().map(Vec::len)),
        ];
        if let Some((name, _)) = lengths.iter().find(|(_, length)| *length == Some(0)) {
            return Err(format!("`{name}` is empty, so nothing would match: leave it out"));
        }
        if lengths.iter().all(|(_, length)| length.is_none()) {
            return Err(format!("give one of {}", lengths.map(|(name, _)| name).join(", ")));
        }
        if let Some(kind) = config.kinds.iter().flatten().find(|kind| !KINDS.contains(&&***kind)) {
            return Err(format!("{kind:?} is none of the kinds {}", KINDS.join(", ")));
        }
        for list in [&mut config.mints, &mut config.pools, &mut config.wallets] {
            list.iter_mut().for_each(|addresses| addresses.sort_unstable());
        }
        Ok(config)
    }
}
