//! The wasmtime engine, and the limits that it holds plugins to.

use std::{
    path::{self, Path},
    thread,
    time::Duration,
};

use anyhow::{Context, bail};
use slotweir_events::printable;
use wasmtime::{
    Cache, CacheConfig, Config, Engine,
    component::{Component, HasSelf, Linker},
};

use crate::{
    bindings::{self, DecoderPre, FilterPre},
    instance::{Code, Guest},
    wasi,
};

const REBUILD: &str =
    "rebuild it on this release's SDK and WIT, which `slotweir plugin build` does";

/// How often running plugins are checked against their deadline.
pub(crate) const TICK: Duration = Duration::from_millis(10);

#[derive(Debug, Clone, Copy)]
pub struct Limits {
    /// Bytes of linear memory for one instance.
    pub memory: usize,
    /// For one call into a plugin, which is a batch of at most 128 transactions.
    pub time: Duration,
    /// What a plugin may take for a slot in the long run, summed over all workers.
    pub slot_time: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            memory: 128 << 20,
            time: Duration::from_secs(1),
            slot_time: Duration::from_millis(200),
        }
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

        let mut linker = Linker::new(&engine);
        bindings::host::add_to_linker::<_, HasSelf<_>>(&mut linker, |guest| guest)?;

        Ok(Self { linker, limits })
    }

    pub(crate) fn compile(&self, wasm: &[u8]) -> anyhow::Result<Code> {
        match wasm {
            [0, b'a', b's', b'm', 1, 0, 0, 0, ..] => {
                bail!(
                    "it is a core WebAssembly module, not a component: build it with `slotweir plugin build`"
                )
            }
            [0, b'a', b's', b'm', ..] => {}
            _ => bail!("it is not WebAssembly"),
        }
        let engine = self.linker.engine();
        let component = Component::from_binary(engine, wasm)
            .map_err(plain)
            .context("it is not a valid component")?;
        let shape = component.component_type();
        for (name, _) in shape.imports(engine).chain(shape.exports(engine)) {
            check_version(name)?;
        }
        let mut linker = self.linker.clone();
        let linked = wasi::define_imports(&mut linker, &component)
            .and_then(|()| linker.instantiate_pre(&component))
            .map_err(plain)
            .context("it imports something that plugins are not given")?;
        let exports = |name| component.get_export_index(None, name).is_some();
        let code = match (exports("decode"), exports("judge")) {
            (true, _) => DecoderPre::new(linked).map(Code::Decoder),
            (_, true) => FilterPre::new(linked).map(Code::Filter),
            _ => bail!("it exports neither the `decoder` nor the `filter` world"),
        };
        code.map_err(misfit)
    }
}

/// Wasmtime's errors quote names that the component chose.
fn plain(error: wasmtime::Error) -> anyhow::Error {
    anyhow::Error::msg(printable(&format!("{error:#}")))
}

/// For exports that are missing, or have other types than the WIT's.
fn misfit(error: wasmtime::Error) -> anyhow::Error {
    let (package, ours) = (bindings::PACKAGE, bindings::VERSION);
    plain(error).context(format!("its exports are not those of {package}@{ours}: {REBUILD}"))
}

fn open_cache(folder: Option<&Path>) -> anyhow::Result<Cache> {
    let mut config = CacheConfig::new();
    if let Some(folder) = folder {
        config.with_directory(path::absolute(folder)?);
    }
    Ok(Cache::new(config)?)
}

fn check_version(interface: &str) -> anyhow::Result<()> {
    let (package, ours) = (bindings::PACKAGE, bindings::VERSION);
    match interface.split_once('@') {
        Some((name, version))
            if name.starts_with(&format!("{package}/"))
                && !version.starts_with(&format!("{ours}.")) =>
        {
            bail!(
                "it was built for {package}@{}, and this host runs {package}@{ours}: {REBUILD}",
                printable(version)
            )
        }
        _ => Ok(()),
    }
}
