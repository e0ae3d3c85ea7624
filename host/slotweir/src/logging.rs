//! The log, on stderr, at the level of `SLOTWEIR_LOG`.

use std::io::{self, IsTerminal};

use tracing::level_filters::LevelFilter;
use tracing_subscriber::{EnvFilter, filter::Targets, prelude::*};

pub fn start() {
    let levels = EnvFilter::builder().with_default_directive(LevelFilter::INFO.into());
    // Below `info`, libraries print what they send, passwords included. librdkafka blanks them.
    let ceilings = Targets::new()
        .with_default(LevelFilter::INFO)
        .with_target("slotweir", LevelFilter::TRACE)
        .with_target("librdkafka", LevelFilter::TRACE);
    tracing_subscriber::fmt()
        .with_env_filter(levels.with_env_var("SLOTWEIR_LOG").from_env_lossy())
        .with_writer(io::stderr)
        .with_ansi(io::stderr().is_terminal())
        .with_target(false)
        // The default is to panic when stderr is a full disk.
        .log_internal_errors(false)
        .finish()
        .with(ceilings)
        .init();
}
