//! Transactions written by hand, so that these tests need no corpus.

use slotweir_chain::{Key, Signature, programs};

use crate::transaction::{Call, EVENT_CALL, Holding, Tx, key};

pub const AMM_V4: &str = "675kPX9MHTjS2zt1qfr1NYHuzeLXfQM9H24wFSUt1Mp8";
pub const PUMP_FUN: &str = "6EF8rrecthR5Dkzon8Nwu78hRvfCKubJ14M5uBEwF6P";

pub const fn named(number: u8) -> Key {
    Key([number; 32])
}

pub const WALLET: Key = named(1);
pub const POOL: Key = named(2);
pub const ROUTER: Key = named(3);
pub const MINTS: [Key; 2] = [named(4), named(5)];
pub const VAULTS: [Key; 2] = [named(6), named(7)];
pub const USERS: [Key; 2] = [named(8), named(9)];
const OPENING_BALANCE: u64 = 1_000_000_000;

pub fn anchor(name: &str) -> [u8; 8] {
    slotweir_sdk::instruction_discriminator(name).to_le_bytes()
}

pub fn event(name: &str, body: &[&[u8]]) -> Vec<u8> {
    [&slotweir_sdk::event_discriminator(name).to_le_bytes(), &body.concat()[..]].concat()
}

/// An account list of `length`, with these keys at these positions.
pub fn listing(length: u8, placed: &[(usize, Key)]) -> Vec<Key> {
    let mut accounts = Vec::from_iter((100..100 + length).map(named));
    placed.iter().for_each(|&(position, key)| accounts[position] = key);
    accounts
}

impl Tx {
    /// `WALLET` signs, and it and `POOL` each hold both mints.
    pub fn trading(number: u8, mints: [Key; 2]) -> Self {
        let holdings =
            [(VAULTS, POOL), (USERS, WALLET)].into_iter().flat_map(|(accounts, owner)| {
                accounts.into_iter().zip(mints).map(move |(account, mint)| {
                    let (owner, amounts) = (Some(owner), [Some(OPENING_BALANCE); 2]);
                    Holding { account, mint, owner, decimals: 6, is_2022: false, amounts }
                })
            });
        Self {
            slot: 400_000_000,
            signature: Signature([number; 64]),
            fee: 5000,
            signers: 1,
            accounts: vec![(WALLET, [OPENING_BALANCE; 2])],
            calls: Vec::new(),
            holdings: holdings.collect(),
            logs: Vec::new(),
        }
    }

    pub fn call(&mut self, height: u8, program: Key, accounts: &[Key], data: &[u8]) -> &mut Self {
        let (is_top_level, accounts, data) = (height == 1, accounts.to_vec(), data.to_vec());
        self.calls.push(Call { is_top_level, height: Some(height), program, accounts, data });
        self
    }

    pub fn send_event(&mut self, height: u8, program: Key, event: &[u8]) -> &mut Self {
        self.call(height, program, &[named(99)], &[&EVENT_CALL, event].concat())
    }

    pub fn adjust(&mut self, account: Key, change: i64) -> &mut Self {
        for holding in self.holdings.iter_mut().filter(|holding| holding.account == account) {
            holding.amounts[1] = holding.amounts[1].map(|amount| amount.strict_add_signed(change));
        }
        self
    }

    pub fn transfer(&mut self, height: u8, [from, to]: [Key; 2], amount: u32) -> &mut Self {
        let authority = if VAULTS.contains(&from) { POOL } else { WALLET };
        let data = [&[3][..], &u64::from(amount).to_le_bytes()].concat();
        self.adjust(from, -i64::from(amount)).adjust(to, amount.into());
        self.call(height, programs::TOKEN, &[from, to, authority], &data)
    }

    /// The two transfers of a swap that pays the mint `side`.
    pub fn exchange(&mut self, height: u8, side: usize, [paid, received]: [u32; 2]) -> &mut Self {
        self.transfer(height, [USERS[side], VAULTS[side]], paid);
        self.transfer(height, [VAULTS[1 - side], USERS[1 - side]], received)
    }

    /// The call of an AMM v4 swap. Its arguments are limits that no amount equals.
    pub fn amm_call(&mut self, height: u8) -> &mut Self {
        let accounts = [&[programs::TOKEN, POOL, POOL][..], &VAULTS, &USERS, &[WALLET]].concat();
        self.call(height, key(AMM_V4), &accounts, &[16; 17])
    }

    pub fn amm_swap(&mut self, height: u8, side: usize, amounts: [u32; 2]) -> &mut Self {
        self.amm_call(height).exchange(height + 1, side, amounts)
    }

    /// A Jupiter `route` from the first mint to the second. Its hops follow.
    pub fn route(&mut self) -> &mut Self {
        let jupiter = key(crate::transaction::JUPITER);
        self.call(
            1,
            jupiter,
            &[programs::TOKEN, WALLET, USERS[0], USERS[1], jupiter],
            &anchor("route"),
        )
    }

    pub fn report_hop(&mut self, venue: Key, amounts: [u64; 2]) -> &mut Self {
        let [paid, received] = amounts.map(u64::to_le_bytes);
        let event = event("SwapEvent", &[&venue.0, &MINTS[0].0, &paid, &MINTS[1].0, &received]);
        self.send_event(2, key(crate::transaction::JUPITER), &event)
    }

    /// A Pump.fun trade of the first mint, with the event of 2025-05. Returns that event.
    pub fn curve_trade(&mut self, is_buy: bool, tokens: u32, [lamports, fee]: [u64; 2]) -> Vec<u8> {
        let accounts =
            listing(12, &[(2, MINTS[0]), (3, POOL), (4, VAULTS[0]), (5, USERS[0]), (6, WALLET)]);
        let path = if is_buy { [VAULTS[0], USERS[0]] } else { [USERS[0], VAULTS[0]] };
        let [lamports, amount, rate, fee] =
            [lamports, tokens.into(), 95, fee].map(u64::to_le_bytes);
        let head = [&MINTS[0].0[..], &lamports, &amount, &[is_buy.into()], &WALLET.0].concat();
        let event = event("TradeEvent", &[&head, &[1; 72], &rate, &fee, &[0; 48]]);
        self.call(1, key(PUMP_FUN), &accounts, &anchor(if is_buy { "buy" } else { "sell" }));
        self.transfer(2, path, tokens).send_event(2, key(PUMP_FUN), &event);
        event
    }

    /// Writes the runtime's lines for every call, with `lines` of their own at the given calls.
    pub fn log(&mut self, lines: &[(usize, &str)]) -> &mut Self {
        let mut running = Vec::new();
        for (at, call) in self.calls.iter().enumerate() {
            let height = usize::from(call.height.unwrap());
            self.logs.extend(running.drain(height - 1..).rev());
            self.logs.push(format!("Program {} invoke [{height}]", call.program));
            self.logs
                .extend(lines.iter().filter(|line| line.0 == at).map(|line| line.1.to_owned()));
            running.push(format!("Program {} success", call.program));
        }
        self.logs.extend(running.into_iter().rev());
        self
    }
}
