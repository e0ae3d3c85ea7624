use std::{fmt::Display, sync::Arc, time::Instant};

use anyhow::ensure;
use serde::{Deserialize, Serialize};

use crate::{
    Limits, Manifest, PluginReport, Sandbox, World,
    instance::{Code, Instance},
    record::{Record, Work},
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
        Arc::new(Self { record: Arc::new(Record::quiet()), ..self.clone() })
    }

    pub fn name(&self) -> &str {
        &self.manifest.name
    }

    pub fn report(&self) -> PluginReport {
        self.record.report(self)
    }

    /// Runs `work`, which returns how many events it got, and keeps the plugin's record. `running`
    /// is filled if it is empty, and emptied if the work fails.
    pub(crate) fn attempt(
        &self,
        running: &mut Option<Instance>,
        inputs: usize,
        work: impl FnOnce(&mut Instance) -> anyhow::Result<usize>,
    ) -> anyhow::Result<()> {
        ensure!(!self.record.is_set_aside(), "it is set aside");
        let mut instance = running.take().map_or_else(|| self.instantiate(), Ok)?;
        let started = Instant::now();
        let outcome = work(&mut instance);
        let (inputs, events) = outcome.as_ref().map_or((0, 0), |&events| (inputs, events));
        self.record.worked(
            self.name(),
            Work { inputs, events, elapsed: started.elapsed() },
            self.limits.time,
        );
        outcome.map(|_| *running = Some(instance))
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
