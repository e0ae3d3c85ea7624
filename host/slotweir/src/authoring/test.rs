//! `slotweir plugin test`.

use std::{
    io::{self, Write},
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, bail, ensure};
use slotweir_authoring::{Balances, Finding, Snapshot};
use slotweir_events::{Encoder, Format, Routing, TransactionRows};
use slotweir_runtime::{
    Decoder, Item, Limits, Plugin, PluginReport, PluginSet, Sandbox, World, bundled,
};

use super::samples::Fetch;
use crate::{
    decode::{
        chunks::{self, Chunk},
        files::{self, Input},
        undecoded_line,
        worker::{Readers, Worker},
    },
    plugin_file::{ConfigArgument, PluginFile},
};

const MAX_FAULTS_SHOWN: usize = 40;

#[derive(clap::Args)]
pub struct Arguments {
    /// A project, which is built first, or anything that `plugin load` takes
    #[arg(default_value = ".")]
    plugin: PathBuf,
    #[command(flatten)]
    config: ConfigArgument,
    /// Holds transactions or blocks, each with its snapshot [default: samples, in the project]
    #[arg(long, value_name = "DIR")]
    samples: Option<PathBuf>,
    /// Approve the events: write them as the snapshots
    #[arg(long)]
    update: bool,
    #[command(flatten)]
    fetch: Fetch,
}

struct Run {
    worker: Worker,
    /// A filter's swaps are the bundled decoders', so they are not its to answer for.
    checks_vaults: bool,
    proved: usize,
    unproved: usize,
    faults: Vec<String>,
}

pub async fn run(arguments: Arguments) -> anyhow::Result<()> {
    let Arguments { plugin: path, config, samples, update, fetch } = arguments;
    let (project, file) = match path.is_dir() {
        true => (&*path, super::build(&path, None)?),
        false => (Path::new(""), path.clone()),
    };
    let sandbox = Sandbox::new(Limits::default(), None)?;
    let file = PluginFile { config: config.read()?, ..PluginFile::named(&file) };
    let plugin = file.compile(&sandbox)?;
    let folder = samples.unwrap_or_else(|| project.join("samples"));
    fetch.save_to(&folder, &plugin.manifest).await?;
    let no_samples = || {
        format!(
            "there are no samples: put transactions in {}, or fetch some with --rpc URL",
            folder.display()
        )
    };
    ensure!(folder.exists(), no_samples());
    let inputs = files::inputs(std::slice::from_ref(&folder)).with_context(no_samples)?;

    let mut run = Run::new(&sandbox, &plugin)?;
    let snapshots = inputs.iter().map(|input| {
        let snapshot = run.sample(input).with_context(|| input.to_string())?;
        Ok((input.path().with_added_extension("snap"), snapshot))
    });
    let snapshots = snapshots.collect::<anyhow::Result<Vec<_>>>()?;
    run.conclude(&plugin.report())?;
    if update { approve(&snapshots) } else { compare(&snapshots) }
}

impl Run {
    /// A filter runs behind the bundled decoders.
    fn new(sandbox: &Sandbox, plugin: &Arc<Plugin>) -> anyhow::Result<Self> {
        let is_decoder = plugin.manifest.world == World::Decoder;
        let mut plugins = Vec::new();
        if !is_decoder {
            for recipe in bundled::defaults(&[])? {
                plugins.push(Plugin::compile(sandbox, &recipe)?);
            }
        }
        plugins.push(Arc::clone(plugin));
        let worker = Worker {
            readers: Readers::default(),
            decoder: Decoder::new(&Arc::new(PluginSet::new(plugins)?), Arc::default()),
            encoder: Encoder::new(Format::Json),
        };
        Ok(Self { worker, checks_vaults: is_decoder, proved: 0, unproved: 0, faults: Vec::new() })
    }

    fn sample(&mut self, input: &Input) -> anyhow::Result<Snapshot> {
        let (mut snapshot, mut outcome) = (Snapshot::default(), Ok(()));
        chunks::read(input, |chunk| {
            outcome = self.chunk(&chunk, &mut snapshot);
            outcome.is_ok()
        })?;
        outcome.map(|()| snapshot)
    }

