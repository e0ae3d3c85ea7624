//! Writes Yellowstone's protobuf from the view, so that every source can feed a raw topic.

use prost::encoding::{WireType, encode_key, encode_varint, encoded_len_varint};

use super::{BLOCK_META, PING, TRANSACTION, meta::REWARD_KINDS};
use crate::{
    BlockInfo, Call, Key, Outcome, Reward, Slot, TokenBalance, TokenProgram, Transaction,
    TransactionError, Version, programs,
};

/// Appends a length-delimited field whose content `write` appends.
pub fn put_message(out: &mut Vec<u8>, number: u32, write: impl FnOnce(&mut Vec<u8>)) {
    encode_key(number, WireType::LengthDelimited, out);
    let start = out.len();
    write(out);
    let length = (out.len() - start) as u64;
    encode_varint(length, out);
    out[start..].rotate_right(encoded_len_varint(length));
}

fn put_bytes(out: &mut Vec<u8>, number: u32, bytes: &[u8]) {
    encode_key(number, WireType::LengthDelimited, out);
    encode_varint(bytes.len() as u64, out);
    out.extend_from_slice(bytes);
}

fn put_optional(out: &mut Vec<u8>, number: u32, value: Option<impl Into<u64>>) {
    if let Some(value) = value {
        encode_key(number, WireType::Varint, out);
        encode_varint(value.into(), out);
    }
}

fn put_integer(out: &mut Vec<u8>, number: u32, value: impl Into<u64>) {
    put_optional(out, number, Some(value.into()).filter(|value| *value != 0));
}

fn put_keys(out: &mut Vec<u8>, number: u32, keys: &[Key]) {
    keys.iter().for_each(|key| put_bytes(out, number, &key.0));
}

fn put_base58(out: &mut Vec<u8>, number: u32, key: Option<Key>) {
    key.into_iter().for_each(|key| put_message(out, number, |out| key.push_base58(out)));
}

/// A `SubscribeUpdate` around what [`transaction_info`] gave.
pub fn write_transaction(out: &mut Vec<u8>, info: &[u8], slot: Slot, index: Option<u32>) {
    put_message(out, TRANSACTION as u32, |out| {
        put_message(out, 1, |out| {
            out.extend_from_slice(info);
            put_integer(out, 5, index.unwrap_or(0));
        });
        put_integer(out, 2, slot);
    });
}

pub fn write_block_meta(out: &mut Vec<u8>, block: &BlockInfo) {
    put_message(out, BLOCK_META as u32, |out| {
        put_integer(out, 1, block.slot);
        if let Some(time) = block.time {
            put_message(out, 4, |out| put_integer(out, 1, time.cast_unsigned()));
        }
        put_integer(out, 6, block.parent);
    });
}

pub fn write_ping(out: &mut Vec<u8>) {
    put_bytes(out, PING as u32, &[]);
}

/// A `SubscribeUpdateTransactionInfo` but for its index, of a transaction read with every part.
/// An error that came as JSON is written as an empty one: the field holds Solana's own bincode.
pub fn transaction_info(transaction: Transaction<'_>) -> Vec<u8> {
    let mut out = Vec::with_capacity(8 << 10);
    let loaded = transaction.loaded_writable + transaction.loaded_readonly;
    let (listed, loaded) = transaction.keys.split_at(transaction.keys.len().saturating_sub(loaded));
    let is_vote = matches!(&transaction.calls[..], [only] if *transaction.program(only) == VOTE);
    put_bytes(&mut out, 1, &transaction.signature().0);
    put_integer(&mut out, 2, is_vote);
    put_message(&mut out, 3, |out| {
        transaction.signatures.iter().for_each(|signature| put_bytes(out, 1, &signature.0));
        put_message(out, 2, |out| message(out, transaction, listed));
    });
    if transaction.outcome != Outcome::Unknown {
        put_message(&mut out, 4, |out| meta(out, transaction, loaded));
    }
    out
}

const VOTE: Key = Key(five8_const::decode_32_const("Vote111111111111111111111111111111111111111"));

fn message(out: &mut Vec<u8>, transaction: Transaction<'_>, keys: &[Key]) {
    put_message(out, 1, |out| {
        put_integer(out, 1, transaction.header.signers);
        put_integer(out, 2, transaction.header.readonly_signed);
        put_integer(out, 3, transaction.header.readonly_unsigned);
    });
    put_keys(out, 2, keys);
    put_bytes(out, 3, &transaction.recent_blockhash.0);
    for call in transaction.calls.iter().filter(|call| call.inner.is_none()) {
        put_message(out, 4, |out| instruction(out, transaction, call));
    }
    put_integer(out, 5, transaction.version != Version::Legacy);
    for lookup in &transaction.lookups {
        put_message(out, 6, |out| {
            put_bytes(out, 1, &lookup.table.0);
            put_bytes(out, 2, &lookup.writable);
            put_bytes(out, 3, &lookup.readonly);
        });
    }
    if transaction.version == Version::V1 {
        put_message(out, 7, |out| {
            put_optional(out, 1, transaction.config.priority_fee);
            put_optional(out, 2, transaction.config.compute_unit_limit);
            put_optional(out, 3, transaction.config.loaded_data_limit);
            put_optional(out, 4, transaction.config.heap_size);
        });
    }
}

