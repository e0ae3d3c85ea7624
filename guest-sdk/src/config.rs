//! Reads a plugin's config. It needs the `config` feature.

use serde::{Deserialize, de::DeserializeOwned};

use crate::{Key, parse_key};

/// A [`Key`] that is written in base58.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub struct Address(pub Key);

impl TryFrom<String> for Address {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        parse_key(&text).map(Self).ok_or_else(|| format!("{text:?} is not a base58 address"))
    }
}

/// The error names the key at fault.
pub fn parse<T: DeserializeOwned>(json: &str) -> Result<T, String> {
    // Through a value, so that errors cite no position in JSON that the user never wrote.
    let value: serde_json::Value = serde_json::from_str(json).map_err(|error| error.to_string())?;
    serde_path_to_error::deserialize(value).map_err(|error| error.to_string())
}
