//! `slotweir decode`: saved data to events, in the order of the input.

mod archive;
pub mod chunks;
pub mod files;
pub mod worker;

use std::{
    io::{self, IsTerminal, Write},
    num::NonZeroUsize,
    path::PathBuf,
    sync::{
        Arc,
        mpsc::{Receiver, SyncSender, sync_channel},
    },
    thread,
};

use anyhow::ensure;
pub use files::text_reader;
use slotweir_chain::Slot;
use slotweir_events::{Encoded, Encoder, Format, Kind, Kinds, TABLE_HEADING};
use slotweir_runtime::{Counts, Decoder, PluginSet, Undecoded};

use self::{
    chunks::Chunk,
    files::Input,
    worker::{Readers, Worker},
};
use crate::plugin_file::PluginArguments;

/// More than this would bury the summary.
const MAX_ERRORS_SHOWN: usize = 20;

#[derive(clap::Args)]
pub struct Arguments {
    /// getBlock or getTransaction JSON, .bin captures or .car archives; .gz, .zst, folders and - too
    #[arg(required = true, value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// The slot of a block whose file does not name it
    #[arg(long, value_name = "N")]
    pub slot: Option<Slot>,
    /// Threads that decode [default: one for each core]
    #[arg(long, value_name = "N")]
    workers: Option<NonZeroUsize>,
    /// Only these kinds of event, such as swap,transaction [default: all but transaction]
    #[arg(long, value_name = "KIND", value_delimiter = ',')]
    kinds: Vec<Kind>,
    #[command(flatten)]
    pub plugins: PluginArguments,
}

#[derive(Default)]
struct Output {
    events: Encoded,
    errors: Vec<String>,
    counts: Counts,
}

/// Chunks go to the workers in turn, and their outputs are taken in the same turn.
pub fn run(arguments: Arguments) -> anyhow::Result<()> {
    let inputs = files::inputs(&arguments.files)?;
    let kinds =
        if arguments.kinds.is_empty() { Kinds::DEFAULT } else { Kinds::of(&arguments.kinds) };
    let unfit = kinds.without(Kinds::COMMON);
    ensure!(!unfit.has_any(Kinds::ALL), "only a Kafka sink takes {}", unfit.names());
    let set = arguments.plugins.load()?;
    let format = if io::stdout().is_terminal() { Format::Table } else { Format::Json };
    let workers = arguments.workers.map_or_else(thread::available_parallelism, Ok)?;
    let (mut feeds, mut outputs) = (Vec::new(), Vec::new());
    for _ in 0..workers.get() {
        let ((feed, chunks), (results, output)) = (sync_channel(1), sync_channel(1));
        let decoder = Decoder::new(&set, Arc::default()).with_kinds(kinds);
        let worker = Worker {
            readers: Readers::new(arguments.slot),
            decoder,
            encoder: Encoder::with_kinds(format, kinds),
        };
        thread::Builder::new().spawn(move || work(worker, &chunks, &results))?;
        feeds.push(feed);
        outputs.push(output);
    }
    let feeder = thread::spawn(move || feed(&inputs, &feeds));

    let mut stdout = io::stdout().lock();
    if format == Format::Table {
        stdout.write_all(TABLE_HEADING.as_bytes())?;
    }
    let (mut counts, mut events, mut errors) = (Counts::default(), 0, 0);
    for output in outputs.iter().cycle().map_while(|output| output.recv().ok()) {
        stdout.write_all(output.events.payloads())?;
        counts += output.counts;
        events += output.events.len();
        for error in output.errors {
            errors += 1;
            if errors <= MAX_ERRORS_SHOWN {
                eprintln!("error: {error}");
            }
        }
    }
    stdout.flush()?;
    drop(outputs);
    ensure!(feeder.join().is_ok_and(|has_fed_all| has_fed_all), "a worker stopped early");
    summarise(&set, counts, events)?;
    ensure!(
        errors == 0,
        "{errors} {} could not be read",
        if errors == 1 { "document" } else { "documents" }
    );
    Ok(())
}

fn feed(inputs: &[Input], feeds: &[SyncSender<Result<Chunk, String>>]) -> bool {
    let (mut turns, mut is_heard) = (feeds.iter().cycle(), true);
    let mut send = |work| {
        is_heard = is_heard && turns.next().is_some_and(|feed| feed.send(work).is_ok());
        is_heard
    };
    for input in inputs {
        if let Err(error) = chunks::read(input, |chunk| send(Ok(chunk))) {
            send(Err(format!("{input}: {error:#}")));
        }
    }
    is_heard
}

fn work(
    mut worker: Worker,
    chunks: &Receiver<Result<Chunk, String>>,
    results: &SyncSender<Output>,
) {
    for chunk in chunks {
        let output = match chunk {
            Ok(chunk) => {
                let (items, errors) = worker.items(&chunk);
                let events = worker.encode(&items, chunk.wire);
                Output { events, errors, counts: std::mem::take(&mut worker.decoder.counts) }
            }
            Err(error) => Output { errors: vec![error], ..Output::default() },
        };
        if results.send(output).is_err() {
            return;
        }
    }
}

fn summarise(set: &PluginSet, counts: Counts, events: usize) -> anyhow::Result<()> {
    let Counts { transactions, failed, without_status, routed } = counts;
    eprintln!(
        "{transactions} transactions ({failed} failed, {without_status} without a status), {routed} to plugins, {events} events"
    );
    let reports: Vec<_> = set.plugins().iter().map(|plugin| plugin.report()).collect();
    for report in &reports {
        report
            .undecoded
            .iter()
            .for_each(|entry| eprintln!("{}", undecoded_line(&report.manifest.name, entry)));
    }
    for report in &reports {
        let cause = report.set_aside.as_ref().or(report.last_failure.as_ref());
        ensure!(
            cause.is_none(),
            "events are missing, since the plugin {} failed: {}",
            report.manifest.name,
            cause.map_or("", String::as_str)
        );
    }
    Ok(())
}

pub fn undecoded_line(plugin: &str, entry: &Undecoded) -> String {
    let Undecoded { program, discriminator, calls, samples, .. } = entry;
    let samples = samples.iter().map(ToString::to_string).collect::<Vec<_>>().join(" ");
    format!(
        "undecoded: {plugin} {program} discriminator {discriminator}: {calls} calls, such as {samples}"
    )
}
