//! The four tables, and a block's rows in each.

use std::sync::Arc;

use arrow_array::{
    ArrayRef, Int64Array, RecordBatch, StringArray, StructArray, UInt64Array,
    builder::{UInt8Builder, UInt32Builder, UInt64Builder},
};
use slotweir_chain::{
    AccountUpdate, BlockInfo, Key, Notice, Outcome, Parts, Slot, Transaction, Version, Visitor,
};

use super::{
    columns::{Column, Lists, Texts, Values, column, structure},
    nested::{Lookups, Rewards, TokenBalances},
};

/// In the order in which their files appear, so that a header means that its block is all there.
pub const TABLES: [&str; 4] = ["instructions", "messages", "transactions", "block_headers"];

/// One batch for each of [`TABLES`].
pub type Rows = [RecordBatch; 4];

/// Give it to a reader as the visitor of one block.
#[derive(Default)]
pub struct Builder {
    instructions: Instructions,
    messages: Messages,
    transactions: Transactions,
    pub notice: Option<Notice>,
}

#[derive(Default)]
struct Instructions {
    tx_index: UInt32Builder,
    program: UInt8Builder,
    accounts: Lists<UInt8Builder>,
    data: Lists<UInt8Builder>,
    inner_index: UInt32Builder,
    stack_height: UInt32Builder,
    position: UInt32Builder,
    ix: UInt32Builder,
    inner: UInt32Builder,
}

#[derive(Default)]
struct Messages {
    header: [UInt8Builder; 3],
    lookups: Lists<Lookups>,
    keys: Lists<Texts>,
    recent_block_hash: Texts,
    hash: Texts,
}

#[derive(Default)]
struct Transactions {
    index: UInt32Builder,
    version: Texts,
    signatures: Lists<Texts>,
    error: Texts,
    fee: UInt64Builder,
    lamports: [Lists<UInt64Builder>; 2],
    logs: Lists<Texts>,
    tokens: [Lists<TokenBalances>; 2],
    rewards: Lists<Rewards>,
    loaded: [Lists<Texts>; 2],
    return_program: Texts,
    return_data: Lists<UInt8Builder>,
    compute_units: UInt64Builder,
    cost_units: UInt64Builder,
    status: Texts,
}

impl Visitor for Builder {
    fn admits(&mut self, _: Outcome) -> bool {
        true
    }

    fn select(&mut self, _: &[Key]) -> Option<Parts> {
        Some(Parts::all())
    }

    fn transaction(&mut self, tx: Transaction<'_>) {
        let index = self.transactions.index.len() as u32;
        let (own, loaded) =
            tx.keys.split_at(tx.keys.len() - tx.loaded_writable - tx.loaded_readonly);
        self.instructions.push(tx, index);
        self.messages.push(tx, own);
        self.transactions.push(tx, index, loaded);
    }

