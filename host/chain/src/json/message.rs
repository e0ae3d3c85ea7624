//! One `{transaction, meta, version}` entry: its outcome, then its keys, then the rest.

use super::{
    Reader,
    meta::Meta,
    scanner::{Result, Scanner},
};
use crate::{
    Buffers, Fault, Header, Lookup, Parts, Signature, Slot, Version, Visitor, calls::Position, wire,
};

/// Bookmarks into an entry.
#[derive(Default)]
pub struct Entry<'a> {
    transaction: Option<Scanner<'a>>,
    version: Option<Scanner<'a>>,
    meta: Meta<'a>,
}

impl<'a> Entry<'a> {
    #[inline]
    pub fn member(&mut self, json: &mut Scanner<'a>, name: &[u8]) -> Result<()> {
        match name {
            b"transaction" => self.transaction = json.defer()?,
            b"version" => self.version = json.defer()?,
            b"meta" => self.meta.survey(json)?,
            _ => json.skip()?,
        }
        Ok(())
    }

    pub fn has_transaction(&self) -> bool {
        self.transaction.is_some()
    }
}

/// Bookmarks into a transaction in the `json` or `jsonParsed` encoding.
#[derive(Default)]
struct Spelt<'a> {
    signatures: Option<Scanner<'a>>,
    header: Option<Scanner<'a>>,
    blockhash: Option<Scanner<'a>>,
    instructions: Option<Scanner<'a>>,
    lookups: Option<Scanner<'a>>,
    config: Option<Scanner<'a>>,
    /// `jsonParsed` lists the keys from lookup tables among the others.
    has_loaded_keys: bool,
}

impl Reader {
    pub(super) fn transaction(
        &mut self,
        start: &Scanner<'_>,
        entry: &Entry<'_>,
        slot: Slot,
        index: Option<u32>,
        visitor: &mut impl Visitor,
    ) -> Result<()> {
        let mut json = start.locate(entry.transaction.ok_or(Fault::Missing("transaction")))?;
        if !visitor.admits(entry.meta.outcome) {
            return Ok(());
        }
        let Self { buffers: out, decoded, scratch } = self;
        out.start(slot, index, entry.meta.outcome);
        let parts = if json.peek() == Some(b'{') {
            let spelt = Spelt::survey(&mut json, out)?;
            if !spelt.has_loaded_keys {
                entry.meta.read_loaded_keys(out)?;
            }
            let Some(parts) = visitor.select(&out.keys) else { return Ok(()) };
            spelt.read(entry.version, parts, out)?;
            let mut calls =
                start.locate(spelt.instructions.ok_or(Fault::Missing("instructions")))?;
            calls.array(|json, ix| scratch.instruction(json, Position::top_level(ix), out))?;
            parts
        } else {
            decoded.clear();
            json.base64_pair(decoded)?;
            let opened = start.locate(wire::open(decoded, out))?;
            entry.meta.read_loaded_keys(out)?;
            let Some(parts) = visitor.select(&out.keys) else { return Ok(()) };
            start.locate(opened.finish(parts, out))?;
            parts
        };
        entry.meta.read_calls(scratch, out)?;
        let Some(parts) = visitor.narrow(&out.calls, parts) else { return Ok(()) };
        entry.meta.read(parts, out)?;
        visitor.transaction(start.locate(out.finish(start.text))?);
        Ok(())
    }
}

impl<'a> Spelt<'a> {
    /// Reads the keys, and bookmarks the rest.
    fn survey(json: &mut Scanner<'a>, out: &mut Buffers) -> Result<Self> {
        let mut spelt = Self::default();
        json.object(|json, name| match name {
            b"signatures" => json.defer().map(|bookmark| spelt.signatures = bookmark),
            b"accountKeys" => Err(json.error(Fault::NotFull)),
            b"message" => json.object(|json, name| {
                let bookmark = match name {
                    b"accountKeys" => return json.array(|json, _| spelt.read_key(json, out)),
                    b"header" => &mut spelt.header,
                    b"recentBlockhash" => &mut spelt.blockhash,
                    b"instructions" => &mut spelt.instructions,
                    b"addressTableLookups" => &mut spelt.lookups,
                    b"transactionConfig" => &mut spelt.config,
                    _ => return json.skip(),
                };
                json.defer().map(|found| *bookmark = found)
            }),
            _ => json.skip(),
        })?;
        if out.keys.is_empty() {
            return Err(json.error(Fault::Missing("accountKeys")));
        }
        Ok(spelt)
    }

