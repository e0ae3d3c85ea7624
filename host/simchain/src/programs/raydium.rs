//! Raydium AMM v4.

use super::{account_data, pool::Trade, words};
use crate::{
    Key,
    execution::{Execution, bytes},
    ids::{self, id},
    ledger::decimals,
};

pub const AUTHORITY: Key = id("5Q544fKrFoe6tsEbD7S8EmxGTJYAKtTVhAW5Q5pge4j1");
pub const POOL_BYTES: usize = 752;
const SERUM: Key = id("srmqPvymJeFKQ4zGQed1GFppgkRHL9kaELCbyksJtPX");

/// The 18-account, the 17-account and the V2 form.
fn account_count(trade: &Trade) -> usize {
    [18, 17, 8][usize::from(trade.form % 3)]
}

pub fn accounts(trade: &Trade) -> Vec<Key> {
    let (pool, count) = (&trade.pool, account_count(trade));
    let mut accounts = vec![ids::TOKEN, pool.address, AUTHORITY];
    // Open orders and, in the longest form, target orders.
    accounts.extend((0..count.saturating_sub(16) as u8).map(|number| pool.bystander(number)));
    accounts.extend(pool.vaults);
    if count > 8 {
        accounts.push(SERUM);
        accounts.extend((2..9).map(|number| pool.bystander(number)));
    }
    accounts.extend([trade.mint_in(), trade.mint_out()].map(|mint| trade.trader.derive(mint)));
    accounts.push(trade.trader);
    accounts
}

pub fn swap(run: &mut Execution, trade: &Trade) {
    let (pool, is_base_out) = (&trade.pool, trade.form.is_multiple_of(5));
    let tags = if account_count(trade) == 8 { [16, 17] } else { [9, 11] };
    let (record, limits, result) = if is_base_out {
        (4, [trade.amount_in + trade.amount_in.div_ceil(100), trade.amount_out], trade.amount_in)
    } else {
        (3, [trade.amount_in, trade.minimum_out()], trade.amount_out)
    };
    let data = bytes![[tags[usize::from(is_base_out)]], words(&limits)];
    run.call(ids::RAYDIUM_AMM_V4, &accounts(trade), data, |run| {
        let [coin, pc] = pool.reserves(run.ledger);
        let direction = 2 - trade.side as u64;
        let source = run.ledger.amount(trade.trader.derive(trade.mint_in()));
        let log = bytes![[record], words(&limits), words(&[direction, source, coin, pc, result])];
        run.log(format_args!("ray_log: {}", base64_simd::STANDARD.encode_to_string(log)));
        trade.settle(run, "raydium-amm-v4");

        let decimals = words(&pool.mints.map(|mint| decimals(mint).into()));
        let keys = bytes![pool.vaults[0].0, pool.vaults[1].0, pool.mints[0].0, pool.mints[1].0];
        let state = account_data(POOL_BYTES, &[(0, &[6]), (32, &decimals), (336, &keys)]);
        run.store(pool.address, ids::RAYDIUM_AMM_V4, state);
    });
}
