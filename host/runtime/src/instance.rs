//! One running copy of a plugin. After any error it is thrown away.

use std::sync::Arc;

use anyhow::{Context, anyhow, bail};
use slotweir_events::printable;
use wasmtime::{ResourceLimiter, Store, Trap};

use crate::{
    Limits, Manifest,
    bindings::{
        Decoder, DecoderPre, Filter, FilterPre, filtering,
        host::{self, Level},
        types,
    },
    log::Log,
    record::Record,
    sandbox::TICK,
};

/// What one call may return, in bytes.
const MAX_OUTPUT: usize = 32 << 20;
const MAX_TABLE_ELEMENTS: usize = 1 << 20;

/// The host's side of an instance.
pub struct Guest {
    pub log: Log,
    /// The WASI resources that it holds.
    pub handles: usize,
    memory_left: usize,
    table_elements_left: usize,
    was_refused_memory: bool,
}

impl host::Host for Guest {
    fn log(&mut self, level: Level, message: String) {
        self.log.write(level, &message);
    }
}

/// The limits are on the sum, since a component may have many memories and tables.
impl ResourceLimiter for Guest {
    fn memory_growing(
        &mut self,
        current: usize,
        desired: usize,
        _: Option<usize>,
    ) -> wasmtime::Result<bool> {
        let is_granted = take(&mut self.memory_left, desired - current);
        self.was_refused_memory |= !is_granted;
        Ok(is_granted)
    }

    fn table_growing(
        &mut self,
        current: usize,
        desired: usize,
        _: Option<usize>,
    ) -> wasmtime::Result<bool> {
        Ok(take(&mut self.table_elements_left, desired - current))
    }

    fn memories(&self) -> usize {
        8
    }
}

fn take(left: &mut usize, wanted: usize) -> bool {
    left.checked_sub(wanted).map(|rest| *left = rest).is_some()
}

/// A compiled component of either world.
#[derive(Clone)]
pub enum Code {
    Decoder(DecoderPre<Guest>),
    Filter(FilterPre<Guest>),
}

enum Exports {
    Decoder(Decoder),
    Filter(Filter),
}

pub struct Instance {
    store: Store<Guest>,
    exports: Exports,
    limits: Limits,
}

impl Instance {
    pub fn start(
        code: &Code,
        config: &str,
        name: Arc<str>,
        record: Arc<Record>,
        limits: Limits,
    ) -> anyhow::Result<(Self, Manifest)> {
        let guest = Guest {
            log: Log::new(name, record),
            handles: 0,
            memory_left: limits.memory,
            table_elements_left: MAX_TABLE_ELEMENTS,
            was_refused_memory: false,
        };
        let engine = match code {
            Code::Decoder(code) => code.engine(),
            Code::Filter(code) => code.engine(),
        };
        let mut store = Store::new(engine, guest);
        store.limiter(|guest| guest);
        store.set_hostcall_fuel(MAX_OUTPUT);
        let (exports, declared) = guarded(&mut store, limits, |store| match code {
            Code::Decoder(code) => {
                let exports = code.instantiate(&mut *store)?;
                let declared = exports.call_configure(store, config)?.map(Manifest::try_from);
                Ok((Exports::Decoder(exports), declared))
            }
            Code::Filter(code) => {
                let exports = code.instantiate(&mut *store)?;
                let declared = exports.call_configure(store, config)?.map(Manifest::try_from);
                Ok((Exports::Filter(exports), declared))
            }
        })?;
        let declared = declared
            .map_err(|reason| anyhow!("it refused its config: {:.2000}", printable(&reason)))?;
        Ok((Self { store, exports, limits }, declared.context("its manifest is not valid")?))
    }

    pub fn decode(&mut self, batch: &types::Batch) -> anyhow::Result<types::Decoded> {
        let Exports::Decoder(exports) = &self.exports else { bail!("it is no decoder") };
        guarded(&mut self.store, self.limits, |store| exports.call_decode(store, batch))
    }

    pub fn decode_accounts(
        &mut self,
        updates: &[types::AccountUpdate],
    ) -> anyhow::Result<Vec<types::AccountEvent>> {
        let Exports::Decoder(exports) = &self.exports else { bail!("it is no decoder") };
        guarded(&mut self.store, self.limits, |store| exports.call_decode_accounts(store, updates))
    }

    pub fn judge(
        &mut self,
        protocols: &[String],
        rows: &[filtering::Row],
    ) -> anyhow::Result<Vec<filtering::Judgement>> {
        let Exports::Filter(exports) = &self.exports else { bail!("it is no filter") };
        guarded(&mut self.store, self.limits, |store| exports.call_judge(store, protocols, rows))
    }
}

/// Runs guest code under the deadline, and says in plain words why it failed.
fn guarded<T>(
    store: &mut Store<Guest>,
    limits: Limits,
    call: impl FnOnce(&mut Store<Guest>) -> wasmtime::Result<T>,
) -> anyhow::Result<T> {
    store.set_epoch_deadline((limits.time.as_millis() / TICK.as_millis()) as u64 + 1);
    let outcome = call(store);
    let guest = store.data_mut();
    let was_refused_memory = std::mem::take(&mut guest.was_refused_memory);
    let last_words = guest.log.end_call();
    outcome.map_err(|error| {
        let cause = printable(&error.root_cause().to_string());
        match (error.downcast_ref::<Trap>(), last_words) {
            (Some(Trap::Interrupt), _) => {
                anyhow!("it ran past its time limit of {:?}", limits.time)
            }
            (Some(Trap::StackOverflow), _) => anyhow!("it overflowed its stack"),
            _ if was_refused_memory => {
                anyhow!("it ran past its memory limit of {} MiB", limits.memory >> 20)
            }
            (Some(Trap::HostcallFuelExhausted), _) => {
                anyhow!("it gave more than {} MiB at once", MAX_OUTPUT >> 20)
            }
            (Some(_), words) => anyhow!("it trapped: {}", words.unwrap_or(cause)),
            (None, Some(words)) => anyhow!("{cause}: {words}"),
            (None, None) => anyhow!("{cause}"),
        }
    })
}
