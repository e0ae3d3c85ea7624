//! A status in Prometheus's terms. Labels come from the config and the running plugins, never from
//! the chain.

use std::fmt;

use prometheus_client::{
    collector::Collector,
    encoding::{DescriptorEncoder, NoLabelSet, prometheus_text},
    metrics::MetricType::{self, Counter, Gauge, Histogram},
    registry::Registry,
};
use slotweir_events::GapReason;
use slotweir_pipeline::{SinkReport, SourceReport, Status};
use slotweir_runtime::PluginReport;

/// Its type, name, help and value. The library ends a counter's name with `_total`.
type Metric<T> = (MetricType, &'static str, &'static str, fn(&T) -> f64);
type Labels = Vec<(&'static str, String)>;

/// A value that is not known is NaN, and is left out.
#[rustfmt::skip]
const DAEMON: &[Metric<Status>] = &[
    (Gauge, "uptime_seconds", "Time since the start", |s| s.uptime_seconds as f64),
    (Gauge, "tip_slot", "The highest slot known to be confirmed", |s| known(s.tip)),
    (Gauge, "complete_through_slot", "The last slot before the first gap", |s| known(s.complete_through)),
    (Gauge, "block_age_seconds", "How old the newest block was once complete", |s| known(s.block_age_seconds)),
    (Gauge, "intake_bytes", "Frames that wait to be decoded", |s| s.intake_bytes as f64),
    (Gauge, "intake_capacity_bytes", "Room for such frames", |s| s.intake_capacity as f64),
    (Gauge, "intake_paused", "1 while a full sink pauses decoding", |s| s.is_paused.into()),
    (Gauge, "replay_slots", "Slots that wait to be replayed", |s| s.slots_to_replay as f64),
    (Counter, "transactions", "Transactions read", |s| s.transactions.transactions as f64),
    (Counter, "routed_transactions", "Transactions given to a plugin", |s| s.transactions.routed as f64),
    (Counter, "broken_frames", "Frames that could not be read", |s| s.broken_frames as f64),
];

#[rustfmt::skip]
const SOURCE: &[Metric<SourceReport>] = &[
    (Gauge, "source_connected", "1 while it is connected", |s| s.status.connected.into()),
    (Gauge, "source_lag_slots", "How far it is behind the tip", |s| s.lag_slots as f64),
    (Counter, "source_reconnects", "Attempts that followed a failure", |s| s.status.reconnects as f64),
    (Counter, "source_received_bytes", "Bytes of frames", |s| s.status.bytes as f64),
    (Counter, "source_first_arrivals", "Transactions with events that it sent first", |s| s.first_arrivals as f64),
];

#[rustfmt::skip]
const SINK: &[Metric<SinkReport>] = &[
    (Gauge, "sink_connected", "1 while it is connected", |s| s.status.connected.into()),
    (Gauge, "sink_lag_slots", "From its highest acknowledged slot to the tip", |s| s.lag_slots as f64),
    (Gauge, "sink_flush_seconds", "How long it gathers events by design", |s| s.flush_millis as f64 / 1e3),
    (Gauge, "sink_queue_bytes", "Events that wait in memory", |s| s.status.queued_bytes as f64),
    (Gauge, "sink_queue_capacity_bytes", "Room in memory", |s| s.queue_capacity as f64),
    (Gauge, "sink_spool_bytes", "Events that wait on disk", |s| s.status.spooled_bytes as f64),
    (Gauge, "sink_spool_capacity_bytes", "Room on disk", |s| s.spool_capacity as f64),
    (Counter, "sink_events", "Events acknowledged", |s| s.status.events_delivered as f64),
    (Counter, "sink_refused_events", "Events that its server will never take", |s| s.status.events_refused as f64),
];

#[rustfmt::skip]
const PLUGIN: &[Metric<PluginReport>] = &[
    (Gauge, "plugin_set_aside", "1 while it is not being run", |p| p.set_aside.is_some().into()),
    (Counter, "plugin_transactions", "Transactions that it was given", |p| p.transactions as f64),
    (Counter, "plugin_events", "Events that it made", |p| p.events as f64),
    (Counter, "plugin_busy_seconds", "Time in it, summed over workers", |p| p.busy_seconds),
    (Counter, "plugin_traps", "Transactions and account updates that it failed on", |p| p.failures as f64),
    (Counter, "plugin_undecoded_calls", "Calls that it did not understand", |p| p.undecoded_calls as f64),
];

pub fn render(status: Status) -> String {
    let mut registry = Registry::with_prefix("slotweir");
    registry.register_collector(Box::new(Snapshot(status)));
    let mut text = String::new();
    prometheus_text::encode(&mut text, &registry).expect("a string takes any text");
    text
}

#[derive(Debug)]
struct Snapshot(Status);

impl Collector for Snapshot {
    fn encode(&self, mut out: DescriptorEncoder) -> fmt::Result {
        let (status, out) = (&self.0, &mut out);
        let label = |name, value: &str| vec![(name, value.to_owned())];
        // Two sources may differ only in their secrets.
        let sources = status.sources.iter().enumerate().map(|(number, source)| {
            (vec![("source", number.to_string()), ("url", source.status.url.clone())], source)
        });
        let sinks = status.sinks.iter().map(|sink| (label("sink", &sink.status.name), sink));
        let plugins =
            status.plugins.iter().map(|plugin| (label("plugin", &plugin.manifest.name), plugin));
        table(out, DAEMON, [(Labels::new(), status)].into_iter())?;
        table(out, SOURCE, sources)?;
        table(out, SINK, sinks.clone())?;
        table(out, PLUGIN, plugins)?;

        let build = [(label("version", env!("CARGO_PKG_VERSION")), 1.0)];
        family(out, Gauge, "build_info", "The daemon's version", build)?;
        let calls =
            status.rpc_calls.iter().map(|(method, calls)| (label("method", method), *calls as f64));
        family(out, Counter, "rpc_calls", "Requests to RPC, retries included", calls)?;
        let reasons = [GapReason::Missing, GapReason::Shed, GapReason::Plugin, GapReason::Sink];
        let gaps = reasons.map(|reason| {
            let count = status.gaps.iter().filter(|gap| gap.reason == reason).count();
            (label("reason", reason.name()), count as f64)
        });
        family(out, Gauge, "open_gaps", "Ranges of slots that lack events", gaps)?;
        let drops = sinks.clone().flat_map(|(labels, sink)| {
            let lanes = [("low", sink.shed.low), ("high", sink.shed.high)];
            lanes.map(|(lane, events)| {
                ([labels.clone(), label("lane", lane)].concat(), events as f64)
            })
        });
        family(out, Counter, "sink_dropped_events", "Events shed", drops)?;

        let help = "From the receipt of a batch's oldest live event to its acknowledgement";
        let mut metric =
            out.encode_descriptor("sink_ack_latency_seconds", help, None, Histogram)?;
        for (labels, sink) in sinks {
            let latency = &sink.status.latency;
            metric.encode_family(&labels)?.encode_histogram::<NoLabelSet>(
                latency.total_micros as f64 / 1e6,
                latency.batches(),
                &Vec::from_iter(latency.buckets()),
                None,
            )?;
        }
        Ok(())
    }
}

fn known(value: Option<u64>) -> f64 {
    value.map_or(f64::NAN, |value| value as f64)
}

fn table<'a, T: 'a>(
    out: &mut DescriptorEncoder,
    metrics: &[Metric<T>],
    subjects: impl Iterator<Item = (Labels, &'a T)> + Clone,
) -> fmt::Result {
    metrics.iter().try_for_each(|&(kind, name, help, value)| {
        family(
            out,
            kind,
            name,
            help,
            subjects.clone().map(|(labels, subject)| (labels, value(subject))),
        )
    })
}

fn family(
    out: &mut DescriptorEncoder,
    kind: MetricType,
    name: &str,
    help: &str,
    series: impl IntoIterator<Item = (Labels, f64)>,
) -> fmt::Result {
    let mut metric = out.encode_descriptor(name, help, None, kind)?;
    for (labels, value) in series.into_iter().filter(|(_, value)| !value.is_nan()) {
        let mut metric = metric.encode_family(&labels)?;
        match kind {
            Counter => metric.encode_counter::<NoLabelSet, _, f64>(&value, None)?,
            _ => metric.encode_gauge(&value)?,
        }
    }
    Ok(())
}
