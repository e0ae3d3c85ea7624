//! The `slotweir` command.

mod bench;
mod cli;
mod config;
mod control;
mod daemon;
mod decode;
mod demo;
mod plugin;
mod plugin_file;
mod record;
mod status;

use std::{
    io::{self, IsTerminal},
    panic,
    process::{self, ExitCode},
};

use clap::Parser;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::EnvFilter;

use crate::cli::Command;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let command = Command::parse();
    let levels = EnvFilter::builder().with_default_directive(LevelFilter::INFO.into());
    tracing_subscriber::fmt()
        .with_env_filter(levels.with_env_var("SLOTWEIR_LOG").from_env_lossy())
        .with_writer(io::stderr)
        .with_ansi(io::stderr().is_terminal())
        .with_target(false)
        // The default is to panic when stderr is a full disk.
        .log_internal_errors(false)
        .init();
    // A thread that died would stall the stream in silence. A restart loses nothing.
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |details| {
        report(details);
        process::abort();
    }));
    // It fails only if one is installed already.
    #[allow(deprecated, reason = "ring builds with a C compiler alone")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let outcome = match command {
        Command::Decode(arguments) => decode::run(arguments),
        Command::Bench(arguments) => bench::run(arguments),
        Command::Run(arguments) => block_on(daemon::run(arguments)),
        Command::Demo(arguments) => block_on(demo::run(arguments)),
        Command::Record(arguments) => block_on(record::run(arguments)),
        Command::Plugin(command) => block_on(plugin::run(command)),
        Command::Status(arguments) => block_on(status::run(arguments)),
        Command::Dismiss(arguments) => block_on(status::dismiss(arguments)),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        // The reader, such as `head`, has all that it wants.
        Err(error) if error.downcast_ref().is_some_and(is_broken_pipe) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn block_on(command: impl Future<Output = anyhow::Result<()>>) -> anyhow::Result<()> {
    // These threads only move bytes. Decoding has threads of its own.
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build()?;
    let outcome = runtime.block_on(command);
    runtime.shutdown_background();
    outcome
}

fn is_broken_pipe(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::BrokenPipe
}
