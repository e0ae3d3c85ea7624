//! What a careful consumer makes of one sink's events.

use std::collections::{BTreeMap, BTreeSet};

use super::*;

pub type Event = Value;

pub struct Mirror {
    tap: Tap,
    /// As they came, repeats too.
    pub events: Vec<Event>,
    /// The highest that any `slot` event has claimed.
    pub complete_through: Option<u64>,
    /// The status of each slot that has one.
    pub slots: BTreeMap<u64, String>,
    /// The last word on each gap, by id.
    pub gaps: BTreeMap<String, Event>,
    /// The highest revision of each slot's rollbacks.
    pub rollbacks: BTreeMap<u64, u64>,
    /// Where in `events` the highest revision is, by id and slot.
    versions: BTreeMap<(String, u64), usize>,
    /// Promises that the stream has broken.
    pub violations: Vec<String>,
}

/// Without the fields that may differ between two sendings.
pub fn content(event: &Event) -> Value {
    let mut fields = event.as_object().unwrap().clone();
    fields
        .retain(|name, _| !["revision", "origin", "commitment", "received_at"].contains(&&**name));
    fields.into()
}

fn number(event: &Event, field: &str) -> u64 {
    event[field].as_u64().unwrap_or_else(|| panic!("no {field} in {event}"))
}

impl Mirror {
    pub fn new(tap: Tap) -> Self {
        let (events, slots, gaps, rollbacks, versions, violations) = Default::default();
        Self { tap, events, complete_through: None, slots, gaps, rollbacks, versions, violations }
    }

    pub fn refresh(&mut self) {
        let mut fresh = Vec::new();
        self.tap.read(|json| {
            let event = serde_json::from_slice(json);
            fresh.push(event.unwrap_or_else(|_| panic!("not JSON: {}", json.escape_ascii())));
        });
        fresh.into_iter().for_each(|event| self.apply(event));
    }

    fn apply(&mut self, event: Event) {
        let (id, slot) = (event["id"].as_str().unwrap().to_owned(), number(&event, "slot"));
        let revision = number(&event, "revision");
        match event["kind"].as_str().unwrap() {
            "slot" => {
                let status = event["status"].as_str().unwrap().to_owned();
                if self.slots.insert(slot, status.clone()).is_some_and(|old| old != status) {
                    self.violations.push(format!("slot {slot} was both complete and skipped"));
                }
                self.complete_through =
                    self.complete_through.max(event["complete_through"].as_u64());
            }
            "gap" => drop(self.gaps.insert(id, event.clone())),
            "rollback" => {
                let highest = self.rollbacks.entry(slot).or_default();
                *highest = revision.max(*highest);
            }
            _ => self.apply_row((id, slot), revision, &event),
        }
        self.events.push(event);
    }

    fn apply_row(&mut self, key: (String, u64), revision: u64, row: &Event) {
        match self.versions.get(&key).map(|at| &self.events[*at]) {
            None if self.complete_through >= Some(key.1)
                && self.rollbacks.get(&key.1) <= Some(&revision) =>
            {
                self.violations.push(format!("a new row came after its slot was complete: {row}"));
            }
            Some(old) if number(old, "revision") > revision => return,
            Some(old) if number(old, "revision") == revision && content(old) != content(row) => {
                self.violations.push(format!("one revision has two contents:\n{old}\n{row}"));
            }
            _ => {}
        }
        self.versions.insert(key, self.events.len());
    }

    /// The rows that stand once repeats and rollbacks are applied.
    pub fn rows(&self) -> impl Iterator<Item = &Event> {
        self.versions.iter().filter_map(|((_, slot), at)| {
            let row = &self.events[*at];
            (self.rollbacks.get(slot) <= Some(&number(row, "revision"))).then_some(row)
        })
    }

    pub fn rows_in(&self, slot: u64) -> Vec<&Event> {
        self.rows().filter(|row| row["slot"] == slot).collect()
    }

    pub fn of_kind(&self, kind: &str) -> Vec<&Event> {
        self.events.iter().filter(|event| event["kind"] == kind).collect()
    }

    /// The origins of the rows that stand in these blocks.
    pub fn origins(&self, banks: &[std::sync::Arc<Bank>]) -> Vec<&str> {
        let rows = self.rows().filter(|row| banks.iter().any(|bank| row["slot"] == bank.slot));
        Vec::from_iter(BTreeSet::from_iter(rows.map(|row| row["origin"].as_str().unwrap())))
    }

    pub fn open_gaps(&self) -> impl Iterator<Item = &Event> {
        self.gaps.values().filter(|gap| gap["status"] == "open")
    }

    pub fn open_gap_at(&self, slot: u64) -> Option<&Event> {
        self.open_gaps()
            .find(|gap| (number(gap, "from_slot")..=number(gap, "to_slot")).contains(&slot))
    }

    pub fn is_complete_through(&self, slot: u64) -> bool {
        self.complete_through >= Some(slot)
    }

    pub fn summary(&self) -> String {
        let gaps = self.open_gaps().map(|gap| format!(" {}..={}", gap["id"], gap["to_slot"]));
        let (gaps, count) = (gaps.collect::<String>(), self.events.len());
        let (through, last) = (self.complete_through, self.slots.keys().last());
        format!("{count} events, complete through {through:?}, last slot {last:?}, open:{gaps}")
    }
}
