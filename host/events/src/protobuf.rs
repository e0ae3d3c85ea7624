use prost::encoding::{WireType, encode_key, encode_varint};
use slotweir_chain::{Key, geyser::put_message};

use crate::{
    Kind,
    fields::{Field, KIND, Spelt, Writer},
};

/// The `Event` message of `config/events.proto`.
pub struct Protobuf;

impl Writer for Protobuf {
    fn begin(out: &mut Vec<u8>, kind: Kind) {
        Self::number(out, KIND, kind as u64);
    }

    fn end(_: &mut Vec<u8>) {}

    fn null(_: &mut Vec<u8>, _: Field) {}

    fn flag(out: &mut Vec<u8>, field: Field, value: bool) {
        Self::number(out, field, value.into());
    }

    fn number(out: &mut Vec<u8>, field: Field, value: u64) {
        encode_key(field.number, WireType::Varint, out);
        encode_varint(value, out);
    }

    fn signed(out: &mut Vec<u8>, field: Field, value: i64) {
        Self::number(out, field, value.cast_unsigned());
    }

    fn amount(out: &mut Vec<u8>, field: Field, value: u64) {
        Self::number(out, field, value);
    }

    fn wide(out: &mut Vec<u8>, field: Field, value: u128) {
        Self::bytes(out, field, &value.to_be_bytes());
    }

    fn choice(out: &mut Vec<u8>, field: Field, _: &'static str, number: u8) {
        Self::number(out, field, number.into());
    }

    fn text(out: &mut Vec<u8>, field: Field, value: &str) {
        Self::bytes(out, field, value.as_bytes());
    }

    fn plain(out: &mut Vec<u8>, field: Field, value: &[u8]) {
        Self::bytes(out, field, value);
    }

    fn json(out: &mut Vec<u8>, field: Field, value: &str) {
        Self::text(out, field, value);
    }

    fn bytes(out: &mut Vec<u8>, field: Field, value: &[u8]) {
        encode_key(field.number, WireType::LengthDelimited, out);
        encode_varint(value.len() as u64, out);
        out.extend_from_slice(value);
    }

    fn key(out: &mut Vec<u8>, field: Field, value: &Key) {
        Self::bytes(out, field, &value.0);
    }

    fn spelt(out: &mut Vec<u8>, field: Field, value: &Spelt<'_>) {
        Self::bytes(out, field, value.bytes);
    }

    fn keys(out: &mut Vec<u8>, field: Field, values: &[Key]) {
        values.iter().for_each(|key| Self::key(out, field, key));
    }

    fn indexes(out: &mut Vec<u8>, field: Field, values: &[u8]) {
        put_message(out, field.number, |out| {
            values.iter().for_each(|index| encode_varint((*index).into(), out));
        });
    }

    fn records<T>(out: &mut Vec<u8>, field: Field, items: &[T], write: impl Fn(&mut Vec<u8>, &T)) {
        items.iter().for_each(|item| put_message(out, field.number, |out| write(out, item)));
    }
}
