//! The trait that a plugin implements, and the macros that export it.

use crate::{
    AccountUpdate, Body, CurveCompleted, Custom, Instruction, Liquidity, Manifest, Migrated,
    PoolCreated, Route, Swap, TokenLaunched, Verdict, bindings::slotweir::plugin::types::Event,
};

/// A pure function of a transaction and a config. One with no config needs only [`crate::plugin!`].
pub trait Decoder: Sized {
    /// `config` is a JSON object. An error is shown to the operator as it is.
    fn configure(config: &str) -> Result<(Self, Manifest), String>;

    /// Runs on each call to the manifest's programs, but for Anchor's own event and IDL calls.
    fn decode(&self, ix: Instruction, out: &mut Output) -> Verdict;

    /// Runs on each update of an account that one of the manifest's `account_owners` owns.
    fn decode_account(&self, _update: &AccountUpdate) -> Option<Custom> {
        None
    }
}

pub struct Output {
    events: Vec<Event>,
    transaction: u32,
}

impl Output {
    /// Puts an event on a call. `None` stands for one that could not be read, so gives `Unknown`.
    pub fn emit(&mut self, ix: Instruction, body: Option<impl Into<Body>>) -> Verdict {
        let Some(body) = body else { return Verdict::Unknown };
        let (transaction, call) = (self.transaction, ix.index as u32);
        self.events.push(Event { transaction, call, body: body.into() });
        Verdict::Decoded
    }

    /// Emits those that could be read. `Unknown` if one could not, or there are none.
    pub fn emit_all<B: Into<Body>>(
        &mut self,
        ix: Instruction,
        bodies: impl IntoIterator<Item = Option<B>>,
    ) -> Verdict {
        let verdicts = bodies.into_iter().map(|body| self.emit(ix, body));
        verdicts.reduce(Verdict::and).unwrap_or(Verdict::Unknown)
    }
}

impl Verdict {
    /// The verdict on a call with two parts.
    pub fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Unknown, _) | (_, Self::Irrelevant) => self,
            _ => other,
        }
    }
}

macro_rules! bodies {
    ($($kind:ident),+) => {
        $(impl From<$kind> for Body {
            fn from(event: $kind) -> Self {
                Self::$kind(event)
            }
        })+
    };
}

bodies!(Swap, Route, PoolCreated, Liquidity, TokenLaunched, CurveCompleted, Migrated, Custom);

/// Declares and exports `Plugin`, the owner of one program, which takes no config.
///
/// ```ignore
/// slotweir_sdk::plugin! {
///     name: "my-dex",
///     program: "CPMMoo8L3F4NbTegBCKVNunggL7H1ZpdTHKxQB5qKP1C",
///     discriminator_length: 8,
///     needs: TOKEN_BALANCES | LOGS,
///     decode: decode,
/// }
/// ```
#[macro_export]
macro_rules! plugin {
    (
        name: $name:expr,
        program: $program:expr,
        discriminator_length: $length:expr,
        needs: $($need:ident)|*,
        decode: $decode:expr $(,)?
    ) => {
        pub struct Plugin;

        impl $crate::Decoder for Plugin {
            fn configure(_config: &str) -> Result<(Self, $crate::Manifest), String> {
                let program = $crate::Program {
                    id: const { $crate::key($program) },
                    role: $crate::Role::Owner,
                    protocol: None,
                    discriminator_length: $length,
                };
                let manifest = $crate::Manifest {
                    name: $name.into(),
                    version: env!("CARGO_PKG_VERSION").into(),
                    programs: vec![program],
                    needs: $crate::Needs::empty() $(| $crate::Needs::$need)*,
                    account_owners: Vec::new(),
                };
                Ok((Self, manifest))
            }

            fn decode(&self, ix: $crate::Instruction, out: &mut $crate::Output) -> $crate::Verdict {
                $decode(ix, out)
            }
        }

        $crate::export!(Plugin);
    };
}

/// Exports a [`Decoder`] from a component. On other targets it does nothing, so that the crate
/// builds and tests natively too.
#[macro_export]
macro_rules! export {
    ($decoder:ty) => {
        #[cfg(target_arch = "wasm32")]
        #[allow(unsafe_code, reason = "the canonical ABI passes pointers")]
        const _: () = {
            use $crate::{bindings, glue};

            static DECODER: std::sync::OnceLock<$decoder> = std::sync::OnceLock::new();
            struct Component;

            impl bindings::Guest for Component {
                fn configure(config: String) -> Result<bindings::Manifest, String> {
                    glue::configure(&DECODER, || <$decoder as $crate::Decoder>::configure(&config))
                }

                fn decode(batch: bindings::Batch) -> bindings::Decoded {
                    glue::decode(DECODER.get().expect("configure runs first"), &batch)
                }

                fn decode_accounts(
                    updates: Vec<bindings::AccountUpdate>,
                ) -> Vec<bindings::AccountEvent> {
                    glue::decode_accounts(DECODER.get().expect("configure runs first"), &updates)
                }
            }

    bindings::export_component!(Component with_types_in bindings);
        };
    };
}

/// What the export macros call.
pub mod glue {
    use std::{panic, sync::OnceLock};

    use super::{Decoder, Output};
    use crate::{
        AccountUpdate, Fields, Instruction, Level, Verdict,
        anchor::{EVENT_CALL, IDL_CALL},
        bindings::{AccountEvent, Batch, Decoded},
        log,
        transaction::each_transaction,
    };

    pub fn configure<P, T>(
        slot: &OnceLock<P>,
        start: impl FnOnce() -> Result<(P, T), String>,
    ) -> Result<T, String> {
        // A trap carries no text, so the host quotes this line.
        panic::set_hook(Box::new(|panic| log(Level::Error, &panic.to_string())));
        let (plugin, declared) = start()?;
        slot.set(plugin).map_err(|_| "configure ran twice")?;
        Ok(declared)
    }

    pub fn decode(decoder: &impl Decoder, batch: &Batch) -> Decoded {
        // Events are large, so growing their list costs more than reading them.
        let expected = batch.bytes.len() / 512;
        let mut out = Output { events: Vec::with_capacity(expected), transaction: 0 };
        let mut verdicts = Vec::with_capacity(expected);
        each_transaction(batch, |tx| {
            for &index in tx.offered {
                let ix = Instruction { tx, index: index as usize };
                verdicts.push(match ix.data().u64_at(0) {
                    Some(EVENT_CALL | IDL_CALL) => Verdict::Irrelevant,
                    _ => decoder.decode(ix, &mut out),
                });
            }
            out.transaction += 1;
        });
        Decoded { events: out.events, verdicts }
    }

    pub fn decode_accounts(decoder: &impl Decoder, updates: &[AccountUpdate]) -> Vec<AccountEvent> {
        let bodies = (0..).zip(updates.iter().map(|update| decoder.decode_account(update)));
        bodies.filter_map(|(update, body)| Some(AccountEvent { update, body: body? })).collect()
    }
}
