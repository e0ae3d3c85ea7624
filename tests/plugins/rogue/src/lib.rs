//! Gives a `custom` event for each call to a program, and misbehaves on some transactions.
//!
//! It implements the world itself, since the SDK's `export!` leaves no way to give a bad index.

use std::{
    hint::black_box,
    sync::{
        OnceLock,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use serde::Deserialize;
use slotweir_sdk::{
    Custom, Decoder, Instruction, Level, Manifest, Needs, Output, Program, Role, SwapAccounts,
    Verdict,
    bindings::{self, AccountEvent, AccountUpdate, Batch, Decoded},
    glue, log, parse_key,
};

/// Two functions of WASI, from different releases.
#[allow(unsafe_code, reason = "the canonical ABI passes pointers")]
mod imports {
    wit_bindgen::generate!({
        generate_all,
        inline: "
            package test:rogue;
            world imports {
                import wasi:cli/exit@0.2.3;
                import wasi:clocks/monotonic-clock@0.2.0;
            }
            package wasi:cli@0.2.3 {
                interface exit { exit: func(status: result); }
            }
            package wasi:io@0.2.0 {
                interface poll { resource pollable; }
            }
            package wasi:clocks@0.2.0 {
                interface monotonic-clock {
                    use wasi:io/poll@0.2.0.{pollable};
                    subscribe-duration: func(when: u64) -> pollable;
                }
            }
        ",
    });
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Fault {
    Loop,
    Panic,
    StackOverflow,
    EatMemory,
    ManyEvents,
    LargeEvent,
    HugeEvent,
    FloodLogs,
    BadTransaction,
    BadCall,
    LostVerdict,
    BadJson,
    ForeignSwap,
    Dawdle,
    Exit,
    HoardHandles,
    NeverStart,
}

#[derive(Deserialize)]
pub struct Rogue {
    name: String,
    program: String,
    fault: Option<Fault>,
    /// It misbehaves on the transactions whose signatures start with these bytes.
    #[serde(default)]
    victims: Vec<Vec<u8>>,
    #[serde(skip)]
    has_struck: AtomicBool,
}

impl Decoder for Rogue {
    fn configure(config: &str) -> Result<(Self, Manifest), String> {
        let rogue: Self = serde_json::from_str(config).map_err(|error| error.to_string())?;
        while black_box(rogue.fault == Some(Fault::NeverStart)) {}
        let id = parse_key(&rogue.program).ok_or("no program")?;
        let manifest = Manifest {
            name: rogue.name.clone(),
            version: env!("CARGO_PKG_VERSION").into(),
            programs: vec![Program {
                id,
                role: Role::Observer,
                protocol: None,
                discriminator_length: 0,
            }],
            needs: Needs::TOKEN_BALANCES,
            account_owners: Vec::new(),
        };
        Ok((rogue, manifest))
    }

    fn decode(&self, ix: Instruction, out: &mut Output) -> Verdict {
        let signature = ix.transaction().signature();
        let is_victim = self.victims.iter().any(|start| signature.starts_with(start));
        self.has_struck.fetch_or(is_victim, Relaxed);
        let event = |data: String| Some(Custom { name: "seen".into(), data });
        let text = |bytes| "1".repeat(bytes);
        match self.fault.filter(|_| is_victim) {
            Some(Fault::Loop) => while black_box(true) {},
            Some(Fault::Panic) => panic!("no \u{1b}[31mlayout fits"),
            Some(Fault::StackOverflow) => log(Level::Debug, &descend(0).to_string()),
            Some(Fault::EatMemory) => loop {
                black_box(Vec::<u8>::with_capacity(16 << 20).leak());
            },
            Some(Fault::ManyEvents) => return out.emit_all(ix, (0..2000).map(|_| event(text(1)))),
            Some(Fault::LargeEvent) => return out.emit(ix, event(text(5 << 20))),
            Some(Fault::HugeEvent) => return out.emit(ix, event(text(33 << 20))),
            Some(Fault::FloodLogs) => (0..5000).for_each(|_| log(Level::Warn, "chatter")),
            Some(Fault::BadJson) => return out.emit(ix, event("{".into())),
            Some(Fault::ForeignSwap) => {
                let accounts = SwapAccounts { pool: 2, trader: 1, vaults: [4, 6], users: [3, 5] };
                return out.emit(ix, accounts.read(ix));
            }
            Some(Fault::Dawdle) => (0..100_000_000).for_each(|step: u32| _ = black_box(step)),
            Some(Fault::Exit) => imports::wasi::cli::exit::exit(Ok(())),
            Some(Fault::HoardHandles) => loop {
                imports::wasi::clocks::monotonic_clock::subscribe_duration(1).take_handle();
            },
            Some(
                Fault::BadTransaction | Fault::BadCall | Fault::LostVerdict | Fault::NeverStart,
            )
            | None => {}
        }
        out.emit(ix, event(text(1)))
    }
}

fn descend(depth: u32) -> u32 {
    if depth == u32::MAX { 0 } else { black_box(descend(black_box(depth + 1))) }
}

static ROGUE: OnceLock<Rogue> = OnceLock::new();

pub struct Component;

impl bindings::Guest for Component {
    fn configure(config: String) -> Result<Manifest, String> {
        glue::configure(&ROGUE, || Rogue::configure(&config))
    }

    fn decode(batch: Batch) -> Decoded {
        let rogue = ROGUE.get().expect("configure runs first");
        let mut decoded = glue::decode(rogue, &batch);
        match rogue.fault.filter(|_| rogue.has_struck.swap(false, Relaxed)) {
            Some(Fault::BadTransaction) => decoded.events[0].transaction = u32::MAX,
            Some(Fault::BadCall) => decoded.events[0].call = 1000,
            Some(Fault::LostVerdict) => _ = decoded.verdicts.pop(),
            _ => {}
        }
        decoded
    }

    fn decode_accounts(_: Vec<AccountUpdate>) -> Vec<AccountEvent> {
        Vec::new()
    }
}

#[cfg(target_arch = "wasm32")]
#[allow(unsafe_code, reason = "the canonical ABI passes pointers")]
const _: () = {
    bindings::export_component!(Component with_types_in bindings);
};
