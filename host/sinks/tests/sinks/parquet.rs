//! The Parquet sink, whose files are held against the JSON of the same events.

use std::{
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use arrow_array::{
    Array,
    cast::AsArray,
    types::{Int64Type, UInt8Type, UInt16Type, UInt32Type, UInt64Type},
};
use arrow_schema::DataType;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use serde_json::{Value, json};
use slotweir_events::{Format, Kinds, samples};
use slotweir_fixtures::files;
use tempfile::TempDir;

use crate::{conformance::Rig, harness::*};

fn value(array: &dyn Array, at: usize) -> Value {
    match array.data_type() {
        _ if array.is_null(at) => Value::Null,
        DataType::Boolean => json!(array.as_boolean().value(at)),
        DataType::UInt8 => json!(array.as_primitive::<UInt8Type>().value(at)),
        DataType::UInt16 => json!(array.as_primitive::<UInt16Type>().value(at)),
        DataType::UInt32 => json!(array.as_primitive::<UInt32Type>().value(at)),
        DataType::UInt64 => json!(array.as_primitive::<UInt64Type>().value(at)),
        DataType::Int64 => json!(array.as_primitive::<Int64Type>().value(at)),
        DataType::List(_) => Value::Array(values(&array.as_list::<i32>().value(at))),
        DataType::Struct(fields) => {
            let members = fields.iter().zip(array.as_struct().columns());
            Value::Object(
                members.map(|(field, column)| (field.name().clone(), value(column, at))).collect(),
            )
        }
        _ => json!(array.as_string::<i32>().value(at)),
    }
}

fn values(array: &dyn Array) -> Vec<Value> {
    (0..array.len()).map(|at| value(array, at)).collect()
}

fn rows(folder: &Path) -> Vec<Value> {
    let read = |file| {
        ParquetRecordBatchReaderBuilder::try_new(fs::File::open(file).unwrap())
            .unwrap()
            .build()
            .unwrap()
    };
    let is_whole = |file: &PathBuf| file.extension().is_some_and(|ending| ending == "parquet");
    let batches = files(folder).into_iter().filter(is_whole).flat_map(read);
    batches.flat_map(|batch| values(&arrow_array::StructArray::from(batch.unwrap()))).collect()
}

/// JSON has amounts as text, and a custom event's data as itself.
fn is_same(row: &Value, event: &Value) -> bool {
    match (row, event) {
        (Value::Object(row), Value::Object(event)) => {
            row.len() + usize::from(event.contains_key("kind")) >= event.len()
                && row
                    .iter()
                    .all(|(name, value)| is_same(value, event.get(name).unwrap_or(&Value::Null)))
        }
        (Value::Array(row), Value::Array(event)) => {
            row.len() == event.len() && row.iter().zip(event).all(|(a, b)| is_same(a, b))
        }
        (Value::String(text), other) | (other, Value::String(text)) if !other.is_string() => {
            serde_json::from_str::<Value>(text).is_ok_and(|parsed| parsed == *other)
        }
        _ => row == event,
    }
}

fn open(folder: &Path, options: &str) -> Driver {
    Driver::open(&format!("parquet:{}", folder.display()), options)
}

/// Stalls by moving the table's folder aside and putting a file in its place.
pub struct ParquetRig(TempDir);

impl Rig for ParquetRig {
    fn start() -> Option<Self> {
        Some(Self(TempDir::new().unwrap()))
    }

    fn open(&self, options: &str) -> Driver {
        open(self.0.path(), &format!("flush = '10ms'\n{options}"))
    }

    fn stall(&mut self) {
        let table = self.0.path().join("custom");
        fs::rename(&table, self.0.path().join("before")).unwrap();
        fs::write(table, "").unwrap();
    }

    fn resume(&mut self) {
        fs::remove_file(self.0.path().join("custom")).unwrap();
    }

    fn received(&mut self) -> Vec<String> {
        let line =
            |row: &Value| line_of_row(row["slot"].as_u64().unwrap(), row["data"].as_str().unwrap());
        rows(self.0.path()).iter().map(line).collect()
    }
}

#[test]
fn every_kind_has_the_values_of_its_json() {
    let folder = TempDir::new().unwrap();
    let driver = open(folder.path(), "");
    driver.offer(1, samples(driver.format(), Kinds::COMMON)).unwrap();
    driver.close(PATIENCE);
    let (found, events) =
        (rows(folder.path()), lines(samples(Format::Json, Kinds::COMMON).payloads()));
    assert_eq!(found.len(), events.len());
    for event in events.iter().map(|line| serde_json::from_str::<Value>(line).unwrap()) {
        assert!(found.iter().any(|row| is_same(row, &event)), "no row for {event} in {found:#?}");
    }
    assert_eq!(rows(&folder.path().join("swaps")).len(), 1);
}

#[test]
fn nothing_is_acknowledged_before_its_file_is_in_place() {
    let folder = TempDir::new().unwrap();
    let obstacle = folder.path().join("custom");
    fs::write(&obstacle, "").unwrap();
    let mut driver = open(folder.path(), "flush = '10ms'");
    driver.send(1, &[10; 5000]);
    driver.wait_error("cannot write to");
    driver.wait_durable();
    assert_eq!(driver.progress().acknowledged, 0);
    driver.close(Duration::ZERO);

    fs::remove_file(obstacle).unwrap();
    let driver = driver.reopen();
    driver.close(PATIENCE);
    let slots = rows(folder.path()).into_iter().map(|row| row["slot"].as_u64().unwrap());
    assert!(slots.eq(0..5000));
}

#[test]
fn without_a_spool_a_full_queue_brings_the_flush_forward() {
    let folder = TempDir::new().unwrap();
    let mut driver = open(folder.path(), "queue = '64 KiB'\nspool = 0\nflush = '1h'");
    for _ in 0..100 {
        wait_until("there is room", || driver.fill() < 0.5);
        driver.send(1, &[300; 10]);
    }
    driver.wait_acknowledged();
    assert!(files(folder.path()).len() > 10);
    assert_eq!(rows(folder.path()).len(), 1000);
}
