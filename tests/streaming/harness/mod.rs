//! A provider, a daemon on it, and a consumer of what the daemon sends.

mod daemon;
mod mirror;
mod rig;
mod source;
mod tap;
mod truth;

use std::{env, str::FromStr};

pub use daemon::{Daemon, slotweir};
pub use mirror::{Event, Mirror, content};
pub use rig::{PATIENCE, Rig, chain, dex_chain, only_swaps};
pub use serde_json::{Value, json};
pub use slotweir_fixtures::{need, servers::NatsServer};
pub use slotweir_provider::{
    Bank, Damage, Fork, Level, Options, Provider, RpcFault, Service, Settings, ids,
};
pub use source::Source;
pub use tap::Tap;
pub use truth::{differences, true_swaps};

/// A number from the environment.
pub fn setting<T: FromStr>(name: &str) -> Option<T> {
    let text = env::var(name).ok()?;
    Some(text.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}

/// Runs the cases side by side, as they mostly wait. A failure bears its case's name.
pub fn each<C: std::fmt::Debug + Send, T: Send>(
    cases: impl IntoIterator<Item = C>,
    test: impl Fn(C) -> T + Sync,
) -> Vec<T> {
    std::thread::scope(|scope| {
        let spawn = |case| {
            let thread = std::thread::Builder::new().name(format!("{case:?}"));
            thread.spawn_scoped(scope, || test(case)).unwrap()
        };
        let threads: Vec<_> = cases.into_iter().map(spawn).collect();
        threads.into_iter().map(|thread| thread.join().expect("a case failed")).collect()
    })
}
