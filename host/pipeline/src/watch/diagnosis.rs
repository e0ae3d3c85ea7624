//! Says what is wrong, from the status and the samples that led up to it.

use bytesize::ByteSize;
use serde::{Deserialize, Serialize};
use slotweir_chain::Commitment;
use slotweir_events::{GapReason, printable};
use slotweir_sources::SLOT_TIME;

use super::{Sample, Status};

/// A trend is judged on this many samples, which come a second apart.
const TREND: usize = 6;
const MAX_LAG_SLOTS: u64 = 3;
/// Block times are whole seconds, and stray from the clock by a few.
const MAX_BLOCK_AGE: u64 = 10;
/// Finality takes 32 slots.
const MAX_FINALIZED_BLOCK_AGE: u64 = MAX_BLOCK_AGE + 15;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    SourceDown,
    SlowProvider,
    DecodeBackpressure,
    SinkBackpressure,
    SinkDown,
    Drops,
    OpenGap,
    FailingPlugin,
    StaleDecoder,
    StalledReplay,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Finding {
    pub cause: Cause,
    /// Safe for a terminal.
    pub sentence: String,
}

struct Doctor<'a> {
    status: &'a Status,
    samples: &'a [Sample],
    /// Empty until there are enough samples.
    trend: &'a [Sample],
    findings: Vec<Finding>,
}

/// Causes come before their effects. `samples` are oldest first.
pub fn diagnose(status: &Status, samples: &[Sample]) -> Vec<Finding> {
    let trend = samples.last_chunk::<TREND>().map_or(&[][..], |trend| trend);
    let mut doctor = Doctor { status, samples, trend, findings: Vec::new() };
    doctor.sources();
    doctor.sinks();
    // Our own queue makes blocks late too, and is no fault of the provider's.
    if !doctor.intake() {
        doctor.provider();
    }
    doctor.plugins();
    doctor.replay();
    doctor.gaps();
    doctor.findings
}

