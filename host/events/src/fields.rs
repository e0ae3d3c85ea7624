//! Every field's name and protobuf number, and what an encoding must be able to write.

use slotweir_chain::{Key, Signature};

#[derive(Clone, Copy)]
pub struct Field {
    /// `,"name":`
    pub json: &'static str,
    pub number: u32,
}

macro_rules! fields {
    ($($constant:ident $name:literal $number:literal,)*) => {
        $(pub const $constant: Field = Field { json: concat!(",\"", $name, "\":"), number: $number };)*
    };
}

// Numbers below 16 take one byte, and go to the fields of a swap.
fields! {
    KIND "kind" 1, ID "id" 2, SLOT "slot" 3, SIGNATURE "signature" 4, SIGNER "signer" 5,
    PROTOCOL "protocol" 6, IX "ix" 7, INNER "inner" 8, POOL "pool" 9, TRADER "trader" 10,
    WALLET "wallet" 11, MINT_IN "mint_in" 12, AMOUNT_IN "amount_in" 13, MINT_OUT "mint_out" 14,
    AMOUNT_OUT "amount_out" 15, FEE_IN "fee_in" 16, FEE_OUT "fee_out" 17,
    DECIMALS_IN "decimals_in" 18, DECIMALS_OUT "decimals_out" 19, EXACT "exact" 20,
    ROUTER "router" 21, RESERVE_IN "reserve_in" 22, RESERVE_OUT "reserve_out" 23,
    SQRT_PRICE "sqrt_price" 24, HOP "hop" 25, PLUGIN "plugin" 26,
    PLUGIN_VERSION "plugin_version" 27, BLOCK_TIME "block_time" 28, TX_INDEX "tx_index" 29,
    REVISION "revision" 30, ORIGIN "origin" 31, COMMITMENT "commitment" 32,
    RECEIVED_AT "received_at" 33, MINT_A "mint_a" 34, MINT_B "mint_b" 35, CREATOR "creator" 36,
    PROVIDER "provider" 37, ACTION "action" 38, AMOUNT_A "amount_a" 39, AMOUNT_B "amount_b" 40,
    MINT "mint" 41, NAME "name" 42, SYMBOL "symbol" 43, URI "uri" 44, CURVE "curve" 45,
    QUOTE_MINT "quote_mint" 46, TOKEN_PROGRAM "token_program" 47,
    RESERVE_TOKEN "reserve_token" 48, RESERVE_QUOTE "reserve_quote" 49, OLD_POOL "old_pool" 50,
    NEW_POOL "new_pool" 51, DATA "data" 52, ACCOUNT "account" 53, OWNER "owner" 54,
    LAMPORTS "lamports" 55, EXECUTABLE "executable" 56, ACCOUNT_DATA "account_data" 57,
    STATUS "status" 58, PARENT_SLOT "parent_slot" 59, COMPLETE_THROUGH "complete_through" 60,
    FROM_SLOT "from_slot" 61, TO_SLOT "to_slot" 62, REASON "reason" 63, SCOPE "scope" 64,
    DROPPED "dropped" 65, RETRACTED "retracted" 66,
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

    fn signature(out: &mut Vec<u8>, field: Field, value: &Signature) {
        let base58 = value.to_string();
        Self::spelt(out, field, &Spelt { bytes: &value.0, base58: base58.as_bytes() });
    }

    #[inline]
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
