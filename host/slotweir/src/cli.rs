use clap::Parser;

use crate::{bench, daemon, decode, demo, plugin, record, status};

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
    /// Change the plugins of a running daemon
    #[command(subcommand)]
    Plugin(plugin::Command),
    /// Show how a running daemon is doing
    Status(status::Arguments),
    /// Give up on open gaps that nothing can close
    Dismiss(status::DismissArguments),
    /// Save a stream to a file that `decode` reads
    Record(record::Arguments),
    /// Time saved data through each stage, on one core
    Bench(bench::Arguments),
}
