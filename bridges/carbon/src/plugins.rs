//! The plugins that a pipeline runs, which can change while it does.

use std::sync::Arc;

use serde_json::Value;
use slotweir_runtime::{Limits, Plugin, PluginSet, Provenance, Recipe, Sandbox, bundled};
use tokio::sync::watch;

pub struct Plugins {
    sandbox: Sandbox,
    pub(crate) set: watch::Sender<Arc<PluginSet>>,
}

impl Plugins {
    pub fn none() -> anyhow::Result<Self> {
        Ok(Self { sandbox: Sandbox::new(Limits::default(), None)?, set: watch::Sender::default() })
    }

    /// Those that the daemon runs by default.
    pub fn bundled() -> anyhow::Result<Self> {
        let plugins = Self::none()?;
        bundled::defaults(&[])?.iter().try_for_each(|recipe| plugins.add(recipe))?;
        Ok(plugins)
    }

    /// Compiles a component, which blocks. From the next transaction on it runs in place of any
    /// plugin of its name. `config` is a JSON object. On an error nothing changes.
    pub fn load(&self, wasm: &[u8], config: &Value) -> anyhow::Result<()> {
        let (wasm, config) = (wasm.to_vec(), config.to_string());
        self.add(&Recipe { wasm, config, sinks: Vec::new(), provenance: Provenance::Loaded })
    }

    fn add(&self, recipe: &Recipe) -> anyhow::Result<()> {
        let plugin = Plugin::compile(&self.sandbox, recipe)?;
        let mut outcome = Ok(());
        self.set.send_modify(|set| {
            let changed = PluginSet::new(set.plugins().iter().cloned().chain([plugin]));
            outcome = changed.map(|changed| *set = Arc::new(changed));
        });
        outcome
    }
}
