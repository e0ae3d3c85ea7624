use clap::Parser;

use crate::{bench, decode};

/// Turns Solana's transaction stream into exact DEX events.
#[derive(Parser)]
#[command(name = "slotweir", version)]
pub enum Command {
    /// Turn saved blocks, transactions or captures into events on stdout
    Decode(decode::Arguments),
    /// Time saved data through each stage, on one core
    Bench(bench::Arguments),
}
