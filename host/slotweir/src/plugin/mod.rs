//! `slotweir plugin`: changing the plugins of a running daemon.

mod load;
mod replay;

use std::io::{self, Write};

use reqwest::Method;
use slotweir_pipeline::Change;
use slotweir_runtime::PluginReport;

use self::replay::write_replay;
use crate::{authoring, output::Target, status::write_plugins};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Try a plugin on recent transactions, then swap it in between two slots
    Load(load::Arguments),
    /// List the running plugins
    List(Target),
    /// Stop running a plugin
    Unload(Named),
    /// Go back to what ran under this name before
    Rollback(Named),
    /// Decode again the slots that a plugin failed on or did not understand, or a range
    Replay(replay::Arguments),
    #[command(flatten)]
    Author(authoring::Command),
}

#[derive(clap::Args)]
pub struct Named {
    /// The plugin, as `plugin list` names it
    name: String,
    #[command(flatten)]
    target: Target,
}

pub async fn run(command: Command) -> anyhow::Result<()> {
    match command {
        Command::Load(arguments) => load::run(arguments).await,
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
        Command::Replay(arguments) => replay::run(arguments).await,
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
