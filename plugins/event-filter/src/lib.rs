//! Keeps, drops or ranks the events that match a config.

mod config;
mod size;
#[cfg(test)]
mod tests;

use slotweir_sdk::{Filter, Identity, Judgement, Key, Row, config::Address};

use crate::config::{Action, Config};

pub struct EventFilter(Config);

slotweir_sdk::export_filter!(EventFilter);

impl Filter for EventFilter {
    fn configure(config: &str) -> Result<(Self, Identity), String> {
        let config = Config::parse(config)?;
        let name = config.name.clone().unwrap_or_else(|| "event-filter".into());
        Ok((Self(config), Identity { name, version: env!("CARGO_PKG_VERSION").into() }))
    }

    fn judge(&self, row: Row) -> Judgement {
        match (self.0.action, self.matches(row)) {
            (Action::Keep, Some(false)) | (Action::Drop, Some(true)) => Judgement::Drop,
            (Action::Low, Some(true)) => Judgement::Low,
            (Action::High, Some(true)) => Judgement::High,
            _ => Judgement::Keep,
        }
    }
}

impl EventFilter {
    /// `None` if only the size is in doubt. Such an event is left alone, so that no guess loses it.
    fn matches(&self, row: Row) -> Option<bool> {
        let Config { mints, pools, wallets, protocols, kinds, min_size, .. } = &self.0;
        let names = |list: &Option<Vec<String>>, name| {
            list.as_ref().is_none_or(|list| list.iter().any(|listed| listed == name))
        };
        let is_selected = names(kinds, row.kind())
            && names(protocols, row.protocol)
            && has_any(mints, row.mints())
            && has_any(pools, row.pools())
            && has_any(wallets, row.wallets());
        match min_size {
            Some(minimums) if is_selected => size::reaches_any(minimums, row),
            _ => Some(is_selected),
        }
    }
}

fn has_any(sorted: &Option<Vec<Address>>, mut keys: impl Iterator<Item = Key>) -> bool {
    sorted.as_ref().is_none_or(|list| keys.any(|key| list.binary_search(&Address(key)).is_ok()))
}
