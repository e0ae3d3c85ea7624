//! A row for each source, sink and plugin. Those in trouble are red.

use std::{cmp::Reverse, time::Duration};

use bytesize::ByteSize;
use ratatui::{
    layout::Constraint,
    style::{Color, Stylize},
    text::Line,
    widgets::{Row, Table},
};
use slotweir_events::printable;
use slotweir_pipeline::{Sample, SinkSample};

use super::Picture;

const COLUMN_WIDTH: u16 = 10;

type Cells = [String; 6];

pub fn sources(picture: &Picture) -> Table<'static> {
    let sources = &picture.report.status.sources;
    let arrivals: u64 = sources.iter().map(|source| source.first_arrivals).sum();
    let rows = sources.iter().map(|source| {
        let cells = [
            source.status.url.clone(),
            state(source.status.connected),
            source.lag_slots.to_string(),
            format!("{}%", source.first_arrivals * 100 / arrivals.max(1)),
            source.status.reconnects.to_string(),
            ByteSize(source.status.bytes).to_string(),
        ];
        (cells, source.status.connected)
    });
    table(["SOURCE", "STATE", "LAG", "FIRST", "RECONNECTS", "RECEIVED"], rows)
}

pub fn sinks(picture: &Picture) -> Table<'static> {
    let rows = picture.report.status.sinks.iter().enumerate().map(|(at, sink)| {
        let of = |sample: &Sample| sample.sinks.get(at).copied().unwrap_or_default();
        let growth = |count: fn(SinkSample) -> u64| {
            Sample::growth(picture.recent(), |sample| count(of(sample)))
        };
        let mean =
            growth(|sink| sink.latency_micros).checked_div(growth(|sink| sink.timed_batches));
        let cells = [
            sink.status.name.clone(),
            state(sink.status.connected),
            sink.lag_slots.to_string(),
            format!("{:.0}", picture.rate(|sample| of(sample).delivered)),
            mean.map_or("-".to_owned(), |micros| format!("{:.1?}", Duration::from_micros(micros))),
            ByteSize(sink.backlog_bytes()).to_string(),
        ];
        (cells, sink.status.connected)
    });
    table(["SINK", "STATE", "LAG", "EVENTS/S", "LATENCY", "BACKLOG"], rows)
}

/// The troubled come first and then the busy, as a small screen cuts off the rest.
pub fn plugins(picture: &Picture) -> Table<'static> {
    let mut rows = Vec::from_iter(picture.report.status.plugins.iter().map(|plugin| {
        let name = &plugin.manifest.name;
        let cells = [
            name.clone(),
            plugin.set_aside.as_ref().map_or(&*plugin.manifest.version, |_| "SET ASIDE").to_owned(),
            format!("{:.1}%", picture.rate(|sample| sample.plugin(name).busy_micros) / 1e4),
            format!("{:.0}", picture.rate(|sample| sample.plugin(name).events)),
            plugin.undecoded_calls.to_string(),
            plugin.failures.to_string(),
        ];
        let is_well = plugin.set_aside.is_none() && plugin.undecoded_calls + plugin.failures == 0;
        (cells, is_well, plugin.events)
    }));
    rows.sort_by_key(|&(_, is_well, events)| (is_well, Reverse(events)));
    let rows = rows.into_iter().map(|(cells, is_well, _)| (cells, is_well));
    table(["PLUGIN", "VERSION", "CPU", "EVENTS/S", "UNDECODED", "FAILED"], rows)
}

fn state(is_connected: bool) -> String {
    if is_connected { "connected" } else { "DOWN" }.to_owned()
}

fn table(headings: [&str; 6], rows: impl Iterator<Item = (Cells, bool)>) -> Table<'static> {
    let row = |cells: Cells| {
        let lines = cells.map(|cell| Line::from(printable(&cell))).into_iter().enumerate();
        Row::new(lines.map(|(at, line)| if at == 0 { line } else { line.right_aligned() }))
    };
    let rows =
        rows.map(|(cells, is_well)| row(cells).fg(if is_well { Color::Reset } else { Color::Red }));
    let mut widths = [Constraint::Length(COLUMN_WIDTH); 6];
    widths[0] = Constraint::Max(48);
    Table::new(rows, widths).header(row(headings.map(str::to_owned)).bold().cyan())
}
