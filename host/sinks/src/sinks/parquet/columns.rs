//! From `RowBinary` to Arrow, so that the files have the one schema that every other sink has.

use std::sync::Arc;

use anyhow::{Context, bail};
use arrow_array::{
    ArrayRef, ListArray, StructArray,
    builder::{
        BooleanBuilder, Int64Builder, StringBuilder, UInt8Builder, UInt16Builder, UInt32Builder,
        UInt64Builder,
    },
};
use arrow_buffer::OffsetBuffer;
use arrow_schema::Field;

pub struct Column {
    name: String,
    is_nullable: bool,
    values: Values,
}

enum Values {
    Flag(BooleanBuilder),
    U8(UInt8Builder),
    U16(UInt16Builder),
    U32(UInt32Builder),
    U64(UInt64Builder),
    /// Parquet has no integer so wide, so it is decimal text, as in JSON.
    U128(StringBuilder),
    Time(Int64Builder),
    Text(StringBuilder),
    List(Vec<usize>, Box<Column>),
    Record(Vec<Column>),
}

impl Column {
    pub fn new(name: &str, sql_type: &str) -> anyhow::Result<Self> {
        let values = match sql_type.strip_suffix(')').and_then(|open| open.split_once('(')) {
            Some(("Nullable", inner)) => {
                return Ok(Self { is_nullable: true, ..Self::new(name, inner)? });
            }
            Some(("LowCardinality", inner)) => return Self::new(name, inner),
            Some(("DateTime", _)) => Values::Time(Int64Builder::new()),
            Some(("Array", item)) => Values::List(Vec::new(), Self::new("item", item)?.into()),
            Some(("Tuple", members)) => {
                let member = |text: &str| {
                    let (name, sql_type) = text.split_once(' ').context("a member has no type")?;
                    Self::new(name.trim_matches('`'), sql_type)
                };
                Values::Record(members.split(", ").map(member).collect::<anyhow::Result<_>>()?)
            }
            _ => match sql_type {
                "Bool" => Values::Flag(BooleanBuilder::new()),
                "UInt8" => Values::U8(UInt8Builder::new()),
                "UInt16" => Values::U16(UInt16Builder::new()),
                "UInt32" => Values::U32(UInt32Builder::new()),
                "UInt64" => Values::U64(UInt64Builder::new()),
                "UInt128" => Values::U128(StringBuilder::new()),
                "String" => Values::Text(StringBuilder::new()),
                _ => bail!(
                    "the column {name} has the type {sql_type}, which has no match in Parquet"
                ),
            },
        };
        Ok(Self { name: name.to_owned(), is_nullable: false, values })
    }

    /// Takes one value from the front of `row`. `None` if it is not there.
    pub fn push(&mut self, row: &mut &[u8]) -> Option<()> {
        let is_null = self.is_nullable && *row.split_off_first()? == 1;
        macro_rules! append {
            ($builder:ident, $value:expr) => {
                $builder.append_option(if is_null { None } else { Some($value) })
            };
        }
        match &mut self.values {
            Values::Flag(flags) => append!(flags, take(row)? == [1]),
            Values::U8(numbers) => append!(numbers, u8::from_le_bytes(take(row)?)),
            Values::U16(numbers) => append!(numbers, u16::from_le_bytes(take(row)?)),
            Values::U32(numbers) => append!(numbers, u32::from_le_bytes(take(row)?)),
            Values::U64(numbers) => append!(numbers, u64::from_le_bytes(take(row)?)),
            Values::U128(texts) => append!(texts, u128::from_le_bytes(take(row)?).to_string()),
            Values::Time(times) => append!(times, u32::from_le_bytes(take(row)?).into()),
            Values::Text(texts) => append!(texts, {
                let length = length(row)?;
                str::from_utf8(row.split_off(..length)?).ok()?
            }),
            Values::List(lengths, item) => {
                let length = *lengths.push_mut(length(row)?);
                (0..length).try_for_each(|_| item.push(row))?;
            }
            Values::Record(members) => {
                members.iter_mut().try_for_each(|member| member.push(row))?
            }
        }
        Some(())
    }

    /// The values since the last call.
    fn finish(&mut self) -> (Arc<Field>, ArrayRef) {
        let array: ArrayRef = match &mut self.values {
            Values::Flag(flags) => Arc::new(flags.finish()),
            Values::U8(numbers) => Arc::new(numbers.finish()),
            Values::U16(numbers) => Arc::new(numbers.finish()),
            Values::U32(numbers) => Arc::new(numbers.finish()),
            Values::U64(numbers) => Arc::new(numbers.finish()),
            Values::Time(times) => Arc::new(times.finish()),
            Values::U128(texts) | Values::Text(texts) => Arc::new(texts.finish()),
            Values::List(lengths, item) => {
                let ((field, items), offsets) =
                    (item.finish(), OffsetBuffer::from_lengths(lengths.drain(..)));
                Arc::new(ListArray::new(field, offsets, items, None))
            }
            Values::Record(members) => Arc::new(finish_all(members)),
        };
        (Arc::new(Field::new(&self.name, array.data_type().clone(), self.is_nullable)), array)
    }
}

pub fn finish_all(columns: &mut [Column]) -> StructArray {
    Vec::from_iter(columns.iter_mut().map(Column::finish)).into()
}

fn take<const N: usize>(row: &mut &[u8]) -> Option<[u8; N]> {
    row.split_off(..N)?.try_into().ok()
}

fn length(row: &mut &[u8]) -> Option<usize> {
    prost::encoding::decode_varint(row).ok()?.try_into().ok()
}
