//! Times each side from wire bytes to decoded events. `run` builds this and pins it to one core.

mod carbon;
mod chart;
mod floor;
mod input;
mod slotweir;
mod sol_parser;

use std::{
    env, fs,
    num::NonZeroUsize,
    path::Path,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Context, bail, ensure};

use crate::input::Input;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// In each round a side reads the input once to warm up, and then gives the median of this many.
const PASSES: usize = 15;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Side {
    Slotweir,
    SolParser,
    Carbon,
    Floor,
}

/// One reading of a whole input.
struct Pass {
    time: Duration,
    events: usize,
}

/// What a side gave in one round.
struct Sample {
    micros: f64,
    events: usize,
}

/// What a side gave over all rounds, in µs a transaction.
struct Figure {
    side: Side,
    median: f64,
    fastest: f64,
    slowest: f64,
    /// The median of each round's time over Slotweir's in that round.
    ratio: f64,
    events: usize,
}

impl Side {
    const ALL: [Self; 4] = [Self::Slotweir, Self::SolParser, Self::Carbon, Self::Floor];

    fn name(self) -> &'static str {
        match self {
            Self::Slotweir => "Slotweir",
            Self::SolParser => "sol-parser-sdk 0.11",
            Self::Carbon => "Carbon 2",
            Self::Floor => "Floor",
        }
    }

    fn counts(self) -> &'static str {
        match self {
            Self::Slotweir => "events of all kinds, written as JSON",
            Self::SolParser => "swaps, as structs",
            Self::Carbon => "instructions of all kinds, as structs",
            Self::Floor => "(steps over every field, and decodes nothing)",
        }
    }

    fn sample(self, input: &Arc<Input>, binary: &Path) -> anyhow::Result<Sample> {
        let pass = match self {
            Self::Slotweir => return slotweir::sample(binary, input, PASSES),
            Self::SolParser => sol_parser::pass,
            Self::Carbon => carbon::pass,
            Self::Floor => floor::pass,
        };
        let events = pass(input)?.events;
        let times = (0..PASSES).map(|_| Ok(pass(input)?.time.as_secs_f64()));
        let seconds = median(times.collect::<anyhow::Result<_>>()?);
        Ok(Sample { micros: seconds * 1e6 / input.transactions as f64, events })
    }
}

impl Pass {
    fn of(count_events: impl FnOnce() -> anyhow::Result<usize>) -> anyhow::Result<Self> {
        let started = Instant::now();
        let events = count_events()?;
        Ok(Self { time: started.elapsed(), events })
    }
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// The sides take turns, and the first changes each round, so that drift falls on all alike.
fn measure(input: &Arc<Input>, binary: &Path, rounds: usize) -> anyhow::Result<Vec<Figure>> {
    let mut samples = Side::ALL.map(|_| Vec::new());
    for round in 0..rounds {
        for turn in 0..Side::ALL.len() {
            let at = (round + turn) % Side::ALL.len();
            let side = Side::ALL[at];
            samples[at].push(side.sample(input, binary).context(side.name())?);
        }
    }
    let figures = Side::ALL.into_iter().zip(&samples).map(|(side, own)| {
        let events = own[0].events;
        ensure!(side == Side::Floor || events > 0, "{} decoded nothing", side.name());
        ensure!(own.iter().all(|sample| sample.events == events), "{} varies", side.name());
        let times = || own.iter().map(|sample| sample.micros);
        Ok(Figure {
            side,
            median: median(times().collect()),
            fastest: times().fold(f64::INFINITY, f64::min),
            slowest: times().fold(0.0, f64::max),
            ratio: median(times().zip(&samples[0]).map(|(own, ours)| own / ours.micros).collect()),
            events,
        })
    });
    figures.collect()
}

fn print(input: &Input, figures: &[Figure]) {
    println!("\n{input}");
    println!("{:20}{:>18}{:>18}{:>14}  events", "", "µs a transaction", "range", "over Slotweir");
    for Figure { side, median, fastest, slowest, ratio, events } in figures {
        let (name, range) = (side.name(), format!("{fastest:.2} to {slowest:.2}"));
        let events = if *side == Side::Floor { String::new() } else { format!("{events} ") };
        println!("{name:20}{median:18.2}{range:>18}{ratio:14.2}  {events}{}", side.counts());
    }
}

fn main() -> anyhow::Result<()> {
    let arguments: Vec<_> = env::args().skip(1).collect();
    let [binary, corpus, chart, rounds] = &arguments[..] else {
        bail!("usage: slotweir-peers SLOTWEIR_BIN CORPUS CHART.svg ROUNDS");
    };
    let rounds: NonZeroUsize = rounds.parse().context("ROUNDS is a number above 0")?;
    let corpus = Path::new(corpus);
    let inputs = [
        Input::updates(corpus.join("protobuf/dex-updates.bin"))?,
        Input::blocks(&corpus.join("blocks"), &[361_774_429, 332_254_855])?,
    ];
    sol_parser_sdk::warmup_parser();
    let mut panels = Vec::new();
    for input in inputs.map(Arc::new) {
        let figures = measure(&input, Path::new(binary), rounds.get())?;
        print(&input, &figures);
        panels.push((input.to_string(), figures));
    }
    fs::write(chart, chart::draw(&panels)).with_context(|| format!("cannot write {chart}"))
}
