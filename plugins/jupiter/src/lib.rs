//! Jupiter v6: a `route` for each trade, and a fallback swap for each of its hops.

mod event;
mod hop;
mod route;

use slotweir_sdk::{Instruction, Output, Verdict, match_instruction};

use crate::route::RouteAccounts;

slotweir_sdk::plugin! {
    name: "jupiter",
    program: "JUP6LkbZbjS1jKKwapdHNy74zcZ3tLUZoi5QNyVTaV4",
    discriminator_length: 8,
    needs: TOKEN_BALANCES,
    decode: decode,
}

const ROUTE: RouteAccounts =
    RouteAccounts { trader: 1, authority: 1, source: 2, destinations: &[4, 3] };
const SHARED: RouteAccounts =
    RouteAccounts { trader: 2, authority: 1, source: 3, destinations: &[6] };
const ROUTE_V2: RouteAccounts =
    RouteAccounts { trader: 0, authority: 0, source: 1, destinations: &[7, 2] };
const SHARED_V2: RouteAccounts =
    RouteAccounts { trader: 1, authority: 0, source: 2, destinations: &[5] };

fn decode(ix: Instruction, out: &mut Output) -> Verdict {
    let accounts = match_instruction!(ix, {
        route | route_with_token_ledger | exact_out_route => Some(ROUTE),
        shared_accounts_route | shared_accounts_route_with_token_ledger
        | shared_accounts_exact_out_route => Some(SHARED),
        route_v2 | exact_out_route_v2 => Some(ROUTE_V2),
        shared_accounts_route_v2 | shared_accounts_exact_out_route_v2 => Some(SHARED_V2),
        claim | claim_token | close_token | close_wsol_token_account | create_open_orders
        | create_program_open_orders | create_token_account | create_token_ledger
        | set_token_ledger => return Verdict::Irrelevant,
        _ => None,
    });
    let route = out.emit(ix, accounts.and_then(|accounts| accounts.read(ix)));
    match accounts {
        Some(accounts) if event::hops(ix).flatten().next().is_none() => {
            hop::emit_all(ix, hop::unreported(ix, accounts.own(ix)).map(Some), out);
            // An event that cannot be read is a new layout.
            if ix.events().next().is_some() { Verdict::Unknown } else { route }
        }
        // An unknown instruction gives no route, but its events still give the hops.
        _ => route.and(hop::emit_all(ix, event::hops(ix), out)),
    }
}
