//! A command's answer, for people or as JSON.

use std::io::{self, Write};

use serde::Serialize;

use crate::control::Daemon;

/// The options of a command that asks a daemon once.
#[derive(clap::Args)]
pub struct Target {
    #[command(flatten)]
    pub daemon: Daemon,
    #[command(flatten)]
    pub output: Output,
}

#[derive(clap::Args)]
pub struct Output {
    /// Print the answer as JSON
    #[arg(long)]
    json: bool,
}

impl Output {
    pub fn show(
        &self,
        answer: &impl Serialize,
        for_people: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> anyhow::Result<()> {
        let out = &mut io::stdout().lock();
        if self.json {
            writeln!(out, "{}", serde_json::to_string(answer)?)?;
        } else {
            for_people(out)?;
        }
        Ok(())
    }
}
