//! Arrow arrays, built a value at a time.

use std::sync::Arc;

use arrow_array::{
    ArrayRef, ArrowPrimitiveType, ListArray, PrimitiveArray, StringArray, StructArray,
    builder::{ArrayBuilder, PrimitiveBuilder},
};
use arrow_buffer::{NullBufferBuilder, OffsetBuffer};
use arrow_schema::Field;
use slotweir_chain::Key;

/// A field and its values.
pub type Column = (Arc<Field>, ArrayRef);

pub trait Values: Default {
    fn len(&self) -> usize;

    fn finish(self) -> ArrayRef;

    fn required(self, name: &str) -> Column {
        column(name, self.finish(), false)
    }

    fn nullable(self, name: &str) -> Column {
        column(name, self.finish(), true)
    }
}

pub fn column(name: &str, array: ArrayRef, is_nullable: bool) -> Column {
    (Arc::new(Field::new(name, array.data_type().clone(), is_nullable)), array)
}

pub fn structure(columns: impl Into<Vec<Column>>) -> ArrayRef {
    Arc::new(StructArray::from(columns.into()))
}

impl<T: ArrowPrimitiveType> Values for PrimitiveBuilder<T> {
    fn len(&self) -> usize {
        ArrayBuilder::len(self)
    }

    fn finish(mut self) -> ArrayRef {
        Arc::<PrimitiveArray<T>>::new(Self::finish(&mut self))
    }
}

/// Where each row of a list or a string ends.
struct Ends {
    offsets: Vec<i32>,
    nulls: NullBufferBuilder,
}

impl Default for Ends {
    fn default() -> Self {
        Self { offsets: vec![0], nulls: NullBufferBuilder::new(0) }
    }
}

impl Ends {
    /// A block is far smaller than the 2 GiB that an offset can reach.
    fn push(&mut self, end: usize, is_present: bool) {
        self.offsets.push(end as i32);
        self.nulls.append(is_present);
    }
}

#[derive(Default)]
pub struct Texts {
    bytes: Vec<u8>,
    ends: Ends,
}

impl Texts {
    /// `write` must write UTF-8.
    pub fn push_with(&mut self, write: impl FnOnce(&mut Vec<u8>)) {
        write(&mut self.bytes);
        self.ends.push(self.bytes.len(), true);
    }

    pub fn push(&mut self, text: Option<&str>) {
        self.bytes.extend_from_slice(text.unwrap_or_default().as_bytes());
        self.ends.push(self.bytes.len(), text.is_some());
    }

    pub fn push_key(&mut self, key: Option<&Key>) {
        key.inspect(|key| key.push_base58(&mut self.bytes));
        self.ends.push(self.bytes.len(), key.is_some());
    }
}

impl Values for Texts {
    fn len(&self) -> usize {
        self.ends.offsets.len() - 1
    }

    fn finish(mut self) -> ArrayRef {
        let offsets = OffsetBuffer::new(self.ends.offsets.into());
        Arc::new(StringArray::new(offsets, self.bytes.into(), self.ends.nulls.finish()))
    }
}

#[derive(Default)]
pub struct Lists<V> {
    items: V,
    ends: Ends,
}

impl<V: Values> Lists<V> {
    /// Adds one list, or a null.
    pub fn push<T>(&mut self, list: Option<T>, write: impl FnOnce(&mut V, T)) {
        let is_present = list.map(|list| write(&mut self.items, list)).is_some();
        self.ends.push(self.items.len(), is_present);
    }

    pub fn push_each<T>(
        &mut self,
        list: Option<impl IntoIterator<Item = T>>,
        mut write: impl FnMut(&mut V, T),
    ) {
        self.push(list, |items, list| list.into_iter().for_each(|item| write(items, item)));
    }
}

impl<T: ArrowPrimitiveType> Lists<PrimitiveBuilder<T>> {
    pub fn push_numbers(&mut self, numbers: Option<&[T::Native]>) {
        self.push(numbers, PrimitiveBuilder::append_slice);
    }
}

impl Lists<Texts> {
    pub fn push_keys(&mut self, keys: Option<&[Key]>) {
        self.push_each(keys, |texts, key| texts.push_key(Some(key)));
    }
}

impl<V: Values> Values for Lists<V> {
    fn len(&self) -> usize {
        self.ends.offsets.len() - 1
    }

    fn finish(mut self) -> ArrayRef {
        let ((item, values), offsets) = (self.items.nullable("item"), self.ends.offsets.into());
        Arc::new(ListArray::new(item, OffsetBuffer::new(offsets), values, self.ends.nulls.finish()))
    }
}
