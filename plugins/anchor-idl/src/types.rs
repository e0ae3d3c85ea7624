//! An IDL's types, with every name resolved once, at load.

use std::collections::BTreeMap;

use serde_json::Value;

pub enum Type {
    Bool,
    /// Of so many bytes.
    Unsigned(usize),
    Signed(usize),
    F32,
    F64,
    Key,
    String,
    Bytes,
    /// With the width of its tag: 1, or 4 for a C option, whose value is there even when unset.
    Option(usize, Box<Type>),
    Vec(Box<Type>),
    /// Items, and a length that is a `Constant` or a `Parameter`.
    Array(Box<Type>, Box<Type>),
    Tuple(Vec<Type>),
    Struct(Vec<(String, Type)>),
    Enum(Vec<(String, Option<Type>)>),
    /// An index into the IDL's definitions, and its generic arguments.
    Defined(usize, Vec<Type>),
    /// An index into the arguments of the definition that it is in.
    Parameter(usize),
    Constant(usize),
    /// Laid out in a way that the IDL does not tell.
    Opaque,
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn name(entry: &Value) -> Result<&str, String> {
    entry["name"].as_str().ok_or_else(|| format!("{:.80} has no name", entry.to_string()))
}

pub struct Resolver<'a> {
    definitions: &'a [&'a Value],
    indexes: BTreeMap<&'a str, usize>,
}

impl<'a> Resolver<'a> {
    pub fn new(definitions: &'a [&'a Value]) -> Result<Self, String> {
        let indexes = (0..).zip(definitions).map(|(index, entry)| Ok((name(entry)?, index)));
        Ok(Self { definitions, indexes: indexes.collect::<Result<_, String>>()? })
    }

    pub fn definitions(&self) -> Result<Vec<Type>, String> {
        let read = |entry: &&Value| {
            let name = name(entry)?;
            self.definition(entry).map_err(|fault| format!("type {name}: {fault}"))
        };
        self.definitions.iter().map(read).collect()
    }

    pub fn reference(&self, name: &str, arguments: Vec<Type>) -> Result<Type, String> {
        let index = self.indexes.get(name).ok_or_else(|| format!("type {name} is not defined"))?;
        Ok(Type::Defined(*index, arguments))
    }

    /// Named fields make a struct, and bare types a tuple.
    pub fn fields(&self, fields: &Value, generics: &[&str]) -> Result<Type, String> {
        let fields = list(fields);
        if fields.first().is_some_and(|first| first.get("name").is_none()) {
            let items = fields.iter().map(|item| self.parse(item, generics));
            return items.collect::<Result<_, _>>().map(Type::Tuple);
        }
        let field =
            |field: &Value| Ok((name(field)?.into(), self.parse(&field["type"], generics)?));
        fields.iter().map(field).collect::<Result<_, _>>().map(Type::Struct)
    }

    fn definition(&self, entry: &Value) -> Result<Type, String> {
        let generics = list(&entry["generics"]).iter();
        let generics = generics.map(|generic| generic.as_str().map_or_else(|| name(generic), Ok));
        let generics = generics.collect::<Result<Vec<_>, _>>()?;
        // Borsh and `bytemuck` both leave no gaps. Unchecked zero-copy does, unless it is packed.
        let serialization = &entry["serialization"];
        if serialization.is_object()
            || (serialization == "bytemuckunsafe" && entry["repr"]["packed"] != true)
        {
            return Ok(Type::Opaque);
        }
        let body = &entry["type"];
        match body["kind"].as_str() {
            Some("struct") => self.fields(&body["fields"], &generics),
            Some("type") => self.parse(&body["alias"], &generics),
            Some("alias") => self.parse(&body["value"], &generics),
            Some("enum") => {
                let variant = |variant: &Value| {
                    let fields = variant.get("fields").filter(|fields| !list(fields).is_empty());
                    let fields = fields.map(|fields| self.fields(fields, &generics)).transpose()?;
                    Ok((name(variant)?.into(), fields))
                };
                list(&body["variants"])
                    .iter()
                    .map(variant)
                    .collect::<Result<_, _>>()
                    .map(Type::Enum)
            }
            _ => Err(format!("unknown kind {:.80}", body["kind"].to_string())),
        }
    }

    fn parse(&self, value: &Value, generics: &[&str]) -> Result<Type, String> {
        let unknown = || format!("unknown type {:.80}", value.to_string());
        if let Some(text) = value.as_str() {
            return primitive(text).ok_or_else(unknown);
        }
        if let Some(length) = value.as_u64() {
            return usize::try_from(length).map(Type::Constant).map_err(|_| unknown());
        }
        let (form, inner) =
            value.as_object().and_then(|map| map.iter().next()).ok_or_else(unknown)?;
        let boxed = |value| self.parse(value, generics).map(Box::new);
        match form.as_str() {
            "option" => Ok(Type::Option(1, boxed(inner)?)),
            "coption" => Ok(Type::Option(4, boxed(inner)?)),
            "vec" => Ok(Type::Vec(boxed(inner)?)),
            "array" => Ok(Type::Array(boxed(&inner[0])?, boxed(&inner[1])?)),
            "tuple" => self.fields(inner, generics),
            "generic" => generics
                .iter()
                .position(|name| inner == name)
                .map(Type::Parameter)
                .ok_or_else(unknown),
            "defined" => {
                let argument = |argument: &Value| match argument["value"].as_str() {
                    Some(constant) => match constant.parse() {
                        Ok(length) => Ok(Type::Constant(length)),
                        Err(_) => self.parse(&serde_json::json!({ "generic": constant }), generics),
                    },
                    None => self.parse(&argument["type"], generics),
                };
                let arguments = list(&inner["generics"]).iter().map(argument);
                let arguments = arguments.collect::<Result<_, _>>()?;
                // Legacy IDLs refer to types of other crates without defining them.
                let name = inner.as_str().map_or_else(|| name(inner), Ok)?;
                Ok(self.reference(name, arguments).unwrap_or(Type::Opaque))
            }
            _ => Err(unknown()),
        }
    }
}

fn primitive(name: &str) -> Option<Type> {
    Some(match name {
        "bool" => Type::Bool,
        "f32" => Type::F32,
        "f64" => Type::F64,
        "pubkey" | "publicKey" => Type::Key,
        "string" => Type::String,
        "bytes" => Type::Bytes,
        // No standard integer holds these, so they are given as their bytes.
        "u256" | "i256" => Type::Array(Box::new(Type::Unsigned(1)), Box::new(Type::Constant(32))),
        _ => match name.split_at_checked(1)? {
            (sign @ ("u" | "i"), bits @ ("8" | "16" | "32" | "64" | "128")) => {
                let bytes = bits.parse::<usize>().ok()? / 8;
                if sign == "u" { Type::Unsigned(bytes) } else { Type::Signed(bytes) }
            }
            _ => return None,
        },
    })
}
