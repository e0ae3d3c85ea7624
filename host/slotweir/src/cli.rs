//! The commands, as the parser and `--help` know them.

use std::io::{self, Write};

use clap::{CommandFactory, Parser};
use clap_complete::Shell;

use crate::{
    bench, check, control::Daemon, daemon, decode, demo, dismiss, history, output::Target, plugin,
    record, schema, tail,
};

/// Turns Solana's transaction stream into exact DEX events.
#[derive(Parser)]
#[command(name = "slotweir", version)]
pub enum Command {
    /// Run the whole daemon on a simulated chain. It needs no network, account or server
    Demo(demo::Arguments),
    /// Run the daemon
    Run(daemon::Arguments),
    /// Turn saved blocks, transactions or captures into events on stdout
    Decode(decode::Arguments),
    /// Send a range of past slots through the plugins and sinks. Resumable
    Backfill(history::backfill::Arguments),
    /// Write past slots, or the live tip, as raw Parquet tables
    Extract(history::extract::Arguments),
    /// Change the plugins of a running daemon, or write one
    #[command(subcommand)]
    Plugin(plugin::Command),
    /// Show how a running daemon is doing
    Status(Target),
    /// Watch a running daemon live. q quits
    Top(Daemon),
    /// Follow a running daemon's events
    Tail(tail::Arguments),
    /// Validate the options of `run`, try each endpoint, and estimate RPC calls a day
    Check(check::Arguments),
    /// Give up on open gaps that nothing can close
    Dismiss(dismiss::Arguments),
    /// Save a stream to a file that `decode` reads
    Record(record::Arguments),
    /// Print ClickHouse's tables and views as SQL
    Schema(schema::Arguments),
    /// Time saved data through each stage, on one core
    Bench(bench::Arguments),
    /// Print a completion script for a shell
    Completions { shell: Shell },
}

pub fn print_completions(shell: Shell) -> anyhow::Result<()> {
    // The library would panic on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Command::command(), "slotweir", &mut script);
    Ok(io::stdout().write_all(&script)?)
}
