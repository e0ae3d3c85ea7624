//! `slotweir bench`: real bytes in, JSON events out, by stage.

use std::{
    hint::black_box,
    num::NonZeroUsize,
    path::PathBuf,
    sync::{Arc, Barrier},
    thread,
    time::{Duration, Instant},
};

use anyhow::{bail, ensure};
use serde::{Serialize, de::IgnoredAny};
use slotweir_chain::{AccountUpdate, Call, Key, Notice, Outcome, Parts, Transaction, Visitor};
use slotweir_events::{Encoder, Format};
use slotweir_runtime::{Counts, Decoder, PluginSet};
use slotweir_sources::Wire;

use crate::{
    decode::{
        chunks::{self, Chunk},
        files,
        worker::{Readers, Worker},
    },
    plugin_file::PluginArguments,
};

#[derive(clap::Args)]
pub struct Arguments {
    /// Anything that `decode` reads. It is held in memory
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// How often to run each stage. The median is shown
    #[arg(long, value_name = "N", default_value = "51")]
    rounds: NonZeroUsize,
    /// Threads that each do the whole job at once, on one set of plugins. The slowest is shown
    #[arg(long, value_name = "N", default_value = "1")]
    workers: NonZeroUsize,
    /// Print the figures as one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    plugins: PluginArguments,
}

/// Times are in µs a transaction.
#[derive(Serialize)]
struct Figures {
    transactions: u64,
    routed: u64,
    events: usize,
    plugins: usize,
    read: f64,
    plugins_micros: f64,
    encode: f64,
    total: f64,
    #[serde(skip)]
    skip: f64,
}

/// Makes the decoder's choices, and then calls no plugin.
struct ReadOnly<'a>(&'a mut Decoder);

impl Visitor for ReadOnly<'_> {
    fn admits(&mut self, outcome: Outcome) -> bool {
        self.0.admits(outcome)
    }

    fn select(&mut self, keys: &[Key]) -> Option<Parts> {
        self.0.select(keys)
    }

    fn narrow(&mut self, calls: &[Call], selected: Parts) -> Option<Parts> {
        self.0.narrow(calls, selected)
    }

    fn transaction(&mut self, transaction: Transaction<'_>) {
        black_box(transaction);
    }

    fn account(&mut self, _: AccountUpdate<'_>) {}

    fn notice(&mut self, _: Notice) {}
}

pub fn run(arguments: Arguments) -> anyhow::Result<()> {
    let mut chunks = Vec::new();
    for input in files::inputs(&arguments.files)? {
        let keep = |chunk| {
            chunks.push(chunk);
            true
        };
        chunks::read(&input, keep).map_err(|error| error.context(input.to_string()))?;
    }
    let set = arguments.plugins.load()?;
    let start = Barrier::new(arguments.workers.get());
    let figures = thread::scope(|scope| {
        let work = || measure(&set, &chunks, arguments.rounds, &start);
        let threads = Vec::from_iter((0..arguments.workers.get()).map(|_| scope.spawn(work)));
        let joined =
            threads.into_iter().map(|thread| thread.join().expect("a panic ends the process"));
        joined.collect::<anyhow::Result<Vec<_>>>()
    })?;
    let slowest = figures.into_iter().max_by(|a, b| a.total.total_cmp(&b.total));
    let figures = slowest.expect("there is a worker");
    if arguments.json {
        println!("{}", serde_json::to_string(&figures)?);
    } else {
        print(&figures, &chunks);
    }
    Ok(())
}

fn measure(
    set: &Arc<PluginSet>,
    chunks: &[Chunk],
    rounds: NonZeroUsize,
    start: &Barrier,
) -> anyhow::Result<Figures> {
    let decoder = Decoder::new(set, Arc::default());
    let mut worker =
        Worker { readers: Readers::default(), decoder, encoder: Encoder::new(Format::Json) };
    let mut events = 0;
    for chunk in chunks {
        let (items, errors) = worker.items(chunk);
        if let Some(error) = errors.first() {
            bail!("{error}");
        }
        events += worker.encode(&items, chunk.wire).len();
    }
    let Counts { transactions, routed, .. } = worker.decoder.counts;
    ensure!(transactions > 0, "there are no transactions to time");

    let timed = (0..rounds.get()).map(|_| round(&mut worker, chunks, start));
    let rounds = Vec::from_iter(timed);
    let [read, decoded, encode, total, skip] = std::array::from_fn(|stage| {
        let mut times = Vec::from_iter(rounds.iter().map(|round| round[stage]));
        times.sort_unstable();
        times[times.len() / 2].as_secs_f64() * 1e6 / transactions as f64
    });
    let (plugins, plugins_micros) = (set.plugins().len(), (decoded - read).max(0.0));
    Ok(Figures { transactions, routed, events, plugins, read, plugins_micros, encode, total, skip })
}

/// Reading alone, reading with plugins, encoding, those two together, and the floor. Each pass
/// begins on all threads at once, and none finds the bytes in a cache that another warmed.
fn round(worker: &mut Worker, chunks: &[Chunk], start: &Barrier) -> [Duration; 5] {
    let pass = |work: &mut dyn FnMut(&Chunk)| {
        start.wait();
        let started = Instant::now();
        chunks.iter().for_each(work);
        started.elapsed()
    };
    let read = pass(&mut |chunk| {
        worker.readers.read(chunk, &mut ReadOnly(&mut worker.decoder), |_, _| {});
    });
    let mut decoded = Duration::ZERO;
    let total = pass(&mut |chunk| {
        let started = Instant::now();
        let items = worker.items(chunk).0;
        decoded += started.elapsed();
        black_box(worker.encode(&items, chunk.wire));
    });
    let skip = pass(&mut |chunk| {
        let documents = serde_json::Deserializer::from_slice(&chunk.bytes);
        black_box(documents.into_iter::<IgnoredAny>().count());
    });
    [read, decoded, total - decoded, total, skip]
}

fn print(figures: &Figures, chunks: &[Chunk]) {
    let Figures { transactions, routed, events, plugins, total, skip, .. } = *figures;
    let megabytes = chunks.iter().map(|chunk| chunk.bytes.len()).sum::<usize>() as f64 / 1e6;
    println!(
        "{megabytes:.1} MB, {transactions} transactions, {routed} to {plugins} plugins, {events} events"
    );
    println!("{:26}µs a transaction", "");
    let mut lines = vec![
        ("read and route", figures.read),
        ("plugins", figures.plugins_micros),
        ("write JSON", figures.encode),
        ("total", total),
    ];
    if chunks.iter().all(|chunk| chunk.wire == Wire::Json) {
        lines.extend([("serde_json, only skipping", skip), ("total over that", total / skip)]);
    }
    for (name, figure) in lines {
        println!("{name:26}{figure:8.2}");
    }
}
