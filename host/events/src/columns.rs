//! The columns of each kind's table, learnt by running the schema over a sample of each kind.

use slotweir_chain::Key;

use crate::{
    Encoder, Format, Kind, Kinds, Message,
    fields::{Field, Spelt, Storage, Writer},
    samples::write_samples,
};

/// One layout of `RowBinary` rows.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Shape {
    pub kind: Kind,
    /// A `custom` event has other fields when it comes from an account.
    pub is_of_account: bool,
    pub columns: Vec<Column>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Column {
    pub name: String,
    /// As ClickHouse spells it.
    pub sql_type: String,
}

impl Shape {
    /// A `transaction` has one row for each of its `plugin_programs`, which this last column names.
    pub const PROGRAM_COLUMN: &str = "program_id";

    pub fn all() -> Vec<Self> {
        // Both have the same events in the same order.
        let [mut rows, mut described] = [Format::RowBinary, Format::Columns]
            .map(|format| Encoder::with_kinds(format, Kinds::COMMON));
        write_samples(&mut rows);
        write_samples(&mut described);
        let shape = |(row, description): (Message<'_>, Message<'_>)| {
            let mut columns = parse(description.payload);
            if row.kind == Kind::Transaction {
                let sql_type = sql_type(Storage::Word).to_owned();
                columns.push(Column { name: Self::PROGRAM_COLUMN.to_owned(), sql_type });
            }
            Self { kind: row.kind, is_of_account: is_of_account(&row), columns }
        };
        rows.take().messages().zip(described.take().messages()).map(shape).collect()
    }

    pub fn fits(&self, row: &Message<'_>) -> bool {
        self.kind == row.kind && self.is_of_account == is_of_account(row)
    }
}

/// In base58 an address is at most 44 characters, and a signature at least 64.
fn is_of_account(row: &Message<'_>) -> bool {
    row.kind == Kind::Custom && row.key(Format::RowBinary).len() <= 44
}

fn parse(description: &[u8]) -> Vec<Column> {
    let column = |line: &str| {
        let (name, sql_type) = line.split_once(' ')?;
        Some(Column { name: name.to_owned(), sql_type: sql_type.to_owned() })
    };
    String::from_utf8_lossy(description).lines().filter_map(column).collect()
}

fn sql_type(storage: Storage) -> &'static str {
    match storage {
        Storage::Flag => "Bool",
        Storage::U8 => "UInt8",
        Storage::U16 => "UInt16",
        Storage::U32 => "UInt32",
        Storage::U64 => "UInt64",
        Storage::U128 => "UInt128",
        Storage::Time => "DateTime('UTC')",
        Storage::Text => "String",
        Storage::Word => "LowCardinality(String)",
        Storage::Record => "Tuple",
    }
}

/// Writes a line for each field: its name and its type.
pub struct Columns;

fn describe(out: &mut Vec<u8>, field: Field, wrap: impl FnOnce(&str) -> String) {
    out.extend(format!("{} {}\n", field.name, wrap(sql_type(field.storage))).bytes());
}

macro_rules! scalars {
    ($($function:ident($($value:ty),*))*) => {$(
        fn $function(out: &mut Vec<u8>, field: Field, $(_: $value),*) {
            describe(out, field, str::to_owned);
        }
    )*};
}

impl Writer for Columns {
    scalars! {
        flag(bool) number(u64) signed(i64) amount(u64) wide(u128) choice(&'static str, u8)
        text(&str) plain(&[u8]) json(&str) bytes(&[u8]) key(&Key) spelt(&Spelt<'_>)
    }

    fn begin(_: &mut Vec<u8>, _: Kind) {}

    fn end(_: &mut Vec<u8>) {}

    fn null(out: &mut Vec<u8>, field: Field) {
        describe(out, field, |inner| format!("Nullable({inner})"));
    }

    fn keys(out: &mut Vec<u8>, field: Field, _: &[Key]) {
        Self::indexes(out, field, &[]);
    }

    fn indexes(out: &mut Vec<u8>, field: Field, _: &[u8]) {
        describe(out, field, |element| format!("Array({element})"));
    }

    fn records<T>(out: &mut Vec<u8>, field: Field, items: &[T], write: impl Fn(&mut Vec<u8>, &T)) {
        let mut record = Vec::new();
        write(&mut record, &items[0]);
        let members = parse(&record).into_iter();
        let members = members.map(|Column { name, sql_type }| format!("`{name}` {sql_type}"));
        describe(out, field, |tuple| {
            format!("Array({tuple}({}))", Vec::from_iter(members).join(", "))
        });
    }

    fn optional<T>(
        out: &mut Vec<u8>,
        field: Field,
        _: Option<T>,
        _: impl FnOnce(&mut Vec<u8>, Field, T),
    ) {
        Self::null(out, field);
    }
}
