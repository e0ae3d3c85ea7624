//! `POST /events`: a page of the latest events, filtered and encoded for one viewer.

use anyhow::{Context, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use slotweir_chain::{Key, Slot};
use slotweir_events::{Encoder, Format, Kind, Kinds, Message};
use slotweir_pipeline::Handle;

/// An event must pass each list that is not empty.
#[derive(Default, Serialize, Deserialize, clap::Args)]
#[serde(deny_unknown_fields, default)]
pub struct EventFilter {
    /// Such as swap, token_launched or gap [default: all but slot and transaction]
    #[arg(long = "kind", value_name = "KIND", value_delimiter = ',')]
    kinds: Vec<String>,
    /// Such as pumpfun
    #[arg(long = "protocol", value_name = "NAME", value_delimiter = ',')]
    pub protocols: Vec<String>,
    /// A mint on either side
    #[arg(long = "mint", value_name = "KEY", value_delimiter = ',')]
    mints: Vec<Key>,
    /// A pool or a curve
    #[arg(long = "pool", value_name = "KEY", value_delimiter = ',')]
    pools: Vec<Key>,
    /// A wallet, signer, trader, provider or creator
    #[arg(long = "wallet", value_name = "KEY", value_delimiter = ',')]
    wallets: Vec<Key>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct PageRequest {
    /// The last page's `next`. Without it, the stream is followed from now on.
    pub from: Option<u64>,
    pub as_table: bool,
    pub filter: EventFilter,
}

#[derive(Serialize, Deserialize)]
pub struct Page {
    pub next: u64,
    /// Events between the last page and this one are gone.
    pub follows_break: bool,
    /// The first and the last of the page, before the filter.
    pub slots: Option<(Slot, Slot)>,
    pub lines: String,
}

impl PageRequest {
    pub fn answer(&self, handle: &Handle) -> anyhow::Result<Page> {
        let kinds = self.filter.kinds()?;
        ensure!(
            !(self.as_table && kinds.contains(Kind::Slot)),
            "the table has no line for a slot: add --json"
        );
        let (first, events) = handle.tap(self.from);
        let encode = |format| {
            let mut encoder = Encoder::with_kinds(format, kinds);
            events.iter().for_each(|event| event.encode(&mut encoder));
            encoder.take()
        };
        // Both have one message for each event, but only JSON has all the fields.
        let json = encode(Format::Json);
        let shown = if self.as_table { encode(Format::Table) } else { json.clone() };
        let lines =
            json.messages().zip(shown.messages()).filter(|(event, _)| self.filter.passes(event));
        Ok(Page {
            next: first + events.len() as u64,
            follows_break: self.from.is_some_and(|from| from != first),
            slots: events
                .first()
                .zip(events.last())
                .map(|(first, last)| (first.slot(), last.slot())),
            lines: lines.map(|(_, line)| String::from_utf8_lossy(line.payload)).collect(),
        })
    }
}

impl EventFilter {
    fn kinds(&self) -> anyhow::Result<Kinds> {
        if self.kinds.is_empty() {
            return Ok(Kinds::DEFAULT.without(Kinds::of(&[Kind::Slot])));
        }
        let kind = |name: &String| {
            let found = Kinds::COMMON.iter().find(|kind| kind.name() == name);
            found.with_context(|| format!("{name:?} is not one of {}", Kinds::COMMON.names()))
        };
        self.kinds.iter().map(kind).collect()
    }

    fn passes(&self, event: &Message<'_>) -> bool {
        if !self.protocols.is_empty() && !self.protocols.iter().any(|name| name == event.protocol) {
            return false;
        }
        let lists: [(&[Key], &[&str]); 3] = [
            (&self.mints, &["mint"]),
            (&self.pools, &["pool", "curve"]),
            (&self.wallets, &["wallet", "signer", "trader", "provider", "creator", "owner"]),
        ];
        if lists.iter().all(|(keys, _)| keys.is_empty()) {
            return true;
        }
        let fields: Map<String, Value> = serde_json::from_slice(event.payload).unwrap_or_default();
        lists.iter().filter(|(keys, _)| !keys.is_empty()).all(|(keys, words)| {
            let named =
                fields.iter().filter(|(name, _)| words.iter().any(|word| name.contains(word)));
            named
                .filter_map(|(_, value)| value.as_str()?.parse().ok())
                .any(|key| keys.contains(&key))
        })
    }
}
