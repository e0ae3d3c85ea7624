//! The released binary times itself: all bundled plugins in their sandbox, and JSON written.

use std::{path::Path, process::Command};

use anyhow::{Context, ensure};
use serde::Deserialize;

use crate::{Sample, input::Input};

#[derive(Deserialize)]
struct Report {
    transactions: usize,
    events: usize,
    total: f64,
}

pub fn sample(binary: &Path, input: &Input, passes: usize) -> anyhow::Result<Sample> {
    let output = Command::new(binary)
        .args(["bench", "--json", "--rounds", &passes.to_string()])
        .args(&input.files)
        .output()
        .with_context(|| format!("cannot run {}", binary.display()))?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let Report { transactions, events, total } = serde_json::from_slice(&output.stdout)?;
    ensure!(transactions == input.transactions, "it read {transactions} transactions of {input}");
    Ok(Sample { micros: total, events })
}
