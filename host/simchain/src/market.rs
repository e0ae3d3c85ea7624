//! Who trades what: the wallets, pools and curves, and the choice of each next transaction.

use fastrand::Rng;

use crate::{
    Block, Key, Settings, Transaction,
    compile::Format,
    execution::Execution,
    ids,
    ledger::{Ledger, SOL},
    programs::{
        jupiter,
        pool::{Pool, Trade, Venue},
        pumpfun::{Curve, Order},
    },
};

const WALLETS: usize = 32;
const TOKENS: usize = 3;
const LIVE_CURVES: usize = 6;
const TIP_ACCOUNT: Key = ids::id("96gYZGLnJYVFmbjzopPSU6QiEV5fGqZNyN9nmNhvrZU5");
const ADJECTIVES: [&str; 6] = ["Quiet", "Salty", "Tiny", "Rapid", "Sleepy", "Golden"];
const ANIMALS: [&str; 6] = ["Otter", "Heron", "Beaver", "Newt", "Salmon", "Eel"];

pub struct Market {
    rng: Rng,
    ledger: Ledger,
    wallets: Vec<Key>,
    validators: Vec<Key>,
    /// Each pairs SOL with one other mint.
    pools: Vec<Pool>,
    /// Oldest first.
    curves: Vec<Curve>,
}

enum Plan {
    Vote,
    Transfer { to: Key, lamports: u64 },
    Swap(Trade),
    Route(Vec<Trade>),
    Pump(Curve, Order),
    Launch(Curve),
}

impl Market {
    pub fn new(mut rng: Rng) -> Self {
        let mut keys = |count| (0..count).map(|_| Key::random(&mut rng)).collect::<Vec<_>>();
        let (wallets, validators, tokens) = (keys(WALLETS), keys(8), keys(TOKENS));
        let (mut ledger, mut pools) = (Ledger::default(), Vec::new());
        for mint in tokens.into_iter().chain([ids::USDC]) {
            let sol = rng.u64(5_000..20_000) * SOL;
            let other = if mint == ids::USDC { sol * 15 / 100 } else { sol * rng.u64(2..50) };
            for venue in [Venue::Raydium, Venue::Orca] {
                let mut deposits = [(ids::SOL, sol), (mint, other)];
                deposits.sort_unstable();
                pools.push(Pool::new(venue, Key::random(&mut rng), deposits, &mut ledger));
            }
            for held in [mint, ids::SOL] {
                ledger.endow(jupiter::AUTHORITY, held, 0);
                wallets.iter().for_each(|wallet| ledger.endow(*wallet, held, 0));
            }
        }
        Self { rng, ledger, wallets, validators, pools, curves: Vec::new() }
    }

    pub fn transact(&mut self, block: &Block, settings: &Settings) -> Transaction {
        let is_dex = self.chance(settings.dex_percent);
        let is_vote = !is_dex && self.chance(75);
        let payer = pick(&mut self.rng, if is_vote { &self.validators } else { &self.wallets });
        let funds = &mut self.ledger.get_mut(payer).lamports;
        if *funds < 20 * SOL {
            *funds += 500 * SOL;
        }
        let plan = if is_vote {
            Plan::Vote
        } else if is_dex {
            self.plan_trade(payer)
        } else {
            let to = pick(&mut self.rng, &self.wallets);
            Plan::Transfer { to, lamports: self.rng.u64(1..SOL) }
        };
        let fails =
            is_dex && !matches!(plan, Plan::Launch(_)) && self.chance(settings.failed_percent);
        self.execute(payer, &plan, fails, block)
    }

