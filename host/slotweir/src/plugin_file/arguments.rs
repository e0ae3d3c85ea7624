//! The options that name plugins.

use std::{path::PathBuf, sync::Arc};

use anyhow::Context;
use serde_json::Value;
use slotweir_chain::Key;
use slotweir_runtime::{Limits, PluginSet, Sandbox};

use super::{PluginFile, compile_set};
use crate::text_file::read_value;

#[derive(clap::Args)]
pub struct ConfigArgument {
    /// The component's config, in TOML or JSON
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

impl ConfigArgument {
    pub fn read(&self) -> anyhow::Result<Option<Value>> {
        let read = |file| read_value(file).with_context(|| format!("config {}", file.display()));
        self.config.as_deref().map(read).transpose()
    }
}

/// The plugin that a command is about.
#[derive(clap::Args)]
pub struct OnePlugin {
    /// A component (.wasm), venue definitions (.toml), an Anchor IDL (.json), or a bundled plugin's name
    file: PathBuf,
    #[command(flatten)]
    config: ConfigArgument,
    /// The program of an IDL that holds no address
    #[arg(long, value_name = "KEY")]
    program: Option<Key>,
}

impl OnePlugin {
    pub fn read(&self) -> anyhow::Result<PluginFile> {
        let (config, program) = (self.config.read()?, self.program);
        Ok(PluginFile { config, program, ..PluginFile::named(&self.file) })
    }
}

/// How the set differs from the bundled one.
#[derive(Clone, clap::Args)]
pub struct PluginChoice {
    /// Add a component (.wasm), venue definitions (.toml) or an Anchor IDL (.json). It replaces a
    /// bundled plugin of the same name. May repeat
    #[arg(long = "plugin", value_name = "FILE")]
    plugins: Vec<PathBuf>,
    /// Leave out a bundled plugin. May repeat
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    pub without: Vec<String>,
}

impl PluginChoice {
    pub fn files(&self) -> Vec<PluginFile> {
        self.plugins.iter().map(|name| PluginFile::named(name)).collect()
    }
}

/// The plugin options of commands that have no config file.
#[derive(clap::Args)]
pub struct PluginArguments {
    #[command(flatten)]
    choice: PluginChoice,
    /// The program of an IDL that holds no address
    #[arg(long, value_name = "KEY", requires = "plugins")]
    program: Option<Key>,
}

impl PluginArguments {
    pub fn load(&self) -> anyhow::Result<Arc<PluginSet>> {
        let mut files = self.choice.files();
        for idl in files.iter_mut().filter(|file| file.is_idl()) {
            idl.program = self.program;
        }
        let sandbox = Sandbox::new(Limits::default(), None)?;
        compile_set(&sandbox, &self.choice.without, &files).map(Arc::new)
    }
}
