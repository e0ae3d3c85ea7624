//! Pump.fun, with a SOL curve and the events of May 2025.

use super::{account_data, constant_product, words};
use crate::{
    Key,
    execution::{Execution, Flow, bytes},
    ids::{self, PUMPFUN, SYSTEM, TOKEN, id},
    ledger::{Ledger, SOL, rent},
};

const GLOBAL: Key = id("4wTV1YmiEkRvAtNtsSGPtUrqRYQMe5SKy2uB4Jjaxnjf");
const FEE_RECIPIENT: Key = id("CebN5WGQ4jvEPvsVU4EoHEpgzq1VV7AbicfhtW4xC9iM");
const EVENT_AUTHORITY: Key = id("Ce6TQqeHC9p8KetsN6JsjHK7UTZk7nasjjnr7XxXp9F1");
const MINT_AUTHORITY: Key = id("TSLvdd1pWpHVjahSpsvCXUbgwsL3JAcvokwaKt1eokM");
const METADATA: Key = id("metaqbxxUerdq28cj1RbAWkYQm3ybzjb6a8bt518x1s");
const RENT: Key = id("SysvarRent111111111111111111111111111111111");

const BUY: [u8; 8] = 0x66063d1201daebea_u64.to_be_bytes();
const SELL: [u8; 8] = 0x33e685a4017f83ad_u64.to_be_bytes();
const CREATE: [u8; 8] = 0x181ec828051c0777_u64.to_be_bytes();
const TRADE_EVENT: [u8; 8] = 0xbddb7fd34ee661ee_u64.to_be_bytes();
const CREATE_EVENT: [u8; 8] = 0x1b72a94ddeeb6376_u64.to_be_bytes();
const BONDING_CURVE: [u8; 8] = 0x17b7f83760d8ac60_u64.to_be_bytes();

const CURVE_BYTES: usize = 150;
const SUPPLY: u64 = 1_000_000_000_000_000;
const VIRTUAL_SOL: u64 = 30 * SOL;
const VIRTUAL_TOKENS: u64 = 73_000_000_000_000;
/// Kept for the pool that a full curve moves to.
const UNSOLD_TOKENS: u64 = 206_900_000_000_000;
const FEE_BASIS_POINTS: [u64; 2] = [95, 5];

#[derive(Clone, Copy)]
pub struct Curve {
    pub mint: Key,
    pub creator: Key,
}

#[derive(Clone, Copy)]
pub enum Order {
    Buy { lamports: u64 },
    Sell { tokens: u64 },
}

struct Reserves {
    virtual_sol: u64,
    virtual_tokens: u64,
    sol: u64,
    tokens: u64,
}

impl Curve {
    pub fn address(&self) -> Key {
        self.mint.derive(PUMPFUN)
    }

    /// A curve completes at about 85 SOL. The simulation leaves it before then.
    pub fn is_nearly_full(&self, ledger: &Ledger) -> bool {
        self.reserves(ledger).sol > 75 * SOL
    }

    /// The payer is the creator, and the mint has signed.
    pub fn create(&self, run: &mut Execution, name: &str, symbol: &str) {
        let Self { mint, creator } = *self;
        let (curve, metadata) = (self.address(), mint.derive(METADATA));
        let uri = format!("https://example.com/{mint}.json");
        let texts = [name, symbol, &uri]
            .map(|text| bytes![(text.len() as u32).to_le_bytes(), text.as_bytes()])
            .concat();
        let own = [mint, MINT_AUTHORITY, curve, self.vault(), GLOBAL, METADATA, metadata, creator];
        let programs = [SYSTEM, TOKEN, ids::ASSOCIATED_TOKEN, RENT, EVENT_AUTHORITY, PUMPFUN];
        let data = bytes![CREATE, texts, creator.0];
        run.call(PUMPFUN, &[&own[..], &programs].concat(), data, |run| {
            run.log("Instruction: Create");
            run.create_mint(mint, MINT_AUTHORITY);
            run.create_account(curve, CURVE_BYTES, PUMPFUN);
            run.open_token_account(curve, mint);
            let accounts = [metadata, mint, MINT_AUTHORITY, creator, MINT_AUTHORITY, SYSTEM];
            run.call(METADATA, &accounts, bytes![[33], texts, [0; 7]], |run| {
                run.log("IX: Create Metadata Accounts v3");
            });
            run.mint_supply(mint, self.vault(), MINT_AUTHORITY, SUPPLY);

            let Reserves { virtual_sol, virtual_tokens, tokens, .. } = self.reserves(run.ledger);
            let keys = bytes![mint.0, curve.0, creator.0, creator.0];
            let numbers = words(&[run.time as u64, virtual_tokens, virtual_sol, tokens, SUPPLY]);
            self.publish(run, &bytes![CREATE_EVENT, texts, keys, numbers]);
            run.launch = Some(mint);
        });
    }

