//! The `slotweir` command.

mod authoring;
mod bench;
mod check;
mod cli;
mod config;
mod control;
mod daemon;
mod decode;
mod demo;
mod dismiss;
mod history;
mod logging;
mod monitor;
mod output;
mod plugin;
mod plugin_file;
mod record;
mod schema;
mod signals;
mod status;
mod tail;
mod text_file;
mod top;

use std::{
    io, panic,
    process::{self, ExitCode},
};

use clap::Parser;

use crate::cli::Command;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let command = Command::parse();
    logging::start();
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
        Command::Schema(arguments) => schema::run(arguments),
        Command::Bench(arguments) => bench::run(arguments),
        Command::Run(arguments) => block_on(daemon::run(arguments)),
        Command::Backfill(arguments) => block_on(history::backfill::run(arguments)),
        Command::Extract(arguments) => block_on(history::extract::run(arguments)),
        Command::Demo(arguments) => block_on(demo::run(arguments)),
        Command::Record(arguments) => block_on(record::run(arguments)),
        Command::Plugin(command) => block_on(plugin::run(command)),
        Command::Status(target) => block_on(status::run(target)),
        Command::Top(daemon) => block_on(top::run(daemon)),
        Command::Tail(arguments) => block_on(tail::run(arguments)),
        Command::Check(arguments) => block_on(check::run(arguments)),
        Command::Completions { shell } => cli::print_completions(shell),
        Command::Dismiss(arguments) => block_on(dismiss::run(arguments)),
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
