use prost::encoding::encode_varint;
use slotweir_chain::Key;

use crate::{
    Kind,
    fields::{Field, Spelt, Storage, Writer},
};

/// ClickHouse's `RowBinary`, with the columns of [`Shape`](crate::Shape). Keys are base58 and
/// bytes are base64, so that a row has the values of its JSON.
pub struct RowBinary;

/// Fewer than 128 characters, so that its length is one byte.
#[inline]
pub fn push_key(out: &mut Vec<u8>, key: &Key) {
    let length_at = out.len();
    out.push(0);
    key.push_base58(out);
    out[length_at] = (out.len() - length_at - 1) as u8;
}

impl Writer for RowBinary {
    fn begin(_: &mut Vec<u8>, _: Kind) {}

    fn end(_: &mut Vec<u8>) {}

    fn null(out: &mut Vec<u8>, _: Field) {
        out.push(1);
    }

    fn flag(out: &mut Vec<u8>, _: Field, value: bool) {
        out.push(value.into());
    }

    #[inline]
    fn number(out: &mut Vec<u8>, field: Field, value: u64) {
        let width = match field.storage {
            Storage::U8 => 1,
            Storage::U16 => 2,
            Storage::U32 | Storage::Time => 4,
            _ => 8,
        };
        out.extend_from_slice(&value.to_le_bytes()[..width]);
    }

    fn signed(out: &mut Vec<u8>, field: Field, value: i64) {
        Self::number(out, field, value.clamp(0, u32::MAX.into()).cast_unsigned());
    }

    #[inline]
    fn amount(out: &mut Vec<u8>, field: Field, value: u64) {
        Self::number(out, field, value);
    }

    fn wide(out: &mut Vec<u8>, _: Field, value: u128) {
        out.extend(value.to_le_bytes());
    }

    fn choice(out: &mut Vec<u8>, field: Field, name: &'static str, _: u8) {
        Self::text(out, field, name);
    }

    fn text(out: &mut Vec<u8>, field: Field, value: &str) {
        Self::plain(out, field, value.as_bytes());
    }

    #[inline]
    fn plain(out: &mut Vec<u8>, _: Field, value: &[u8]) {
        encode_varint(value.len() as u64, out);
        out.extend_from_slice(value);
    }

    fn json(out: &mut Vec<u8>, field: Field, value: &str) {
        Self::text(out, field, value);
    }

    fn bytes(out: &mut Vec<u8>, _: Field, value: &[u8]) {
        encode_varint(base64_simd::STANDARD.encoded_length(value.len()) as u64, out);
        base64_simd::STANDARD.encode_append(value, out);
    }

    #[inline]
    fn key(out: &mut Vec<u8>, _: Field, value: &Key) {
        push_key(out, value);
    }

    fn spelt(out: &mut Vec<u8>, field: Field, value: &Spelt<'_>) {
        Self::plain(out, field, value.base58);
    }

    fn keys(out: &mut Vec<u8>, field: Field, values: &[Key]) {
        Self::records(out, field, values, push_key);
    }

    fn indexes(out: &mut Vec<u8>, field: Field, values: &[u8]) {
        Self::plain(out, field, values);
    }

    fn records<T>(out: &mut Vec<u8>, _: Field, items: &[T], write: impl Fn(&mut Vec<u8>, &T)) {
        encode_varint(items.len() as u64, out);
        items.iter().for_each(|item| write(out, item));
    }

    #[inline]
    fn optional<T>(
        out: &mut Vec<u8>,
        field: Field,
        value: Option<T>,
        write: impl FnOnce(&mut Vec<u8>, Field, T),
    ) {
        let Some(value) = value else { return Self::null(out, field) };
        out.push(0);
        write(out, field, value);
    }
}
