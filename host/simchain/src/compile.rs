//! Turns a finished execution into a transaction: orders its keys and settles its balances.

use fastrand::Rng;

use crate::{
    Instruction, Key, Loaded, Lookup, Message, Meta, Signature, TokenBalance, Transaction, Version,
    execution::{COMPUTE_UNIT_LIMIT, Execution},
    ledger::{Account, decimals},
};

const LAMPORTS_PER_SIGNATURE: u64 = 5000;

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Legacy,
    V0,
    V1,
}

/// The parts of a transaction's key list, in order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Section {
    Signer,
    Writable,
    Readonly,
    LoadedWritable,
    LoadedReadonly,
}

impl Execution<'_> {
    pub fn compile(
        mut self,
        format: Format,
        priority_fee: u64,
        recent_hash: Key,
        rng: &mut Rng,
    ) -> Transaction {
        let fee = LAMPORTS_PER_SIGNATURE * self.signers as u64 + priority_fee;
        if self.failure.is_some() {
            self.undo();
        }
        self.write(self.payer()).lamports -= fee;

        let mut order: Vec<_> =
            (0..self.mentions.len()).map(|at| (self.section(at, format), at)).collect();
        order.sort_unstable();
        let keys = |sections: &[Section]| -> Vec<Key> {
            let chosen = order.iter().filter(|(section, _)| sections.contains(section));
            chosen.map(|(_, at)| self.mentions[*at].key).collect()
        };
        let loaded = Loaded {
            writable: keys(&[Section::LoadedWritable]),
            readonly: keys(&[Section::LoadedReadonly]),
        };
        let header = [self.signers as u8, 0, keys(&[Section::Readonly]).len() as u8];
        let keys = keys(&[Section::Signer, Section::Writable, Section::Readonly]);
        let mentions = || order.iter().map(|(_, at)| &self.mentions[*at]);
        let accounts: [Vec<Account>; 2] = [
            mentions().map(|mention| mention.before).collect(),
            mentions().map(|mention| self.ledger.get(mention.key)).collect(),
        ];

        let mut places = [0; 256];
        order.iter().enumerate().for_each(|(place, (_, at))| places[*at] = place as u8);
        let (instructions, inner) = split(self.calls, &places);
        let version = match format {
            Format::Legacy => Version::Legacy,
            Format::V0 => Version::V0(lookups(&loaded, rng)),
            Format::V1 => Version::V1 { priority_fee, compute_unit_limit: COMPUTE_UNIT_LIMIT },
        };
        Transaction {
            signatures: (0..self.signers).map(|_| Signature::random(rng)).collect(),
            message: Message { version, header, keys, recent_hash, instructions },
            meta: Meta {
                failure: self.failure,
                fee,
                lamports: accounts.each_ref().map(|side| side.iter().map(|a| a.lamports).collect()),
                tokens: accounts.each_ref().map(|side| token_balances(side)),
                inner,
                logs: self.logs,
                loaded,
                compute_units: self.compute_units,
            },
            swaps: self.swaps,
            launch: self.launch,
            writes: self.writes,
        }
    }

    /// Calls, logs and events stay, as they do in a real failed transaction.
    fn undo(&mut self) {
        for mention in self.mentions.iter().filter(|mention| mention.is_writable) {
            *self.ledger.get_mut(mention.key) = mention.before;
        }
        self.swaps.clear();
        self.writes.clear();
        self.launch = None;
    }

    /// A table holds neither top-level programs nor the payer's own token accounts. Programs that
    /// only a router calls do come from it, which a filter must allow for.
    fn section(&self, at: usize, format: Format) -> Section {
        let mention = &self.mentions[at];
        let is_invoked =
            self.calls.iter().any(|call| call.height == 1 && usize::from(call.program) == at);
        let tokens = self.ledger.get(mention.key).tokens;
        let is_own = tokens.is_some_and(|tokens| tokens.owner == self.payer());
        match (format == Format::V0 && !is_invoked && !is_own, mention.is_writable) {
            _ if at < self.signers => Section::Signer,
            (false, true) => Section::Writable,
            (false, false) => Section::Readonly,
            (true, true) => Section::LoadedWritable,
            (true, false) => Section::LoadedReadonly,
        }
    }
}

type Inner = Vec<(u8, Vec<Instruction>)>;

fn split(calls: Vec<Instruction>, places: &[u8; 256]) -> (Vec<Instruction>, Inner) {
    let (mut top, mut inner) = (Vec::new(), Inner::new());
    for mut call in calls {
        for index in call.accounts.iter_mut().chain([&mut call.program]) {
            *index = places[usize::from(*index)];
        }
        if call.height == 1 {
            inner.push((top.len() as u8, Vec::new()));
            top.push(call);
        } else if let Some((_, group)) = inner.last_mut() {
            group.push(call);
        }
    }
    inner.retain(|(_, group)| !group.is_empty());
    (top, inner)
}

fn lookups(loaded: &Loaded, rng: &mut Rng) -> Vec<Lookup> {
    let first = rng.u8(..192);
    let middle = first + loaded.writable.len() as u8;
    let end = middle + loaded.readonly.len() as u8;
    let (writable, readonly) = ((first..middle).collect(), (middle..end).collect());
    Vec::from_iter((end > first).then(|| Lookup { table: Key::random(rng), writable, readonly }))
}

fn token_balances(accounts: &[Account]) -> Vec<TokenBalance> {
    let held = accounts.iter().zip(0..).filter_map(|(held, account)| Some((held.tokens?, account)));
    held.map(|(tokens, account)| TokenBalance {
        account,
        mint: tokens.mint,
        owner: tokens.owner,
        amount: tokens.amount,
        decimals: decimals(tokens.mint),
    })
    .collect()
}
