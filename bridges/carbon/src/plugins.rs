//! The plugins that a pipeline runs, which can change while it does.

use std::sync::Arc;

use serde_json::{Value, json};
use slotweir_runtime::{Limits, Plugin, PluginSet, Provenance, Recipe, Sandbox, bundled};
use tokio::sync::watch;

const VENUES: &str = include_str!("../../../config/venues.toml");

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
        for &(name, wasm) in bundled::ALL {
            let config = match name {
                // These mean nothing without a config of the user's.
                "anchor-idl" | "event-filter" => continue,
                "venues" => toml::from_str(VENUES)?,
                _ => json!({}),
            };
            plugins.add(wasm, &config, Provenance::Bundled)?;
        }
        Ok(plugins)
    }

    /// Compiles a component, which blocks. From the next transaction on it runs in place of any
    /// plugin of its name. `config` is a JSON object. On an error nothing changes.
    pub fn load(&self, wasm: &[u8], config: &Value) -> anyhow::Result<()> {
        self.add(wasm, config, Provenance::Loaded)
    }

    fn add(&self, wasm: &[u8], config: &Value, provenance: Provenance) -> anyhow::Result<()> {
        let (wasm, config) = (wasm.to_vec(), config.to_string());
        let recipe = Recipe { wasm, config, sinks: Vec::new(), provenance };
        let plugin = Plugin::compile(&self.sandbox, &recipe)?;
        let mut outcome = Ok(());
        self.set.send_modify(|set| {
            let changed = PluginSet::new(set.plugins().iter().cloned().chain([plugin]));
            outcome = changed.map(|changed| *set = Arc::new(changed));
        });
        outcome
    }
}