    fn account(&mut self, _: AccountUpdate<'_>) {}

    fn notice(&mut self, notice: Notice) {
        self.notice = Some(notice);
    }
}

impl Instructions {
    fn push(&mut self, tx: Transaction<'_>, index: u32) {
        for (position, call) in (0..).zip(&tx.calls) {
            self.tx_index.append_value(index);
            self.program.append_value(call.program);
            self.accounts.push_numbers(Some(tx.accounts(call)));
            self.data.push_numbers(Some(tx.data(call)));
            self.inner_index.append_option(call.inner.map(|_| call.ix.into()));
            self.stack_height.append_option((call.height > 0).then_some(call.height.into()));
            self.position.append_value(position);
            self.ix.append_value(call.ix.into());
            self.inner.append_option(call.inner.map(u32::from));
        }
    }
}

impl Messages {
    fn push(&mut self, tx: Transaction<'_>, own_keys: &[Key]) {
        let counts = [tx.header.signers, tx.header.readonly_signed, tx.header.readonly_unsigned];
        self.header.iter_mut().zip(counts).for_each(|(column, count)| column.append_value(count));
        self.lookups.push_each((tx.version == Version::V0).then_some(&tx.lookups), Lookups::push);
        self.keys.push_keys(Some(own_keys));
        self.recent_block_hash.push_key(Some(&tx.recent_blockhash));
        self.hash.push_key(tx.message_hash.as_ref());
    }
}

impl Transactions {
    fn push(&mut self, tx: Transaction<'_>, index: u32, loaded: &[Key]) {
        let known = Some(&*tx).filter(|tx| tx.outcome != Outcome::Unknown);
        self.index.append_value(index);
        self.version.push(Some(match tx.version {
            Version::Legacy => "legacy",
            Version::V0 => "0",
            Version::V1 => "1",
        }));
        self.signatures.push_each(Some(&tx.signatures), |texts, signature| {
            texts.push_with(|bytes| signature.push_base58(bytes));
        });
        self.error.push(tx.error.as_ref().map(|error| error.to_json()).as_deref());
        self.fee.append_option(known.map(|tx| tx.fee));
        self.lamports[0].push_numbers(known.map(|tx| &tx.lamports_before[..]));
        self.lamports[1].push_numbers(known.map(|tx| &tx.lamports_after[..]));
        self.logs.push_each(known.map(|_| tx.logs()), |texts, line| {
            texts.push(Some(&String::from_utf8_lossy(line)));
        });
        self.tokens[0]
            .push(known, |list, tx| list.push(&tx.token_balances, |balance| balance.before));
        self.tokens[1]
            .push(known, |list, tx| list.push(&tx.token_balances, |balance| balance.after));
        self.rewards.push_each(known.map(|tx| &tx.rewards), Rewards::push);
        let (writable, readonly) = loaded.split_at(tx.loaded_writable);
        self.loaded[0].push_keys(known.map(|_| writable));
        self.loaded[1].push_keys(known.map(|_| readonly));
        self.return_program.push_key(tx.return_data.as_ref().map(|(program, _)| program));
        self.return_data.push_numbers(tx.return_data.as_ref().map(|(_, data)| &data[..]));
        self.compute_units.append_option(tx.compute_units);
        self.cost_units.append_option(tx.cost_units);
        self.status.push(Some(match tx.outcome {
            Outcome::Succeeded => "success",
            Outcome::Failed => "failed",
            Outcome::Unknown => "unknown",
        }));
    }
}

impl Builder {
    /// The first three of [`TABLES`]. The header waits for the block's parent.
    pub fn finish(self, slot: Slot) -> [RecordBatch; 3] {
        let Self { instructions, messages, transactions, .. } = self;
        let instructions = [
            instructions.tx_index.required("tx_index"),
            instructions.program.required("program_id_index"),
            instructions.accounts.required("accounts"),
            instructions.data.required("data"),
            instructions.inner_index.nullable("inner_index"),
            instructions.stack_height.nullable("stack_height"),
            instructions.position.required("position"),
            instructions.ix.required("ix"),
            instructions.inner.nullable("inner"),
        ];
        let (index, hash) =
            (transactions.index.required("tx_index"), messages.hash.nullable("message_hash"));
        let [signers, readonly_signed, readonly_unsigned] = messages.header;
        let header = structure([
            signers.required("num_required_signatures"),
            readonly_signed.required("num_readonly_signed_accounts"),
            readonly_unsigned.required("num_readonly_unsigned_accounts"),
        ]);
        let messages = [
            index.clone(),
            column("header", header, false),
            messages.lookups.nullable("address_table_lookups"),
            messages.keys.required("account_keys"),
            messages.recent_block_hash.required("recent_block_hash"),
            hash.clone(),
        ];
        let [lamports_before, lamports_after] = transactions.lamports;
        let ([tokens_before, tokens_after], [writable, readonly]) =
            (transactions.tokens, transactions.loaded);
        let transactions = [
            index,
            transactions.version.required("tx_version"),
            transactions.signatures.required("signatures"),
            transactions.error.nullable("err"),
            transactions.fee.nullable("fee"),
            lamports_before.nullable("pre_balances"),
            lamports_after.nullable("post_balances"),
            transactions.logs.nullable("log_messages"),
            tokens_before.nullable("pre_token_balances"),
            tokens_after.nullable("post_token_balances"),
            transactions.rewards.nullable("rewards"),
            writable.nullable("loaded_addresses_writable"),
            readonly.nullable("loaded_addresses_readonly"),
            transactions.return_program.nullable("return_data_program_id"),
            transactions.return_data.nullable("return_data_data"),
            transactions.compute_units.nullable("compute_units_consumed"),
            transactions.cost_units.nullable("cost_units"),
            hash,
            transactions.status.required("status"),
        ];
        [batch(slot, &instructions), batch(slot, &messages), batch(slot, &transactions)]
    }
}

pub fn with_header(
    [instructions, messages, transactions]: [RecordBatch; 3],
    block: &BlockInfo,
) -> Rows {
    let hash =
        |hash: Option<Key>| Arc::new(StringArray::from(vec![hash.map(|hash| hash.to_string())]));
    let header = [
        column("parent_slot", Arc::new(UInt64Array::from(vec![block.parent])), false),
        column("block_hash", hash(block.hash), true),
        column("previous_block_hash", hash(block.parent_hash), true),
        column("block_height", Arc::new(UInt64Array::from(vec![block.height])), true),
        column("block_time", Arc::new(Int64Array::from(vec![block.time])), true),
    ];
    [instructions, messages, transactions, batch(block.slot, &header)]
}

/// For their schemas.
pub fn of_any_block() -> Rows {
    with_header(Builder::default().finish(0), &BlockInfo::default())
}

fn batch(slot: Slot, columns: &[Column]) -> RecordBatch {
    let slots: ArrayRef = Arc::new(UInt64Array::from_value(slot, columns[0].1.len()));
    let first = ["_block_num", "slot"].map(|name| column(name, Arc::clone(&slots), false));
    StructArray::from([&first, columns].concat()).into()
}
