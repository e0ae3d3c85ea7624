//! `slotweir tail`: a running daemon's events, as they leave.

use std::{
    io::{self, IsTerminal, Write},
    time::Duration,
};

use reqwest::Method;
use slotweir_chain::{Key, Slot};
use slotweir_events::TABLE_HEADING;
use slotweir_runtime::PluginReport;

use crate::control::{Daemon, EventFilter, Page, PageRequest};

const POLL: Duration = Duration::from_millis(50);

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    filter: EventFilter,
    /// JSON lines on a terminal too
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    daemon: Daemon,
}

pub async fn run(Arguments { filter, json, daemon }: Arguments) -> anyhow::Result<()> {
    warn_of_unknown_protocols(&filter.protocols, &daemon).await?;
    let mut request =
        PageRequest { from: None, as_table: !json && io::stdout().is_terminal(), filter };
    let (mut last_slot, mut has_missed) = (None, false);
    loop {
        let page: Page = daemon.call(Method::POST, &["events"], |call| call.json(&request)).await?;
        if request.as_table && request.from.is_none() {
            io::stdout().write_all(TABLE_HEADING.as_bytes())?;
        }
        request.from = Some(page.next);
        has_missed |= page.follows_break;
        if let Some((first, last)) = page.slots {
            if std::mem::take(&mut has_missed) {
                eprintln!("{}", apology(last_slot, first));
            }
            last_slot = Some(last);
        }
        io::stdout().write_all(page.lines.as_bytes())?;
        tokio::time::sleep(POLL).await;
    }
}

/// It is no error, since a plugin for one may be loaded later.
async fn warn_of_unknown_protocols(names: &[String], daemon: &Daemon) -> anyhow::Result<()> {
    let plugins: Vec<PluginReport> = daemon.get("plugins").await?;
    let programs = || plugins.iter().flat_map(|plugin| &plugin.manifest.programs);
    // A venue that has no plugin goes by its program's id.
    for name in names.iter().filter(|name| name.parse::<Key>().is_err()) {
        if !programs().any(|program| program.protocol == *name) {
            eprintln!("no running plugin decodes a protocol called {name:?}");
        }
    }
    Ok(())
}

fn apology(last_seen: Option<Slot>, resumed: Slot) -> String {
    let from = last_seen.map(|slot| format!(" from slot {slot}")).unwrap_or_default();
    format!(
        "tail fell behind, and missed events{from} up to slot {resumed}. This costs the sinks nothing."
    )
}
