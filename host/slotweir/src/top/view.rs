//! The screen: the diagnosis first, then trends, then each stage.

use bytesize::ByteSize;
use humantime_serde::re::humantime::format_duration;
use ratatui::{
    Frame,
    layout::{Constraint, Layout, Rect},
    style::{Color, Stylize},
    text::Line,
    widgets::{Block, BorderType, Paragraph, RenderDirection, Sparkline, Wrap},
};
use slotweir_events::printable;
use slotweir_pipeline::Sample;

use super::{Picture, tables};
use crate::{monitor::Report, status::slot};

struct Trend {
    title: String,
    color: Color,
    /// Oldest first.
    values: Vec<u64>,
    /// The least that the top of the chart stands for, so that noise looks small.
    scale: u64,
}

pub fn draw(frame: &mut Frame, picture: &Picture) {
    let (area, status) = (frame.area(), &picture.report.status);
    let findings = findings(picture);
    // Breaking at words wastes the end of a line.
    let room = usize::from(area.width).saturating_sub(8).max(1);
    let lines: usize = findings.iter().map(|line| line.width().div_ceil(room)).sum();
    let table = |rows: usize| Constraint::Length(if rows == 0 { 0 } else { rows as u16 + 1 });
    let [heading, diagnosis, trends, sources, sinks, plugins] = Layout::vertical([
        Constraint::Length(1),
        Constraint::Length(lines.min(usize::from(area.height / 4)) as u16),
        Constraint::Length((area.height / 5 * 2).clamp(6, 24)),
        table(status.sources.len()),
        table(status.sinks.len()),
        Constraint::Fill(1),
    ])
    .areas(area);

    let summary = format!(
        " slotweir  {}  tip {}  complete {}  gaps {}  up {}",
        status.commitment,
        slot(status.tip),
        slot(status.complete_through),
        status.gaps.len(),
        format_duration(std::time::Duration::from_secs(status.uptime_seconds))
    );
    frame.render_widget(Line::from(summary).bold().reversed(), heading);
    frame.render_widget(Paragraph::new(findings).wrap(Wrap { trim: true }), diagnosis);
    let rows = Layout::vertical([Constraint::Fill(1); 2]).split(trends);
    let cells =
        rows.iter().flat_map(|row| Layout::horizontal([Constraint::Fill(1); 3]).areas::<3>(*row));
    cells.zip(self::trends(picture)).for_each(|(cell, trend)| trend.draw(frame, cell));
    frame.render_widget(tables::sources(picture), sources);
    frame.render_widget(tables::sinks(picture), sinks);
    frame.render_widget(tables::plugins(picture), plugins);
}

fn findings(Picture { report, outage, .. }: &Picture) -> Vec<Line<'_>> {
    if let Some(cause) = outage {
        return vec![
            Line::from(format!("The daemon does not answer: {}.", printable(cause))).red().bold(),
        ];
    }
    if report.diagnosis.is_empty() {
        return vec![Line::from(Report::ALL_IS_WELL).green()];
    }
    report.diagnosis.iter().map(|finding| Line::from(&*finding.sentence).yellow().bold()).collect()
}

fn trends(picture: &Picture) -> [Trend; 6] {
    type Measure<'a> = &'a dyn Fn(&Sample) -> u64;
    let samples = &picture.samples;
    let level = |name, color, scale, measure: Measure, show: fn(u64) -> String| {
        let values = Vec::from_iter(samples.iter().map(measure));
        let title = format!("{name} {}", show(values.last().copied().unwrap_or(0)));
        Trend { title, color, values, scale }
    };
    let rate = |name, count: Measure| Trend {
        title: format!("{name} {:.0}/s", picture.rate(count)),
        color: Color::Green,
        values: samples.windows(2).map(|pair| Sample::growth(pair, count)).collect(),
        scale: 1,
    };
    let size = |bytes| ByteSize(bytes).to_string();
    let events = |sample: &Sample| sample.plugins.values().map(|plugin| plugin.events).sum();
    let age = |sample: &Sample| sample.block_age_seconds.unwrap_or(0);
    let lag = |sample: &Sample| sample.sinks.iter().map(|sink| sink.lag_slots).max().unwrap_or(0);
    let backlog = |sample: &Sample| sample.sinks.iter().map(|sink| sink.backlog_bytes).sum();
    let show_age: fn(u64) -> String = match picture.report.status.block_age_seconds {
        Some(_) => |seconds| format!("{seconds} s"),
        None => |_| "unknown".to_owned(),
    };
    let capacity = picture.report.status.intake_capacity;
    [
        rate("transactions", &|sample| sample.transactions),
        level("block age", Color::Cyan, 10, &age, show_age),
        level("intake", Color::Cyan, capacity, &|sample| sample.intake_bytes, size),
        rate("events", &events),
        level("sink lag", Color::Magenta, 10, &lag, |slots| format!("{slots} slots")),
        level("sink backlog", Color::Magenta, 1 << 20, &backlog, size),
    ]
}

impl Trend {
    fn draw(self, frame: &mut Frame, area: Rect) {
        let title = Line::from(format!(" {} ", self.title)).fg(Color::Reset);
        let block = Block::bordered()
            .border_type(BorderType::Rounded)
            .border_style(Color::DarkGray)
            .title(title);
        let shown =
            Vec::from_iter(self.values.into_iter().rev().take(block.inner(area).width.into()));
        let top = shown.iter().copied().fold(self.scale, u64::max);
        let chart = Sparkline::default().block(block).direction(RenderDirection::RightToLeft);
        frame.render_widget(chart.data(shown).max(top + top / 4).style(self.color), area);
    }
}
