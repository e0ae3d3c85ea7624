//! Any program's instructions, events and accounts as `custom` events, from its Anchor IDL.

mod idl;
mod render;
#[cfg(test)]
mod tests;
mod types;

use heck::ToKebabCase;
use serde_json::Value;
use slotweir_sdk::{
    AccountUpdate, Custom, Decoder, Instruction, Manifest, Needs, Output, Program, Role, Verdict,
    parse_key,
};

use crate::{
    idl::{Idl, Item},
    render::Json,
};

pub struct AnchorIdl(Idl);

slotweir_sdk::export!(AnchorIdl);

const OPTIONS: [&str; 4] = ["idl", "program", "name", "accounts"];

impl Decoder for AnchorIdl {
    fn configure(config: &str) -> Result<(Self, Manifest), String> {
        let config: Value = serde_json::from_str(config).map_err(|error| error.to_string())?;
        let (document, options) = match config.get("idl") {
            Some(document) => (document, &config),
            None => (&config, &Value::Null),
        };
        let mut keys = options.as_object().into_iter().flat_map(|options| options.keys());
        if let Some(key) = keys.find(|key| !OPTIONS.contains(&key.as_str())) {
            return Err(format!("unknown key {key:?}; the keys are {}", OPTIONS.join(", ")));
        }
        let idl = Idl::parse(document)?;

        let stated = |key| document[key].as_str().or(document["metadata"][key].as_str());
        let option = |key| match &options[key] {
            Value::Null => Ok(None),
            value => value.as_str().map(Some).ok_or_else(|| format!("`{key}` is not a string")),
        };
        let address = option("program")?.or(stated("address")).filter(|text| !text.is_empty());
        let address = address.ok_or("the IDL holds no address, so give its program")?;
        let id =
            parse_key(address).ok_or_else(|| format!("{address:?} is not a base58 address"))?;
        // Forks share their IDL's name, and a bundled plugin may have it too.
        let derived = || {
            let name = stated("name").unwrap_or("anchor").to_kebab_case();
            format!("{name:.48}-{address:.6}-idl")
        };
        let follows_accounts = match &options["accounts"] {
            Value::Null => true,
            value => value.as_bool().ok_or("`accounts` is not true or false")?,
        };

        let longest = idl.instructions.iter().map(|item| item.discriminator.len()).max();
        let discriminator_length = longest.unwrap_or(8).min(16) as u8;
        let manifest = Manifest {
            name: option("name")?.map_or_else(derived, str::to_owned),
            version: stated("version").unwrap_or(env!("CARGO_PKG_VERSION")).into(),
            programs: vec![Program {
                id,
                role: Role::Observer,
                protocol: None,
                discriminator_length,
            }],
            needs: if idl.events.is_empty() { Needs::empty() } else { Needs::LOGS },
            account_owners: Vec::from_iter(
                (follows_accounts && !idl.accounts.is_empty()).then_some(id),
            ),
        };
        Ok((Self(idl), manifest))
    }

    fn decode(&self, ix: Instruction, out: &mut Output) -> Verdict {
        let verdict = out.emit(ix, self.instruction(ix));
        // A program may log data that is no event, so only a known one can fail to be read.
        let events = ix.events().filter_map(|event| Item::find(&self.0.events, event));
        events.fold(verdict, |verdict, (item, body)| {
            verdict.and(out.emit(ix, self.record("event", item, body)))
        })
    }

    fn decode_account(&self, update: &AccountUpdate) -> Option<Custom> {
        let (item, body) = Item::find(&self.0.accounts, &update.data)?;
        self.record("account", item, body)
    }
}

impl AnchorIdl {
    fn instruction(&self, ix: Instruction) -> Option<Custom> {
        let (item, arguments) = Item::find(&self.0.instructions, ix.data())?;
        let mut json = Json::new(&self.0.types, arguments);
        json.raw(r#"{"type":"instruction","args":"#);
        json.value(&item.layout)?;

        let mut accounts = ix.accounts().map(|account| account.key());
        json.raw(r#","accounts":"#);
        json.list(*b"{}", item.accounts.iter().zip(accounts.by_ref()), |json, (slot, key)| {
            json.name(&slot.name);
            // Anchor fills the place of an omitted account with the program's own key.
            if slot.is_optional && key == ix.program() {
                json.raw("null")
            } else {
                json.key(key)
            }
            Some(())
        })?;
        json.raw(r#","remaining_accounts":"#);
        json.list(*b"[]", accounts, |json, key| {
            json.key(key);
            Some(())
        })?;
        json.finish(&item.name)
    }

    fn record(&self, kind: &str, item: &Item, body: &[u8]) -> Option<Custom> {
        let mut json = Json::new(&self.0.types, body);
        [r#"{"type":""#, kind, r#"","fields":"#].into_iter().for_each(|part| json.raw(part));
        json.value(&item.layout)?;
        json.finish(&item.name)
    }
}