    /// The payer trades, and has a token account.
    pub fn trade(&self, run: &mut Execution, order: Order) {
        let (user, curve, before) = (run.payer(), self.address(), self.reserves(run.ledger));
        let (held, creator_vault) = (user.derive(self.mint), self.creator.derive(PUMPFUN));
        let (is_buy, lamports, tokens) = match order {
            Order::Buy { lamports } => (
                true,
                lamports,
                constant_product(lamports, before.virtual_sol, before.virtual_tokens),
            ),
            Order::Sell { tokens } => {
                (false, constant_product(tokens, before.virtual_tokens, before.virtual_sol), tokens)
            }
        };
        let fees = FEE_BASIS_POINTS.map(|points| (lamports * points).div_ceil(10_000));
        let (data, middle) = if is_buy {
            (bytes![BUY, words(&[tokens, lamports + lamports / 10])], [TOKEN, creator_vault])
        } else {
            (bytes![SELL, words(&[tokens, lamports - lamports / 10])], [creator_vault, TOKEN])
        };
        let front = [GLOBAL, FEE_RECIPIENT, self.mint, curve, self.vault(), held, user, SYSTEM];
        let accounts = [&front[..], &middle, &[EVENT_AUTHORITY, PUMPFUN]].concat();

        run.call(PUMPFUN, &accounts, data, |run| {
            let mut flows = [
                Flow { mint: ids::SOL, amount: lamports, fee: fees[0] + fees[1] },
                Flow { mint: self.mint, amount: tokens, fee: 0 },
            ];
            if is_buy {
                run.log("Instruction: Buy");
                run.transfer(self.vault(), held, tokens);
                run.pay(user, creator_vault, fees[1]);
                run.pay(user, curve, lamports);
                run.pay(user, FEE_RECIPIENT, fees[0]);
            } else {
                run.log("Instruction: Sell");
                run.transfer(held, self.vault(), tokens);
                run.move_lamports(curve, user, lamports - fees[0] - fees[1]);
                run.move_lamports(curve, FEE_RECIPIENT, fees[0]);
                run.move_lamports(curve, creator_vault, fees[1]);
                flows.reverse();
            }
            run.swapped("pumpfun", curve, user, flows);

            let after = self.reserves(run.ledger);
            let event = bytes![
                TRADE_EVENT,
                self.mint.0,
                words(&[lamports, tokens]),
                [u8::from(is_buy)],
                user.0,
                run.time.to_le_bytes(),
                words(&[after.virtual_sol, after.virtual_tokens, after.sol, after.tokens]),
                FEE_RECIPIENT.0,
                words(&[FEE_BASIS_POINTS[0], fees[0]]),
                self.creator.0,
                words(&[FEE_BASIS_POINTS[1], fees[1]]),
            ];
            self.publish(run, &event);
        });
    }

    pub fn vault(&self) -> Key {
        self.address().derive(self.mint)
    }

    fn reserves(&self, ledger: &Ledger) -> Reserves {
        let sol = ledger.get(self.address()).lamports - rent(CURVE_BYTES);
        let held = ledger.amount(self.vault());
        let (virtual_sol, virtual_tokens) = (VIRTUAL_SOL + sol, VIRTUAL_TOKENS + held);
        Reserves { virtual_sol, virtual_tokens, sol, tokens: held - UNSOLD_TOKENS }
    }

    /// The program sends each event twice: as a log line and as a call.
    fn publish(&self, run: &mut Execution, event: &[u8]) {
        run.log_event(event);
        run.cpi_event(PUMPFUN, EVENT_AUTHORITY, event);
        let Reserves { virtual_sol, virtual_tokens, sol, tokens } = self.reserves(run.ledger);
        let numbers = words(&[virtual_tokens, virtual_sol, tokens, sol, SUPPLY]);
        let fields = [(0, &BONDING_CURVE[..]), (8, &numbers), (49, &self.creator.0)];
        run.store(self.address(), PUMPFUN, account_data(CURVE_BYTES, &fields));
    }
}