    fn chunk(&mut self, chunk: &Chunk, snapshot: &mut Snapshot) -> anyhow::Result<()> {
        let (items, errors) = self.worker.items(chunk);
        self.faults.extend(errors);
        let mut balances = Balances::default();
        self.worker.readers.read(chunk, &mut balances, |_, _| {});
        for item in &items {
            let mut routings = Vec::new();
            if let Item::Transaction { rows, .. } = item {
                routings.extend(rows.rows.iter().map(|row| row.routing));
                if self.checks_vaults {
                    self.check_vaults(rows, &balances);
                }
            }
            let events = self.worker.encode(std::slice::from_ref(item), chunk.wire);
            for (at, event) in events.messages().enumerate() {
                snapshot.push(event.payload, routings.get(at).and_then(priority))?;
            }
        }
        Ok(())
    }

    fn check_vaults(&mut self, rows: &TransactionRows, balances: &Balances) {
        for (row, finding) in balances.check(rows) {
            match finding {
                Finding::Proved => self.proved += 1,
                Finding::Unproved => self.unproved += 1,
                Finding::Contradicted(how) => {
                    let inner = row.inner.map_or("null".to_owned(), |at| at.to_string());
                    let (ix, signature) = (row.ix, rows.signature);
                    let fault = format!("the swap at ix {ix}, inner {inner} of {signature}: {how}");
                    self.faults.push(fault);
                }
            }
        }
    }

    /// An error for all that no snapshot may approve.
    fn conclude(&self, report: &PluginReport) -> anyhow::Result<()> {
        let PluginReport { manifest, transactions, events, .. } = report;
        let out = &mut io::stdout();
        writeln!(out, "{transactions} transactions, {events} events")?;
        if self.proved + self.unproved > 0 {
            let Self { proved, unproved, .. } = self;
            writeln!(
                out,
                "{proved} swaps equal their vaults' changes, and {unproved} cannot be checked"
            )?;
        }
        for entry in &report.undecoded {
            writeln!(out, "{}", undecoded_line(&manifest.name, entry))?;
        }
        show(&self.faults)?;
        if let Some(cause) = &report.last_failure {
            bail!("it failed {} times, last on {cause}", report.failures);
        }
        if let Some(reason) = &report.set_aside {
            bail!("it was set aside: {reason}");
        }
        ensure!(self.faults.is_empty(), "{} faults", self.faults.len());
        ensure!(
            *transactions > 0,
            "no sample is a successful transaction for it, so nothing was tested"
        );
        ensure!(
            *events > 0 || report.undecoded_calls == 0,
            "it decoded none of the calls that it was given"
        );
        Ok(())
    }
}

fn priority(routing: &Routing) -> Option<&'static str> {
    (routing.high != 0).then_some("high").or((routing.low != 0).then_some("low"))
}

fn approve(snapshots: &[(PathBuf, Snapshot)]) -> anyhow::Result<()> {
    snapshots.iter().try_for_each(|(file, snapshot)| snapshot.write(file))?;
    Ok(writeln!(io::stdout(), "wrote {} snapshots", snapshots.len())?)
}

fn compare(snapshots: &[(PathBuf, Snapshot)]) -> anyhow::Result<()> {
    let mut differences = Vec::new();
    for (file, snapshot) in snapshots {
        match Snapshot::read(file)? {
            Some(approved) => differences.extend(snapshot.differences_from(&approved)),
            None => differences.push(format!("there is no snapshot {file:?}")),
        }
    }
    show(&differences)?;
    ensure!(
        differences.is_empty(),
        "{} differences from the snapshots: if the events are right, approve them with --update",
        differences.len()
    );
    Ok(writeln!(io::stdout(), "{} snapshots match", snapshots.len())?)
}

fn show(faults: &[String]) -> io::Result<()> {
    faults.iter().take(MAX_FAULTS_SHOWN).try_for_each(|fault| writeln!(io::stdout(), "{fault}"))
}
