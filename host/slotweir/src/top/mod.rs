//! `slotweir top`: a running daemon, live in the terminal.

mod tables;
mod view;

use std::{
    io::{self, IsTerminal},
    time::Duration,
};

use anyhow::ensure;
use ratatui::{
    DefaultTerminal,
    crossterm::event::{self, Event, KeyCode, KeyEvent, KeyModifiers},
};
use reqwest::Method;
use slotweir_pipeline::Sample;

use crate::{
    control::{Daemon, SamplesFrom},
    monitor::{MAX_SAMPLES, Report},
    signals::termination,
};

const REFRESH: Duration = Duration::from_millis(500);
/// Rates are taken over this many samples.
const RECENT_SAMPLES: usize = 6;
/// Keys are not read while an answer is awaited.
const PATIENCE: Duration = Duration::from_secs(2);

struct Picture {
    report: Report,
    samples: Vec<Sample>,
    /// Why the report is an old one.
    outage: Option<String>,
}

pub async fn run(daemon: Daemon) -> anyhow::Result<()> {
    ensure!(io::stdout().is_terminal(), "top needs a terminal; `slotweir status` does not");
    let picture =
        Picture { report: daemon.get("status").await?, samples: Vec::new(), outage: None };
    let (termination, mut terminal) = (termination()?, ratatui::try_init()?);
    let outcome = tokio::select! {
        outcome = show(&daemon, picture, &mut terminal) => outcome,
        () = termination => Ok(()),
    };
    ratatui::restore();
    Ok(outcome?)
}

async fn show(
    daemon: &Daemon,
    mut picture: Picture,
    terminal: &mut DefaultTerminal,
) -> io::Result<()> {
    loop {
        let refreshed = tokio::time::timeout(PATIENCE, picture.refresh(daemon)).await;
        picture.outage = match refreshed {
            Ok(outcome) => outcome.err().map(|error| error.root_cause().to_string()),
            Err(_) => Some("it is slow to reply".to_owned()),
        };
        terminal.draw(|frame| view::draw(frame, &picture))?;
        if event::poll(REFRESH)? && matches!(event::read()?, Event::Key(key) if is_quit(key)) {
            return Ok(());
        }
    }
}

fn is_quit(key: KeyEvent) -> bool {
    matches!(key.code, KeyCode::Char('q') | KeyCode::Esc)
        || (key.code, key.modifiers) == (KeyCode::Char('c'), KeyModifiers::CONTROL)
}

impl Picture {
    async fn refresh(&mut self, daemon: &Daemon) -> anyhow::Result<()> {
        let report: Report = daemon.get("status").await?;
        // It may be another daemon by now.
        if self.outage.is_some() || report.status.uptime_seconds < self.report.status.uptime_seconds
        {
            self.samples.clear();
        }
        let from =
            SamplesFrom { from: self.samples.last().map_or(0, |last| last.uptime_seconds + 1) };
        let fresh: Vec<Sample> =
            daemon.call(Method::GET, &["samples"], |call| call.query(&from)).await?;
        self.samples.extend(fresh);
        self.samples.drain(..self.samples.len().saturating_sub(MAX_SAMPLES));
        self.report = report;
        Ok(())
    }

    fn recent(&self) -> &[Sample] {
        &self.samples[self.samples.len().saturating_sub(RECENT_SAMPLES)..]
    }

    /// How fast a count grows, each second.
    fn rate(&self, count: impl Fn(&Sample) -> u64) -> f64 {
        let seconds = Sample::growth(self.recent(), |sample| sample.uptime_seconds);
        Sample::growth(self.recent(), count) as f64 / seconds.max(1) as f64
    }
}
