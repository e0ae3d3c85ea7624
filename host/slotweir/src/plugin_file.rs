//! The files that users load as plugins, and the set that a command starts with.

use std::{
    fs::File,
    io::Read,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, bail, ensure};
use serde::Deserialize;
use serde_json::{Value, json};
use slotweir_chain::Key;
use slotweir_runtime::{Limits, Plugin, PluginSet, Provenance, Sandbox, bundled};

use crate::decode::text_reader;

/// A component made by componentize-py is 18 MB.
pub const MAX_COMPONENT_BYTES: usize = 64 << 20;
/// The largest IDLs in use are under 1 MB.
const MAX_TEXT_BYTES: usize = 16 << 20;

/// Two bundled plugins are driven by a file of the user's.
const VENUES: &str = "venues";
const ANCHOR_IDL: &str = "anchor-idl";
const BUNDLED_VENUES: &str = include_str!("../../../config/venues.toml");

/// A `[[plugin]]` table.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PluginFile {
    /// A component (`.wasm`), venue definitions (`.toml`) or an Anchor IDL (`.json`).
    pub file: PathBuf,
    /// For a component.
    pub config: Option<Value>,
    /// For an IDL that holds no address.
    pub program: Option<Key>,
}

/// A component and the JSON that it is started with.
pub struct Recipe {
    pub wasm: Vec<u8>,
    pub config: String,
}

impl PluginFile {
    pub fn recipe(&self) -> anyhow::Result<Recipe> {
        let extension = self.file.extension().unwrap_or_default().to_ascii_lowercase();
        ensure!(self.program.is_none() || extension == "json", "only an IDL takes a program");
        let (name, config) = match (extension.to_str(), &self.config) {
            (Some("toml" | "json"), Some(_)) => bail!("only a component takes a config"),
            (Some("toml"), None) => (VENUES, read_config(&self.file)?),
            (Some("json"), None) => {
                let idl = read_config(&self.file)?;
                (ANCHOR_IDL, self.program.map_or_else(|| idl.clone(), |program| json!({ "idl": idl, "program": program })))
            }
            (_, config) => {
                let wasm = read_at_most(File::open(&self.file)?, MAX_COMPONENT_BYTES)?;
                return Ok(Recipe { wasm, config: config.as_ref().unwrap_or(&json!({})).to_string() });
            }
        };
        let wasm = bundled::component(name).with_context(|| format!("{name} is not bundled"))?;
        Ok(Recipe { wasm: wasm.to_vec(), config: config.to_string() })
    }

    pub fn compile(&self, sandbox: &Sandbox) -> anyhow::Result<Arc<Plugin>> {
        let compile = |recipe: Recipe| Plugin::compile(sandbox, &recipe.wasm, recipe.config, Provenance::Loaded);
        self.recipe().and_then(compile).with_context(|| format!("cannot load the plugin {}", self.file.display()))
    }
}

/// TOML or JSON, by its extension.
pub fn read_config(file: &Path) -> anyhow::Result<Value> {
    let text = read_text(file)?;
    let is_json = file.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"));
    Ok(if is_json { serde_json::from_str(&text)? } else { toml::from_str(&text)? })
}

pub fn read_text(file: &Path) -> anyhow::Result<String> {
    let bytes = read_at_most(text_reader(File::open(file)?), MAX_TEXT_BYTES)?;
    String::from_utf8(bytes).context("it is not UTF-8 text")
}

fn read_at_most(file: impl Read, limit: usize) -> anyhow::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.take(limit as u64 + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() <= limit, "it is larger than {} MiB", limit >> 20);
    Ok(bytes)
}

/// Every bundled plugin that needs no file of the user's, but those named.
pub fn bundled_plugins(sandbox: &Sandbox, without: &[String]) -> anyhow::Result<Vec<Arc<Plugin>>> {
    let defaults = || bundled::ALL.iter().filter(|(name, _)| *name != ANCHOR_IDL);
    if let Some(unknown) = without.iter().find(|name| !defaults().any(|(known, _)| known == name)) {
        let names: Vec<_> = defaults().map(|(name, _)| *name).collect();
        bail!("no bundled plugin is called {unknown:?}; they are {}", names.join(", "));
    }
    let compile = |&(name, wasm): &(&str, &[u8])| {
        let config = if name == VENUES { toml::from_str(BUNDLED_VENUES)? } else { json!({}) };
        Plugin::compile(sandbox, wasm, config.to_string(), Provenance::Bundled).with_context(|| format!("cannot load the bundled plugin {name}"))
    };
    defaults().filter(|(name, _)| !without.iter().any(|unwanted| unwanted == name)).map(compile).collect()
}

/// The plugin options of commands that have no config file.
#[derive(clap::Args)]
pub struct PluginArguments {
    /// Add a component (.wasm), venue definitions (.toml) or an Anchor IDL (.json). It replaces a
    /// bundled plugin of the same name
    #[arg(long = "plugin", value_name = "FILE")]
    plugins: Vec<PathBuf>,
    /// The program of an IDL that holds no address
    #[arg(long, value_name = "KEY", requires = "plugins")]
    program: Option<Key>,
    /// Leave out a bundled plugin
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    without: Vec<String>,
}

impl PluginArguments {
    pub fn load(&self) -> anyhow::Result<Arc<PluginSet>> {
        let sandbox = Sandbox::new(Limits::default(), None)?;
        let mut plugins = bundled_plugins(&sandbox, &self.without)?;
        for file in &self.plugins {
            plugins.push(PluginFile { file: file.clone(), config: None, program: self.program }.compile(&sandbox)?);
        }
        PluginSet::new(plugins).map(Arc::new)
    }
}
