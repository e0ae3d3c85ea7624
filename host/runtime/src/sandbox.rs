//! The wasmtime engine, and the limits that it holds plugins to.

use std::{
    path::{self, Path},
    thread,
    time::Duration,
};

use anyhow::{Context, bail};
use wasmtime::{
    Cache, CacheConfig, Config, Engine,
    component::{Component, HasSelf, Linker},
};

use crate::{
    bindings::{self, DecoderPre, FilterPre},
    instance::{Code, Guest},
};

/// How often running plugins are checked against their deadline.
pub(crate) const TICK: Duration = Duration::from_millis(10);

#[derive(Debug, Clone, Copy)]
pub struct Limits {
    /// Bytes of linear memory for one instance.
    pub memory: usize,
    /// For one call into a plugin, which is a batch of at most 128 transactions.
    pub time: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self { memory: 128 << 20, time: Duration::from_secs(1) }
    }
}

pub struct Sandbox {
    linker: Linker<Guest>,
    pub(crate) limits: Limits,
}

impl Sandbox {
    /// With no `cache_dir`, compiled code is kept in the user's cache folder.
    pub fn new(limits: Limits, cache_dir: Option<&Path>) -> anyhow::Result<Self> {
        let mut config = Config::new();
        // A deadline costs a compare in each loop; fuel would cost a third of the speed.
        config.epoch_interruption(true);
        // Decoders must give the same bytes on every machine.
        config.cranelift_nan_canonicalization(true).relaxed_simd_deterministic(true);
        // A service account may have nowhere to write, and then only starts more slowly.
        let cache = open_cache(cache_dir)
            .inspect_err(|error| tracing::warn!("no compile cache: {error:#}"));
        config.cache(cache.ok());
        let engine = Engine::new(&config)?;

        let ticking = engine.weak();
        thread::Builder::new().name("plugin-clock".into()).spawn(move || {
            while ticking.upgrade().inspect(Engine::increment_epoch).is_some() {
                thread::sleep(TICK);
            }
        })?;

        // Nothing else is linked, so a plugin has no files, network, environment or clock.
        let mut linker = Linker::new(&engine);
        bindings::host::add_to_linker::<_, HasSelf<_>>(&mut linker, |guest| guest)?;

        Ok(Self { linker, limits })
    }

    pub(crate) fn compile(&self, wasm: &[u8]) -> anyhow::Result<Code> {
        match wasm {
            [0, b'a', b's', b'm', 1, 0, 0, 0, ..] => {
                bail!(
                    "it is a core WebAssembly module, not a component: wrap it with `wasm-tools component new`"
                )
            }
            [0, b'a', b's', b'm', ..] => {}
            _ => bail!("it is not WebAssembly"),
        }
        let engine = self.linker.engine();
        let component = Component::from_binary(engine, wasm)
            .map_err(anyhow::Error::from)
            .context("it is not a valid component")?;
        for (import, _) in component.component_type().imports(engine) {
            check_version(import)?;
        }
        let linked = self.linker.instantiate_pre(&component).map_err(anyhow::Error::from);
        let linked = linked.context("it imports something that plugins are not given")?;
        let code = match component.get_export_index(None, "judge") {
            Some(_) => FilterPre::new(linked).map(Code::Filter),
            None => DecoderPre::new(linked).map(Code::Decoder),
        };
        code.map_err(anyhow::Error::from)
            .context("it exports neither the `decoder` nor the `filter` world")
    }
}

fn open_cache(folder: Option<&Path>) -> anyhow::Result<Cache> {
    let mut config = CacheConfig::new();
    if let Some(folder) = folder {
        config.with_directory(path::absolute(folder)?);
    }
    Ok(Cache::new(config)?)
}

fn check_version(import: &str) -> anyhow::Result<()> {
    let (package, ours) = (bindings::PACKAGE, bindings::VERSION);
    match import.split_once('@') {
        Some((name, version))
            if name.starts_with(package) && !version.starts_with(&format!("{ours}.")) =>
        {
            bail!(
                "it was built for {package}@{version}, and this host runs {package}@{ours}: rebuild it against this release's WIT"
            )
        }
        _ => Ok(()),
    }
}
