//! The views, in which each event counts once. `$db` stands for the database.

use std::time::Duration;

use slotweir_events::{Column, Kind, Shape};

use super::schema::{join, log_name};
use crate::sinks::tables;

/// Each with its name, after those that it reads.
pub fn all(shapes: &[Shape], retention: Option<Duration>) -> Vec<(&'static str, String)> {
    let kept = retention.map(|time| format!(" AND e.time > now() - {}", time.as_secs()));
    let mut views = vec![
        ("slots", include_str!("sql/slots.sql").replace("$kept", &kept.unwrap_or_default())),
        ("gaps", include_str!("sql/gaps.sql").to_owned()),
    ];
    for shape in shapes.iter().filter(|shape| !shape.kind.is_state() && shape.kind != Kind::Retract)
    {
        let name = if shape.kind == Kind::Transaction {
            "program_transactions"
        } else {
            tables::name(shape)
        };
        views.push((name, standing(shape)));
    }
    let derived = [
        ("transactions", include_str!("sql/transactions.sql")),
        ("blocks", include_str!("sql/blocks.sql")),
        ("windows", include_str!("sql/windows.sql")),
        ("candles", include_str!("sql/candles.sql")),
        ("volume", include_str!("sql/volume.sql")),
    ];
    views.extend(derived.map(|(name, query)| (name, query.to_owned())));
    views
}

fn standing(shape: &Shape) -> String {
    let column = |Column { name, .. }: &Column| match name.as_str() {
        "block_time" => "coalesce(e.block_time, timed.at) AS `block_time`".to_owned(),
        _ => format!("e.`{name}` AS `{name}`"),
    };
    // A replay sends no account again, so its rollback is not for them.
    let is_of_account = shape.is_of_account || shape.kind == Kind::Account;
    include_str!("sql/standing.sql")
        .replace("$columns", &join(shape.columns.iter().map(column), ",\n    "))
        .replace("$log", &log_name(shape))
        .replace("$voiding", if is_of_account { " AND voids.origin != 'replay'" } else { "" })
}
