//! `slotweir record`: a source's frames, as they came, in a file that `decode` reads.

use std::{
    fs::File,
    io::{self, BufWriter, Write},
    num::NonZeroU64,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context as _, ensure};
use slotweir_chain::Slot;
use slotweir_sources::{Context, Delivery, Frame, Intake, Signal, Source, Wire};
use slotweir_support::Budget;
use tokio::sync::{mpsc, watch};
use tokio_util::sync::CancellationToken;

use crate::{config::StreamArguments, plugin_file::compile_set, signals::shutdown_signal};

/// Frames up to this size are statuses, which run ahead of the transactions and behind them.
const MAX_STATUS_BYTES: usize = 256;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    stream: StreamArguments,
    /// A new file: .bin for gRPC, .jsonl for the other sources, or - for stdout
    #[arg(long, short, value_name = "FILE")]
    out: PathBuf,
    /// Stop after this many slots
    #[arg(long, value_name = "N")]
    slots: Option<NonZeroU64>,
}

struct Channel(mpsc::UnboundedSender<Signal>);

impl Intake for Channel {
    fn push(&self, signal: Signal) {
        // The receiver is gone once enough is recorded.
        let _ = self.0.send(signal);
    }

    fn resume_from(&self) -> Option<Slot> {
        None
    }
}

pub async fn run(arguments: Arguments) -> anyhow::Result<()> {
    let (shutdown, config) = (shutdown_signal()?, arguments.stream.read()?);
    let (settings, sandbox) = (config.settings()?, config.sandbox()?);
    ensure!(settings.sources.len() == 1, "a recording takes one source");
    ensure!(!settings.sources[0].is_kafka(), "a recording would take partitions from the group");
    let source = Source::new(&settings.sources[0], settings.commitment, None)?;
    let set = compile_set(&sandbox, &config.without, &config.plugin)?;
    let out = create(&arguments.out, settings.has_grpc())
        .with_context(|| arguments.out.display().to_string())?;

    let (sender, signals) = mpsc::unbounded_channel();
    let interest = watch::Sender::new(Arc::new(settings.interest([&set])));
    let stop = CancellationToken::new();
    let context = Context {
        commitment: settings.commitment,
        interest: interest.subscribe(),
        intake: Arc::new(Channel(sender)),
        budget: Budget::new(settings.intake_bytes),
        shutdown: stop.clone(),
    };
    let stop_when_written = stop.clone().drop_guard();
    let writer = tokio::task::spawn_blocking(move || {
        let _stop = stop_when_written;
        write(signals, out, arguments.slots)
    });
    tokio::spawn(async move {
        shutdown.await;
        stop.cancel();
    });
    source.run(context).await?;
    eprintln!("recorded {} frames", writer.await??);
    Ok(())
}

fn create(path: &Path, is_grpc: bool) -> anyhow::Result<Box<dyn Write + Send>> {
    if path == Path::new("-") {
        return Ok(Box::new(io::stdout()));
    }
    let wanted = if is_grpc { "bin" } else { "jsonl" };
    ensure!(
        path.extension().is_some_and(|extension| extension == wanted),
        "this source's recording must be a .{wanted} file"
    );
    Ok(Box::new(File::create_new(path)?))
}

fn write(
    mut signals: mpsc::UnboundedReceiver<Signal>,
    out: impl Write,
    slots: Option<NonZeroU64>,
) -> io::Result<u64> {
    let mut out = BufWriter::new(out);
    let (mut frames, mut first_slot, mut is_filtered) = (0, None, false);
    while let Some(signal) = signals.blocking_recv() {
        match signal {
            Signal::Opened(session) => {
                is_filtered = matches!(session.delivery, Delivery::Unmarked(_))
            }
            Signal::Assigned(_) => {}
            Signal::Closed(_) => tracing::debug!("the connection ended"),
            Signal::Frame(frame) => {
                if frame.payload.len() > MAX_STATUS_BYTES {
                    let first = *first_slot.get_or_insert(frame.slot);
                    if slots.is_some_and(|count| frame.slot.saturating_sub(first) >= count.get()) {
                        break;
                    }
                }
                write_frame(&mut out, &frame, is_filtered)?;
                frames += 1;
            }
        }
        if signals.is_empty() {
            out.flush()?;
        }
    }
    out.flush().map(|()| frames)
}

fn write_frame(out: &mut impl Write, frame: &Frame, is_filtered: bool) -> io::Result<()> {
    if frame.wire == Wire::Protobuf {
        out.write_all(&(frame.payload.len() as u32).to_be_bytes())?;
        return out.write_all(&frame.payload);
    }
    // A getBlock response does not name its slot, nor a filtered block say that it is one.
    write!(out, "{{\"slot\":{},\"filtered\":{is_filtered},\"value\":", frame.slot)?;
    out.write_all(frame.payload.trim_ascii())?;
    out.write_all(b"}\n")
}
