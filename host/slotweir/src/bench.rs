//! `slotweir bench`: real bytes in, JSON events out, by stage.

use std::{
    hint::black_box,
    num::NonZeroUsize,
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{bail, ensure};
use serde::de::IgnoredAny;
use slotweir_chain::{AccountUpdate, Call, Key, Notice, Outcome, Parts, Transaction, Visitor};
use slotweir_events::{Encoder, Format};
use slotweir_runtime::Decoder;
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
    /// Print the figures as one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    plugins: PluginArguments,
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
    let decoder = Decoder::new(&set, Arc::default());
    let mut worker =
        Worker { readers: Readers::default(), decoder, encoder: Encoder::new(Format::Json) };
    let mut events = 0;
    for chunk in &chunks {
        let (items, errors) = worker.items(chunk);
        if let Some(error) = errors.first() {
            bail!("{error}");
        }
        events += worker.encode(&items, chunk.wire).len();
    }
    let counts = worker.decoder.counts;
    ensure!(counts.transactions > 0, "there are no transactions to time");

    let rounds: Vec<_> = (0..arguments.rounds.get()).map(|_| round(&mut worker, &chunks)).collect();
    let [read, decoded, whole, skip] = std::array::from_fn(|stage| {
        let mut times: Vec<_> = rounds.iter().map(|round| round[stage]).collect();
        times.sort_unstable();
        times[times.len() / 2].as_secs_f64() * 1e6 / counts.transactions as f64
    });
    if arguments.json {
        let figures = serde_json::json!({
            "transactions": counts.transactions, "events": events, "plugins": set.plugins().len(),
            "read": read, "plugins_micros": decoded - read, "encode": whole - decoded, "total": whole,
        });
        println!("{figures}");
        return Ok(());
    }
    let megabytes = chunks.iter().map(|chunk| chunk.bytes.len()).sum::<usize>() as f64 / 1e6;
    println!(
        "{megabytes:.1} MB, {} transactions, {} to {} plugins, {events} events",
        counts.transactions,
        counts.routed,
        set.plugins().len()
    );
    println!("{:26}µs a transaction", "");
    for (stage, time) in [
        ("read and route", read),
        ("plugins", decoded - read),
        ("write JSON", whole - decoded),
        ("total", whole),
    ] {
        println!("{stage:26}{time:8.2}");
    }
    if chunks.iter().all(|chunk| chunk.wire == Wire::Json) {
        println!(
            "{:26}{skip:8.2}\n{:26}{:8.2}",
            "serde_json, only skipping",
            "total over that",
            whole / skip
        );
    }
    Ok(())
}

/// Each stage includes those before it and has a pass of its own, so none finds the bytes in a
/// cache that another warmed.
fn round(worker: &mut Worker, chunks: &[Chunk]) -> [Duration; 4] {
    let stages: [fn(&mut Worker, &Chunk); 4] = [
        |worker, chunk| worker.readers.read(chunk, &mut ReadOnly(&mut worker.decoder), |_, _| {}),
        |worker, chunk| drop(black_box(worker.items(chunk))),
        |worker, chunk| {
            let items = worker.items(chunk).0;
            black_box(worker.encode(&items, chunk.wire));
        },
        |_, chunk| {
            let documents =
                serde_json::Deserializer::from_slice(&chunk.bytes).into_iter::<IgnoredAny>();
            black_box(documents.count());
        },
    ];
    stages.map(|stage| {
        let started = Instant::now();
        chunks.iter().for_each(|chunk| stage(worker, chunk));
        started.elapsed()
    })
}
