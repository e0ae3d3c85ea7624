//! Drops the trades that move less than one SOL, as a start.

use slotweir_sdk::{Filter, Identity, Judgement, Row, SOL};

const ONE_SOL: u64 = 1_000_000_000;

pub struct Plugin;

slotweir_sdk::export_filter!(Plugin);

impl Filter for Plugin {
    fn configure(_config: &str) -> Result<(Self, Identity), String> {
        Ok((Self, Identity { name: "my-plugin".into(), version: env!("CARGO_PKG_VERSION").into() }))
    }

    fn judge(&self, row: Row) -> Judgement {
        let is_dust = row.amounts().any(|side| side.mint == SOL && side.raw < ONE_SOL);
        if is_dust { Judgement::Drop } else { Judgement::Keep }
    }
}

#[cfg(test)]
mod tests;
