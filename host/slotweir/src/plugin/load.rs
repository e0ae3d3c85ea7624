//! `slotweir plugin load`.

use std::io::{self, Write};

use anyhow::Context;
use reqwest::Method;
use serde_json::{Map, Value};
use slotweir_chain::Slot;
use slotweir_events::printable;
use slotweir_pipeline::{Change, Difference, Load, Trial};

use super::write_change;
use crate::{
    control::Upload,
    decode::undecoded_line,
    output::Target,
    plugin_file::{OnePlugin, PluginFile},
};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    plugin: OnePlugin,
    /// Apply a filter to this sink only. May repeat
    #[arg(long = "sink", value_name = "NAME")]
    sinks: Vec<String>,
    /// Only show how its events would differ
    #[arg(long, conflicts_with_all = ["force", "from_slot"])]
    dry_run: bool,
    /// Load it even if its trial fails
    #[arg(long)]
    force: bool,
    /// Also fill in its history from this slot
    #[arg(long, value_name = "N")]
    from_slot: Option<Slot>,
    #[command(flatten)]
    target: Target,
}

pub async fn run(arguments: Arguments) -> anyhow::Result<()> {
    let Arguments { plugin, sinks, dry_run, force, from_slot, target } = arguments;
    let plugin = PluginFile { sinks, ..plugin.read()? };
    let recipe = plugin.recipe()?;
    let upload = Upload {
        component: base64_simd::STANDARD.encode_to_string(&recipe.wasm),
        config: Some(serde_json::from_str(&recipe.config)?),
        sinks: recipe.sinks,
    };
    let options = Load { dry_run, force, from_slot };
    let call = target
        .daemon
        .call(Method::POST, &["plugins"], |request| request.query(&options).json(&upload));
    let change: Change = call.await.with_context(|| plugin.cannot_load())?;
    target.output.show(&change, |out| {
        change.trial.iter().try_for_each(|trial| write_trial(out, trial, dry_run))?;
        if dry_run { Ok(()) } else { write_change(out, &plugin.origin(), &change) }
    })?;
    match change.trial {
        Some(trial) if dry_run => trial.check().context("a load would be refused"),
        _ => Ok(()),
    }
}

fn write_trial(out: &mut dyn Write, trial: &Trial, shows_examples: bool) -> io::Result<()> {
    let Trial { transactions, added, removed, changed, failures, .. } = trial;
    if *transactions == 0 {
        return writeln!(out, "not tried: there were no transactions for it");
    }
    writeln!(
        out,
        "tried on {transactions} transactions: {added} events added, {removed} removed, {changed} changed, {failures} failures"
    )?;
    for entry in &trial.undecoded {
        writeln!(out, "{}", undecoded_line("candidate", entry))?;
    }
    for example in trial.examples.iter().filter(|_| shows_examples) {
        write_example(out, example)?;
    }
    Ok(())
}

/// Of a row that has changed, only its id and the fields that differ.
fn write_example(out: &mut dyn Write, Difference { before, after }: &Difference) -> io::Result<()> {
    let [before, after] = [before, after].map(|row| {
        row.as_ref().map(|row| serde_json::from_str::<Map<String, Value>>(row.get())).transpose()
    });
    let (before, after) = (before?, after?);
    for (sign, row, other) in [('-', &before, &after), ('+', &after, &before)] {
        let Some(mut row) = row.clone() else { continue };
        if let Some(other) = other {
            row.retain(|field, value| field == "id" || other.get(field) != Some(value));
        }
        writeln!(out, "{sign} {}", printable(&Value::from(row).to_string()))?;
    }
    Ok(())
}
