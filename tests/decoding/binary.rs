//! Runs `slotweir decode`.

use std::{ffi::OsStr, fs, process::Command, sync::OnceLock};

use serde_json::Value;
use slotweir_chain::Key;
use slotweir_fixtures::corpus;

use crate::transaction::Tx;

pub struct Decoded {
    pub stdout: String,
    pub events: Vec<Event>,
    pub report: String,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Event(pub Value);

impl Event {
    pub fn text(&self, field: &str) -> &str {
        self.0[field].as_str().unwrap_or_else(|| panic!("no {field} in {}", self.0))
    }

    pub fn amount(&self, field: &str) -> i128 {
        self.text(field).parse().unwrap()
    }

    pub fn key(&self, field: &str) -> Key {
        self.text(field).parse().unwrap()
    }

    /// What the trader paid and received.
    pub fn trader_side(&self) -> [i128; 2] {
        let paid = self.amount("amount_in") + self.amount("fee_in");
        [paid, self.amount("amount_out") - self.amount("fee_out")]
    }

    pub fn without(&self, fields: &[&str]) -> Self {
        let mut event = self.clone();
        event.0.as_object_mut().unwrap().retain(|field, _| !fields.contains(&field.as_str()));
        event
    }
}

impl Decoded {
    pub fn of(&self, tx: &Tx, kind: &str) -> Vec<&Event> {
        let signature = tx.signature.to_string();
        self.all(kind).filter(|event| event.text("signature") == signature).collect()
    }

    pub fn all(&self, kind: &str) -> impl Iterator<Item = &Event> {
        self.events.iter().filter(move |event| event.text("kind") == kind)
    }

    pub fn undecoded(&self) -> Vec<&str> {
        self.report.lines().filter(|line| line.starts_with("undecoded:")).collect()
    }
}

/// The error is what it printed.
pub fn run(arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<Decoded, String> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_slotweir"));
    let output = command.arg("decode").args(arguments).output().unwrap();
    let [stdout, report] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    if !output.status.success() {
        return Err(report);
    }
    let events = stdout.lines().map(|line| Event(serde_json::from_str(line).unwrap())).collect();
    Ok(Decoded { stdout, events, report })
}

pub fn decode_documents(documents: &[Value], options: &[&str]) -> Result<Decoded, String> {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("transactions.jsonl");
    fs::write(&file, documents.iter().map(|document| format!("{document}\n")).collect::<String>())
        .unwrap();
    run(options.iter().copied().chain(file.to_str()))
}

pub fn decode<'a>(transactions: impl IntoIterator<Item = &'a Tx>, options: &[&str]) -> Decoded {
    let documents: Vec<_> = transactions.into_iter().map(Tx::to_json).collect();
    decode_documents(&documents, options).unwrap()
}

/// The events of the corpus's blocks and transactions, as the files hold them.
pub fn mainnet_events() -> Option<&'static Decoded> {
    static DECODED: OnceLock<Decoded> = OnceLock::new();
    let folders = [corpus("blocks")?, corpus("tx")?];
    Some(DECODED.get_or_init(|| run(folders).unwrap()))
}
