//! Minimum sizes, compared in integers.

use serde::Deserialize;
use serde_json::Value;
use slotweir_sdk::{Amount, Key, Row, config::Address};

/// So that an amount in these units fits 128 bits.
const MAX_PLACES: usize = 18;

#[derive(Deserialize)]
#[serde(try_from = "Written")]
pub struct Minimum {
    mint: Key,
    digits: u128,
    /// How many of the digits follow the point of whole tokens. `None` for raw units.
    places: Option<u32>,
}

/// A quantity is a number, or a string where TOML's numbers fall short.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    mint: Address,
    tokens: Option<Value>,
    raw: Option<Value>,
}

impl TryFrom<Written> for Minimum {
    type Error = String;

    fn try_from(Written { mint: Address(mint), tokens, raw }: Written) -> Result<Self, String> {
        let is_raw = raw.is_some();
        let text = match tokens.xor(raw).ok_or("give either `tokens` or `raw`")? {
            Value::String(text) => text,
            // Unlike JSON's, this spelling has no exponent.
            Value::Number(number) if number.is_f64() => number.as_f64().unwrap_or(-1.0).to_string(),
            other => other.to_string(),
        };
        let (whole, fraction) = text.split_once('.').unwrap_or((&text, ""));
        let most_places = if is_raw { 0 } else { MAX_PLACES };
        let digits =
            [whole, fraction].concat().parse().ok().filter(|_| fraction.len() <= most_places);
        let digits = digits.ok_or_else(|| {
            format!("{text} is not a quantity of at least 0, with at most {most_places} decimals")
        })?;
        Ok(Self { mint, digits, places: (!is_raw).then_some(fraction.len() as u32) })
    }
}

impl Minimum {
    /// `None` if it is in whole tokens and the decimals are not known.
    fn is_reached_by(&self, amount: Amount) -> Option<bool> {
        let Some(places) = self.places else { return Some(u128::from(amount.raw) >= self.digits) };
        let wanted = self.digits.saturating_mul(10_u128.saturating_pow(amount.decimals?.into()));
        Some(u128::from(amount.raw) * 10_u128.pow(places) >= wanted)
    }
}

/// `None` if no minimum is reached for certain, and one may be.
pub fn reaches_any(minimums: &[Minimum], row: Row) -> Option<bool> {
    let mut answer = Some(false);
    for amount in row.amounts() {
        for minimum in minimums.iter().filter(|minimum| minimum.mint == amount.mint) {
            match minimum.is_reached_by(amount) {
                Some(true) => return Some(true),
                Some(false) => {}
                None => answer = None,
            }
        }
    }
    answer
}
