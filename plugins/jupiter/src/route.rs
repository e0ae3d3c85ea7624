//! A route from the wallet's side: what left its source account and reached its destination.

use slotweir_sdk::{Account, Flow, Instruction, Key, Route};

use crate::event::{Hop, hops};

#[derive(Clone, Copy)]
pub struct RouteAccounts {
    pub trader: usize,
    /// Who trades with the venues: the trader, or Jupiter if its accounts are shared.
    pub authority: usize,
    pub source: usize,
    /// The first that is given. An omitted one holds the program's own key.
    pub destinations: &'static [usize],
}

impl RouteAccounts {
    /// Tells the accounts that hops are paid from and into.
    pub fn own<'a>(self, ix: Instruction<'a>) -> impl Fn(Account<'a>) -> bool {
        let authority = ix.key(self.authority);
        move |account| {
            let mut ends = self.destinations.iter().chain([&self.source]);
            ends.any(|&at| ix.account(at) == Some(account))
                || account.owner().is_some_and(|owner| Some(owner) == authority)
        }
    }

    pub fn read(&self, ix: Instruction) -> Option<Route> {
        let (trader, source) = (ix.account(self.trader)?, ix.account(self.source)?);
        let mut destinations = self.destinations.iter().filter_map(|&at| ix.account(at));
        let destination = destinations.find(|account| account.key() != ix.program())?;

        let (mut paying, mut receiving) = (Flow::new(source), Flow::new(destination));
        let mut lowest = paying;
        for movement in ix.movements() {
            paying.add(&movement);
            receiving.add(&movement);
            if paying.net < lowest.net {
                lowest = paying;
            }
        }
        // A round trip spends the most that the account was ever down.
        if source == destination {
            (paying, receiving.net) = (lowest, receiving.net - lowest.net);
        }

        let reported = || hops(ix).flatten();
        let mint_in = source.mint().or_else(|| reported().next().map(|hop| hop.input.0))?;
        let mint_out = destination.mint().or_else(|| reported().last().map(|hop| hop.output.0))?;
        // Native SOL can come and go with no transfer. Then Jupiter's word is all there is.
        let amount = |moved: u64, mint: Key, side: fn(Hop) -> (Key, u64)| {
            let sides = reported().map(side).filter(|side| side.0 == mint);
            if moved != 0 { moved } else { sides.fold(0, |sum: u64, s| sum.saturating_add(s.1)) }
        };
        let amount_in = amount(paying.lost(), mint_in, |hop| hop.input);
        let amount_out = amount(receiving.gained(), mint_out, |hop| hop.output);
        let tx = ix.transaction();
        Some(Route {
            wallet: ix.wallet(trader, Some(source)).unwrap_or(trader.key()),
            mint_in,
            amount_in,
            mint_out,
            amount_out,
            decimals_in: tx.decimals(mint_in),
            decimals_out: tx.decimals(mint_out),
            exact: receiving.exact
                && (amount_in, amount_out) == (paying.lost(), receiving.gained()),
        })
    }
}
