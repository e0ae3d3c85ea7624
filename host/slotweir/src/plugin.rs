//! `slotweir plugin`: changing the plugins of a running daemon.

use std::{
    io::{self, Write},
    path::PathBuf,
    time::{Duration, Instant},
};

use anyhow::{Context, anyhow, ensure};
use reqwest::Method;
use slotweir_chain::{Key, Slot};
use slotweir_events::{GapReason, printable};
use slotweir_pipeline::{Change, Load, Replay, ReplayRequest, Status, Trial};
use slotweir_runtime::PluginReport;

use crate::{
    authoring,
    control::{Daemon, Upload},
    decode::undecoded_line,
    plugin_file::{ConfigArgument, PluginFile},
    status::{Output, write_plugins},
};

const REPLAY_POLL: Duration = Duration::from_millis(200);
/// Longer than the daemon waits between two tries of RPC.
const REPLAY_PATIENCE: Duration = Duration::from_secs(90);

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
    #[command(flatten)]
    Author(authoring::Command),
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
    #[command(flatten)]
    config: ConfigArgument,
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
    #[arg(required_unless_present = "cancel")]
    name: Option<String>,
    #[arg(long, value_name = "N")]
    from_slot: Option<Slot>,
    /// [default: the newest]
    #[arg(long, value_name = "N", requires = "from_slot")]
    to_slot: Option<Slot>,
    /// Return only when the replay is over, and fail if the plugin's gaps stay open
    #[arg(long)]
    wait: bool,
    /// Give up all replays that are not done
    #[arg(long, conflicts_with_all = ["name", "from_slot", "wait"])]
    cancel: bool,
    #[command(flatten)]
    target: Target,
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
        Command::Author(command) => authoring::run(command).await,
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
    let plugin = PluginFile { config: config.read()?, program, sinks, ..PluginFile::named(&file) };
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
    let ReplayArguments { name, from_slot, to_slot, wait, target, .. } = arguments;
    let Some(name) = name else {
        let left: Replay =
            target.daemon.call(Method::DELETE, &["replays"], |request| request).await?;
        return target
            .output
            .show(&left, |out| writeln!(out, "{} slots will not be replayed", left.slots));
    };
    let range = ReplayRequest { from_slot, to_slot };
    let replay: Replay = target
        .daemon
        .call(Method::POST, &["plugins", &name, "replay"], |request| request.query(&range))
        .await?;
    target.output.show(&replay, |out| write_replay(out, &replay))?;
    match replay.from_slot.zip(replay.to_slot).filter(|_| wait) {
        Some(slots) => wait_for_replay(&target.daemon, &name, slots).await,
        None => Ok(()),
    }
}

async fn wait_for_replay(
    daemon: &Daemon,
    name: &str,
    (first, last): (Slot, Slot),
) -> anyhow::Result<()> {
    let (mut left, mut since) = (0, Instant::now());
    loop {
        let Status { slots_to_replay, gaps, last_error, .. } = daemon.get("status").await?;
        if slots_to_replay == 0 {
            let mut gaps =
                gaps.iter().filter(|gap| gap.reason == GapReason::Plugin && gap.scope == name);
            // One that reaches past the range may be open for its other slots.
            let failed = gaps.find(|gap| first <= gap.from_slot && gap.to_slot <= last);
            return failed.map_or(Ok(()), |gap| {
                Err(anyhow!("{name} failed again, so a gap stays open: {gap}"))
            });
        }
        if slots_to_replay != left {
            (left, since) = (slots_to_replay, Instant::now());
        }
        ensure!(
            since.elapsed() < REPLAY_PATIENCE,
            "the replay is stuck with {left} slots left, and the daemon keeps trying until `plugin replay --cancel`: {}",
            printable(last_error.as_deref().unwrap_or("a sink may be full"))
        );
        tokio::time::sleep(REPLAY_POLL).await;
    }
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
