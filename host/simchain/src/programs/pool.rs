//! A two-token pool. Both venues price by constant product, as a full-range Whirlpool does.

use super::{constant_product, orca, raydium};
use crate::{
    Key,
    execution::{Execution, Flow},
    ids,
    ledger::{Ledger, rent},
};

#[derive(Clone, Copy, PartialEq)]
pub enum Venue {
    Raydium,
    Orca,
}

#[derive(Clone, Copy)]
pub struct Pool {
    pub venue: Venue,
    pub address: Key,
    pub mints: [Key; 2],
    pub vaults: [Key; 2],
}

/// A trade that has been priced against the ledger as it stands.
#[derive(Clone, Copy)]
pub struct Trade {
    pub pool: Pool,
    pub trader: Key,
    /// The position in `mints` of what the trader pays.
    pub side: usize,
    pub amount_in: u64,
    pub amount_out: u64,
    /// Stays in the vault.
    pub fee: u64,
    /// Chooses among the forms of a venue's instruction.
    pub form: u8,
}

impl Pool {
    pub fn new(venue: Venue, address: Key, deposits: [(Key, u64); 2], ledger: &mut Ledger) -> Self {
        let (owner, size) = match venue {
            Venue::Raydium => (raydium::AUTHORITY, raydium::POOL_BYTES),
            Venue::Orca => (address, orca::POOL_BYTES),
        };
        ledger.get_mut(address).lamports = rent(size);
        let vaults = deposits.map(|(mint, amount)| {
            ledger.endow(address, mint, amount);
            let vault = address.derive(mint);
            ledger.get_mut(vault).tokens.iter_mut().for_each(|tokens| tokens.owner = owner);
            vault
        });
        Self { venue, address, mints: deposits.map(|(mint, _)| mint), vaults }
    }

    pub fn reserves(&self, ledger: &Ledger) -> [u64; 2] {
        self.vaults.map(|vault| ledger.amount(vault))
    }

    pub fn side(&self, mint: Key) -> usize {
        usize::from(self.mints[1] == mint)
    }

    pub fn quote(self, ledger: &Ledger, trader: Key, paid: (Key, u64), form: u8) -> Trade {
        let (side, amount_in) = (self.side(paid.0), paid.1);
        let basis_points = if self.venue == Venue::Raydium { 25 } else { 30 };
        let fee = (amount_in * basis_points).div_ceil(10_000);
        let reserves = self.reserves(ledger);
        let amount_out = constant_product(amount_in - fee, reserves[side], reserves[1 - side]);
        Trade { pool: self, trader, side, amount_in, amount_out, fee, form }
    }

    /// An account that the instruction names and the swap does not touch.
    pub fn bystander(&self, number: u8) -> Key {
        self.address.derive(Key([number; 32]))
    }
}

impl Trade {
    pub fn program(&self) -> Key {
        match self.pool.venue {
            Venue::Raydium => ids::RAYDIUM_AMM_V4,
            Venue::Orca => ids::ORCA_WHIRLPOOL,
        }
    }

    pub fn accounts(&self) -> Vec<Key> {
        match self.pool.venue {
            Venue::Raydium => raydium::accounts(self),
            Venue::Orca => orca::accounts(self),
        }
    }

    pub fn execute(&self, run: &mut Execution) {
        match self.pool.venue {
            Venue::Raydium => raydium::swap(run, self),
            Venue::Orca => orca::swap(run, self),
        }
    }

    pub fn mint_in(&self) -> Key {
        self.pool.mints[self.side]
    }

    pub fn mint_out(&self) -> Key {
        self.pool.mints[1 - self.side]
    }

    /// The least that the trader would take. Never the amount, so that a decoder cannot pass by it.
    pub fn minimum_out(&self) -> u64 {
        self.amount_out - self.amount_out.div_ceil(100)
    }

    pub(super) fn settle(&self, run: &mut Execution, protocol: &'static str) {
        let (mint_in, mint_out) = (self.mint_in(), self.mint_out());
        run.transfer(self.trader.derive(mint_in), self.pool.vaults[self.side], self.amount_in);
        run.transfer(
            self.pool.vaults[1 - self.side],
            self.trader.derive(mint_out),
            self.amount_out,
        );
        let flows = [(mint_in, self.amount_in), (mint_out, self.amount_out)];
        let flows = flows.map(|(mint, amount)| Flow { mint, amount, fee: 0 });
        run.swapped(protocol, self.pool.address, self.trader, flows);
    }
}
