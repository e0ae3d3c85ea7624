use slotweir_chain::Slot;
use xxhash_rust::xxh3::xxh3_128;

use crate::{
    AccountRows, Body, Custom, Encoded, Kind, Label, Row, Stamp, State, TransactionRows,
    encoded::Builder, fields::*, json::Json, protobuf::Protobuf, schema, table,
};

/// The discriminants are stored in spools.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    #[default]
    Json = 1,
    Protobuf,
    /// Aligned lines for a terminal.
    #[serde(skip)]
    Table,
}

/// Collects events in one format.
pub struct Encoder {
    format: Format,
    batch: Builder,
    /// The transaction's signature, followed by the rest of the row's id.
    id: Vec<u8>,
    /// The fields that all rows of the transaction share.
    shared: Vec<u8>,
}

impl Encoder {
    pub fn new(format: Format) -> Self {
        Self { format, batch: Builder::default(), id: Vec::new(), shared: Vec::new() }
    }

    pub fn format(&self) -> Format {
        self.format
    }

    pub fn transaction(&mut self, transaction: &TransactionRows, stamp: &Stamp) {
        match self.format {
            Format::Json => self.rows::<Json>(transaction, stamp),
            Format::Protobuf => self.rows::<Protobuf>(transaction, stamp),
            Format::Table => table::transaction(&mut self.batch, transaction),
        }
    }

    pub fn account(&mut self, update: &AccountRows, stamp: &Stamp) {
        match self.format {
            Format::Json => self.account_rows::<Json>(update, stamp),
            Format::Protobuf => self.account_rows::<Protobuf>(update, stamp),
            Format::Table => table::account(&mut self.batch, update),
        }
    }

    pub fn state(&mut self, state: &State, stamp: &Stamp) {
        // A gap may open twice, and a slot be rolled back twice. Neither is a repeat.
        let is_unique = state.kind() != Kind::Slot;
        let stamp = &Stamp { is_resent: stamp.is_resent || is_unique, ..*stamp };
        let head = (state.kind(), "", state.slot());
        match self.format {
            Format::Json => {
                event::<Json>(&mut self.batch, head, stamp, |out| schema::state::<Json>(out, state))
            }
            Format::Protobuf => event::<Protobuf>(&mut self.batch, head, stamp, |out| {
                schema::state::<Protobuf>(out, state)
            }),
            Format::Table => table::state(&mut self.batch, state),
        }
    }

    /// Bytes collected so far.
    pub fn size(&self) -> usize {
        self.batch.payloads.len()
    }

    /// Events collected so far.
    pub fn count(&self) -> usize {
        self.batch.count
    }

    pub fn take(&mut self) -> Encoded {
        self.batch.take()
    }

    fn rows<W: Writer>(&mut self, transaction: &TransactionRows, stamp: &Stamp) {
        let Self { batch, id, shared, .. } = self;
        id.clear();
        transaction.signature.push_base58(id);
        let signature_length = id.len();
        shared.clear();
        W::number(shared, SLOT, transaction.slot);
        W::optional(shared, BLOCK_TIME, stamp.block_time, W::signed);
        W::optional(shared, TX_INDEX, transaction.index.map(u64::from), W::number);
        W::spelt(shared, SIGNATURE, &Spelt { bytes: &transaction.signature.0, base58: id });
        W::key(shared, SIGNER, &transaction.signer);
        for row in &transaction.rows {
            id.truncate(signature_length);
            push_row_id(id, row);
            event::<W>(
                batch,
                (row.body.kind(), &row.label.protocol, transaction.slot),
                stamp,
                |out| {
                    match row.body.named() {
                        Body::Custom(_) => W::text(out, ID, &String::from_utf8_lossy(id)),
                        _ => W::plain(out, ID, id),
                    }
                    out.extend_from_slice(shared);
                    W::number(out, IX, row.ix.into());
                    W::optional(out, INNER, row.inner.map(u64::from), W::number);
                    W::number(out, HOP, row.hop.into());
                    schema::label::<W>(out, &row.label);
                    schema::body::<W>(out, &row.body);
                },
            );
        }
    }

    fn account_rows<W: Writer>(&mut self, update: &AccountRows, stamp: &Stamp) {
        let AccountRows { slot, address, state_hash, .. } = update;
        let id = format!("{address}:{slot}:{state_hash:016x}");
        let head = |out: &mut Vec<u8>, id: &str| {
            W::text(out, ID, id);
            W::number(out, SLOT, *slot);
            W::optional(out, BLOCK_TIME, stamp.block_time, W::signed);
            W::optional(out, SIGNATURE, update.signature.as_ref(), W::signature);
            W::key(out, ACCOUNT, address);
        };
        if let Some(account) = &update.account {
            event::<W>(&mut self.batch, (Kind::Account, "", *slot), stamp, |out| {
                head(out, &format!("{id}:account"));
                schema::account::<W>(out, account);
            });
        }
        for (at, (label, custom)) in update.custom.iter().enumerate() {
            let is_namesake =
                |(other, event): &&(_, Custom)| label == other && event.name() == custom.name();
            let hop = update.custom[..at].iter().filter(is_namesake).count();
            event::<W>(&mut self.batch, (Kind::Custom, &label.protocol, *slot), stamp, |out| {
                head(out, &format!("{id}:custom:{hop}{}", custom_suffix(label, custom)));
                schema::label::<W>(out, label);
                schema::custom::<W>(out, custom);
            });
        }
    }
}

#[inline]
fn event<W: Writer>(
    batch: &mut Builder,
    (kind, protocol, slot): (Kind, &str, Slot),
    stamp: &Stamp,
    content: impl FnOnce(&mut Vec<u8>),
) {
    batch.push(kind, protocol, slot, |out| {
        let start = out.len();
        W::begin(out, kind);
        content(out);
        let content_end = out.len();
        schema::delivery::<W>(out, stamp);
        W::end(out);
        xxh3_128(&out[start..if stamp.is_resent { out.len() } else { content_end }])
    });
}

/// `:ix.inner:kind:hop`
fn push_row_id(id: &mut Vec<u8>, row: &Row) {
    let mut push = |separator: u8, text: &str| {
        id.push(separator);
        id.extend_from_slice(text.as_bytes());
    };
    let mut digits = itoa::Buffer::new();
    push(b':', digits.format(row.ix));
    if let Some(inner) = row.inner {
        push(b'.', digits.format(inner));
    }
    push(b':', row.body.named().kind().name());
    push(b':', digits.format(row.hop));
    if let Body::Custom(custom) = row.body.named() {
        id.extend_from_slice(custom_suffix(&row.label, custom).as_bytes());
    }
}

fn custom_suffix(label: &Label, custom: &Custom) -> String {
    format!(":{}:{}", label.plugin, custom.name())
}