    fn read_key(&mut self, json: &mut Scanner<'a>, out: &mut Buffers) -> Result<()> {
        if json.peek() != Some(b'{') {
            return json.known_key(&mut out.known_keys).map(|key| out.keys.push(*key));
        }
        self.has_loaded_keys = true;
        let (mut key, mut signer, mut writable, mut loaded) = (None, false, false, false);
        json.object(|json, name| match name {
            b"pubkey" => json.known_key(&mut out.known_keys).map(|found| key = Some(*found)),
            b"signer" => json.boolean().map(|flag| signer = flag),
            b"writable" => json.boolean().map(|flag| writable = flag),
            b"source" => json.raw().map(|source| loaded = source == b"\"lookupTable\""),
            _ => json.skip(),
        })?;
        out.keys.push(json.locate(key.ok_or(Fault::Missing("pubkey")))?);
        let count = |total: &mut u8, applies: bool| *total = total.saturating_add(applies.into());
        count(&mut out.header.signers, signer);
        count(&mut out.header.readonly_signed, signer && !writable);
        count(&mut out.header.readonly_unsigned, !signer && !writable && !loaded);
        out.loaded_writable += usize::from(loaded && writable);
        out.loaded_readonly += usize::from(loaded && !writable);
        Ok(())
    }

    fn read(&self, version: Option<Scanner<'_>>, parts: Parts, out: &mut Buffers) -> Result<()> {
        if let Some(mut json) = self.signatures {
            json.array(|json, _| {
                let text = json.string()?;
                json.locate(Signature::from_base58(&text)).map(|found| out.signatures.push(found))
            })?;
        }
        if let Some(mut json) = self.header {
            out.header = read_header(&mut json)?;
        }
        if let Some(mut json) = self.blockhash {
            out.recent_blockhash = json.key()?;
        }
        if let Some(mut json) = version {
            out.version = read_version(&mut json)?;
        }
        if let Some(mut json) = self.config {
            let config = &mut out.config;
            json.object(|json, name| {
                match name {
                    b"priorityFee" => config.priority_fee = json.nullable(Scanner::integer)?,
                    b"computeUnitLimit" => {
                        config.compute_unit_limit = json.nullable(Scanner::integer)?
                    }
                    b"loadedAccountsDataSizeLimit" => {
                        config.loaded_data_limit = json.nullable(Scanner::integer)?
                    }
                    b"heapSize" => config.heap_size = json.nullable(Scanner::integer)?,
                    _ => json.skip()?,
                }
                Ok(())
            })?;
        }
        if let Some(mut json) = self.lookups.filter(|_| parts.contains(Parts::RECORD)) {
            json.array(|json, _| read_lookup(json).map(|lookup| out.lookups.push(lookup)))?;
        }
        Ok(())
    }
}

fn read_header(json: &mut Scanner<'_>) -> Result<Header> {
    let mut header = Header::default();
    json.object(|json, name| {
        let count = match name {
            b"numRequiredSignatures" => &mut header.signers,
            b"numReadonlySignedAccounts" => &mut header.readonly_signed,
            b"numReadonlyUnsignedAccounts" => &mut header.readonly_unsigned,
            _ => return json.skip(),
        };
        json.integer().map(|found| *count = found)
    })?;
    Ok(header)
}

fn read_version(json: &mut Scanner<'_>) -> Result<Version> {
    if { *json }.raw()? == b"\"legacy\"" {
        return Ok(Version::Legacy);
    }
    match json.integer()? {
        0 => Ok(Version::V0),
        1 => Ok(Version::V1),
        newer => Err(json.error(Fault::UnsupportedVersion(newer))),
    }
}

fn read_lookup(json: &mut Scanner<'_>) -> Result<Lookup> {
    let mut lookup = Lookup::default();
    json.object(|json, name| match name {
        b"accountKey" => json.key().map(|key| lookup.table = key),
        b"writableIndexes" => json.byte_array(&mut lookup.writable),
        b"readonlyIndexes" => json.byte_array(&mut lookup.readonly),
        _ => json.skip(),
    })?;
    Ok(lookup)
}
