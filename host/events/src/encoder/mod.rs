mod raw;

use slotweir_chain::{Slot, SlotStatus};
use xxhash_rust::xxh3::xxh3_128;

use crate::{
    AccountRows, Body, Custom, Encoded, Flat, Kind, Kinds, Label, Row, SlotBlock, Stamp, State,
    TransactionRows,
    columns::Columns,
    encoded::Builder,
    fields::*,
    json::Json,
    protobuf::Protobuf,
    row_binary::{RowBinary, push_key},
    schema, table,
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
    /// ClickHouse's.
    #[serde(skip)]
    RowBinary,
    /// Not the event, but the names and types of its columns.
    #[serde(skip)]
    Columns,
}

/// Evaluates `$write` with `W` as the format's writer, or else `$table`.
macro_rules! with_writer {
    ($format:expr, $write:expr, $table:expr) => {
        with_writer!($format, $write, $table, Json Protobuf RowBinary Columns)
    };
    ($format:expr, $write:expr, $table:expr, $($writer:ident)*) => {
        match $format {
            $(Format::$writer => {
                type W = $writer;
                $write
            })*
            Format::Table => $table,
        }
    };
}

/// Collects events in one format, and passes over the kinds that it was not asked for.
pub struct Encoder {
    format: Format,
    kinds: Kinds,
    batch: Builder,
    /// The transaction's signature, followed by the rest of the row's id.
    id: Vec<u8>,
    /// The fields that all rows of the transaction share.
    shared: Vec<u8>,
}

impl Encoder {
    pub fn new(format: Format) -> Self {
        Self::with_kinds(format, Kinds::DEFAULT)
    }

    pub fn with_kinds(format: Format, kinds: Kinds) -> Self {
        Self { format, kinds, batch: Builder::default(), id: Vec::new(), shared: Vec::new() }
    }

    pub fn format(&self) -> Format {
        self.format
    }

    pub fn kinds(&self) -> Kinds {
        self.kinds
    }

    /// Its rows come first, in order.
    pub fn transaction(&mut self, transaction: &TransactionRows, stamp: &Stamp) {
        with_writer!(
            self.format,
            self.rows::<W>(transaction, stamp),
            table::transaction(&mut self.batch, transaction, self.kinds)
        );
        self.raw_transaction(transaction, stamp);
    }

    pub fn account(&mut self, update: &AccountRows, stamp: &Stamp) {
        with_writer!(
            self.format,
            self.account_rows::<W>(update, stamp),
            table::account(&mut self.batch, update, self.kinds)
        );
        self.raw_account(update, stamp);
    }

    pub fn state(&mut self, state: &State, stamp: &Stamp) {
        // A gap may open twice, and a slot be rolled back twice. Neither is a repeat.
        let is_unique = state.kind() != Kind::Slot;
        let stamp = &Stamp { is_resent: stamp.is_resent || is_unique, ..*stamp };
        let batch = &mut self.batch;
        // Of a group, one member says it.
        if let State::Slot { slot, block: Some(SlotBlock { parent, .. }), .. } = *state
            && self.kinds.contains(Kind::Skipped)
            && parent + 1 < slot
            && stamp.partition.is_none_or(|partition| partition.number == 0)
        {
            let (head, slots) = ((Kind::Skipped, "", parent + 1), parent + 1..slot);
            with_writer!(
                self.format,
                event::<W>(batch, head, stamp, |out| schema::skipped::<W>(out, &slots)),
                ()
            );
        }
        if self.kinds.contains(state.kind()) {
            let head = (state.kind(), "", state.slot());
            with_writer!(
                self.format,
                event::<W>(batch, head, stamp, |out| schema::state::<W>(
                    out,
                    state,
                    stamp.partition
                )),
                table::state(batch, state)
            );
        }
    }

    pub fn status(&mut self, slot: Slot, parent: Option<Slot>, status: SlotStatus, stamp: &Stamp) {
        let name = match status {
            SlotStatus::Started => "started",
            SlotStatus::Reached(commitment) => commitment.as_str(),
            SlotStatus::Dead => "dead",
        };
        if self.kinds.contains(Kind::SlotStatus) {
            let (batch, head) = (&mut self.batch, (Kind::SlotStatus, "", slot));
            with_writer!(
                self.format,
                event::<W>(batch, head, stamp, |out| schema::status::<W>(out, slot, parent, name)),
                ()
            );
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
        let Self { batch, id, shared, kinds, .. } = self;
        id.clear();
        transaction.signature.push_base58(id);
        let signature_length = id.len();
        shared.clear();
        W::number(shared, SLOT, transaction.slot);
        W::optional(shared, BLOCK_TIME, stamp.block_time, W::signed);
        W::optional(shared, TX_INDEX, transaction.index.map(u64::from), W::number);
        W::spelt(shared, SIGNATURE, &Spelt { bytes: &transaction.signature.0, base58: id });
        W::key(shared, SIGNER, &transaction.signer);
        for row in transaction.rows.iter().filter(|row| row.is_among(*kinds)) {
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
        let flat = transaction.whole.as_ref().and_then(|whole| whole.flat.as_ref());
        if let Some(flat) = flat.filter(|_| kinds.has_any(Kinds::FLAT)) {
            id.truncate(signature_length);
            self.flat::<W>(flat, transaction.slot, stamp);
        }
    }

    fn flat<W: Writer>(&mut self, flat: &Flat, slot: Slot, stamp: &Stamp) {
        let Self { batch, id, shared, kinds, format } = self;
        id.extend_from_slice(b":transaction");
        let mut event = Vec::with_capacity(16 << 10);
        let fingerprint = write_event::<W>(&mut event, Kind::Transaction, stamp, |out| {
            W::plain(out, ID, id);
            out.extend_from_slice(shared);
            schema::flat::<W>(out, flat);
        });
        let copy = |out: &mut Vec<u8>| {
            out.extend_from_slice(&event);
            fingerprint
        };
        if *format == Format::RowBinary {
            return batch.push(Kind::Transaction, "", slot, |out| {
                for program in &flat.plugin_programs {
                    copy(out);
                    push_key(out, program);
                }
                fingerprint
            });
        }
        if kinds.contains(Kind::Transaction) {
            batch.push(Kind::Transaction, "", slot, copy);
        }
        for program in
            flat.plugin_programs.iter().filter(|_| kinds.contains(Kind::ProgramTransaction))
        {
            batch.push(Kind::ProgramTransaction, &program.to_string(), slot, copy);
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
        let kinds = self.kinds;
        if let Some(account) = update.account.as_ref().filter(|_| kinds.contains(Kind::Account)) {
            event::<W>(&mut self.batch, (Kind::Account, "", *slot), stamp, |out| {
                head(out, &format!("{id}:account"));
                schema::account::<W>(out, account);
            });
        }
        for (at, (label, custom)) in
            update.custom.iter().enumerate().filter(|_| kinds.contains(Kind::Custom))
        {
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
    batch.push(kind, protocol, slot, |out| write_event::<W>(out, kind, stamp, content));
}

/// Gives its fingerprint.
#[inline]
fn write_event<W: Writer>(
    out: &mut Vec<u8>,
    kind: Kind,
    stamp: &Stamp,
    content: impl FnOnce(&mut Vec<u8>),
) -> u128 {
    let start = out.len();
    W::begin(out, kind);
    content(out);
    let content_end = out.len();
    schema::delivery::<W>(out, stamp);
    W::end(out);
    xxh3_128(&out[start..if stamp.is_resent { out.len() } else { content_end }])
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
