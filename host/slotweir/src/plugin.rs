//! `slotweir plugin`: changing the plugins of a running daemon.

use std::{
    io::{self, Write},
    path::PathBuf,
    time::Duration,
};

use anyhow::Context;
use reqwest::Method;
use slotweir_chain::{Key, Slot};
use slotweir_events::printable;
use slotweir_pipeline::{Change, Load, Replay, ReplayRequest, Status, Trial};
use slotweir_runtime::PluginReport;

use crate::{
    control::{Daemon, Upload},
    decode::undecoded_line,
    plugin_file::{PluginFile, read_config},
    status::{Output, write_plugins},
};

const REPLAY_POLL: Duration = Duration::from_millis(200);

#[derive(clap::Subcommand)]
pub enum Command {
    /// Try a plugin on recent transactions, then swap it in between two slots
    Load(LoadArguments),
    /// List the running plugins
    List(Target),
    /// Stop running a plugin
    Unload(Named),
    /// Go back to what ran under this name before
    Rollback(Named),
    /// Decode again the slots that a plugin failed on or did not understand, or a range
    Replay(ReplayArguments),
}

#[derive(clap::Args)]
pub struct Target {
    #[command(flatten)]
    daemon: Daemon,
    #[command(flatten)]
    output: Output,
}

#[derive(clap::Args)]
pub struct Named {
    name: String,
    #[command(flatten)]
    target: Target,
}

#[derive(clap::Args)]
pub struct LoadArguments {
    /// A component (.wasm), venue definitions (.toml), an Anchor IDL (.json), or a bundled plugin's name
    file: PathBuf,
    /// The component's config, in TOML or JSON
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The program of an IDL that holds no address
    #[arg(long, value_name = "KEY")]
    program: Option<Key>,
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

#[derive(clap::Args)]
pub struct ReplayArguments {
    #[command(flatten)]
    plugin: Named,
    #[arg(long, value_name = "N")]
    from_slot: Option<Slot>,
    /// [default: the newest]
    #[arg(long, value_name = "N", requires = "from_slot")]
    to_slot: Option<Slot>,
    /// Return only when the replay is over
    #[arg(long)]
    wait: bool,
}

pub async fn run(command: Command) -> anyhow::Result<()> {
    match command {
        Command::Load(arguments) => load(arguments).await,
        Command::List(Target { daemon, output }) => {
            let plugins: Vec<PluginReport> = daemon.get("plugins").await?;
            output.show(&plugins, |out| write_plugins(out, &plugins))
        }
        Command::Unload(plugin) => {
            change(&plugin, Method::DELETE, &["plugins", &plugin.name]).await
        }
        Command::Rollback(plugin) => {
            change(&plugin, Method::POST, &["plugins", &plugin.name, "rollback"]).await
        }
        Command::Replay(arguments) => replay(arguments).await,
    }
}

async fn change(
    Named { name, target }: &Named,
    method: Method,
    path: &[&str],
) -> anyhow::Result<()> {
    let change: Change = target.daemon.call(method, path, |request| request).await?;
    target.output.show(&change, |out| write_change(out, name, &change))
}

async fn load(arguments: LoadArguments) -> anyhow::Result<()> {
    let LoadArguments { file, config, program, sinks, dry_run, force, from_slot, target } =
        arguments;
    let config = config
        .map(|file| read_config(&file).with_context(|| format!("config {}", file.display())))
        .transpose()?;
    let plugin = PluginFile { config, program, sinks, ..PluginFile::named(&file) };
    let recipe = plugin.recipe()?;
    let component = base64_simd::STANDARD.encode_to_string(&recipe.wasm);
    let upload = Upload {
        component,
        config: Some(serde_json::from_str(&recipe.config)?),
        sinks: recipe.sinks,
    };
    let options = Load { dry_run, force, from_slot };
    let change = target
        .daemon
        .call(Method::POST, &["plugins"], |request| request.query(&options).json(&upload))
        .await;
    let change: Change =
        change.with_context(|| format!("cannot load the plugin {}", plugin.origin()))?;
    target.output.show(&change, |out| {
        change.trial.iter().try_for_each(|trial| write_trial(out, trial, dry_run))?;
        if dry_run { Ok(()) } else { write_change(out, "", &change) }
    })?;
    change
        .trial
        .filter(|_| dry_run)
        .map_or(Ok(()), |trial| trial.check().context("a load would be refused"))
}

async fn replay(arguments: ReplayArguments) -> anyhow::Result<()> {
    let ReplayArguments { plugin: Named { name, target }, from_slot, to_slot, wait } = arguments;
    let range = ReplayRequest { from_slot, to_slot };
    let replay: Replay = target
        .daemon
        .call(Method::POST, &["plugins", &name, "replay"], |request| request.query(&range))
        .await?;
    target.output.show(&replay, |out| write_replay(out, &replay))?;
    while wait && target.daemon.get::<Status>("status").await?.slots_to_replay > 0 {
        tokio::time::sleep(REPLAY_POLL).await;
    }
    Ok(())
}

fn write_change(out: &mut dyn Write, name: &str, change: &Change) -> io::Result<()> {
    let since = change
        .first_slot
        .map_or_else(|| "from the first slot".to_owned(), |slot| format!("from slot {slot}"));
    match &change.plugin {
        Some(plugin) => writeln!(out, "{} {} runs {since}", plugin.name, plugin.version)?,
        None => writeln!(out, "{name} is off {since}")?,
    }
    change.replay.iter().try_for_each(|replay| write_replay(out, replay))
}

fn write_replay(out: &mut dyn Write, replay: &Replay) -> io::Result<()> {
    match replay.from_slot.zip(replay.to_slot) {
        Some((first, last)) => {
            writeln!(out, "replaying {} slots between {first} and {last}", replay.slots)
        }
        None => writeln!(out, "there is nothing to replay"),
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
        for (sign, row) in [('-', &example.before), ('+', &example.after)] {
            row.iter().try_for_each(|row| writeln!(out, "{sign} {}", printable(row.get())))?;
        }
    }
    Ok(())
}
