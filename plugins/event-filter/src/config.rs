//! The config's shape, and what makes one wrong.

use serde::Deserialize;
use slotweir_sdk::{Key, parse_key};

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

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub struct Address(pub Key);

impl TryFrom<String> for Address {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        parse_key(&text).map(Self).ok_or_else(|| format!("{text:?} is not a base58 address"))
    }
}

impl Config {
    /// The lists of addresses come sorted.
    pub fn parse(json: &str) -> Result<Self, String> {
        // Through a value, so that errors cite no position in JSON that the user never wrote.
        let value: serde_json::Value = serde_json::from_str(json).map_err(|e| e.to_string())?;
        let lists = || value.as_object().into_iter().flatten().filter(|(_, list)| list.is_array());
        let has_list = lists().next().is_some();
        if let Some((name, _)) = lists().find(|(_, list)| list.get(0).is_none()) {
            return Err(format!("`{name}` is empty, so nothing would match: leave it out"));
        }
        let mut config: Self =
            serde_path_to_error::deserialize(value).map_err(|e| e.to_string())?;
        if !has_list {
            return Err("give one of mints, pools, wallets, protocols, kinds and min_size".into());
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
