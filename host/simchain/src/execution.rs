//! One transaction as it runs: its calls, logs and balance changes.

use std::fmt::Display;

use crate::{
    AccountUpdate, Failure, Instruction, Key, Swap, ids,
    ledger::{Account, Ledger},
};

pub const COMPUTE_UNIT_LIMIT: u32 = 400_000;

/// Joins byte arrays and slices.
macro_rules! bytes {
    ($($part:expr),* $(,)?) => { [$(&$part[..]),*].concat() };
}
pub(crate) use bytes;

/// An account, in order of first mention.
pub struct Mention {
    pub key: Key,
    pub before: Account,
    pub is_writable: bool,
}

pub struct Execution<'a> {
    pub ledger: &'a mut Ledger,
    pub time: i64,
    /// The signers come first, the fee payer before all.
    pub mentions: Vec<Mention>,
    pub signers: usize,
    /// In execution order. Their indexes point into `mentions`.
    pub calls: Vec<Instruction>,
    pub logs: Vec<String>,
    pub compute_units: u64,
    pub failure: Option<Failure>,
    pub swaps: Vec<Swap>,
    pub launch: Option<Key>,
    pub writes: Vec<AccountUpdate>,
    /// Positions in `calls` of those that have not returned.
    stack: Vec<usize>,
}

/// One side of a swap.
#[derive(Clone, Copy)]
pub struct Flow {
    pub mint: Key,
    pub amount: u64,
    pub fee: u64,
}

impl<'a> Execution<'a> {
    pub fn new(ledger: &'a mut Ledger, time: i64, signers: &[Key]) -> Self {
        let mut execution = Self {
            ledger,
            time,
            mentions: Vec::new(),
            signers: signers.len(),
            calls: Vec::new(),
            logs: Vec::new(),
            compute_units: 0,
            failure: None,
            swaps: Vec::new(),
            launch: None,
            writes: Vec::new(),
            stack: Vec::new(),
        };
        for signer in signers {
            execution.write(*signer);
        }
        execution
    }

    pub fn payer(&self) -> Key {
        self.mentions[0].key
    }

    fn mention(&mut self, key: Key) -> u8 {
        let known = self.mentions.iter().position(|mention| mention.key == key);
        known.unwrap_or_else(|| {
            self.mentions.push(Mention { key, before: self.ledger.get(key), is_writable: false });
            self.mentions.len() - 1
        }) as u8
    }

    pub fn write(&mut self, key: Key) -> &mut Account {
        let index = self.mention(key);
        self.mentions[usize::from(index)].is_writable = true;
        self.ledger.get_mut(key)
    }

    /// Moves lamports with no instruction, as a program does between accounts that it owns.
    pub fn move_lamports(&mut self, from: Key, to: Key, lamports: u64) {
        self.write(from).lamports -= lamports;
        self.write(to).lamports += lamports;
    }

    pub fn call(
        &mut self,
        program: Key,
        accounts: &[Key],
        data: Vec<u8>,
        body: impl FnOnce(&mut Self),
    ) {
        let height = self.stack.len() as u8 + 1;
        let accounts = accounts.iter().map(|key| self.mention(*key)).collect();
        let call = Instruction { program: self.mention(program), accounts, data, height };
        let (name, spent_before) = (program.to_string(), self.compute_units);
        let is_native = [ids::SYSTEM, ids::COMPUTE_BUDGET, ids::VOTE].contains(&program);
        self.compute_units += if is_native { 150 } else { 2000 + 880 * call.accounts.len() as u64 };
        self.stack.push(self.calls.len());
        self.calls.push(call);
        self.logs.push(format!("Program {name} invoke [{height}]"));
        body(self);
        self.stack.pop();
        if !is_native {
            let spent = self.compute_units - spent_before;
            let left = u64::from(COMPUTE_UNIT_LIMIT) - spent_before;
            self.logs.push(format!("Program {name} consumed {spent} of {left} compute units"));
        }
        self.logs.push(match self.failure {
            None => format!("Program {name} success"),
            Some(Failure { code, .. }) => {
                format!("Program {name} failed: custom program error: {code:#x}")
            }
        });
    }

    pub fn log(&mut self, text: impl Display) {
        self.logs.push(format!("Program log: {text}"));
    }

    pub fn log_event(&mut self, event: &[u8]) {
        self.logs.push(format!("Program data: {}", base64_simd::STANDARD.encode_to_string(event)));
    }

    /// Anchor's event that survives log truncation: a call from the program to itself.
    pub fn cpi_event(&mut self, program: Key, authority: Key, event: &[u8]) {
        let data = bytes![0xe445a52e51cb9a1d_u64.to_be_bytes(), event];
        self.call(program, &[authority], data, |_| {});
    }

    /// Fails the running call, which must be the transaction's last.
    pub fn fail(&mut self, code: u32) {
        self.failure = Some(Failure { instruction: self.ix(), code });
    }

    /// Notes that the running call is a swap.
    pub fn swapped(&mut self, protocol: &'static str, pool: Key, trader: Key, flows: [Flow; 2]) {
        let [input, output] = flows;
        let (top, own) = (self.stack[0], self.stack[self.stack.len() - 1]);
        let caller = self.stack.iter().rev().nth(1).map(|caller| self.calls[*caller].program);
        self.swaps.push(Swap {
            ix: self.ix(),
            inner: (own > top).then(|| (own - top - 1) as u8),
            protocol,
            pool,
            trader,
            router: caller.map(|program| self.mentions[usize::from(program)].key),
            mint_in: input.mint,
            amount_in: input.amount,
            mint_out: output.mint,
            amount_out: output.amount,
            fee_in: input.fee,
            fee_out: output.fee,
        });
    }

    pub fn store(&mut self, address: Key, owner: Key, data: Vec<u8>) {
        let lamports = self.write(address).lamports;
        self.writes.retain(|earlier| earlier.address != address);
        self.writes.push(AccountUpdate { address, owner, lamports, data });
    }

    fn ix(&self) -> u8 {
        self.calls.iter().filter(|call| call.height == 1).count() as u8 - 1
    }
}
