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
use slotweir_runtime::{Limits, Plugin, PluginSet, Provenance, Recipe, Sandbox, bundled};

use crate::decode::text_reader;

/// A component made by componentize-py is 18 MB.
pub const MAX_COMPONENT_BYTES: usize = 64 << 20;
/// The largest IDLs in use are under 1 MB.
const MAX_TEXT_BYTES: usize = 16 << 20;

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
        match name
            .to_str()
            .filter(|text| !name.is_file() && bundled::names().any(|known| known == *text))
        {
            Some(text) => Self { bundled: Some(text.to_owned()), ..Self::default() },
            None => Self { file: Some(name.to_owned()), ..Self::default() },
        }
    }

    pub fn origin(&self) -> String {
        let file = self.file.as_ref().map(|file| file.display().to_string());
        file.or(self.bundled.clone()).unwrap_or_default()
    }

    pub fn recipe(&self) -> anyhow::Result<Recipe> {
        let recipe = self.read().map(|recipe| Recipe {
            sinks: self.sinks.clone(),
            provenance: Provenance::Loaded,
            ..recipe
        });
        recipe.with_context(|| format!("cannot load the plugin {}", self.origin()))
    }

    fn read(&self) -> anyhow::Result<Recipe> {
        let extension =
            self.file.as_deref().and_then(Path::extension).unwrap_or_default().to_ascii_lowercase();
        ensure!(self.program.is_none() || extension == "json", "only an IDL takes a program");
        match (&self.file, &self.bundled, extension.to_str()) {
            (None, Some(name), _) => bundled::recipe(name, self.config.clone()),
            (None, None, _) | (Some(_), Some(_), _) => bail!("give either `file` or `bundled`"),
            (_, _, Some("toml" | "json")) if self.config.is_some() => {
                bail!("only a component takes a config")
            }
            (Some(file), _, Some("toml")) => {
                bundled::recipe(bundled::VENUES, Some(read_config(file)?))
            }
            (Some(file), _, Some("json")) => {
                let idl = read_config(file)?;
                let config = match self.program {
                    Some(program) => json!({ "idl": idl, "program": program }),
                    None => idl,
                };
                bundled::recipe(bundled::ANCHOR_IDL, Some(config))
            }
            (Some(file), ..) => Ok(recipe(
                read_at_most(File::open(file)?, MAX_COMPONENT_BYTES)?,
                self.config.clone(),
            )),
        }
    }

    pub fn compile(&self, sandbox: &Sandbox) -> anyhow::Result<Arc<Plugin>> {
        Plugin::compile(sandbox, &self.recipe()?)
            .with_context(|| format!("cannot load the plugin {}", self.origin()))
    }
}

pub fn recipe(wasm: Vec<u8>, config: Option<Value>) -> Recipe {
    let config = config.unwrap_or_else(|| json!({})).to_string();
    Recipe { wasm, config, sinks: Vec::new(), provenance: Provenance::Loaded }
}

#[derive(clap::Args)]
pub struct ConfigArgument {
    /// The component's config, in TOML or JSON
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

impl ConfigArgument {
    pub fn read(&self) -> anyhow::Result<Option<Value>> {
        let read = |file| read_config(file).with_context(|| format!("config {}", file.display()));
        self.config.as_deref().map(read).transpose()
    }
}

/// TOML or JSON, by its extension.
fn read_config(file: &Path) -> anyhow::Result<Value> {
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
        let bundled = bundled::defaults(&self.without)?
            .into_iter()
            .map(|recipe| Plugin::compile(&sandbox, &recipe));
        let given = self.plugins.iter().map(|name| {
            let is_idl =
                name.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"));
            PluginFile { program: self.program.filter(|_| is_idl), ..PluginFile::named(name) }
                .compile(&sandbox)
        });
        PluginSet::new(bundled.chain(given).collect::<anyhow::Result<Vec<_>>>()?).map(Arc::new)
    }
}
