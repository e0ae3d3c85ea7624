use std::sync::Arc;

use anyhow::{Context, ensure};
use serde::{Deserialize, Serialize};

use crate::{
    Limits, Manifest, PluginReport, Sandbox,
    bindings::DecoderPre,
    instance::{Guest, Instance},
    record::Record,
};

/// A compiled component with its config. All workers share it.
pub struct Plugin {
    pub manifest: Manifest,
    pub provenance: Provenance,
    code: DecoderPre<Guest>,
    config: String,
    pub(crate) limits: Limits,
    pub(crate) record: Arc<Record>,
}

/// A loaded plugin takes a program from a bundled one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Provenance {
    Bundled,
    Loaded,
}

impl Plugin {
    /// `config` is a JSON object. The plugin is started once, to give its manifest.
    pub fn compile(sandbox: &Sandbox, wasm: &[u8], config: String, provenance: Provenance) -> anyhow::Result<Arc<Self>> {
        let (code, limits, record) = (sandbox.compile(wasm)?, sandbox.limits, Arc::<Record>::default());
        let (_, declared) = Instance::start(&code, &config, "".into(), Arc::clone(&record), limits)?;
        let manifest = declared.try_into().context("its manifest is not valid")?;
        Ok(Arc::new(Self { manifest, provenance, code, config, limits, record }))
    }

    pub fn name(&self) -> &str {
        &self.manifest.name
    }

    pub fn report(&self) -> PluginReport {
        self.record.report(self.manifest.clone(), self.provenance)
    }

    pub(crate) fn instantiate(&self) -> anyhow::Result<Instance> {
        let record = Arc::clone(&self.record);
        let (instance, declared) = Instance::start(&self.code, &self.config, self.name().into(), record, self.limits)?;
        ensure!(Manifest::try_from(declared)? == self.manifest, "its manifest changes between starts");
        Ok(instance)
    }
}