impl Doctor<'_> {
    fn find(&mut self, cause: Cause, sentence: String) {
        self.findings.push(Finding { cause, sentence: printable(&sentence) });
    }

    fn throughout(&self, holds: impl Fn(&Sample) -> bool) -> bool {
        !self.trend.is_empty() && self.trend.iter().all(holds)
    }

    /// At the start of the trend, and at its end.
    fn ends(&self, measure: impl Fn(&Sample) -> u64) -> [u64; 2] {
        [self.trend.first(), self.trend.last()].map(|sample| sample.map_or(0, &measure))
    }

    fn period(samples: &[Sample]) -> u64 {
        Sample::growth(samples, |sample| sample.uptime_seconds)
    }

    fn sources(&mut self) {
        for (at, source) in self.status.sources.iter().enumerate() {
            let (url, lag) = (&source.status.url, source.lag_slots);
            if !source.status.connected {
                let why = source.status.last_error.as_deref().unwrap_or("it has not answered yet");
                self.find(Cause::SourceDown, format!("The source {url} is not connected: {why}."));
            } else if self.throughout(|sample| sample.source_lags[at] > MAX_LAG_SLOTS) {
                let sentence =
                    format!("The provider {url} is slow: it stays {lag} slots behind the tip.");
                self.find(Cause::SlowProvider, sentence);
            }
        }
    }

    fn sinks(&mut self) {
        for (at, sink) in self.status.sinks.iter().enumerate() {
            let (name, lag, backlog) =
                (&sink.status.name, sink.lag_slots, ByteSize(sink.backlog_bytes()));
            let allowed = MAX_LAG_SLOTS + sink.flush_millis.div_ceil(SLOT_TIME.as_millis() as u64);
            // A server may take the connection, and then refuse each write.
            let is_stuck = !sink.status.connected || sink.backlog_bytes() > 0;
            if let Some(why) = sink.status.last_error.as_ref().filter(|_| is_stuck) {
                self.find(
                    Cause::SinkDown,
                    format!("The sink {name} is down, and {backlog} waits for it: {why}."),
                );
            } else if self.throughout(|sample| {
                sample.sinks[at].lag_slots > allowed && sample.sinks[at].backlog_bytes > 0
            }) {
                let [before, after] = self.ends(|sample| sample.sinks[at].backlog_bytes);
                let course = if after < before {
                    "shrinking"
                } else if after > before {
                    "growing"
                } else {
                    "standing"
                };
                let sentence = format!(
                    "Backpressure at the sink {name}: it is {lag} slots behind, and its backlog of {backlog} is {course}."
                );
                self.find(Cause::SinkBackpressure, sentence);
            }
            if let Some(why) = &sink.status.spool_error {
                self.find(
                    Cause::SinkDown,
                    format!("The spool of the sink {name} cannot be written: {why}."),
                );
            }
            let dropped = Sample::growth(self.samples, |sample| sample.sinks[at].dropped);
            if dropped > 0 {
                let seconds = Self::period(self.samples);
                self.find(
                    Cause::Drops,
                    format!("The sink {name} has dropped {dropped} events in {seconds} s."),
                );
            }
        }
    }

    /// Whether frames are held up here.
    fn intake(&mut self) -> bool {
        let Status { intake_bytes, intake_capacity, is_paused, .. } = *self.status;
        let waiting = format!("{} of {}", ByteSize(intake_bytes), ByteSize(intake_capacity));
        if is_paused {
            let sentence = format!(
                "Backpressure from a full sink has paused decoding, with {waiting} waiting."
            );
            self.find(Cause::SinkBackpressure, sentence);
            return true;
        }
        let [before, after] = self.ends(|sample| sample.intake_bytes);
        let is_deep = self.throughout(|sample| sample.intake_bytes > intake_capacity / 10);
        if is_deep && (after > before || after > intake_capacity / 2) {
            let busy = |name: &&String| {
                Sample::growth(self.trend, |sample| sample.plugin(name).busy_micros)
            };
            let names = self.status.plugins.iter().map(|plugin| &plugin.manifest.name);
            let busiest =
                names.max_by_key(busy).map(|name| format!("; the busiest plugin is {name}"));
            let sentence = format!(
                "Backpressure at decoding: {waiting} waits for the workers{}.",
                busiest.unwrap_or_default()
            );
            self.find(Cause::DecodeBackpressure, sentence);
        }
        is_deep
    }

    fn provider(&mut self) {
        let status = self.status;
        if !status.sources.iter().any(|source| source.status.connected) {
            return;
        }
        let is_final = status.commitment == Commitment::Finalized;
        let allowed = if is_final { MAX_FINALIZED_BLOCK_AGE } else { MAX_BLOCK_AGE };
        if self.throughout(|sample| sample.tip == status.tip) {
            let is_still = |sample: &&Sample| sample.tip == status.tip;
            let still = self.samples.iter().rev().take_while(is_still).count();
            let seconds = Self::period(&self.samples[self.samples.len() - still..]);
            let sentence = format!(
                "The provider is silent: it is connected, but has sent no new slot for {seconds} s."
            );
            self.find(Cause::SlowProvider, sentence);
        } else if self.throughout(|sample| sample.block_age_seconds > Some(allowed)) {
            let age = status.block_age_seconds.unwrap_or_default();
            let sentence = format!(
                "The provider is slow: blocks arrive {age} s old, and nothing queues here."
            );
            self.find(Cause::SlowProvider, sentence);
        }
    }

    fn plugins(&mut self) {
        let seconds = Self::period(self.samples);
        for plugin in &self.status.plugins {
            let name = &plugin.manifest.name;
            let failures = Sample::growth(self.samples, |sample| sample.plugin(name).failures);
            if let Some(why) = &plugin.set_aside {
                self.find(
                    Cause::FailingPlugin,
                    format!("The plugin {name} is set aside, so its events are missing: {why}."),
                );
            } else if failures > 0 {
                self.find(
                    Cause::FailingPlugin,
                    format!("The plugin {name} has failed {failures} times in {seconds} s."),
                );
            }
            let calls = Sample::growth(self.samples, |sample| sample.plugin(name).undecoded_calls);
            if calls > 0 {
                let sentence = format!(
                    "The decoder {name} is stale: it did not understand {calls} calls in {seconds} s. Load a mended one, and replay."
                );
                self.find(Cause::StaleDecoder, sentence);
            }
        }
    }

    fn replay(&mut self) {
        let left = self.status.slots_to_replay;
        if left > 0 && self.throughout(|sample| sample.slots_to_replay == left) {
            let why = self.status.last_error.as_deref().unwrap_or("no block has come");
            let sentence = format!("A replay stands still, with {left} slots to go: {why}.");
            self.find(Cause::StalledReplay, sentence);
        }
    }

    fn gaps(&mut self) {
        let gaps = &self.status.gaps;
        let Some(gap) = gaps.iter().min_by_key(|gap| gap.from_slot) else { return };
        let remedy = match gap.reason {
            GapReason::Missing if gap.scope == "all" => "Repair needs RPC that has them",
            GapReason::Sink => "They are sent again once the sink has room",
            GapReason::Plugin => "`slotweir plugin replay` closes it",
            GapReason::Missing | GapReason::Shed => "Nothing closes it; see `slotweir dismiss`",
        };
        let others =
            if gaps.len() > 1 { format!(", the first of {}", gaps.len()) } else { String::new() };
        self.find(Cause::OpenGap, format!("A gap is open at {gap}{others}. {remedy}."));
    }
}
