//! Runs a plugin natively, on transactions and events written by hand.

use crate::{
    Body, Decoder, Key, Manifest, Row, Swap, Transaction, Verdict,
    bindings::Batch,
    glue,
    key::{TOKEN, TOKEN_2022},
    key_bytes,
    transaction::each_transaction,
};

/// A key that is easy to tell from others.
pub const fn address(number: u64) -> Key {
    (number, 7, 7, 7)
}

/// An exact swap of one mint and amount for another, by `address(0)`, with no pool or decimals.
pub fn swap((mint_in, amount_in): (Key, u64), (mint_out, amount_out): (Key, u64)) -> Swap {
    Swap {
        pool: None,
        trader: address(0),
        wallet: None,
        mint_in,
        amount_in,
        mint_out,
        amount_out,
        fee_in: 0,
        fee_out: 0,
        decimals_in: None,
        decimals_out: None,
        exact: true,
        reserves: None,
        sqrt_price: None,
    }
}

/// An event as a filter is given it, signed by `address(0)`.
pub fn row(body: &Body) -> Row<'_> {
    Row { slot: 0, signer: address(0), protocol: "test", router: None, body }
}

/// A token account's entry in the balance lists.
#[derive(Debug, Clone, Copy)]
pub struct TokenBalance {
    pub account: Key,
    pub mint: Key,
    pub owner: Key,
    pub before: u64,
    pub after: u64,
}

struct Call {
    height: u32,
    program: u8,
    accounts: Vec<u8>,
    data: Vec<u8>,
}

/// A successful transaction with one signer, in which every mint has six decimals.
pub struct TestTransaction {
    keys: Vec<Key>,
    calls: Vec<Call>,
    balances: Vec<(u8, TokenBalance)>,
    /// The call, 0 for text or 1 for data, and the bytes.
    lines: Vec<(usize, u32, Vec<u8>)>,
}

impl TestTransaction {
    pub fn signed_by(signer: Key) -> Self {
        Self { keys: vec![signer], calls: Vec::new(), balances: Vec::new(), lines: Vec::new() }
    }

    /// `height` is 1 at top level. 0 stands for an inner call whose height is not known.
    pub fn call(&mut self, height: u32, program: Key, accounts: &[Key], data: &[u8]) -> &mut Self {
        let program = self.index(program);
        let accounts = accounts.iter().map(|&account| self.index(account)).collect();
        self.calls.push(Call { height, program, accounts, data: data.to_vec() });
        self
    }

    /// `accounts` are the source, the destination and the authority.
    pub fn transfer(&mut self, height: u32, accounts: [Key; 3], amount: u64) -> &mut Self {
        self.call(height, TOKEN, &accounts, &[&[3][..], &amount.to_le_bytes()].concat())
    }

    /// `accounts` are the source, the mint, the destination and the authority.
    pub fn transfer_2022(&mut self, height: u32, accounts: [Key; 4], amount: u64) -> &mut Self {
        self.call(height, TOKEN_2022, &accounts, &[&[12][..], &amount.to_le_bytes(), &[6]].concat())
    }

    /// A `Program log: ` line of the last call.
    pub fn log(&mut self, text: &str) -> &mut Self {
        self.lines.push((self.calls.len() - 1, 0, text.into()));
        self
    }

    /// A `Program data: ` line of the last call.
    pub fn log_data(&mut self, data: &[u8]) -> &mut Self {
        self.lines.push((self.calls.len() - 1, 1, data.into()));
        self
    }

    pub fn balance(&mut self, balance: TokenBalance) -> &mut Self {
        let index = self.index(balance.account);
        self.balances.push((index, balance));
        self
    }

    /// The events, and a verdict for each call to the manifest's programs.
    pub fn decode(
        &self,
        (decoder, manifest): &(impl Decoder, Manifest),
    ) -> (Vec<Body>, Vec<Verdict>) {
        let batch = self.batch(|key| manifest.programs.iter().any(|program| program.id == key));
        let decoded = glue::decode(decoder, &batch);
        (decoded.events.into_iter().map(|event| event.body).collect(), decoded.verdicts)
    }

    /// Lends the transaction as a decoder sees it.
    pub fn view<T>(&self, read: impl for<'a> FnOnce(&'a Transaction<'a>) -> T) -> T {
        let (mut read, mut result) = (Some(read), None);
        each_transaction(&self.batch(|_| true), |tx| result = read.take().map(|read| read(tx)));
        result.expect("the batch has one transaction")
    }

    fn index(&mut self, key: Key) -> u8 {
        let index = self.keys.iter().position(|&known| known == key).unwrap_or_else(|| {
            self.keys.push(key);
            self.keys.len() - 1
        });
        u8::try_from(index).expect("at most 256 accounts")
    }

    fn batch(&self, is_offered: impl Fn(Key) -> bool) -> Batch {
        let (mut calls, mut offered, mut payload) = (Vec::new(), Vec::new(), Vec::<u8>::new());
        for (at, call) in self.calls.iter().enumerate() {
            let [caller, end, flags] = self.place(at);
            let [height, program] = [call.height as usize, call.program.into()];
            calls.extend([program, height, caller, end]);
            calls.extend([payload.len(), call.accounts.len(), call.data.len(), flags]);
            payload.extend(call.accounts.iter().chain(&call.data));
            offered.extend(is_offered(self.keys[program]).then_some(at));
        }
        let [balances, lines] = [self.balances.len(), self.lines.len()];
        let mut words = vec![1, self.keys.len(), self.calls.len(), offered.len()];
        words.extend([balances, 0, lines, payload.len()].iter().chain(&calls).chain(&offered));
        let mut amounts = vec![0];
        let mut bytes = vec![0; 64];
        bytes.extend(self.keys.iter().flat_map(|&key| key_bytes(key)));
        for (index, balance) in &self.balances {
            words.push(usize::from(*index) | 6 << 8 | 0b111 << 16);
            amounts.extend([balance.before, balance.after]);
            bytes.extend([balance.mint, balance.owner].into_iter().flat_map(key_bytes));
        }
        bytes.extend(payload);
        for (call, kind, line) in &self.lines {
            words.extend([*call, *kind as usize, line.len()]);
            bytes.extend(line);
        }
        Batch { words: words.into_iter().map(|word| word as u32).collect(), amounts, bytes }
    }

    /// A call's caller, end and flags.
    fn place(&self, at: usize) -> [usize; 3] {
        let height = self.calls[at].height;
        let is_above = |call: &Call| (1..height.max(2)).contains(&call.height);
        let caller = self.calls[..at].iter().rposition(is_above).filter(|_| height != 1);
        let is_below = |call: &&Call| match (height, call.height) {
            (0, _) => false,
            (_, 0) => height == 1,
            _ => call.height > height,
        };
        let end = at + 1 + self.calls[at + 1..].iter().take_while(is_below).count();
        [caller.unwrap_or(u32::MAX as usize), end, if height == 0 { 1 } else { 2 }]
    }
}
