//! Every field's name, protobuf number and type in a table, and what an encoding must be able to write.

use slotweir_chain::{Key, Signature};

#[derive(Clone, Copy)]
pub struct Field {
    pub name: &'static str,
    /// `,"name":`
    pub json: &'static str,
    pub number: u32,
    /// Of its elements, if it is a list.
    pub storage: Storage,
}

#[derive(Clone, Copy)]
pub enum Storage {
    Flag,
    U8,
    U16,
    U32,
    U64,
    U128,
    Time,
    Text,
    /// Text with few different values.
    Word,
    Record,
}

macro_rules! fields {
    ($($constant:ident $name:literal $number:literal $storage:ident,)*) => {
        $(pub const $constant: Field = Field {
            name: $name,
            json: concat!(",\"", $name, "\":"),
            number: $number,
            storage: Storage::$storage,
        };)*
    };
}

// Numbers below 16 take one byte, and go to the fields of a swap.
fields! {
    KIND "kind" 1 Word, ID "id" 2 Text, SLOT "slot" 3 U64, SIGNATURE "signature" 4 Text,
    SIGNER "signer" 5 Text, PROTOCOL "protocol" 6 Word, IX "ix" 7 U16, INNER "inner" 8 U16,
    POOL "pool" 9 Text, TRADER "trader" 10 Text, WALLET "wallet" 11 Text, MINT_IN "mint_in" 12 Text,
    AMOUNT_IN "amount_in" 13 U64, MINT_OUT "mint_out" 14 Text, AMOUNT_OUT "amount_out" 15 U64,
    FEE_IN "fee_in" 16 U64, FEE_OUT "fee_out" 17 U64, DECIMALS_IN "decimals_in" 18 U8,
    DECIMALS_OUT "decimals_out" 19 U8, EXACT "exact" 20 Flag, ROUTER "router" 21 Text,
    RESERVE_IN "reserve_in" 22 U64, RESERVE_OUT "reserve_out" 23 U64,
    SQRT_PRICE "sqrt_price" 24 U128, HOP "hop" 25 U16, PLUGIN "plugin" 26 Word,
    PLUGIN_VERSION "plugin_version" 27 Word, BLOCK_TIME "block_time" 28 Time,
    TX_INDEX "tx_index" 29 U32, REVISION "revision" 30 U64, ORIGIN "origin" 31 Word,
    COMMITMENT "commitment" 32 Word, RECEIVED_AT "received_at" 33 U64, MINT_A "mint_a" 34 Text,
    MINT_B "mint_b" 35 Text, CREATOR "creator" 36 Text, PROVIDER "provider" 37 Text,
    ACTION "action" 38 Word, AMOUNT_A "amount_a" 39 U64, AMOUNT_B "amount_b" 40 U64,
    MINT "mint" 41 Text, NAME "name" 42 Text, SYMBOL "symbol" 43 Text, URI "uri" 44 Text,
    CURVE "curve" 45 Text, QUOTE_MINT "quote_mint" 46 Text, TOKEN_PROGRAM "token_program" 47 Text,
    RESERVE_TOKEN "reserve_token" 48 U64, RESERVE_QUOTE "reserve_quote" 49 U64,
    OLD_POOL "old_pool" 50 Text, NEW_POOL "new_pool" 51 Text, DATA "data" 52 Text,
    ACCOUNT "account" 53 Text, OWNER "owner" 54 Text, LAMPORTS "lamports" 55 U64,
    EXECUTABLE "executable" 56 Flag, ACCOUNT_DATA "account_data" 57 Text, STATUS "status" 58 Word,
    PARENT_SLOT "parent_slot" 59 U64, COMPLETE_THROUGH "complete_through" 60 U64,
    FROM_SLOT "from_slot" 61 U64, TO_SLOT "to_slot" 62 U64, REASON "reason" 63 Word,
    SCOPE "scope" 64 Text, DROPPED "dropped" 65 U64, RETRACTED "retracted" 66 Word,
    FEE "fee" 67 U64, COMPUTE_UNITS "compute_units" 68 U64, PROGRAMS "programs" 69 Word,
    PLUGIN_PROGRAMS "plugin_programs" 70 Word, ACCOUNT_KEYS "account_keys" 71 Text,
    INSTRUCTIONS "instructions" 72 Record, DEPTH "depth" 73 U8, PROGRAM "program" 74 Word,
    ACCOUNTS "accounts" 75 U8, INSTRUCTION_DATA "instruction_data" 76 Text,
    TOKEN_BALANCES "token_balances" 77 Record, DECIMALS "decimals" 78 U8, BEFORE "before" 79 U64,
    AFTER "after" 80 U64, PARTITION "partition" 81 U32, PARTITIONS "partitions" 82 U32,
    HIGHEST_SENT "highest_sent" 83 U64,
}

/// A key with its base58 spelling, for those that every row of a transaction repeats.
pub struct Spelt<'a> {
    pub bytes: &'a [u8],
    pub base58: &'a [u8],
}

/// An encoding. Each function appends one field; `None` is JSON's null and protobuf's absence.
pub trait Writer {
    fn begin(out: &mut Vec<u8>, kind: crate::Kind);
    fn end(out: &mut Vec<u8>);
    fn null(out: &mut Vec<u8>, field: Field);
    fn flag(out: &mut Vec<u8>, field: Field, value: bool);
    fn number(out: &mut Vec<u8>, field: Field, value: u64);
    fn signed(out: &mut Vec<u8>, field: Field, value: i64);
    /// A number that JSON must quote, since many parsers hold only 53 bits.
    fn amount(out: &mut Vec<u8>, field: Field, value: u64);
    fn wide(out: &mut Vec<u8>, field: Field, value: u128);
    fn choice(out: &mut Vec<u8>, field: Field, name: &'static str, number: u8);
    fn text(out: &mut Vec<u8>, field: Field, value: &str);
    /// UTF-8 that is known to need no escapes.
    fn plain(out: &mut Vec<u8>, field: Field, value: &[u8]);
    fn json(out: &mut Vec<u8>, field: Field, value: &str);
    fn bytes(out: &mut Vec<u8>, field: Field, value: &[u8]);
    fn key(out: &mut Vec<u8>, field: Field, value: &Key);
    fn spelt(out: &mut Vec<u8>, field: Field, value: &Spelt<'_>);
    fn keys(out: &mut Vec<u8>, field: Field, values: &[Key]);
    fn indexes(out: &mut Vec<u8>, field: Field, values: &[u8]);
    /// `write` appends the fields of one record, of which there is at least one.
    fn records<T>(out: &mut Vec<u8>, field: Field, items: &[T], write: impl Fn(&mut Vec<u8>, &T));

    fn signature(out: &mut Vec<u8>, field: Field, value: &Signature) {
        let base58 = value.to_string();
        Self::spelt(out, field, &Spelt { bytes: &value.0, base58: base58.as_bytes() });
    }

    #[inline(always)]
    fn optional<T>(
        out: &mut Vec<u8>,
        field: Field,
        value: Option<T>,
        write: impl FnOnce(&mut Vec<u8>, Field, T),
    ) {
        match value {
            Some(value) => write(out, field, value),
            None => Self::null(out, field),
        }
    }
}
