use std::{fmt::Display, sync::Arc, time::Instant};

use anyhow::ensure;
use serde::{Deserialize, Serialize};
use slotweir_chain::Slot;

use crate::{
    Limits, Manifest, PluginReport, Sandbox, World,
    instance::{Code, Instance},
    record::{Output, Record, Work},
};

/// All that makes a plugin.
#[derive(Clone, PartialEq, Eq)]
pub struct Recipe {
    pub wasm: Vec<u8>,
    /// A JSON object.
    pub config: String,
    /// The sinks that a filter applies to. All, if it is empty.
    pub sinks: Vec<String>,
    pub provenance: Provenance,
}

/// A loaded plugin takes a program from a bundled one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Provenance {
    Bundled,
    Loaded,
}

/// A compiled component with its config. All workers share it.
#[derive(Clone)]
pub struct Plugin {
    pub manifest: Manifest,
    pub provenance: Provenance,
    pub sinks: Vec<String>,
    code: Code,
    config: Arc<str>,
    limits: Limits,
    pub(crate) record: Arc<Record>,
}

impl Plugin {
    /// The plugin is started once, to give its manifest.
    pub fn compile(sandbox: &Sandbox, recipe: &Recipe) -> anyhow::Result<Arc<Self>> {
        let Recipe { wasm, config, sinks, provenance } = recipe;
        let (code, limits, record) =
            (sandbox.compile(wasm)?, sandbox.limits, Arc::<Record>::default());
        let (_, manifest) = Instance::start(&code, config, "".into(), Arc::clone(&record), limits)?;
        ensure!(
            sinks.is_empty() || manifest.world == World::Filter,
            "only a filter can be limited to sinks"
        );
        let (sinks, config) = (sinks.clone(), config.as_str().into());
        Ok(Arc::new(Self {
            manifest,
            provenance: *provenance,
            sinks,
            code,
            config,
            limits,
            record,
        }))
    }

    /// The same code with a clean record that is never logged, for trying it out.
    pub fn understudy(&self) -> Arc<Self> {
        Arc::new(Self { record: Arc::new(self.record.understudy()), ..self.clone() })
    }

    pub fn name(&self) -> &str {
        &self.manifest.name
    }

    pub fn report(&self) -> PluginReport {
        self.record.report(self)
    }

    /// Runs `work` on inputs from these slots, and keeps the plugin's record. `running` is filled
    /// if it is empty, and emptied if the work fails.
    pub(crate) fn attempt(
        &self,
        running: &mut Option<Instance>,
        inputs: &[Slot],
        work: impl FnOnce(&mut Instance) -> anyhow::Result<Output>,
    ) -> anyhow::Result<()> {
        let ready = running.take();
        ensure!(!self.record.is_set_aside(), "it is set aside");
        let (started, is_first_use) = (Instant::now(), ready.is_none());
        let outcome = ready
            .map_or_else(|| self.instantiate(), Ok)
            .and_then(|instance| work(running.insert(instance)));
        let (output, elapsed) = (outcome.as_ref().ok().copied(), started.elapsed());
        self.record.worked(
            self.name(),
            Work { inputs, output, elapsed, is_first_use },
            self.limits,
        );
        outcome.map(drop).inspect_err(|_| *running = None)
    }

    /// Records that it failed on `input` alone.
    pub(crate) fn blame(&self, input: impl Display, error: &anyhow::Error) {
        if !self.record.is_set_aside() {
            self.record.failed(self.name(), format!("{input}: {error:#}"));
        }
    }

    fn instantiate(&self) -> anyhow::Result<Instance> {
        let record = Arc::clone(&self.record);
        let (instance, manifest) =
            Instance::start(&self.code, &self.config, self.name().into(), record, self.limits)?;
        ensure!(manifest == self.manifest, "its manifest changes between starts");
        Ok(instance)
    }
}
