//! Turns `jsonParsed` descriptions back into bytes, for the instructions that move or hold funds.
//! With that, a plugin sees the same transaction in every encoding.

use super::{
    instruction::Scratch,
    scanner::{Result, Scanner},
};
use crate::{Fault, Key, programs};

use Field::{Address, Byte, Nested, Number, OptionalNumber, Seed};

enum Field {
    Number(&'static str),
    OptionalNumber(&'static str),
    Byte(&'static str),
    Address(&'static str),
    Seed(&'static str),
    Nested(&'static str, &'static [Field]),
}

/// The description's `type`, the instruction's tag, its accounts, and its data after the tag.
/// An account is one of several names; one that is absent is left out.
type Layout = (&'static str, &'static [u8], &'static [&'static str], &'static [Field]);

const AUTHORITY: &str = "authority multisigAuthority";
const MINTER: &str = "mintAuthority multisigMintAuthority";
const AMOUNT: &[Field] = &[Number("amount")];
const CHECKED: Field = Nested("tokenAmount", &[Number("amount"), Byte("decimals")]);
const BATCH: u8 = 255;

#[rustfmt::skip]
const TOKEN: &[Layout] = &[
    ("initializeAccount", &[1], &["account", "mint", "owner", "rentSysvar"], &[]),
    ("transfer", &[3], &["source", "destination", AUTHORITY], AMOUNT),
    ("mintTo", &[7], &["mint", "account", MINTER], AMOUNT),
    ("burn", &[8], &["account", "mint", AUTHORITY], AMOUNT),
    ("closeAccount", &[9], &["account", "destination", "owner multisigOwner"], &[]),
    ("transferChecked", &[12], &["source", "mint", "destination", AUTHORITY], &[CHECKED]),
    ("mintToChecked", &[14], &["mint", "account", MINTER], &[CHECKED]),
    ("burnChecked", &[15], &["account", "mint", AUTHORITY], &[CHECKED]),
    ("initializeAccount2", &[16], &["account", "mint", "rentSysvar"], &[Address("owner")]),
    ("syncNative", &[17], &["account"], &[]),
    ("initializeAccount3", &[18], &["account", "mint"], &[Address("owner")]),
    ("transferCheckedWithFee", &[26, 1], &["source", "mint", "destination", AUTHORITY], &[CHECKED, Nested("feeAmount", AMOUNT)]),
    ("unwrapLamports", &[45], &["source", "destination", AUTHORITY], &[OptionalNumber("amount")]),
];

#[rustfmt::skip]
const SYSTEM: &[Layout] = &[
    ("createAccount", &[0, 0, 0, 0], &["source", "newAccount"], &[Number("lamports"), Number("space"), Address("owner")]),
    ("transfer", &[2, 0, 0, 0], &["source", "destination"], &[Number("lamports")]),
    ("createAccountWithSeed", &[3, 0, 0, 0], &["source", "newAccount"], &[Address("base"), Seed("seed"), Number("lamports"), Number("space"), Address("owner")]),
    ("transferWithSeed", &[11, 0, 0, 0], &["source", "sourceBase", "destination"], &[Number("lamports"), Seed("sourceSeed"), Address("sourceOwner")]),
];

const CREATED: &[&str] =
    &["source", "account", "wallet", "mint", "systemProgram", "tokenProgram", "rentSysvar"];
const ASSOCIATED_TOKEN: &[Layout] =
    &[("create", &[0], CREATED, &[]), ("createIdempotent", &[1], CREATED, &[])];

/// False if the instruction is not one that can be rebuilt.
pub fn rebuild(
    described: Scanner<'_>,
    program: u8,
    keys: &[Key],
    out: &mut Scratch,
) -> Result<bool> {
    let layouts = match keys.get(usize::from(program)) {
        Some(&programs::TOKEN | &programs::TOKEN_2022) => TOKEN,
        Some(&programs::SYSTEM) => SYSTEM,
        Some(&programs::ASSOCIATED_TOKEN) => ASSOCIATED_TOKEN,
        _ => return Ok(false),
    };
    if *required(described, "type")?.string()? != *b"batch" {
        return rebuild_one(described, layouts, keys, out);
    }
    out.data.push(BATCH);
    required(required(described, "info")?, "instructions")?.array(|json, _| {
        let (accounts, header) = (out.accounts.len(), out.data.len());
        if rebuild_one(*json, layouts, keys, out)? {
            let counts = [out.accounts.len() - accounts, out.data.len() - header];
            out.data.splice(header..header, counts.map(|count| count as u8));
        }
        json.skip()
    })?;
    Ok(true)
}

fn rebuild_one(
    described: Scanner<'_>,
    layouts: &[Layout],
    keys: &[Key],
    out: &mut Scratch,
) -> Result<bool> {
    let name = required(described, "type")?.string()?;
    let Some((_, tag, accounts, fields)) =
        layouts.iter().find(|layout| *layout.0.as_bytes() == *name)
    else {
        return Ok(false);
    };
    let info = required(described, "info")?;
    for names in *accounts {
        if let Some(mut json) = names.split(' ').find_map(|name| info.member(name.as_bytes())) {
            out.push_account(&mut json, keys)?;
        }
    }
    if let Some(mut signers) = info.member(b"signers") {
        signers.array(|json, _| out.push_account(json, keys))?;
    }
    out.data.extend_from_slice(tag);
    push_fields(info, fields, &mut out.data)?;
    Ok(true)
}

fn push_fields(info: Scanner<'_>, fields: &[Field], data: &mut Vec<u8>) -> Result<()> {
    for field in fields {
        match *field {
            Number(name) => data.extend(required(info, name)?.integer::<u64>()?.to_le_bytes()),
            Byte(name) => data.push(required(info, name)?.integer()?),
            Address(name) => data.extend(required(info, name)?.key()?.0),
            Nested(name, fields) => push_fields(required(info, name)?, fields, data)?,
            OptionalNumber(name) => {
                let is_given = info.member(name.as_bytes()).is_some();
                data.push(is_given.into());
                if is_given {
                    push_fields(info, &[Number(name)], data)?;
                }
            }
            Seed(name) => {
                let seed = required(info, name)?.string()?;
                data.extend((seed.len() as u64).to_le_bytes());
                data.extend_from_slice(&seed);
            }
        }
    }
    Ok(())
}

fn required<'a>(object: Scanner<'a>, name: &'static str) -> Result<Scanner<'a>> {
    object.locate(object.member(name.as_bytes()).ok_or(Fault::Missing(name)))
}
