//! The system, vote, compute-budget and token programs.

use super::words;
use crate::{
    Key,
    execution::{COMPUTE_UNIT_LIMIT, Execution, bytes},
    ids,
    ledger::{TOKEN_ACCOUNT_BYTES, Tokens, decimals, rent},
};

const MINT_BYTES: usize = 82;

impl Execution<'_> {
    pub fn request_compute(&mut self, priority_fee: u64) {
        let micro_lamports = priority_fee * 1_000_000 / u64::from(COMPUTE_UNIT_LIMIT);
        self.call(ids::COMPUTE_BUDGET, &[], bytes![[2], COMPUTE_UNIT_LIMIT.to_le_bytes()], |_| {});
        self.call(ids::COMPUTE_BUDGET, &[], bytes![[3], micro_lamports.to_le_bytes()], |_| {});
    }

    /// A `TowerSync` of one lockout.
    pub fn vote(&mut self, slot: u64, hash: Key) {
        let (validator, time) = (self.payer(), self.time.to_le_bytes());
        let account = validator.derive(ids::VOTE);
        let root = slot.saturating_sub(1);
        let lockouts = [1, (slot - root) as u8, 1];
        let data = bytes![[14, 0, 0, 0], root.to_le_bytes(), lockouts, hash.0, [1], time, hash.0];
        self.call(ids::VOTE, &[account, validator], data, |run| {
            run.write(account);
        });
    }

    /// Fails the transaction if `from` holds too little.
    pub fn pay(&mut self, from: Key, to: Key, lamports: u64) {
        let data = bytes![[2, 0, 0, 0], lamports.to_le_bytes()];
        self.call(ids::SYSTEM, &[from, to], data, |run| {
            let held = run.ledger.get(from).lamports;
            if held < lamports {
                run.logs.push(format!("Transfer: insufficient lamports {held}, need {lamports}"));
                run.fail(1);
            } else {
                run.move_lamports(from, to, lamports);
            }
        });
    }

    pub fn create_account(&mut self, address: Key, size: usize, owner: Key) {
        let payer = self.payer();
        let data = bytes![[0; 4], words(&[rent(size), size as u64]), owner.0];
        self.call(ids::SYSTEM, &[payer, address], data, |run| {
            run.move_lamports(payer, address, rent(size));
        });
    }

    pub fn create_mint(&mut self, mint: Key, authority: Key) {
        self.create_account(mint, MINT_BYTES, ids::TOKEN);
        let data = bytes![[20, decimals(mint)], authority.0, [0]];
        self.token_call("InitializeMint2", &[mint], data);
    }

    /// Mints the whole supply and gives up the right to mint more.
    pub fn mint_supply(&mut self, mint: Key, to: Key, authority: Key, amount: u64) {
        self.token_call("MintTo", &[mint, to, authority], bytes![[7], amount.to_le_bytes()]);
        self.tokens(to).amount += amount;
        self.token_call("SetAuthority", &[mint, authority], vec![6, 0, 0]);
    }

    /// `CreateIdempotent` of the owner's associated token account.
    pub fn open_token_account(&mut self, owner: Key, mint: Key) {
        let address = owner.derive(mint);
        let accounts = [self.payer(), address, owner, mint, ids::SYSTEM, ids::TOKEN];
        self.call(ids::ASSOCIATED_TOKEN, &accounts, vec![1], |run| {
            run.log("CreateIdempotent");
            if run.ledger.get(address).tokens.is_some() {
                return;
            }
            run.token_call("GetAccountDataSize", &[mint], vec![21, 7, 0]);
            run.create_account(address, TOKEN_ACCOUNT_BYTES, ids::TOKEN);
            run.log("Initialize the associated token account");
            run.token_call("InitializeImmutableOwner", &[address], vec![22]);
            run.token_call("InitializeAccount3", &[address, mint], bytes![[18], owner.0]);
            run.write(address).tokens = Some(Tokens { mint, owner, amount: 0 });
        });
    }

    pub fn transfer(&mut self, from: Key, to: Key, amount: u64) {
        let Tokens { mint, owner, .. } = *self.tokens(from);
        self.token_call("Transfer", &[from, to, owner], bytes![[3], amount.to_le_bytes()]);
        self.tokens(from).amount -= amount;
        self.tokens(to).amount += amount;
        if mint == ids::SOL {
            self.move_lamports(from, to, amount);
        }
    }

    fn token_call(&mut self, name: &str, accounts: &[Key], data: Vec<u8>) {
        self.call(ids::TOKEN, accounts, data, |run| run.log(format_args!("Instruction: {name}")));
    }

    fn tokens(&mut self, account: Key) -> &mut Tokens {
        self.write(account).tokens.as_mut().expect("an open token account")
    }
}
