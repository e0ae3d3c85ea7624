//! Orca Whirlpool.

use super::{account_data, pool::Trade, words};
use crate::{
    Key,
    execution::{Execution, bytes},
    ids,
};

pub const POOL_BYTES: usize = 653;
const SWAP: [u8; 8] = 0xf8c69e91e17587c8_u64.to_be_bytes();
const TRADED: [u8; 8] = 0xe1ca49af932ba096_u64.to_be_bytes();
const WHIRLPOOL: [u8; 8] = 0x3f95d10ce1806309_u64.to_be_bytes();

pub fn accounts(trade: &Trade) -> Vec<Key> {
    let pool = &trade.pool;
    let mut accounts = vec![ids::TOKEN, trade.trader, pool.address];
    accounts
        .extend([0, 1].map(|at| [trade.trader.derive(pool.mints[at]), pool.vaults[at]]).concat());
    // Three tick arrays and the oracle.
    accounts.extend((0..4).map(|number| pool.bystander(number)));
    accounts
}

pub fn swap(run: &mut Execution, trade: &Trade) {
    let (pool, a_to_b) = (&trade.pool, u8::from(trade.side == 0));
    let data = bytes![SWAP, words(&[trade.amount_in, trade.minimum_out()]), [0; 16], [1, a_to_b]];
    run.call(ids::ORCA_WHIRLPOOL, &accounts(trade), data, |run| {
        run.log("Instruction: Swap");
        let before = sqrt_price(pool.reserves(run.ledger));
        trade.settle(run, "orca-whirlpool");
        let reserves = pool.reserves(run.ledger);
        let after = sqrt_price(reserves);
        let protocol_fee = trade.fee * 13 / 100;
        let amounts =
            [trade.amount_in, trade.amount_out, 0, 0, trade.fee - protocol_fee, protocol_fee];
        run.log_event(&bytes![TRADED, pool.address.0, [a_to_b], before, after, words(&amounts)]);

        let liquidity = (u128::from(reserves[0]) * u128::from(reserves[1])).isqrt().to_le_bytes();
        let [a, b] = [0, 1].map(|at| bytes![pool.mints[at].0, pool.vaults[at].0]);
        let fields = [(0, &WHIRLPOOL[..]), (49, &liquidity), (65, &after), (101, &a), (181, &b)];
        run.store(pool.address, ids::ORCA_WHIRLPOOL, account_data(POOL_BYTES, &fields));
    });
}

/// Q64.64.
fn sqrt_price([a, b]: [u64; 2]) -> [u8; 16] {
    (((u128::from(b) << 64) / u128::from(a)).isqrt() << 32).to_le_bytes()
}
