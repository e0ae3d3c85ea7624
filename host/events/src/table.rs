//! Events as aligned lines of 80 columns, for people.

use std::io::Write;

use slotweir_chain::{Key, Slot};

use crate::{AccountRows, Body, Kind, Kinds, Side, State, TransactionRows, encoded::Builder};

pub const TABLE_HEADING: &str = "     SLOT TX     KIND      PROTOCOL          DETAIL\n";

const TICKERS: [(&str, &str); 3] = [
    ("So11111111111111111111111111111111111111112", "SOL"),
    ("EPjFWdd5AufqSSqeM2qN1xzybapC8G4wEGGkZwyTDt1v", "USDC"),
    ("Es9vMFrzaCERmJfrF4H2FYD4KCoNkY11McCe8BenwNYB", "USDT"),
];

/// Text from the chain or a plugin, with nothing left in it that a terminal would obey.
pub fn printable(text: &str) -> String {
    let escape = |character: char| match character {
        '"' | '\'' | '\\' => character.to_string(),
        _ => character.escape_debug().to_string(),
    };
    text.chars().map(escape).collect()
}

pub(crate) fn transaction(batch: &mut Builder, transaction: &TransactionRows, kinds: Kinds) {
    let signature = transaction.signature.to_string();
    for row in transaction.rows.iter().filter(|row| row.is_among(kinds)) {
        line(
            batch,
            transaction.slot,
            &signature,
            row.body.kind(),
            &row.label.protocol,
            &detail(&row.body),
        );
    }
    let flat = transaction.whole.as_ref().and_then(|whole| whole.flat.as_ref());
    if let Some(flat) = flat.filter(|_| kinds.contains(Kind::Transaction)) {
        let detail = format!("{} calls, fee {}", flat.instructions.len(), flat.fee);
        line(batch, transaction.slot, &signature, Kind::Transaction, "", &detail);
    }
}

pub(crate) fn account(batch: &mut Builder, update: &AccountRows, kinds: Kinds) {
    let address = short(&update.address);
    if let Some(account) = update.account.as_ref().filter(|_| kinds.contains(Kind::Account)) {
        let detail = format!("{address}, {} bytes", account.data.len());
        line(batch, update.slot, "", Kind::Account, "", &detail);
    }
    for (label, custom) in update.custom.iter().filter(|_| kinds.contains(Kind::Custom)) {
        let detail = format!("{} {address}", custom.name());
        line(batch, update.slot, "", Kind::Custom, &label.protocol, &detail);
    }
}

pub(crate) fn state(batch: &mut Builder, state: &State) {
    match state {
        State::Slot { .. } => {}
        State::Gap { gap, is_open } => {
            let status = if *is_open { "open" } else { "closed" };
            let detail = format!("{status} to {}: {}", gap.to_slot, gap.reason.name());
            line(batch, gap.from_slot, "", Kind::Gap, &gap.scope, &detail);
        }
        State::Rollback { slot } => line(batch, *slot, "", Kind::Rollback, "", "abandoned"),
    }
}

fn line(
    batch: &mut Builder,
    slot: Slot,
    signature: &str,
    kind: Kind,
    protocol: &str,
    detail: &str,
) {
    let name = match kind {
        Kind::PoolCreated => "pool",
        Kind::TokenLaunched => "launch",
        Kind::CurveCompleted => "completed",
        Kind::Transaction => "tx",
        _ => kind.name(),
    };
    let (protocol, detail) = (printable(protocol), printable(detail));
    batch.push(kind, "", slot, |out| {
        writeln!(out, "{slot:>9} {signature:6.6} {name:9} {protocol:17.17} {detail:.35}")
            .expect("a vector takes any text");
        0
    });
}

fn detail(body: &Body) -> String {
    let trade = |input, output, exact| {
        format!("{} {} {}", quantity(input), if exact { '>' } else { '~' }, quantity(output))
    };
    let pair = |mints: &[Key; 2]| format!("{}/{}", short(&mints[0]), short(&mints[1]));
    match body {
        Body::Swap(swap) => trade(&swap.input, &swap.output, swap.exact),
        Body::Route(route) => trade(&route.input, &route.output, route.exact),
        Body::PoolCreated(created) => {
            format!("{} at {}", pair(&created.mints), short(&created.pool))
        }
        Body::Liquidity(change) => {
            let action = if change.is_removal { "from" } else { "into" };
            format!("{} {action} {}", pair(&change.mints), short(&change.pool))
        }
        Body::TokenLaunched(launch) => {
            format!("{} {} {}", short(&launch.mint), launch.symbol, launch.name)
        }
        Body::CurveCompleted(completed) => short(&completed.mint),
        Body::Retract(body) => body.kind().name().to_owned(),
        Body::Migrated(migration) => {
            format!("{} to {}", short(&migration.mint), short(&migration.new_pool))
        }
        Body::Custom(custom) => format!("{} {:.35}", custom.name(), custom.data()),
    }
}

fn quantity(side: &Side) -> String {
    let amount = side.amount as f64 / 10_f64.powi(side.decimals.unwrap_or(0).into());
    let number = match amount {
        1e12.. => format!("{amount:.2e}"),
        1e9.. => format!("{:.2}G", amount / 1e9),
        1e6.. => format!("{:.2}M", amount / 1e6),
        100.0.. => format!("{amount:.1}"),
        0.001.. => format!("{amount:.4}"),
        _ => format!("{amount:.1e}"),
    };
    format!("{number:>8} {:6}", short(&side.mint))
}

fn short(key: &Key) -> String {
    let text = key.to_string();
    let ticker = TICKERS.iter().find(|(mint, _)| *mint == text);
    ticker.map_or(&text[..6], |(_, ticker)| ticker).to_owned()
}
