//! A transaction that a test can inspect, change and save again.

use std::{fs, ops::Range, sync::OnceLock};

use serde_json::{Value, json};
use slotweir_chain::{
    AccountUpdate, Key, Notice, Outcome, Parts, Signature, TokenProgram, Transaction, Visitor,
    json::Reader, programs,
};
use slotweir_fixtures::{corpus, files};

use crate::binary::Event;

/// Starts the call to itself with which an Anchor program records an event.
pub const EVENT_CALL: [u8; 8] = [0xe4, 0x45, 0xa5, 0x2e, 0x51, 0xcb, 0x9a, 0x1d];
pub const SOL: &str = "So11111111111111111111111111111111111111112";
pub const JUPITER: &str = "JUP6LkbZbjS1jKKwapdHNy74zcZ3tLUZoi5QNyVTaV4";

pub fn key(base58: &str) -> Key {
    base58.parse().unwrap()
}

#[derive(Clone)]
pub struct Call {
    pub is_top_level: bool,
    pub height: Option<u8>,
    pub program: Key,
    pub accounts: Vec<Key>,
    pub data: Vec<u8>,
}

impl Call {
    pub fn is_token(&self) -> bool {
        [programs::TOKEN, programs::TOKEN_2022].contains(&self.program)
    }

    pub fn event(&self) -> Option<&[u8]> {
        self.data.strip_prefix(&EVENT_CALL)
    }
}

#[derive(Clone)]
pub struct Holding {
    pub account: Key,
    pub mint: Key,
    pub owner: Option<Key>,
    pub decimals: u8,
    pub is_2022: bool,
    /// Before and after.
    pub amounts: [Option<u64>; 2],
}

impl Holding {
    pub fn change(&self) -> i128 {
        let [before, after] = self.amounts.map(|amount| i128::from(amount.unwrap_or(0)));
        after - before
    }
}

#[derive(Clone)]
pub struct Tx {
    pub slot: u64,
    pub signature: Signature,
    pub fee: u64,
    pub signers: u8,
    /// Each key with its lamports before and after. Keys that only calls name are added on saving.
    pub accounts: Vec<(Key, [u64; 2])>,
    pub calls: Vec<Call>,
    pub holdings: Vec<Holding>,
    pub logs: Vec<String>,
}

impl Tx {
    /// The index of the call that an event sits on.
    pub fn position(&self, event: &Event) -> usize {
        let mut tops = (0..self.calls.len()).filter(|&at| self.calls[at].is_top_level);
        let top = tops.nth(event.0["ix"].as_u64().unwrap() as usize).unwrap();
        top + event.0["inner"].as_u64().map_or(0, |inner| inner as usize + 1)
    }

    /// A call and those made on its behalf.
    pub fn family(&self, at: usize) -> Range<usize> {
        let is_below = |call: &&Call| !call.is_top_level && call.height > self.calls[at].height;
        at..at + 1 + self.calls[at + 1..].iter().take_while(is_below).count()
    }

