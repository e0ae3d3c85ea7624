//! What a replay must take back.

use rustc_hash::FxHashMap;
use slotweir_events::{Body, Routing, Row, TransactionRows};
use slotweir_runtime::{Item, Trouble};

/// Adds to a block's `items` a retraction for each row that only its `earlier` items have.
pub fn add(items: &mut Vec<Item>, earlier: impl Iterator<Item = Item>) {
    let positions = items.iter().enumerate().filter_map(|(at, item)| match item {
        Item::Transaction { rows, .. } => Some((rows.signature, at)),
        _ => None,
    });
    let positions: FxHashMap<_, _> = positions.collect();
    for item in earlier {
        let Item::Transaction { rows: sent, .. } = item else { continue };
        let at = positions.get(&sent.signature).copied().unwrap_or_else(|| {
            let rows = TransactionRows { rows: Vec::new(), whole: None, ..sent };
            items.push(Item::Transaction { rows, bank: None, troubles: Vec::new() });
            items.len() - 1
        });
        if let Item::Transaction { rows: current, troubles, .. } = &mut items[at] {
            // A plugin that fails has not said that its rows were wrong.
            let has_failed =
                |row: &Row| troubles.contains(&Trouble::Failed(row.label.plugin.clone()));
            let judged = sent.rows.into_iter().filter(|row| !has_failed(row));
            let retractions =
                Vec::from_iter(judged.filter_map(|row| retraction(row, &current.rows)));
            current.rows.extend(retractions);
        }
    }
}

/// For the sinks that were sent the row, and get none under its id now.
fn retraction(sent: Row, current: &[Row]) -> Option<Row> {
    let replaced =
        current.iter().find(|row| row.has_id_of(&sent)).map_or(0, |row| !row.routing.dropped);
    let routing = Routing { dropped: sent.routing.dropped | replaced, ..Routing::default() };
    (routing.dropped != u32::MAX).then(|| Row {
        body: Body::Retract(Box::new(sent.body)),
        routing,
        ..sent
    })
}
