//! What a plugin declares, once the host has checked it.

use std::collections::BTreeSet;

use anyhow::ensure;
use serde::{Deserialize, Serialize};
use slotweir_chain::{Key, Parts};

use crate::bindings::{filtering, key_from_words, types};

pub const MAX_DISCRIMINATOR: usize = 16;
const MAX_NAME: usize = 64;
const MAX_PROGRAMS: usize = 1024;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Manifest {
    pub name: String,
    pub version: String,
    pub world: World,
    pub programs: Vec<Program>,
    pub account_owners: Vec<Key>,
    #[serde(skip)]
    pub needs: Parts,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Program {
    pub id: Key,
    pub role: Role,
    pub protocol: String,
    pub discriminator_length: u8,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Owner,
    Observer,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum World {
    Decoder,
    Filter,
}

impl Manifest {
    fn named(name: String, version: String, world: World) -> anyhow::Result<Self> {
        check_name("name", &name, "-_")?;
        check_name("version", &version, "-_.+")?;
        Ok(Self {
            name,
            version,
            world,
            programs: Vec::new(),
            account_owners: Vec::new(),
            needs: Parts::empty(),
        })
    }
}

impl TryFrom<filtering::Identity> for Manifest {
    type Error = anyhow::Error;

    fn try_from(declared: filtering::Identity) -> anyhow::Result<Self> {
        Self::named(declared.name, declared.version, World::Filter)
    }
}

impl TryFrom<types::Manifest> for Manifest {
    type Error = anyhow::Error;

    fn try_from(declared: types::Manifest) -> anyhow::Result<Self> {
        let types::Manifest { name, version, programs, needs, account_owners } = declared;
        let named = Self::named(name, version, World::Decoder)?;
        let wanted = programs.len() + account_owners.len();
        ensure!(wanted > 0, "it names no program and no account owner");
        ensure!(wanted <= MAX_PROGRAMS, "it names more than {MAX_PROGRAMS} programs");
        let mut seen = BTreeSet::new();
        let check = |program: types::Program| {
            let id = key_from_words(program.id);
            ensure!(seen.insert(id), "it names the program {id} twice");
            let protocol = program.protocol.unwrap_or_else(|| named.name.clone());
            check_name("protocol", &protocol, "-_")?;
            let discriminator_length = program.discriminator_length;
            ensure!(
                usize::from(discriminator_length) <= MAX_DISCRIMINATOR,
                "a discriminator is longer than {MAX_DISCRIMINATOR} bytes"
            );
            let role =
                if program.role == types::Role::Owner { Role::Owner } else { Role::Observer };
            Ok(Program { id, role, protocol, discriminator_length })
        };
        let programs = programs.into_iter().map(check).collect::<anyhow::Result<_>>()?;
        let parts = [
            (types::Needs::LOGS, Parts::LOGS),
            (types::Needs::TOKEN_BALANCES, Parts::TOKEN_BALANCES),
            (types::Needs::LAMPORTS, Parts::LAMPORTS),
        ];
        let needs = parts
            .into_iter()
            .filter(|(need, _)| needs.contains(*need))
            .map(|(_, part)| part)
            .collect();
        let account_owners: BTreeSet<_> = account_owners.into_iter().map(key_from_words).collect();
        Ok(Self { programs, account_owners: Vec::from_iter(account_owners), needs, ..named })
    }
}

/// These go into subjects, paths and JSON unescaped.
fn check_name(what: &str, text: &str, punctuation: &str) -> anyhow::Result<()> {
    let is_allowed =
        |character: char| character.is_ascii_alphanumeric() || punctuation.contains(character);
    ensure!(
        (1..=MAX_NAME).contains(&text.len()) && text.chars().all(is_allowed),
        "its {what} {:?} is not 1 to {MAX_NAME} letters, digits and `{punctuation}`",
        &text[..text.floor_char_boundary(2 * MAX_NAME)]
    );
    Ok(())
}
