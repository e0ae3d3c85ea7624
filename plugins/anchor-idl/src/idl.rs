//! Reads an IDL, in the current format or the one from before Anchor 0.30.

use heck::ToSnakeCase;
use serde_json::Value;
use sha2_const_stable::Sha256;

use crate::types::{Resolver, Type, list, name};

/// The host's limit on the name of a `custom` event.
const MAX_NAME_BYTES: usize = 128;

pub struct Idl {
    pub instructions: Vec<Item>,
    pub events: Vec<Item>,
    pub accounts: Vec<Item>,
    pub types: Vec<Type>,
}

/// An instruction, event or account type.
pub struct Item {
    pub name: String,
    pub discriminator: Vec<u8>,
    pub layout: Type,
    /// Of an instruction.
    pub accounts: Vec<AccountSlot>,
}

pub struct AccountSlot {
    pub name: String,
    pub is_optional: bool,
}

impl Item {
    /// The item that `bytes` start with, and the rest of them.
    pub fn find<'a, 'b>(items: &'a [Self], bytes: &'b [u8]) -> Option<(&'a Self, &'b [u8])> {
        items.iter().find_map(|item| Some((item, bytes.strip_prefix(&item.discriminator[..])?)))
    }
}

impl Idl {
    pub fn parse(document: &Value) -> Result<Self, String> {
        if !document["instructions"].is_array() {
            return Err("this is not an Anchor IDL: it has no list of `instructions`".into());
        }
        // The legacy format defines an account's type in place, and other types may refer to it.
        let accounts = list(&document["accounts"]).iter().filter(|item| item.get("type").is_some());
        let definitions: Vec<_> = list(&document["types"]).iter().chain(accounts).collect();
        let resolver = Resolver::new(&definitions)?;

        let items = |section: &str, namespace: &str| -> Result<Vec<Item>, String> {
            let read = |entry| {
                let name = name(entry).map_err(|fault| format!("in `{section}`: {fault}"))?;
                item(entry, name, namespace, &resolver).map_err(|fault| format!("{name}: {fault}"))
            };
            list(&document[section]).iter().map(read).collect()
        };
        Ok(Self {
            instructions: items("instructions", "global")?,
            events: items("events", "event")?,
            accounts: items("accounts", "account")?,
            types: resolver.definitions()?,
        })
    }
}

fn item(entry: &Value, name: &str, namespace: &str, resolver: &Resolver) -> Result<Item, String> {
    if !(1..=MAX_NAME_BYTES).contains(&name.len()) {
        return Err(format!("a name must be 1 to {MAX_NAME_BYTES} bytes long"));
    }
    let (layout, hashed, accounts) = if namespace == "global" {
        let mut accounts = Vec::new();
        flatten(&entry["accounts"], "", &mut accounts)?;
        (resolver.fields(&entry["args"], &[])?, name.to_snake_case(), accounts)
    } else if let Some(fields) = entry.get("fields") {
        (resolver.fields(fields, &[])?, name.to_owned(), Vec::new())
    } else {
        (resolver.reference(name, Vec::new())?, name.to_owned(), Vec::new())
    };
    // IDLs from Shank, which native programs use, are the legacy format with a one-byte tag.
    let stated = entry.get("discriminator").cloned();
    let tag = entry.pointer("/discriminant/value").map(|tag| Value::Array(vec![tag.clone()]));
    let discriminator = match stated.or(tag) {
        Some(bytes) => serde_json::from_value(bytes)
            .ok()
            .filter(|bytes: &Vec<u8>| !bytes.is_empty())
            .ok_or("its discriminator is not a list of bytes")?,
        None => {
            Sha256::new().update(format!("{namespace}:{hashed}").as_bytes()).finalize()[..8].into()
        }
    };
    Ok(Item { name: name.to_owned(), discriminator, layout, accounts })
}

/// An account in a group is named `group.account`.
fn flatten(accounts: &Value, prefix: &str, slots: &mut Vec<AccountSlot>) -> Result<(), String> {
    for account in list(accounts) {
        let name = format!("{prefix}{}", name(account)?);
        if let Some(group) = account.get("accounts") {
            flatten(group, &format!("{name}."), slots)?;
        } else {
            let is_optional = account["optional"] == true || account["isOptional"] == true;
            slots.push(AccountSlot { name, is_optional });
        }
    }
    Ok(())
}
