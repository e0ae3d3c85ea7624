//! Runs a filter over finished rows.

use std::slice;

use anyhow::ensure;
use slotweir_chain::Key;
use slotweir_events::{Body, Row, TransactionRows};

use crate::{
    Item, Plugin, Trouble,
    bindings::{
        filtering::{self, Judgement},
        key_to_words as words, types,
    },
    instance::Instance,
    record::Output,
};

/// `sinks` is the mask that its judgements apply to. Rows that it fails on are kept.
pub fn apply(filter: &Plugin, running: &mut Option<Instance>, sinks: u32, items: &mut [Item]) {
    let mut judged: Vec<_> = (items.iter_mut())
        .filter_map(|item| match item {
            Item::Transaction { rows, troubles, .. } if !rows.rows.is_empty() => {
                Some((rows, troubles))
            }
            _ => None,
        })
        .collect();
    if judged.len() > 1 && judge(filter, running, sinks, &mut judged).is_ok() {
        return;
    }
    for one in &mut judged {
        if let Err(error) = judge(filter, running, sinks, slice::from_mut(one)) {
            filter.blame(format_args!("transaction {}", one.0.signature), &error);
            one.1.push(Trouble::Failed(filter.name().to_owned()));
        }
    }
}

fn judge(
    filter: &Plugin,
    running: &mut Option<Instance>,
    sinks: u32,
    judged: &mut [(&mut TransactionRows, &mut Vec<Trouble>)],
) -> anyhow::Result<()> {
    let slots = Vec::from_iter(judged.iter().map(|(transaction, _)| transaction.slot));
    filter.attempt(running, &slots, |instance| {
        let mut protocols = Vec::new();
        let mut offered = Vec::new();
        for (transaction, _) in judged.iter() {
            offered
                .extend(transaction.rows.iter().map(|row| offer(transaction, row, &mut protocols)));
        }
        let judgements = instance.judge(&protocols, &offered)?;
        ensure!(
            judgements.len() == offered.len(),
            "it gave {} judgements for {} rows",
            judgements.len(),
            offered.len()
        );
        let (mut judgements, mut kept) = (judgements.into_iter(), 0);
        for (transaction, _) in judged {
            transaction.rows.retain_mut(|Row { routing, .. }| {
                match judgements.next() {
                    Some(Judgement::Drop) => routing.dropped |= sinks,
                    Some(Judgement::Low) => routing.low |= sinks,
                    Some(Judgement::High) => routing.high |= sinks,
                    Some(Judgement::Keep) | None => {}
                }
                kept += usize::from(routing.dropped & sinks == 0);
                routing.dropped != u32::MAX
            });
        }
        Ok(Output { events: kept, bytes: 0 })
    })
}

fn offer(transaction: &TransactionRows, row: &Row, protocols: &mut Vec<String>) -> filtering::Row {
    let protocol =
        protocols.iter().position(|known| *known == row.label.protocol).unwrap_or_else(|| {
            protocols.push(row.label.protocol.clone());
            protocols.len() - 1
        });
    let router = if let Body::Swap(swap) = &row.body { optional(swap.router) } else { None };
    filtering::Row {
        slot: transaction.slot,
        signer: words(&transaction.signer),
        protocol: protocol as u32,
        router,
        body: body(&row.body),
    }
}

fn optional(key: Option<Key>) -> Option<types::Key> {
    key.as_ref().map(words)
}

fn body(event: &Body) -> types::Body {
    match event {
        Body::Swap(swap) => types::Body::Swap(types::Swap {
            pool: optional(swap.pool),
            trader: words(&swap.trader),
            wallet: optional(swap.wallet),
            mint_in: words(&swap.input.mint),
            amount_in: swap.input.amount,
            mint_out: words(&swap.output.mint),
            amount_out: swap.output.amount,
            fee_in: swap.fee_in,
            fee_out: swap.fee_out,
            decimals_in: swap.input.decimals,
            decimals_out: swap.output.decimals,
            exact: swap.exact,
            reserves: swap.reserves,
            sqrt_price: swap.sqrt_price.map(|price| (price as u64, (price >> 64) as u64)),
        }),
        Body::Route(route) => types::Body::Route(types::Route {
            wallet: words(&route.wallet),
            mint_in: words(&route.input.mint),
            amount_in: route.input.amount,
            mint_out: words(&route.output.mint),
            amount_out: route.output.amount,
            decimals_in: route.input.decimals,
            decimals_out: route.output.decimals,
            exact: route.exact,
        }),
        Body::PoolCreated(created) => types::Body::PoolCreated(types::PoolCreated {
            pool: words(&created.pool),
            mint_a: words(&created.mints[0]),
            mint_b: words(&created.mints[1]),
            creator: words(&created.creator),
        }),
        Body::Liquidity(change) => types::Body::Liquidity(types::Liquidity {
            pool: words(&change.pool),
            provider: words(&change.provider),
            action: if change.is_removal {
                types::LiquidityAction::Remove
            } else {
                types::LiquidityAction::Add
            },
            mint_a: words(&change.mints[0]),
            amount_a: change.amounts[0],
            mint_b: words(&change.mints[1]),
            amount_b: change.amounts[1],
        }),
        Body::TokenLaunched(launch) => types::Body::TokenLaunched(types::TokenLaunched {
            mint: words(&launch.mint),
            name: launch.name.clone(),
            symbol: launch.symbol.clone(),
            uri: launch.uri.clone(),
            creator: words(&launch.creator),
            curve: words(&launch.curve),
            quote_mint: words(&launch.quote_mint),
            token_program: words(&launch.token_program),
            reserves: launch.reserves,
        }),
        Body::CurveCompleted(completed) => types::Body::CurveCompleted(types::CurveCompleted {
            mint: words(&completed.mint),
            curve: words(&completed.curve),
        }),
        Body::Migrated(migration) => types::Body::Migrated(types::Migrated {
            mint: words(&migration.mint),
            quote_mint: words(&migration.quote_mint),
            old_pool: words(&migration.old_pool),
            new_pool: words(&migration.new_pool),
        }),
        Body::Custom(custom) => types::Body::Custom(types::Custom {
            name: custom.name().to_owned(),
            data: custom.data().to_owned(),
        }),
        Body::Retract(retracted) => body(retracted),
    }
}