fn instruction(out: &mut Vec<u8>, transaction: Transaction<'_>, call: &Call) {
    put_integer(out, 1, call.program);
    put_bytes(out, 2, transaction.accounts(call));
    put_bytes(out, 3, transaction.data(call));
    put_optional(out, 4, (call.inner.is_some() && call.height != 0).then_some(call.height));
}

fn meta(out: &mut Vec<u8>, transaction: Transaction<'_>, loaded: &[Key]) {
    if transaction.outcome == Outcome::Failed {
        put_message(out, 1, |out| {
            if let Some(TransactionError::Bincode(error)) = &transaction.error {
                put_bytes(out, 1, error);
            }
        });
    }
    put_integer(out, 2, transaction.fee);
    for (number, balances) in [(3, &transaction.lamports_before), (4, &transaction.lamports_after)]
    {
        put_message(out, number, |out| balances.iter().for_each(|each| encode_varint(*each, out)));
    }
    for calls in transaction.calls.chunk_by(|a, b| a.ix == b.ix).filter(|calls| calls.len() > 1) {
        put_message(out, 5, |out| {
            put_integer(out, 1, calls[0].ix);
            for call in &calls[1..] {
                put_message(out, 2, |out| instruction(out, transaction, call));
            }
        });
    }
    transaction.logs().for_each(|line| put_bytes(out, 6, line));
    let mut balances = Vec::from_iter(&transaction.token_balances);
    balances.sort_by_key(|balance| balance.account);
    for number in [7, 8] {
        for balance in &balances {
            if let Some(amount) = if number == 7 { balance.before } else { balance.after } {
                put_message(out, number, |out| token_balance(out, balance, amount));
            }
        }
    }
    transaction.rewards.iter().for_each(|paid| put_message(out, 9, |out| reward(out, paid)));
    put_integer(out, 10, !transaction.has_inner_calls);
    put_integer(out, 11, transaction.logs().next().is_none());
    let (writable, readonly) = loaded.split_at(transaction.loaded_writable.min(loaded.len()));
    put_keys(out, 12, writable);
    put_keys(out, 13, readonly);
    match &transaction.return_data {
        Some((program, data)) => put_message(out, 14, |out| {
            put_bytes(out, 1, &program.0);
            put_bytes(out, 2, data);
        }),
        None => put_integer(out, 15, true),
    }
    put_optional(out, 16, transaction.compute_units);
    put_optional(out, 17, transaction.cost_units);
}

fn token_balance(out: &mut Vec<u8>, balance: &TokenBalance, amount: u64) {
    let decimals = usize::from(balance.decimals);
    let digits = format!("{amount:0width$}", width = decimals + 1);
    let (units, fraction) = digits.split_at(digits.len() - decimals);
    let scaled = format!("{units}.{}", fraction.trim_end_matches('0'));
    put_integer(out, 1, balance.account);
    put_base58(out, 2, Some(balance.mint));
    put_message(out, 3, |out| {
        encode_key(1, WireType::SixtyFourBit, out);
        out.extend((amount as f64 / 10_f64.powi(balance.decimals.into())).to_le_bytes());
        put_integer(out, 2, balance.decimals);
        put_bytes(out, 3, amount.to_string().as_bytes());
        put_bytes(out, 4, scaled.trim_end_matches('.').as_bytes());
    });
    put_base58(out, 4, balance.owner);
    match balance.program {
        Some(TokenProgram::Token) => put_bytes(out, 5, programs::TOKEN_TEXT.as_bytes()),
        Some(TokenProgram::Token2022) => put_bytes(out, 5, programs::TOKEN_2022_TEXT.as_bytes()),
        None => {}
    }
}

fn reward(out: &mut Vec<u8>, reward: &Reward) {
    let code = reward.kind.as_ref().and_then(|kind| {
        let known = REWARD_KINDS.iter().position(|name| name.eq_ignore_ascii_case(kind));
        known.map(|at| at as u64 + 1).or(kind.parse().ok())
    });
    put_base58(out, 1, Some(reward.address));
    put_integer(out, 2, reward.lamports.cast_unsigned());
    put_integer(out, 3, reward.balance_after);
    put_optional(out, 4, code);
    if let Some(commission) = reward.commission {
        put_bytes(out, 5, commission.to_string().as_bytes());
    }
}
