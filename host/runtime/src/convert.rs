//! From the WIT's records to the event schema.

use std::mem::take;

use anyhow::{Context, ensure};
use slotweir_events::{
    Body, CurveCompleted, Custom, Liquidity, Migrated, PoolCreated, Route, Side, Swap,
    TokenLaunched,
};

use crate::bindings::{key_from_words as key, types};

const MAX_CUSTOM_NAME: usize = 128;

/// Takes the text out of `body`, which is too large to move. A swap's `router` is left for the
/// caller, which knows the call tree.
#[inline(always)]
pub fn body(body: &mut types::Body) -> anyhow::Result<Body> {
    Ok(match body {
        types::Body::Swap(swap) | types::Body::FallbackSwap(swap) => Body::Swap(Swap {
            pool: swap.pool.map(key),
            trader: key(swap.trader),
            wallet: swap.wallet.map(key),
            router: None,
            input: side(swap.mint_in, swap.amount_in, swap.decimals_in),
            output: side(swap.mint_out, swap.amount_out, swap.decimals_out),
            fee_in: swap.fee_in,
            fee_out: swap.fee_out,
            exact: swap.exact,
            reserves: swap.reserves,
            sqrt_price: swap.sqrt_price.map(|(low, high)| u128::from(high) << 64 | u128::from(low)),
        }),
        types::Body::Route(route) => Body::Route(Route {
            wallet: key(route.wallet),
            input: side(route.mint_in, route.amount_in, route.decimals_in),
            output: side(route.mint_out, route.amount_out, route.decimals_out),
            exact: route.exact,
        }),
        types::Body::PoolCreated(created) => Body::PoolCreated(PoolCreated {
            pool: key(created.pool),
            mints: [created.mint_a, created.mint_b].map(key),
            creator: key(created.creator),
        }),
        types::Body::Liquidity(change) => Body::Liquidity(Liquidity {
            pool: key(change.pool),
            provider: key(change.provider),
            is_removal: change.action == types::LiquidityAction::Remove,
            mints: [change.mint_a, change.mint_b].map(key),
            amounts: [change.amount_a, change.amount_b],
        }),
        types::Body::TokenLaunched(launch) => Body::TokenLaunched(TokenLaunched {
            mint: key(launch.mint),
            name: take(&mut launch.name),
            symbol: take(&mut launch.symbol),
            uri: take(&mut launch.uri),
            creator: key(launch.creator),
            curve: key(launch.curve),
            quote_mint: key(launch.quote_mint),
            token_program: key(launch.token_program),
            reserves: launch.reserves,
        }),
        types::Body::CurveCompleted(completed) => Body::CurveCompleted(CurveCompleted {
            mint: key(completed.mint),
            curve: key(completed.curve),
        }),
        types::Body::Migrated(migration) => Body::Migrated(Migrated {
            mint: key(migration.mint),
            quote_mint: key(migration.quote_mint),
            old_pool: key(migration.old_pool),
            new_pool: key(migration.new_pool),
        }),
        types::Body::Custom(event) => Body::Custom(custom(event)?),
    })
}

pub fn custom(event: &mut types::Custom) -> anyhow::Result<Custom> {
    ensure!(
        (1..=MAX_CUSTOM_NAME).contains(&event.name.len()),
        "a custom event's name is not 1 to {MAX_CUSTOM_NAME} bytes"
    );
    Custom::new(take(&mut event.name), take(&mut event.data))
        .context("a custom event's data is not JSON")
}

fn side(mint: types::Key, amount: u64, decimals: Option<u8>) -> Side {
    Side { mint: key(mint), amount, decimals }
}
