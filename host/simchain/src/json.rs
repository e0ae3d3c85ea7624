//! JSON-RPC results under the `base64` encoding.

use serde::{Serialize, Serializer};

use crate::{Block, Instruction, Key, Loaded, TokenBalance, Transaction, Version, ids};

impl Block {
    /// A `getBlock` result with full transactions and no rewards. Like a real one, it has no slot.
    pub fn to_json(&self) -> Vec<u8> {
        let block = BlockJson {
            previous_blockhash: self.parent_hash,
            blockhash: self.hash,
            parent_slot: self.parent,
            transactions: self.transactions.iter().map(TransactionJson::new).collect(),
            block_time: self.time,
            block_height: self.height,
        };
        serde_json::to_vec(&block).expect("plain data")
    }
}

impl Transaction {
    /// An item of a block's `transactions`.
    pub fn to_json(&self) -> String {
        serde_json::to_string(&TransactionJson::new(self)).expect("plain data")
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct BlockJson<'a> {
    previous_blockhash: Key,
    blockhash: Key,
    parent_slot: u64,
    transactions: Vec<TransactionJson<'a>>,
    block_time: i64,
    block_height: u64,
}

#[derive(Serialize)]
struct TransactionJson<'a> {
    transaction: (String, &'static str),
    meta: MetaJson<'a>,
    #[serde(serialize_with = "version")]
    version: &'a Version,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct MetaJson<'a> {
    err: Option<TransactionError>,
    status: Result<(), TransactionError>,
    fee: u64,
    pre_balances: &'a [u64],
    post_balances: &'a [u64],
    inner_instructions: Vec<InnerJson<'a>>,
    log_messages: &'a [String],
    pre_token_balances: Vec<BalanceJson>,
    post_token_balances: Vec<BalanceJson>,
    rewards: Option<()>,
    loaded_addresses: &'a Loaded,
    compute_units_consumed: u64,
}

#[derive(Clone, Copy, Serialize)]
enum TransactionError {
    InstructionError(u8, InstructionError),
}

#[derive(Clone, Copy, Serialize)]
enum InstructionError {
    Custom(u32),
}

#[derive(Serialize)]
struct InnerJson<'a> {
    index: u8,
    instructions: Vec<CallJson<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct CallJson<'a> {
    program_id_index: u8,
    accounts: &'a [u8],
    /// Base58 under every encoding.
    data: String,
    stack_height: u8,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct BalanceJson {
    account_index: u8,
    mint: Key,
    ui_token_amount: AmountJson,
    owner: Key,
    program_id: Key,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct AmountJson {
    ui_amount: Option<f64>,
    decimals: u8,
    amount: String,
    ui_amount_string: String,
}

impl<'a> TransactionJson<'a> {
    fn new(transaction: &'a Transaction) -> Self {
        let meta = &transaction.meta;
        let err = meta.failure.map(|failure| {
            let error = InstructionError::Custom(failure.code);
            TransactionError::InstructionError(failure.instruction, error)
        });
        let inner = meta.inner.iter().map(|(index, calls)| InnerJson {
            index: *index,
            instructions: calls.iter().map(call).collect(),
        });
        Self {
            transaction: (base64_simd::STANDARD.encode_to_string(transaction.to_wire()), "base64"),
            meta: MetaJson {
                err,
                status: err.map_or(Ok(()), Err),
                fee: meta.fee,
                pre_balances: &meta.lamports[0],
                post_balances: &meta.lamports[1],
                inner_instructions: inner.collect(),
                log_messages: &meta.logs,
                pre_token_balances: meta.tokens[0].iter().map(balance).collect(),
                post_token_balances: meta.tokens[1].iter().map(balance).collect(),
                rewards: None,
                loaded_addresses: &meta.loaded,
                compute_units_consumed: meta.compute_units,
            },
            version: &transaction.message.version,
        }
    }
}

fn call(call: &Instruction) -> CallJson<'_> {
    CallJson {
        program_id_index: call.program,
        accounts: &call.accounts,
        data: bs58::encode(&call.data).into_string(),
        stack_height: call.height,
    }
}

fn balance(balance: &TokenBalance) -> BalanceJson {
    BalanceJson {
        account_index: balance.account,
        mint: balance.mint,
        ui_token_amount: AmountJson {
            ui_amount: balance.ui_amount(),
            decimals: balance.decimals,
            amount: balance.amount.to_string(),
            ui_amount_string: balance.ui_amount_string(),
        },
        owner: balance.owner,
        program_id: ids::TOKEN,
    }
}

fn version<S: Serializer>(version: &Version, serializer: S) -> Result<S::Ok, S::Error> {
    match version {
        Version::Legacy => serializer.serialize_str("legacy"),
        Version::V0(_) => serializer.serialize_u8(0),
        Version::V1 { .. } => serializer.serialize_u8(1),
    }
}
