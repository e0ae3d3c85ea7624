//! `slotweir plugin new|build|test|inspect`: writing a plugin.

mod samples;
mod test;

use std::{
    io::{self, Write},
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::Context;
use bytesize::ByteSize;
use serde::Serialize;
use slotweir_authoring::{Built, Template};
use slotweir_chain::Key;
use slotweir_runtime::{Limits, Manifest, Plugin, Sandbox};
use slotweir_support::write_atomically;

use crate::{
    plugin_file::{ConfigArgument, PluginFile},
    status::Output,
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Make a project for a decoder or a filter
    New {
        /// The new folder, which also names the plugin
        name: PathBuf,
        /// Make a filter
        #[arg(long)]
        filter: bool,
        /// Make a decoder in Python
        #[arg(long, conflicts_with = "filter")]
        python: bool,
    },
    /// Build a project into a component
    Build {
        #[arg(default_value = ".")]
        project: PathBuf,
        /// [default: NAME.wasm in the project]
        #[arg(long, value_name = "FILE")]
        out: Option<PathBuf>,
    },
    /// Run a plugin on real transactions, and hold it against snapshots and the vaults' balances
    Test(test::Arguments),
    /// Show a plugin's manifest
    Inspect {
        /// A component (.wasm), venue definitions (.toml), an Anchor IDL (.json), or a bundled plugin's name
        file: PathBuf,
        #[command(flatten)]
        config: ConfigArgument,
        /// The program of an IDL that holds no address
        #[arg(long, value_name = "KEY")]
        program: Option<Key>,
        #[command(flatten)]
        output: Output,
    },
}

#[derive(Serialize)]
struct Inspection<'a> {
    #[serde(flatten)]
    manifest: &'a Manifest,
    needs: Vec<String>,
    component_bytes: u64,
}

pub async fn run(command: Command) -> anyhow::Result<()> {
    match command {
        Command::New { name, filter, python } => {
            let template = match (filter, python) {
                (true, _) => Template::Filter,
                (_, true) => Template::PythonDecoder,
                _ => Template::Decoder,
            };
            slotweir_authoring::create(&name, template)?;
            let source = if python { "app.py" } else { "src/lib.rs" };
            eprintln!(
                "made {}: edit its {source}, then run `slotweir plugin build` there",
                name.display()
            );
            Ok(())
        }
        Command::Build { project, out } => {
            let file = build(&project, out)?;
            Ok(writeln!(io::stdout(), "{}", file.display())?)
        }
        Command::Test(arguments) => test::run(arguments).await,
        Command::Inspect { file, config, program, output } => {
            let file = PluginFile { config: config.read()?, program, ..PluginFile::named(&file) };
            let component_bytes = file.recipe()?.wasm.len() as u64;
            let plugin = compile(&file)?.1;
            let needs = plugin.manifest.needs.iter_names().map(|(need, _)| need.to_lowercase());
            let inspection =
                Inspection { manifest: &plugin.manifest, needs: needs.collect(), component_bytes };
            output.show(&inspection, |out| write_inspection(out, &inspection))
        }
    }
}

fn build(project: &Path, out: Option<PathBuf>) -> anyhow::Result<PathBuf> {
    let Built { usual_file, component } = slotweir_authoring::build(project)?;
    let file = out.unwrap_or(usual_file);
    // A daemon that is told to reread its plugins must never find half of one.
    write_atomically(&std::path::absolute(&file)?, &component)
        .with_context(|| format!("cannot write {}", file.display()))?;
    Ok(file)
}

fn compile(file: &PluginFile) -> anyhow::Result<(Sandbox, Arc<Plugin>)> {
    let sandbox = Sandbox::new(Limits::default(), None)?;
    let plugin = file.compile(&sandbox)?;
    Ok((sandbox, plugin))
}

fn write_inspection(out: &mut dyn Write, inspection: &Inspection) -> io::Result<()> {
    let Manifest { name, version, world, programs, account_owners, .. } = inspection.manifest;
    let (world, size) = (format!("{world:?}").to_lowercase(), ByteSize(inspection.component_bytes));
    writeln!(out, "{name} {version}, a {world} of {size}")?;
    if !inspection.needs.is_empty() {
        writeln!(out, "needs {}", inspection.needs.join(", "))?;
    }
    for program in programs {
        let (role, length) =
            (format!("{:?}", program.role).to_lowercase(), program.discriminator_length);
        writeln!(
            out,
            "{role} of {}, as {}, with {length}-byte discriminators",
            program.id, program.protocol
        )?;
    }
    account_owners.iter().try_for_each(|owner| writeln!(out, "reads the accounts of {owner}"))
}