    fn execute(&mut self, payer: Key, plan: &Plan, fails: bool, block: &Block) -> Transaction {
        let rng = &mut self.rng;
        let (format, priority_fee) = match plan {
            Plan::Vote => (Format::Legacy, 0),
            // A route's keys do not fit a legacy transaction.
            Plan::Route(_) => {
                (pick(rng, &[Format::V0, Format::V0, Format::V1]), rng.u64(1..50_000) * 2)
            }
            _ => (pick(rng, &[Format::Legacy, Format::V0, Format::V1]), rng.u64(1..50_000) * 2),
        };
        let signers =
            if let Plan::Launch(curve) = plan { &[payer, curve.mint][..] } else { &[payer] };
        let mut run = Execution::new(&mut self.ledger, block.time, signers);
        if format != Format::V1 && priority_fee > 0 {
            run.request_compute(priority_fee);
        }
        match plan {
            Plan::Vote => run.vote(block.parent, block.parent_hash),
            Plan::Transfer { to, lamports } => run.pay(payer, *to, *lamports),
            Plan::Swap(trade) => trade.execute(&mut run),
            Plan::Route(hops) => jupiter::route(&mut run, hops, fails),
            Plan::Pump(curve, order) => {
                if let Order::Buy { .. } = order {
                    run.open_token_account(payer, curve.mint);
                }
                curve.trade(&mut run, *order);
            }
            Plan::Launch(curve) => {
                let (adjective, animal) = (pick(rng, &ADJECTIVES), pick(rng, &ANIMALS));
                let symbol = format!("{}{animal}", &adjective[..1]).to_uppercase();
                curve.create(&mut run, &format!("{adjective} {animal}"), &symbol);
                run.open_token_account(payer, curve.mint);
                curve.trade(&mut run, Order::Buy { lamports: rng.u64(SOL / 10..3 * SOL) });
            }
        }
        // A swap fails by a tip that its payer cannot afford, so all that it did is still on show.
        match plan {
            Plan::Swap(_) | Plan::Pump(..) if fails => run.pay(payer, TIP_ACCOUNT, 1 << 62),
            Plan::Swap(_) | Plan::Pump(..) if rng.bool() => {
                run.pay(payer, TIP_ACCOUNT, rng.u64(1000..1_000_000));
            }
            _ => {}
        }
        run.compile(format, priority_fee, block.parent_hash, rng)
    }

    fn plan_trade(&mut self, wallet: Key) -> Plan {
        match self.rng.u8(..100) {
            ..45 => Plan::Swap(self.first_hop(wallet, wallet)),
            45..65 => self.plan_route(wallet),
            65..97 if !self.curves.is_empty() => self.plan_pump(wallet),
            _ => self.plan_launch(wallet),
        }
    }

    fn first_hop(&mut self, wallet: Key, trader: Key) -> Trade {
        let (pool, side) = (pick(&mut self.rng, &self.pools), self.rng.usize(..2));
        let (mint, reserve) = (pool.mints[side], pool.reserves(&self.ledger)[side]);
        let amount = self.rng.u64(reserve / 500_000..reserve / 2000);
        if self.ledger.amount(wallet.derive(mint)) < amount {
            self.ledger.endow(wallet, mint, reserve / 100);
        }
        pool.quote(&self.ledger, trader, (mint, amount), self.rng.u8(..))
    }

    fn plan_route(&mut self, wallet: Key) -> Plan {
        let trader = if self.rng.bool() { jupiter::AUTHORITY } else { wallet };
        let first = self.first_hop(wallet, trader);
        let paid = (first.mint_out(), first.amount_out);
        let onward: Vec<Pool> = (self.pools.iter().copied())
            .filter(|pool| pool.mints.contains(&paid.0) && !pool.mints.contains(&first.mint_in()))
            .collect();
        let second = self.rng.choice(onward);
        let second = second.map(|pool| pool.quote(&self.ledger, trader, paid, self.rng.u8(..)));
        Plan::Route([first].into_iter().chain(second).collect())
    }

    fn plan_pump(&mut self, wallet: Key) -> Plan {
        let curve = pick(&mut self.rng, &self.curves);
        let held = self.ledger.amount(wallet.derive(curve.mint));
        if held > 1_000_000_000 && self.chance(70) {
            Plan::Pump(curve, Order::Sell { tokens: self.rng.u64(held / 4..=held) })
        } else if curve.is_nearly_full(&self.ledger) {
            self.plan_launch(wallet)
        } else {
            Plan::Pump(curve, Order::Buy { lamports: self.rng.u64(SOL / 100..2 * SOL) })
        }
    }

    fn plan_launch(&mut self, creator: Key) -> Plan {
        if self.curves.len() == LIVE_CURVES {
            let old = self.curves.remove(0);
            let holders = self.wallets.iter().map(|wallet| wallet.derive(old.mint));
            for account in holders.chain([old.mint, old.address(), old.vault()]) {
                self.ledger.remove(account);
            }
        }
        let curve = Curve { mint: Key::random(&mut self.rng), creator };
        self.curves.push(curve);
        Plan::Launch(curve)
    }

    fn chance(&mut self, percent: u8) -> bool {
        self.rng.u8(..100) < percent
    }
}

fn pick<T: Copy>(rng: &mut Rng, items: &[T]) -> T {
    items[rng.u32(..items.len() as u32) as usize]
}
