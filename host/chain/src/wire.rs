//! The signed wire form of a transaction: legacy, version 0 and version 1.

use crate::{
    Buffers, Fault, Header, Key, Lookup, Parts, Signature, TransactionConfig, Version,
    calls::Position,
};

const VERSIONED: u8 = 0x80;

/// A transaction that has been read as far as its static keys, which is all that most need.
pub(crate) struct Opened<'a> {
    wire: &'a [u8],
    rest: Bytes<'a>,
    signatures: &'a [u8],
    /// Version 1 states these two ahead of its keys.
    config_mask: u32,
    call_count: usize,
}

pub(crate) fn open<'a>(wire: &'a [u8], out: &mut Buffers) -> Result<Opened<'a>, Fault> {
    let mut opened =
        Opened { wire, rest: Bytes(wire), signatures: &[], config_mask: 0, call_count: 0 };
    let rest = &mut opened.rest;
    let key_count = if rest.version(1)? {
        out.version = Version::V1;
        out.header = rest.header()?;
        opened.config_mask = u32::from_le_bytes(rest.array()?);
        out.recent_blockhash = Key(rest.array()?);
        opened.call_count = rest.byte()?.into();
        rest.byte()?.into()
    } else {
        let count = rest.length()?;
        opened.signatures = rest.take(64 * count)?;
        out.version = if rest.version(0)? { Version::V0 } else { Version::Legacy };
        out.header = rest.header()?;
        rest.length()?
    };
    out.keys.extend(rest.take(32 * key_count)?.as_chunks().0.iter().copied().map(Key));
    Ok(opened)
}

impl Opened<'_> {
    /// How many writable and read-only keys it takes from lookup tables.
    pub(crate) fn loaded_counts(&self, version: Version) -> Result<[usize; 2], Fault> {
        let (mut rest, mut counts) = (self.rest, [0, 0]);
        if version == Version::V0 {
            rest.take(32)?;
            for _ in 0..rest.length()? {
                let _instruction = (rest.byte()?, rest.list()?, rest.list()?);
            }
            for _ in 0..rest.length()? {
                rest.take(32)?;
                counts = [counts[0] + rest.list()?.len(), counts[1] + rest.list()?.len()];
            }
        }
        Ok(counts)
    }

    /// Reads the rest, once the keys from lookup tables are in `out`.
    pub(crate) fn finish(mut self, parts: Parts, out: &mut Buffers) -> Result<(), Fault> {
        match out.version {
            Version::V1 => self.version_1(out)?,
            Version::Legacy | Version::V0 => self.compact(parts, out)?,
        }
        if !self.rest.0.is_empty() {
            return Err(Fault::Expected("the transaction to end after its last field"));
        }
        out.signatures.extend(self.signatures.as_chunks().0.iter().copied().map(Signature));
        if parts.contains(Parts::MESSAGE_HASH) {
            out.message_hash = Some(self.message_hash(out.version)?);
        }
        Ok(())
    }

    fn message_hash(&self, version: Version) -> Result<Key, Fault> {
        let mut message = Bytes(self.wire);
        if version == Version::V1 {
            message.0 = &self.wire[..self.wire.len() - self.signatures.len()];
        } else {
            message.length()?;
            message.take(self.signatures.len())?;
        }
        let mut hasher = blake3::Hasher::new();
        Ok(Key(hasher.update(b"solana-tx-message-v1").update(message.0).finalize().into()))
    }

    fn compact(&mut self, parts: Parts, out: &mut Buffers) -> Result<(), Fault> {
        let rest = &mut self.rest;
        out.recent_blockhash = Key(rest.array()?);
        for ix in 0..rest.length()? {
            out.push_call(Position::top_level(ix), rest.byte()?, rest.list()?, rest.list()?)?;
        }
        let tables = if out.version == Version::V0 { rest.length()? } else { 0 };
        for _ in 0..tables {
            let (table, writable, readonly) = (Key(rest.array()?), rest.list()?, rest.list()?);
            if parts.contains(Parts::RECORD) {
                out.lookups.push(Lookup {
                    table,
                    writable: writable.into(),
                    readonly: readonly.into(),
                });
            }
        }
        Ok(())
    }

    fn version_1(&mut self, out: &mut Buffers) -> Result<(), Fault> {
        let (rest, mask) = (&mut self.rest, self.config_mask);
        let mut values = Bytes(rest.take(4 * mask.count_ones() as usize)?);
        let mut value = |bit: u32| {
            (mask >> bit & 1 == 1).then(|| values.array().map(u32::from_le_bytes)).transpose()
        };
        out.config = TransactionConfig {
            priority_fee: (value(0)?.zip(value(1)?))
                .map(|(low, high)| u64::from(high) << 32 | u64::from(low)),
            compute_unit_limit: value(2)?,
            loaded_data_limit: value(3)?,
            heap_size: value(4)?,
        };
        let headers = rest.take(4 * self.call_count)?.as_chunks().0;
        for (ix, &[program, accounts, low, high]) in headers.iter().enumerate() {
            let accounts = rest.take(accounts.into())?;
            let data = rest.take(u16::from_le_bytes([low, high]).into())?;
            out.push_call(Position::top_level(ix), program, accounts, data)?;
        }
        self.signatures = rest.take(64 * usize::from(out.header.signers))?;
        Ok(())
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Bytes<'a>(pub &'a [u8]);

impl<'a> Bytes<'a> {
    fn take(&mut self, count: usize) -> Result<&'a [u8], Fault> {
        self.0.split_off(..count).ok_or(Fault::Expected("more bytes in the transaction"))
    }

    pub fn array<const N: usize>(&mut self) -> Result<[u8; N], Fault> {
        Ok(self.take(N)?.as_chunks().0[0])
    }

    pub fn byte(&mut self) -> Result<u8, Fault> {
        Ok(self.take(1)?[0])
    }

    /// Takes a version prefix, if there is one. Only `expected` can stand here.
    fn version(&mut self, expected: u8) -> Result<bool, Fault> {
        match self.0.first().and_then(|byte| byte.checked_sub(VERSIONED)) {
            None => Ok(false),
            Some(version) if version == expected => self.byte().map(|_| true),
            Some(version) => Err(Fault::UnsupportedVersion(version)),
        }
    }

    fn header(&mut self) -> Result<Header, Fault> {
        let [signers, readonly_signed, readonly_unsigned] = self.array()?;
        Ok(Header { signers, readonly_signed, readonly_unsigned })
    }

    /// A compact u16: up to three bytes of seven bits.
    fn length(&mut self) -> Result<usize, Fault> {
        let mut length = 0;
        for shift in [0, 7, 14] {
            let byte = self.byte()?;
            length |= usize::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(length);
            }
        }
        Err(Fault::OutOfRange("a length in the transaction"))
    }

    /// Bytes behind bincode's own length, a u64.
    pub fn long_list(&mut self) -> Result<&'a [u8], Fault> {
        let length = u64::from_le_bytes(self.array()?);
        self.take(length as usize)
    }

    pub fn list(&mut self) -> Result<&'a [u8], Fault> {
        let length = self.length()?;
        self.take(length)
    }
}
