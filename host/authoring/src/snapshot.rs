//! The events that a sample gave when its author last approved them.

use std::{collections::BTreeMap, fs, path::Path};

use anyhow::{Context, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use slotweir_events::printable;
use slotweir_support::read_if_present;

const VERSION: u32 = 1;
/// These change while the decoding does not.
const UNSTABLE_FIELDS: [&str; 6] =
    ["plugin_version", "block_time", "revision", "origin", "commitment", "received_at"];

type Event = Map<String, Value>;

#[derive(Serialize, Deserialize)]
pub struct Snapshot {
    version: u32,
    events: Vec<Event>,
}

impl Default for Snapshot {
    fn default() -> Self {
        Self { version: VERSION, events: Vec::new() }
    }
}

impl Snapshot {
    /// `priority` is what a filter gave the event.
    pub fn push(&mut self, json: &[u8], priority: Option<&str>) -> anyhow::Result<()> {
        let mut event: Event = serde_json::from_slice(json)?;
        event.retain(|field, _| !UNSTABLE_FIELDS.contains(&field.as_str()));
        event.extend(priority.map(|priority| ("priority".to_owned(), priority.into())));
        self.events.push(event);
        Ok(())
    }

    pub fn read(file: &Path) -> anyhow::Result<Option<Self>> {
        let read = || {
            let Some(bytes) = read_if_present(file)? else { return Ok(None) };
            let snapshot: Self = serde_json::from_slice(&bytes)?;
            let version = snapshot.version;
            ensure!(
                version == VERSION,
                "its version is {version}, and this release reads {VERSION}"
            );
            Ok(Some(snapshot))
        };
        read().with_context(|| format!("cannot read {}", file.display()))
    }

    pub fn write(&self, file: &Path) -> anyhow::Result<()> {
        fs::write(file, serde_json::to_string_pretty(self)? + "\n")
            .with_context(|| format!("cannot write {}", file.display()))
    }

    /// A line for each event that is new or gone, and for each field that has changed.
    pub fn differences_from(&self, approved: &Self) -> Vec<String> {
        let mut unmatched = BTreeMap::<_, Vec<_>>::new();
        for event in approved.events.iter().rev() {
            unmatched.entry(field(event, "id").to_string()).or_default().push(event);
        }
        let mut lines = Vec::new();
        for new in &self.events {
            let Some(old) = unmatched.get_mut(&field(new, "id").to_string()).and_then(Vec::pop)
            else {
                lines.push(format!("{} is new", describe(new)));
                continue;
            };
            for name in old.keys().chain(new.keys().filter(|name| !old.contains_key(*name))) {
                let (was, is) = (field(old, name), field(new, name));
                if was != is {
                    lines.push(format!("{}: {name} was {was}, and is {is}", describe(new)));
                }
            }
        }
        lines.extend(unmatched.values().flatten().map(|old| format!("{} is gone", describe(old))));
        lines.iter().map(|line| printable(line)).collect()
    }
}

fn field<'a>(event: &'a Event, name: &str) -> &'a Value {
    event.get(name).unwrap_or(&Value::Null)
}

fn describe(event: &Event) -> String {
    let [kind, signature] =
        ["kind", "signature"].map(|name| field(event, name).as_str().unwrap_or_default());
    format!(
        "the {kind} at ix {}, inner {} of {signature}",
        field(event, "ix"),
        field(event, "inner")
    )
}