    /// A `getTransaction` result in the `json` encoding.
    pub fn to_json(&self) -> Value {
        let mut accounts = self.accounts.clone();
        let mut index = |key: Key| {
            accounts.iter().position(|account| account.0 == key).unwrap_or_else(|| {
                accounts.push((key, [1, 1]));
                accounts.len() - 1
            })
        };
        let (mut top, mut inner) = (Vec::new(), Vec::<Vec<Value>>::new());
        for call in &self.calls {
            let saved = json!({
                "programIdIndex": index(call.program),
                "accounts": Vec::from_iter(call.accounts.iter().map(|&key| index(key))),
                "data": bs58::encode(&call.data).into_string(),
                "stackHeight": call.height,
            });
            if call.is_top_level {
                top.push(saved);
                inner.push(Vec::new());
            } else {
                inner.last_mut().unwrap().push(saved);
            }
        }
        let [before, after] = [0, 1].map(|side| {
            Vec::from_iter(self.holdings.iter().filter_map(|holding| {
                let amount = holding.amounts[side]?.to_string();
                Some(json!({
                    "accountIndex": index(holding.account),
                    "mint": holding.mint,
                    "owner": holding.owner,
                    "programId": if holding.is_2022 { programs::TOKEN_2022 } else { programs::TOKEN },
                    "uiTokenAmount": {"amount": amount, "decimals": holding.decimals},
                }))
            }))
        });
        let inner = inner.iter().enumerate().filter(|(_, calls)| !calls.is_empty());
        let lamports = |side: usize| Vec::from_iter(accounts.iter().map(|account| account.1[side]));
        json!({
            "slot": self.slot,
            "transaction": {
                "signatures": [self.signature],
                "message": {
                    "header": {
                        "numRequiredSignatures": self.signers,
                        "numReadonlySignedAccounts": 0,
                        "numReadonlyUnsignedAccounts": 0,
                    },
                    "accountKeys": Vec::from_iter(accounts.iter().map(|account| account.0)),
                    "recentBlockhash": Key::default(),
                    "instructions": top,
                },
            },
            "meta": {
                "err": null,
                "fee": self.fee,
                "innerInstructions":
                    Vec::from_iter(inner.map(|(ix, calls)| json!({"index": ix, "instructions": calls}))),
                "logMessages": self.logs,
                "preBalances": lamports(0),
                "postBalances": lamports(1),
                "preTokenBalances": before,
                "postTokenBalances": after,
            },
        })
    }
}

/// The corpus's successful transactions, but for votes.
pub fn mainnet() -> Option<&'static [Tx]> {
    static LOADED: OnceLock<Vec<Tx>> = OnceLock::new();
    let folders = [corpus("blocks")?, corpus("tx")?];
    Some(LOADED.get_or_init(|| {
        let mut loaded = Loaded(Vec::new());
        for file in folders.iter().flat_map(|folder| files(folder)) {
            let slot = file.file_stem().and_then(|stem| stem.to_str()?.parse().ok());
            Reader::default().read(&fs::read(file).unwrap(), slot, &mut loaded).unwrap();
        }
        loaded.0
    }))
}

struct Loaded(Vec<Tx>);

impl Visitor for Loaded {
    fn admits(&mut self, outcome: Outcome) -> bool {
        outcome == Outcome::Succeeded
    }

    fn select(&mut self, keys: &[Key]) -> Option<Parts> {
        (!keys.contains(&key("Vote111111111111111111111111111111111111111")))
            .then_some(Parts::all())
    }

    fn transaction(&mut self, tx: Transaction<'_>) {
        let key = |index: &u8| tx.keys[usize::from(*index)];
        let calls = tx.calls.iter().map(|call| Call {
            is_top_level: call.inner.is_none(),
            height: Some(call.height).filter(|&height| height != 0),
            program: *tx.program(call),
            accounts: tx.accounts(call).iter().map(key).collect(),
            data: tx.data(call).to_vec(),
        });
        let holdings = tx.token_balances.iter().map(|balance| Holding {
            account: key(&balance.account),
            mint: balance.mint,
            owner: balance.owner,
            decimals: balance.decimals,
            is_2022: balance.program == Some(TokenProgram::Token2022),
            amounts: [balance.before, balance.after],
        });
        let account = |at: usize| (tx.keys[at], [tx.lamports_before[at], tx.lamports_after[at]]);
        self.0.push(Tx {
            slot: tx.slot,
            signature: *tx.signature(),
            fee: tx.fee,
            signers: tx.header.signers,
            accounts: (0..tx.keys.len()).map(account).collect(),
            calls: calls.collect(),
            holdings: holdings.collect(),
            logs: tx.logs().map(|line| String::from_utf8_lossy(line).into()).collect(),
        });
    }

    fn account(&mut self, _: AccountUpdate<'_>) {}

    fn notice(&mut self, _: Notice) {}
}
