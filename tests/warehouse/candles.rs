//! Candles worked out from JSON events, to hold the views against.

use std::collections::BTreeMap;

use crate::{engine::Engine, streaming::*};

/// Each with its decimals, and the least of it that gives a price.
pub const QUOTES: [(&str, i32, f64); 3] = [
    ("EPjFWdd5AufqSSqeM2qN1xzybapC8G4wEGGkZwyTDt1v", 6, 0.01),
    ("Es9vMFrzaCERmJfrF4H2FYD4KCoNkY11McCe8BenwNYB", 6, 0.01),
    ("So11111111111111111111111111111111111111112", 9, 0.0001),
];
pub const FIGURES: [&str; 7] =
    ["open", "high", "low", "close", "base_volume", "quote_volume", "swaps"];

pub type Candles = BTreeMap<(i64, String), [Option<f64>; 7]>;

pub fn number(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.parse().ok())
}

/// `swaps` are in chain order.
pub fn reckon<'a>(swaps: impl IntoIterator<Item = &'a Value>, seconds: i64) -> Candles {
    let mut candles = Candles::new();
    for swap in swaps {
        let Some(pool) = swap["pool"].as_str() else { continue };
        let quoted = QUOTES.iter().find_map(|quote| {
            let sides = [("in", "out"), ("out", "in")].into_iter();
            Some((
                quote,
                sides.into_iter().find(|(side, _)| swap[format!("mint_{side}")] == quote.0)?,
            ))
        });
        let Some((&(_, quote_decimals, dust), (quote_side, base_side))) = quoted else { continue };
        let quote =
            number(&swap[format!("amount_{quote_side}")]).unwrap() / 10_f64.powi(quote_decimals);
        let units = number(&swap[format!("amount_{base_side}")]).unwrap();
        let base = units / 10_f64.powf(number(&swap[format!("decimals_{base_side}")]).unwrap());
        let start = swap["block_time"].as_i64().unwrap() / seconds * seconds;
        let [open, high, low, close, volumes @ ..] =
            candles.entry((start, pool.to_owned())).or_default();
        for (sum, part) in volumes.iter_mut().zip([base, quote, 1.0]) {
            *sum.get_or_insert(0.0) += part;
        }
        if swap["exact"] == true && quote >= dust && (units >= 1000.0 || base >= 1.0) {
            let price = quote / base;
            (*open, *close) = (open.or(Some(price)), Some(price));
            (*high, *low) =
                (Some(high.unwrap_or(price).max(price)), Some(low.unwrap_or(price).min(price)));
        }
    }
    candles
}

pub fn range(seconds: i64, since: i64, until: i64) -> String {
    format!("(seconds = {seconds}, since = toDateTime({since}), until = toDateTime({until}))")
}

pub fn query(engine: &Engine, seconds: i64, since: i64, until: i64) -> Candles {
    let rows = engine.all(&format!("candles{}", range(seconds, since, until)));
    let candle = |row: &Value| {
        let key = (number(&row["start"]).unwrap() as i64, row["pool"].as_str().unwrap().to_owned());
        (key, FIGURES.map(|name| number(&row[name])))
    };
    let candles = Candles::from_iter(rows.iter().map(candle));
    assert_eq!(candles.len(), rows.len(), "a pool has two candles in a window");
    candles
}

#[track_caller]
pub fn assert_agree(got: &Candles, wanted: &Candles) {
    assert_eq!(Vec::from_iter(got.keys()), Vec::from_iter(wanted.keys()));
    assert!(wanted.values().any(|candle| candle[0].is_some()), "this proves nothing");
    for (key, wanted) in wanted {
        let is_near = |(got, wanted): (&Option<f64>, &Option<f64>)| {
            got.zip(*wanted)
                .map_or(got == wanted, |(got, wanted)| (got - wanted).abs() <= wanted * 1e-9)
        };
        assert!(
            got[key].iter().zip(wanted).all(is_near),
            "{key:?}: {:?}, not {wanted:?}",
            got[key]
        );
    }
}
