use slotweir_chain::Key;

use crate::{
    Kind,
    fields::{Field, Spelt, Writer},
};

/// One object a line.
pub struct Json;

#[inline(always)]
fn bare(out: &mut Vec<u8>, field: Field, value: &str) {
    out.extend_from_slice(field.json.as_bytes());
    out.extend_from_slice(value.as_bytes());
}

#[inline(always)]
fn quoted(out: &mut Vec<u8>, field: Field, value: impl FnOnce(&mut Vec<u8>)) {
    bare(out, field, "\"");
    value(out);
    out.push(b'"');
}

fn array<T>(out: &mut Vec<u8>, field: Field, items: &[T], write: impl Fn(&mut Vec<u8>, &T)) {
    bare(out, field, "[");
    for item in items {
        write(out, item);
        out.push(b',');
    }
    out.pop_if(|last| *last == b',');
    out.push(b']');
}

/// Inlined, a field's name is a copy of a fixed size.
impl Writer for Json {
    #[inline(always)]
    fn begin(out: &mut Vec<u8>, kind: Kind) {
        out.extend_from_slice(b"{\"kind\":\"");
        out.extend_from_slice(kind.name().as_bytes());
        out.push(b'"');
    }

    #[inline(always)]
    fn end(out: &mut Vec<u8>) {
        out.extend_from_slice(b"}\n");
    }

    #[inline(always)]
    fn null(out: &mut Vec<u8>, field: Field) {
        bare(out, field, "null");
    }

    #[inline(always)]
    fn flag(out: &mut Vec<u8>, field: Field, value: bool) {
        bare(out, field, if value { "true" } else { "false" });
    }

    #[inline(always)]
    fn number(out: &mut Vec<u8>, field: Field, value: u64) {
        bare(out, field, itoa::Buffer::new().format(value));
    }

    #[inline(always)]
    fn signed(out: &mut Vec<u8>, field: Field, value: i64) {
        bare(out, field, itoa::Buffer::new().format(value));
    }

    #[inline(always)]
    fn amount(out: &mut Vec<u8>, field: Field, value: u64) {
        Self::plain(out, field, itoa::Buffer::new().format(value).as_bytes());
    }

    #[inline(always)]
    fn wide(out: &mut Vec<u8>, field: Field, value: u128) {
        Self::plain(out, field, itoa::Buffer::new().format(value).as_bytes());
    }

    #[inline(always)]
    fn choice(out: &mut Vec<u8>, field: Field, name: &'static str, _: u8) {
        Self::plain(out, field, name.as_bytes());
    }

    fn text(out: &mut Vec<u8>, field: Field, value: &str) {
        bare(out, field, "");
        serde_json::to_writer(out, value).expect("a vector takes any string");
    }

    #[inline(always)]
    fn plain(out: &mut Vec<u8>, field: Field, value: &[u8]) {
        quoted(out, field, |out| out.extend_from_slice(value));
    }

    fn json(out: &mut Vec<u8>, field: Field, value: &str) {
        bare(out, field, value);
    }

    fn bytes(out: &mut Vec<u8>, field: Field, value: &[u8]) {
        quoted(out, field, |out| base64_simd::STANDARD.encode_append(value, out));
    }

    #[inline(always)]
    fn key(out: &mut Vec<u8>, field: Field, value: &Key) {
        quoted(out, field, |out| value.push_base58(out));
    }

    #[inline(always)]
    fn spelt(out: &mut Vec<u8>, field: Field, value: &Spelt<'_>) {
        Self::plain(out, field, value.base58);
    }

    fn keys(out: &mut Vec<u8>, field: Field, values: &[Key]) {
        array(out, field, values, |out, key| {
            out.push(b'"');
            key.push_base58(out);
            out.push(b'"');
        });
    }

    fn indexes(out: &mut Vec<u8>, field: Field, values: &[u8]) {
        array(out, field, values, |out, index| {
            out.extend_from_slice(itoa::Buffer::new().format(*index).as_bytes());
        });
    }

    fn records<T>(out: &mut Vec<u8>, field: Field, items: &[T], write: impl Fn(&mut Vec<u8>, &T)) {
        array(out, field, items, |out, item| {
            let first_comma = out.len();
            write(out, item);
            out[first_comma] = b'{';
            out.push(b'}');
        });
    }
}
