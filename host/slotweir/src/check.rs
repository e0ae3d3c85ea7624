//! `slotweir check`: would `run` work with these options, and what would it cost?

use std::io::{self, Write};

use anyhow::ensure;
use slotweir_events::printable;
use slotweir_pipeline::Rehearsal;
use slotweir_runtime::bundled;
use slotweir_sources::DailyCalls;

use crate::config::RunArguments;

#[derive(clap::Args)]
pub struct Arguments {
    /// Contact nothing
    #[arg(long)]
    offline: bool,
    #[command(flatten)]
    run: RunArguments,
}

pub async fn run(Arguments { offline, run }: Arguments) -> anyhow::Result<()> {
    let (config, scratch) = (run.read()?, tempfile::tempdir()?);
    let rehearsal = Rehearsal::new(
        config.settings()?,
        config.sandbox()?,
        &bundled::defaults(&config.without)?,
        &config.recipes()?,
        scratch.path(),
    )?;
    let (out, settings) = (&mut io::stdout(), &rehearsal.settings);
    writeln!(
        out,
        "The config is valid. Sources: {}, plugins: {}, sinks: {}, at {}.",
        settings.sources.len(),
        rehearsal.plugins.plugins().len(),
        settings.sinks.len(),
        settings.commitment
    )?;
    write_cost(out, &rehearsal)?;
    if offline {
        return Ok(());
    }
    let attempts = rehearsal.try_endpoints().await;
    for (endpoint, outcome) in &attempts {
        let line = match outcome {
            Ok(shown) => format!("ok      {endpoint}: {shown}"),
            Err(error) => format!("FAILED  {endpoint}: {error:#}"),
        };
        writeln!(out, "{}", printable(&line))?;
    }
    let failed = attempts.iter().filter(|(_, outcome)| outcome.is_err()).count();
    ensure!(failed == 0, "{failed} of {} endpoints failed", attempts.len());
    Ok(())
}

fn write_cost(out: &mut impl Write, rehearsal: &Rehearsal) -> anyhow::Result<()> {
    let DailyCalls { polling, headers, proofs } = rehearsal.daily_calls()?;
    match polling + headers + proofs {
        0 => writeln!(out, "RPC calls a day: none while the stream is unbroken.")?,
        total => writeln!(out, "RPC calls a day: up to {total} on mainnet.")?,
    }
    let parts = [
        (polling, "getBlocks and getBlock, to poll"),
        (proofs, "whole getBlock, to prove slots (prove = \"reconnects\" saves them)"),
        (headers, "signatures-only getBlock, for times and indexes"),
    ];
    for (calls, purpose) in parts.into_iter().filter(|(calls, _)| *calls > 0) {
        writeln!(out, "  {calls} {purpose}")?;
    }
    let settings = &rehearsal.settings;
    if settings.repair.enabled && settings.rpc().is_some() {
        writeln!(out, "Each slot that the stream misses costs one more getBlock.")?;
    } else if !settings.sources.iter().any(|source| source.is_kafka()) {
        writeln!(
            out,
            "Nothing repairs missed slots, so they stay as gaps. That takes --rpc, with repair on."
        )?;
    }
    Ok(())
}
