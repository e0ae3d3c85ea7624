//! Borsh to JSON in one pass. Both the IDL and the bytes may be hostile, so depth and size are bound.

use slotweir_sdk::{Custom, Fields, Key, key_bytes};

use crate::types::Type;

const MAX_DEPTH: usize = 64;
/// Every value writes something, so this bounds time too. A 10 KB account makes about 60 KB.
const MAX_JSON_BYTES: usize = 1 << 20;

pub struct Json<'a> {
    definitions: &'a [Type],
    input: &'a [u8],
    text: Vec<u8>,
    depth: usize,
}

/// The generic arguments of the definition being read, and the scope that they were written in.
#[derive(Clone, Copy, Default)]
struct Scope<'a> {
    arguments: &'a [Type],
    outer: Option<&'a Scope<'a>>,
}

impl<'a> Scope<'a> {
    fn resolve(self, ty: &'a Type) -> Option<(&'a Type, Self)> {
        match ty {
            Type::Parameter(index) => self.outer?.resolve(self.arguments.get(*index)?),
            _ => Some((ty, self)),
        }
    }
}

impl<'a> Json<'a> {
    pub fn new(definitions: &'a [Type], input: &'a [u8]) -> Self {
        Self { definitions, input, text: Vec::with_capacity(2048), depth: 0 }
    }

    /// Closes the outer object. Input that is left over is a later version's, and is ignored.
    pub fn finish(mut self, name: &str) -> Option<Custom> {
        self.raw("}");
        Some(Custom { name: name.into(), data: String::from_utf8(self.text).ok()? })
    }

    #[inline(always)]
    pub fn raw(&mut self, text: &str) {
        self.text.extend_from_slice(text.as_bytes());
    }

    pub fn name(&mut self, name: &str) {
        self.string(name);
        self.raw(":");
    }

    pub fn key(&mut self, key: Key) {
        self.raw("\"");
        slotweir_base58::push_key(&key_bytes(key), &mut self.text);
        self.raw("\"");
    }

    pub fn list<T>(
        &mut self,
        [open, close]: [u8; 2],
        items: impl IntoIterator<Item = T>,
        mut write: impl FnMut(&mut Self, T) -> Option<()>,
    ) -> Option<()> {
        self.text.push(open);
        for (at, item) in items.into_iter().enumerate() {
            self.text.extend((at > 0).then_some(b','));
            write(self, item)?;
        }
        self.text.push(close);
        Some(())
    }

    pub fn value(&mut self, ty: &Type) -> Option<()> {
        self.nested(ty, Scope::default())
    }

    fn nested(&mut self, ty: &Type, scope: Scope) -> Option<()> {
        if self.depth == MAX_DEPTH || self.text.len() > MAX_JSON_BYTES {
            return None;
        }
        let (ty, scope) = scope.resolve(ty)?;
        self.depth += 1;
        self.read(ty, scope)?;
        self.depth -= 1;
        Some(())
    }

    fn read(&mut self, ty: &Type, scope: Scope) -> Option<()> {
        match ty {
            Type::Bool => {
                let text = ["false", "true"].get(self.length(1)?)?;
                self.raw(text);
            }
            Type::Unsigned(bytes) => {
                let value = self.unsigned(*bytes)?;
                // WebAssembly has no 128-bit division.
                match u64::try_from(value) {
                    Ok(narrow) => self.integer(*bytes, narrow),
                    Err(_) => self.integer(*bytes, value),
                }
            }
            Type::Signed(bytes) => {
                let unused = 128 - 8 * bytes;
                let value = (self.unsigned(*bytes)? << unused).cast_signed() >> unused;
                self.integer(*bytes, value);
            }
            Type::F32 => {
                let value = f32::from_bits(self.unsigned(4)? as u32);
                serde_json::to_writer(&mut self.text, &value).ok()?;
            }
            Type::F64 => {
                let value = f64::from_bits(self.unsigned(8)? as u64);
                serde_json::to_writer(&mut self.text, &value).ok()?;
            }
            Type::Key => {
                let key = self.input.split_off(..32)?.key_at(0)?;
                self.key(key);
            }
            Type::String => {
                let bytes = self.prefixed()?;
                self.string(&String::from_utf8_lossy(bytes));
            }
            Type::Bytes => {
                let bytes = self.prefixed()?;
                self.string(&base64_simd::STANDARD.encode_to_string(bytes));
            }
            Type::Option(width, inner) => match (self.length(*width)?, width) {
                (0, 1) => self.raw("null"),
                (0, _) => self.skip_unset(inner, scope)?,
                (1, _) => self.nested(inner, scope)?,
                _ => return None,
            },
            Type::Vec(item) => {
                let length = self.length(4)?;
                self.list(*b"[]", 0..length, |json, _| json.nested(item, scope))?;
            }
            Type::Array(item, length) => {
                let (&Type::Constant(length), _) = scope.resolve(length)? else { return None };
                self.list(*b"[]", 0..length, |json, _| json.nested(item, scope))?;
            }
            Type::Tuple(items) => {
                self.list(*b"[]", items, |json, item| json.nested(item, scope))?
            }
            Type::Struct(fields) => self.list(*b"{}", fields, |json, (name, field)| {
                json.name(name);
                json.nested(field, scope)
            })?,
            Type::Enum(variants) => match variants.get(self.length(1)?)? {
                (name, None) => self.string(name),
                (name, Some(fields)) => self.list(*b"{}", [fields], |json, fields| {
                    json.name(name);
                    json.nested(fields, scope)
                })?,
            },
            Type::Defined(index, arguments) => {
                self.nested(&self.definitions[*index], Scope { arguments, outer: Some(&scope) })?;
            }
            Type::Parameter(_) | Type::Constant(_) | Type::Opaque => return None,
        }
        Some(())
    }

    fn skip_unset(&mut self, ty: &Type, scope: Scope) -> Option<()> {
        let (written, unread) = (self.text.len(), self.input.len());
        self.nested(ty, scope)?;
        // What is thrown away counts towards no limit, so it must be paid for in input.
        let is_bounded = self.text.len() - written <= 64 * (unread - self.input.len());
        self.text.truncate(written);
        is_bounded.then(|| self.raw("null"))
    }

    fn string(&mut self, text: &str) {
        serde_json::to_writer(&mut self.text, text).expect("a vector takes any write");
    }

    /// Wider than 32 bits, a JSON number would lose digits in many readers.
    fn integer(&mut self, bytes: usize, value: impl itoa::Integer) {
        let quote = (bytes > 4).then_some(b'"');
        self.text.extend(quote);
        self.raw(itoa::Buffer::new().format(value));
        self.text.extend(quote);
    }

    fn unsigned(&mut self, bytes: usize) -> Option<u128> {
        let mut wide = [0; 16];
        wide[..bytes].copy_from_slice(self.input.split_off(..bytes)?);
        Some(u128::from_le_bytes(wide))
    }

    fn length(&mut self, bytes: usize) -> Option<usize> {
        self.unsigned(bytes)?.try_into().ok()
    }

    fn prefixed(&mut self) -> Option<&'a [u8]> {
        let (bytes, rest) = self.input.string_at(0)?;
        self.input = rest;
        Some(bytes)
    }
}
