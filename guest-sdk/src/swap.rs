//! A swap, measured by what its own call did to the pool's vaults.

use crate::{Account, Flow, Instruction, Key, Movement, Swap};

/// Where a swap instruction lists its accounts. The order within a pair does not matter.
#[derive(Debug, Clone, Copy)]
pub struct SwapAccounts {
    pub pool: usize,
    pub trader: usize,
    pub vaults: [usize; 2],
    /// The trader's two token accounts.
    pub users: [usize; 2],
}

impl SwapAccounts {
    /// `None` unless one vault gained and the other lost.
    pub fn read(&self, ix: Instruction) -> Option<Swap> {
        self.trade(ix)?.read()
    }

    pub fn trade<'a>(&self, ix: Instruction<'a>) -> Option<Trade<'a>> {
        Some(Trade {
            ix,
            pool: Some(ix.key(self.pool)?),
            vaults: ix.pair(self.vaults)?,
            trader: Some(ix.account(self.trader)?),
            users: Some(ix.pair(self.users)?),
        })
    }
}

/// The parties to a swap.
#[derive(Clone, Copy)]
pub struct Trade<'a> {
    pub ix: Instruction<'a>,
    pub pool: Option<Key>,
    pub vaults: [Account<'a>; 2],
    /// If absent, whoever authorised the payment.
    pub trader: Option<Account<'a>>,
    /// If absent, the other ends of the largest transfers into and out of the vaults.
    pub users: Option<[Account<'a>; 2]>,
}

/// A vault's flow, and the transfers in and out of it that are likeliest to be the trader's.
struct Vault<'a> {
    flow: Flow<'a>,
    payment: Option<Leg<'a>>,
    payout: Option<Leg<'a>>,
}

#[derive(Clone, Copy)]
struct Leg<'a> {
    other_end: Account<'a>,
    authority: Account<'a>,
    /// Whether the other end is a listed user, then the amount.
    rank: (bool, u64),
}

impl<'a> Trade<'a> {
    /// For an instruction whose layout is unknown but whose event names the pool. `holder` owns
    /// the vaults: the pool itself, or the program's authority.
    pub fn held_by(ix: Instruction<'a>, pool: Key, holder: Key) -> Option<Self> {
        Some(Self {
            ix,
            pool: Some(pool),
            vaults: ix.vaults_of(holder)?,
            trader: None,
            users: None,
        })
    }

    /// For a call that makes one swap. All else that the trader's accounts pay in it is a fee.
    pub fn read(&self) -> Option<Swap> {
        self.read_from(self.ix.movements())
    }

    /// For one of several swaps in a call. Only what touches its own vaults counts.
    pub fn read_hop(&self) -> Option<Swap> {
        let [first, second] = self.vaults;
        self.read_from(self.ix.movements().filter(|m| m.touches(first) || m.touches(second)))
    }

    pub fn read_from(&self, movements: impl Iterator<Item = Movement<'a>> + Clone) -> Option<Swap> {
        let untouched = |vault| Vault { flow: Flow::new(vault), payment: None, payout: None };
        let (mut first, mut second) = (untouched(self.vaults[0]), untouched(self.vaults[1]));
        for movement in movements.clone() {
            self.record(&mut first, &movement);
            self.record(&mut second, &movement);
        }
        // A dust trade can leave both unchanged, and its empty transfers still tell the direction.
        let rank =
            |vault: &Vault| (vault.flow.net, vault.payment.is_some(), vault.payout.is_none());
        let (input, output) =
            if rank(&first) > rank(&second) { (&first, &second) } else { (&second, &first) };
        let leg = input.payment.or(output.payout)?;
        if input.flow.net < 0 || output.flow.net > 0 {
            return None;
        }

        let mut source = input.payment.map(|leg| Flow::new(leg.other_end));
        let mut destination = output.payout.map(|leg| Flow::new(leg.other_end));
        for movement in movements {
            source.iter_mut().chain(&mut destination).for_each(|flow| flow.add(&movement));
        }

        let (mint_in, decimals_in) = currency(input.flow.account, source)?;
        let (mint_out, decimals_out) = currency(output.flow.account, destination)?;
        let (amount_in, amount_out) = (input.flow.gained(), output.flow.lost());
        let trader = self.trader.unwrap_or(leg.authority);
        (mint_in != mint_out).then(|| Swap {
            pool: self.pool,
            trader: trader.key(),
            wallet: self.ix.wallet(trader, source.map(|flow| flow.account)),
            mint_in,
            amount_in,
            mint_out,
            amount_out,
            fee_in: source.map_or(0, |flow| flow.lost().saturating_sub(amount_in)),
            fee_out: destination.map_or(0, |flow| amount_out.saturating_sub(flow.gained())),
            decimals_in,
            decimals_out,
            exact: input.flow.exact && destination.is_none_or(|flow| flow.exact),
            reserves: None,
            sqrt_price: None,
        })
    }

    #[inline(always)]
    fn record(&self, vault: &mut Vault<'a>, movement: &Movement<'a>) {
        let account = vault.flow.account;
        let (best, other_end) = match (movement.source == account, movement.destination == account)
        {
            (false, true) => (&mut vault.payment, movement.source),
            (true, false) => (&mut vault.payout, movement.destination),
            _ => return,
        };
        if movement.moves_tokens() {
            vault.flow.add(movement);
            let rank =
                (self.users.is_some_and(|users| users.contains(&other_end)), movement.amount);
            if best.is_none_or(|leg| rank > leg.rank) {
                *best = Some(Leg { other_end, authority: movement.authority, rank });
            }
        }
    }
}

/// The mint and decimals of a vault, or failing that of the account it dealt with.
fn currency(vault: Account, user: Option<Flow>) -> Option<(Key, Option<u8>)> {
    if let Some(balance) = vault.balance() {
        return Some((balance.mint(), Some(balance.decimals())));
    }
    let mint = vault.mint().or_else(|| user?.account.mint())?;
    Some((mint, vault.tx.decimals(mint)))
}

impl Swap {
    /// For amounts that come from somewhere other than vault transfers. `source` is as for
    /// [`Instruction::wallet`]. It has no fees, and is not exact, until the caller says so.
    pub fn stated<'a>(
        ix: Instruction<'a>,
        trader: Account<'a>,
        source: Option<Account<'a>>,
        [(mint_in, amount_in), (mint_out, amount_out)]: [(Key, u64); 2],
    ) -> Self {
        Self {
            pool: None,
            trader: trader.key(),
            wallet: ix.wallet(trader, source),
            mint_in,
            amount_in,
            mint_out,
            amount_out,
            fee_in: 0,
            fee_out: 0,
            decimals_in: ix.tx.decimals(mint_in),
            decimals_out: ix.tx.decimals(mint_out),
            exact: false,
            reserves: None,
            sqrt_price: None,
        }
    }

    /// Takes reserves in the venue's order. `first_is_input` says whether the pool gained the first.
    pub fn with_reserves(self, reserves: Option<(u64, u64)>, first_is_input: bool) -> Self {
        let reserves = reserves.map(|(a, b)| if first_is_input { (a, b) } else { (b, a) });
        Self { reserves, ..self }
    }

    pub fn with_sqrt_price(self, sqrt_price: Option<(u64, u64)>) -> Self {
        Self { sqrt_price, ..self }
    }
}
