//! `slotweir plugin new|build|test|inspect`: writing a plugin.

mod samples;
mod test;

use std::{
    io::{self, Write},
    path::{Path, PathBuf},
};

use anyhow::Context;
use bytesize::ByteSize;
use serde::Serialize;
use slotweir_authoring::{Built, Template};
use slotweir_runtime::{Limits, Manifest, Plugin, Sandbox};
use slotweir_support::write_atomically;

use crate::{
    output::Output,
    plugin_file::{OnePlugin, PluginFile},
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
        /// A folder that `plugin new` made
        #[arg(default_value = ".")]
        project: PathBuf,
        /// Where the component goes [default: NAME.wasm in the project]
        #[arg(long, value_name = "FILE")]
        out: Option<PathBuf>,
    },
    /// Run a plugin on real transactions, and hold it against snapshots and the vaults' balances
    Test(test::Arguments),
    /// Show a plugin's manifest
    Inspect {
        #[command(flatten)]
        plugin: OnePlugin,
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
        Command::New { name, filter: true, .. } => create(&name, Template::Filter),
        Command::New { name, python: true, .. } => create(&name, Template::PythonDecoder),
        Command::New { name, .. } => create(&name, Template::Decoder),
        Command::Build { project, out } => {
            let file = build(&project, out)?;
            Ok(writeln!(io::stdout(), "{}", file.display())?)
        }
        Command::Test(arguments) => test::run(arguments).await,
        Command::Inspect { plugin, output } => inspect(&plugin.read()?, &output),
    }
}

fn create(folder: &Path, template: Template) -> anyhow::Result<()> {
    slotweir_authoring::create(folder, template)?;
    let source = if template == Template::PythonDecoder { "app.py" } else { "src/lib.rs" };
    let folder = folder.display();
    eprintln!("made {folder}: edit its {source}, then run `slotweir plugin build {folder}`");
    Ok(())
}

fn build(project: &Path, out: Option<PathBuf>) -> anyhow::Result<PathBuf> {
    let Built { usual_file, component } = slotweir_authoring::build(project)?;
    let file = out.unwrap_or(usual_file);
    // A daemon that is told to reread its plugins must never find half of one.
    write_atomically(&std::path::absolute(&file)?, &component)
        .with_context(|| format!("cannot write {}", file.display()))?;
    Ok(file)
}

fn inspect(file: &PluginFile, output: &Output) -> anyhow::Result<()> {
    let (sandbox, recipe) = (Sandbox::new(Limits::default(), None)?, file.recipe()?);
    let plugin = Plugin::compile(&sandbox, &recipe).with_context(|| file.cannot_load())?;
    let needs = plugin.manifest.needs.iter_names().map(|(need, _)| need.to_lowercase());
    let inspection = Inspection {
        manifest: &plugin.manifest,
        needs: needs.collect(),
        component_bytes: recipe.wasm.len() as u64,
    };
    output.show(&inspection, |out| write_inspection(out, &inspection))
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
