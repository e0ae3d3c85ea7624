//! Everything that a reader tells its visitor, as owned values that can be compared.

use slotweir_chain::{
    AccountUpdate, Call, Header, Key, LogKind, Lookup, Notice, Outcome, Parts, ReadError, Reward,
    Signature, Slot, TokenProgram, Transaction, TransactionConfig, TransactionError, Version,
    Visitor, geyser, json,
};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Seen {
    pub slot: Slot,
    pub index: Option<u32>,
    pub bank: Option<u64>,
    pub outcome: Outcome,
    pub signatures: Vec<Signature>,
    pub version: Version,
    pub header: Header,
    pub recent_blockhash: Key,
    pub keys: Vec<Key>,
    pub loaded: [usize; 2],
    pub instructions: Vec<Instruction>,
    pub has_inner_calls: bool,
    pub logs: Vec<String>,
    pub tokens: [Vec<Holding>; 2],
    pub lamports: [Vec<u64>; 2],
    pub config: TransactionConfig,
    pub record: Record,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Record {
    pub fee: u64,
    pub error: Option<TransactionError>,
    pub compute_units: Option<u64>,
    pub cost_units: Option<u64>,
    pub lookups: Vec<Lookup>,
    pub return_data: Option<(Key, Vec<u8>)>,
    pub rewards: Vec<Reward>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Instruction {
    pub ix: u16,
    pub inner: Option<u16>,
    pub height: u8,
    pub program: Key,
    pub accounts: Vec<u8>,
    pub data: Vec<u8>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Holding {
    pub account: u8,
    pub mint: Key,
    pub owner: Option<Key>,
    pub program: Option<TokenProgram>,
    pub decimals: u8,
    pub amount: u64,
}

/// What the reader works out, as opposed to what it reads.
#[derive(Debug, Clone, PartialEq)]
pub struct Derived {
    pub calls: Vec<Call>,
    pub written: Vec<(u16, LogKind, String)>,
}

pub struct Collector {
    pub parts: Option<Parts>,
    pub admits_failed: bool,
    pub selections: Vec<Vec<Key>>,
    pub transactions: Vec<Seen>,
    pub derived: Vec<Derived>,
    /// Each update without its data, and the data.
    pub accounts: Vec<(AccountUpdate<'static>, Vec<u8>)>,
    pub notices: Vec<Notice>,
}

impl Collector {
    pub fn of(parts: Parts) -> Self {
        Self {
            parts: Some(parts),
            admits_failed: true,
            selections: Vec::new(),
            transactions: Vec::new(),
            derived: Vec::new(),
            accounts: Vec::new(),
            notices: Vec::new(),
        }
    }

    pub fn json(mut self, text: impl AsRef<[u8]>, slot: Option<Slot>) -> Result<Self, ReadError> {
        json::Reader::default().read(text.as_ref(), slot, &mut self).map(|()| self)
    }

    pub fn protobuf(mut self, update: &[u8]) -> Result<Self, ReadError> {
        geyser::Reader::default().read(update, &mut self).map(|()| self)
    }
}

pub fn everything() -> Collector {
    Collector::of(Parts::all())
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into()
}

impl Visitor for Collector {
    fn admits(&mut self, outcome: Outcome) -> bool {
        self.admits_failed || outcome != Outcome::Failed
    }

    fn select(&mut self, keys: &[Key]) -> Option<Parts> {
        self.selections.push(keys.to_vec());
        self.parts
    }

    fn transaction(&mut self, tx: Transaction<'_>) {
        let holdings = |moment: usize| {
            let held = tx.token_balances.iter().filter_map(|balance| {
                let slotweir_chain::TokenBalance {
                    account, mint, owner, program, decimals, ..
                } = *balance;
                let amount = [balance.before, balance.after][moment]?;
                Some(Holding { account, mint, owner, program, decimals, amount })
            });
            let mut held: Vec<_> = held.collect();
            held.sort_by_key(|holding| holding.account);
            held
        };
        let instructions = tx.calls.iter().map(|call| Instruction {
            ix: call.ix,
            inner: call.inner,
            height: call.height,
            program: *tx.program(call),
            accounts: tx.accounts(call).to_vec(),
            data: tx.data(call).to_vec(),
        });
        self.transactions.push(Seen {
            slot: tx.slot,
            index: tx.index,
            bank: tx.bank,
            outcome: tx.outcome,
            signatures: tx.signatures.clone(),
            version: tx.version,
            header: tx.header,
            recent_blockhash: tx.recent_blockhash,
            keys: tx.keys.clone(),
            loaded: [tx.loaded_writable, tx.loaded_readonly],
            instructions: instructions.collect(),
            has_inner_calls: tx.has_inner_calls,
            logs: tx.logs().map(text).collect(),
            tokens: [0, 1].map(holdings),
            lamports: [tx.lamports_before.clone(), tx.lamports_after.clone()],
            config: tx.config,
            record: Record {
                fee: tx.fee,
                error: tx.error.clone(),
                compute_units: tx.compute_units,
                cost_units: tx.cost_units,
                lookups: tx.lookups.clone(),
                return_data: tx.return_data.clone(),
                rewards: tx.rewards.clone(),
            },
        });
        // Where a call's bytes lie in the reader's buffer depends on the format.
        let calls = tx.calls.iter().map(|call| Call { offset: 0, ..*call }).collect();
        let written = tx.written.iter().map(|line| (line.call, line.kind, text(tx.text(line))));
        self.derived.push(Derived { calls, written: written.collect() });
    }

    fn account(&mut self, update: AccountUpdate<'_>) {
        let AccountUpdate { slot, address, owner, lamports, executable, data, signature } = update;
        let bare =
            AccountUpdate { slot, address, owner, lamports, executable, data: &[], signature };
        self.accounts.push((bare, data.to_vec()));
    }

    fn notice(&mut self, notice: Notice) {
        self.notices.push(notice);
    }
}
