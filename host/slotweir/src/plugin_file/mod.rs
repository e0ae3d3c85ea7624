//! The files that users load as plugins, and the set that a command starts with.

mod arguments;

use std::{
    fs::File,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, bail, ensure};
use serde::Deserialize;
use serde_json::{Value, json};
use slotweir_chain::Key;
use slotweir_runtime::{Plugin, PluginSet, Provenance, Recipe, Sandbox, bundled};

pub use self::arguments::{ConfigArgument, OnePlugin, PluginArguments, PluginChoice};
use crate::text_file::{has_extension, read_at_most, read_value};

/// A component made by componentize-py is 18 MB.
pub const MAX_COMPONENT_BYTES: usize = 64 << 20;

/// A `[[plugin]]` table.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PluginFile {
    /// A component (`.wasm`), venue definitions (`.toml`) or an Anchor IDL (`.json`).
    pub file: Option<PathBuf>,
    /// In place of a file.
    pub bundled: Option<String>,
    /// For a component.
    pub config: Option<Value>,
    /// For an IDL that holds no address.
    pub program: Option<Key>,
    /// For a filter.
    #[serde(default)]
    pub sinks: Vec<String>,
}

impl PluginFile {
    /// What a command line means by it: a file if there is one, or else a bundled plugin.
    pub fn named(name: &Path) -> Self {
        let is_bundled = |text: &&str| {
            let is_known = bundled::names().any(|known| known == *text);
            let is_misspelt = !name.exists() && !text.contains(['.', '/']);
            is_known && !name.is_file() || is_misspelt
        };
        match name.to_str().filter(is_bundled) {
            Some(text) => Self { bundled: Some(text.to_owned()), ..Self::default() },
            None => Self { file: Some(name.to_owned()), ..Self::default() },
        }
    }

    pub fn origin(&self) -> String {
        let file = self.file.as_ref().map(|file| file.display().to_string());
        file.or(self.bundled.clone()).unwrap_or_default()
    }

    pub fn cannot_load(&self) -> String {
        format!("cannot load the plugin {}", self.origin())
    }

    pub fn recipe(&self) -> anyhow::Result<Recipe> {
        let recipe = self.read().with_context(|| self.cannot_load())?;
        Ok(Recipe { sinks: self.sinks.clone(), provenance: Provenance::Loaded, ..recipe })
    }

    pub fn compile(&self, sandbox: &Sandbox) -> anyhow::Result<Arc<Plugin>> {
        Plugin::compile(sandbox, &self.recipe()?).with_context(|| self.cannot_load())
    }

    fn is_idl(&self) -> bool {
        self.file.as_ref().is_some_and(|file| has_extension(file, "json"))
    }

    fn read(&self) -> anyhow::Result<Recipe> {
        ensure!(self.program.is_none() || self.is_idl(), "only an IDL takes a program");
        let file = match (&self.file, &self.bundled) {
            (Some(file), None) => file,
            (None, Some(name)) => return bundled::recipe(name, self.config.clone()),
            _ => bail!("give either `file` or `bundled`"),
        };
        ensure!(!file.is_dir(), "it is a folder: `slotweir plugin build` makes a project's .wasm");
        if !self.is_idl() && !has_extension(file, "toml") {
            let wasm = read_at_most(File::open(file)?, MAX_COMPONENT_BYTES)?;
            return Ok(recipe(wasm, self.config.clone()));
        }
        ensure!(self.config.is_none(), "only a component takes a config");
        let content = read_value(file)?;
        let (driven, config) = match self.program {
            Some(program) => (bundled::ANCHOR_IDL, json!({ "idl": content, "program": program })),
            None if self.is_idl() => (bundled::ANCHOR_IDL, content),
            None => (bundled::VENUES, content),
        };
        bundled::recipe(driven, Some(config))
    }
}

pub fn recipe(wasm: Vec<u8>, config: Option<Value>) -> Recipe {
    let config = config.unwrap_or_else(|| json!({})).to_string();
    Recipe { wasm, config, sinks: Vec::new(), provenance: Provenance::Loaded }
}

/// The bundled plugins less `without`, and then `files`, which replace those of their names.
pub fn compile_set(
    sandbox: &Sandbox,
    without: &[String],
    files: &[PluginFile],
) -> anyhow::Result<PluginSet> {
    let recipes = bundled::defaults(without)?;
    let bundled = recipes.iter().map(|recipe| Plugin::compile(sandbox, recipe));
    let given = files.iter().map(|file| file.compile(sandbox));
    PluginSet::new(bundled.chain(given).collect::<anyhow::Result<Vec<_>>>()?)
}
