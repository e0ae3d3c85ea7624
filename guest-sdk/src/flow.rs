//! What an account gained or lost, net of Token-2022 transfer fees.

use crate::{Account, Movement, transaction::Balance};

const WHOLE_IN_BASIS_POINTS: u16 = 10_000;
/// Only a `Batch` gives an account more. Each would search for the rate over all the others.
const MAX_TAXED_TRANSFERS: usize = 64;

/// The effect of some movements on one token account.
#[derive(Clone, Copy)]
pub struct Flow<'a> {
    pub account: Account<'a>,
    pub net: i128,
    /// False if a transfer fee had to be estimated.
    pub exact: bool,
}

impl<'a> Flow<'a> {
    pub fn new(account: Account<'a>) -> Self {
        Self { account, net: 0, exact: true }
    }

    #[inline(always)]
    pub fn add(&mut self, movement: &Movement<'a>) {
        if movement.source == movement.destination {
            return;
        }
        if movement.source == self.account && movement.moves_tokens() {
            self.net -= i128::from(movement.amount);
        } else if movement.destination == self.account && movement.moves_tokens() {
            let (received, exact) = movement.received();
            self.net += i128::from(received);
            self.exact &= exact;
        }
    }

    /// 0 if it lost.
    pub fn gained(&self) -> u64 {
        u64::try_from(self.net.max(0)).unwrap_or(u64::MAX)
    }

    /// 0 if it gained.
    pub fn lost(&self) -> u64 {
        Self { net: -self.net, ..*self }.gained()
    }
}

impl Movement<'_> {
    /// What arrived after any Token-2022 transfer fee, and whether the transaction proves it.
    ///
    /// The fee is set in the mint's account, which a transaction does not show. But it is what the
    /// destination's balance lacks once every movement is counted.
    #[inline]
    pub fn received(&self) -> (u64, bool) {
        let (fee, exact) = self.entry.fee.map_or_else(|| self.withheld(), |stated| (stated, true));
        (self.amount.saturating_sub(fee), exact)
    }

    #[inline(never)]
    fn withheld(&self) -> (u64, bool) {
        let account = self.destination;
        let own = self.siblings().filter(|m| m.touches(account) && m.source != m.destination);
        let is_taxable =
            |movement: &Movement| movement.source != account && movement.entry.fee.is_none();

        // An account in neither balance list began and ended empty.
        let mut missing = -account.tx.balances_of(account.index).map(Balance::change).sum::<i128>();
        let mut taxable = 0;
        for movement in own.clone() {
            taxable += usize::from(is_taxable(&movement));
            missing += if movement.source == account {
                -i128::from(movement.amount)
            } else {
                i128::from(movement.amount) - i128::from(movement.entry.fee.unwrap_or(0))
            };
        }
        match u64::try_from(missing) {
            Ok(0) => (0, true),
            _ if account.tx.token_accounts().next().is_none() => (0, false),
            Ok(fee) if taxable == 1 && fee <= self.amount => (fee, true),
            Ok(total) if (2..=MAX_TAXED_TRANSFERS).contains(&taxable) => {
                let mut amounts = [0; MAX_TAXED_TRANSFERS];
                for (amount, movement) in amounts.iter_mut().zip(own.filter(is_taxable)) {
                    *amount = movement.amount;
                }
                let (rate, exact) = rate_that_gives(total, &amounts[..taxable]);
                (fee_at(rate, self.amount), exact)
            }
            _ => (0, false),
        }
    }
}

fn fee_at(basis_points: u16, amount: u64) -> u64 {
    (u128::from(amount) * u128::from(basis_points)).div_ceil(WHOLE_IN_BASIS_POINTS.into()) as u64
}

/// The lowest rate at which the fees reach `total`, and whether they equal it. They will not if
/// the mint's cap on the fee applied.
fn rate_that_gives(total: u64, amounts: &[u64]) -> (u16, bool) {
    let fees = |rate| amounts.iter().map(|&amount| u128::from(fee_at(rate, amount))).sum::<u128>();
    let (mut low, mut high) = (0, WHOLE_IN_BASIS_POINTS);
    while low < high {
        let middle = low.midpoint(high);
        if fees(middle) < total.into() { low = middle + 1 } else { high = middle }
    }
    (low, fees(low) == total.into())
}
