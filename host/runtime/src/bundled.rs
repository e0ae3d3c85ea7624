//! The components that are built into the binary.

use anyhow::Context;
use serde_json::{Value, json};

use crate::{Provenance, Recipe};

const ALL: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/bundled.rs"));
const DEFAULT_VENUES: &str = include_str!("../../../config/venues.toml");

/// These two are driven by a file of the user's.
pub const VENUES: &str = "venues";
pub const ANCHOR_IDL: &str = "anchor-idl";
/// These mean nothing without a config of the user's.
const NOT_BY_DEFAULT: [&str; 2] = [ANCHOR_IDL, "event-filter"];

pub fn names() -> impl Iterator<Item = &'static str> {
    ALL.iter().map(|(name, _)| *name)
}

/// With no `config`, the plugin as it runs by default.
pub fn recipe(name: &str, config: Option<Value>) -> anyhow::Result<Recipe> {
    let (_, wasm) = ALL.iter().find(|(bundled, _)| *bundled == name).with_context(|| {
        format!(
            "no bundled plugin is called {name:?}; they are {}",
            Vec::from_iter(names()).join(", ")
        )
    })?;
    let config = match config {
        Some(config) => config,
        None if name == VENUES => toml::from_str(DEFAULT_VENUES)?,
        None => json!({}),
    };
    Ok(Recipe {
        wasm: wasm.to_vec(),
        config: config.to_string(),
        sinks: Vec::new(),
        provenance: Provenance::Bundled,
    })
}

/// The plugins that run by default, less those named.
pub fn defaults(without: &[String]) -> anyhow::Result<Vec<Recipe>> {
    for name in without {
        recipe(name, None)?;
    }
    let is_wanted = |name: &&str| {
        !NOT_BY_DEFAULT.contains(name) && !without.iter().any(|unwanted| unwanted == name)
    };
    names().filter(is_wanted).map(|name| recipe(name, None)).collect()
}
