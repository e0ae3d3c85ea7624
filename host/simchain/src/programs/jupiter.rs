//! Jupiter v6.

use super::{
    pool::{Trade, Venue},
    words,
};
use crate::{
    Key,
    execution::{Execution, bytes},
    ids::{self, JUPITER, id},
};

/// The trader that venues see in a route through Jupiter's shared accounts.
pub const AUTHORITY: Key = id("GGztQqQ6pCPaJQnNpXBgELr5cs3WwDakRbh1iEMzjgSJ");
const EVENT_AUTHORITY: Key = id("D8cy77BBepLMngZx6ZukaTff5hCt1HrWyKk3Hnd9oitf");
const ROUTE: [u8; 8] = 0xe517cb977ae3ad2a_u64.to_be_bytes();
const SHARED_ACCOUNTS_ROUTE: [u8; 8] = 0xc1209b3341d69c81_u64.to_be_bytes();
const SWAP_EVENT: [u8; 8] = 0x40c6cde8260871e2_u64.to_be_bytes();
const SLIPPAGE_EXCEEDED: u32 = 6001;

/// Each hop pays in what the last one paid out. A route that `slips` fails after its last hop.
pub fn route(run: &mut Execution, hops: &[Trade], slips: bool) {
    let (wallet, first, last) = (run.payer(), &hops[0], &hops[hops.len() - 1]);
    let mints = [first.mint_in(), last.mint_out()];
    let [source, destination] = mints.map(|mint| wallet.derive(mint));
    let [shared_source, shared_destination] = mints.map(|mint| AUTHORITY.derive(mint));
    let is_shared = first.trader == AUTHORITY;

    // An optional account that is left out is the program's own id.
    let (name, mut data, mut accounts) = if is_shared {
        let parties = [ids::TOKEN, AUTHORITY, wallet];
        let path = [source, shared_source, shared_destination, destination];
        let accounts = [&parties[..], &path, &mints, &[JUPITER; 2]].concat();
        ("SharedAccountsRoute", bytes![SHARED_ACCOUNTS_ROUTE, [3]], accounts)
    } else {
        let accounts = vec![ids::TOKEN, wallet, source, destination, JUPITER, mints[1], JUPITER];
        ("Route", ROUTE.to_vec(), accounts)
    };
    accounts.extend([EVENT_AUTHORITY, JUPITER]);
    data.extend((hops.len() as u32).to_le_bytes());
    for (hop, number) in hops.iter().zip(0..) {
        accounts.push(hop.program());
        accounts.extend(hop.accounts());
        match hop.pool.venue {
            Venue::Raydium => data.push(7),
            Venue::Orca => data.extend([17, u8::from(hop.side == 0)]),
        }
        data.extend([100, number, number + 1]);
    }
    let quoted = if slips { last.amount_out * 2 } else { last.minimum_out() };
    data.extend(bytes![words(&[first.amount_in, quoted]), 50_u16.to_le_bytes(), [0]]);

    run.call(JUPITER, &accounts, data, |run| {
        run.log(format_args!("Instruction: {name}"));
        if is_shared {
            run.transfer(source, shared_source, first.amount_in);
        }
        for hop in hops {
            hop.execute(run);
            let input = bytes![hop.mint_in().0, hop.amount_in.to_le_bytes()];
            let output = bytes![hop.mint_out().0, hop.amount_out.to_le_bytes()];
            let event = bytes![SWAP_EVENT, hop.program().0, input, output];
            run.cpi_event(JUPITER, EVENT_AUTHORITY, &event);
        }
        if slips {
            run.fail(SLIPPAGE_EXCEEDED);
        } else if is_shared {
            run.transfer(shared_destination, destination, last.amount_out);
        }
    });
}
