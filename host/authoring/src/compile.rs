//! From a project's sources to a component.

use std::{
    fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, bail, ensure};
use serde::Deserialize;
use wit_component::ComponentEncoder;

use crate::project::{ensure_wit, refresh_kit};

const TARGET: &str = "wasm32-unknown-unknown";
const GET_RUST: &str = "install Rust from https://rustup.rs";
const GET_COMPONENTIZE: &str = "install it with `pip install 'componentize-py>=0.26'`";

pub struct Built {
    /// Where a project keeps it: `NAME.wasm` in the folder `NAME`.
    pub usual_file: PathBuf,
    pub component: Vec<u8>,
}

/// The compiler's own messages go to stderr.
pub fn build(project: &Path) -> anyhow::Result<Built> {
    let folder =
        project.canonicalize().with_context(|| format!("cannot open {}", project.display()))?;
    refresh_kit(&folder)?;
    let component = if folder.join("Cargo.toml").is_file() {
        build_rust(&folder)?
    } else if folder.join("app.py").is_file() {
        build_python(&folder)?
    } else {
        bail!(
            "{} holds neither a Cargo.toml nor an app.py: `slotweir plugin new NAME` makes a project",
            folder.display()
        )
    };
    let name = folder.file_name().unwrap_or_default().display();
    Ok(Built { usual_file: project.join(format!("{name}.wasm")), component })
}

/// Makes a component of a core module that was built on the SDK, or on wit-bindgen.
pub fn wrap(module: &Path) -> anyhow::Result<Vec<u8>> {
    let wrapped =
        || ComponentEncoder::default().validate(true).module(&fs::read(module)?)?.encode();
    wrapped().with_context(|| format!("cannot make a component of {}", module.display()))
}

/// A line of cargo's JSON output.
#[derive(Deserialize)]
struct Message {
    manifest_path: Option<PathBuf>,
    #[serde(default)]
    filenames: Vec<PathBuf>,
}

fn build_rust(folder: &Path) -> anyhow::Result<Vec<u8>> {
    let print_libraries = ["--print", "target-libdir", "--target", TARGET];
    let libraries = run(Command::new("rustc").args(print_libraries).current_dir(folder), GET_RUST)?;
    ensure!(
        Path::new(libraries.trim_end()).is_dir(),
        "this Rust cannot build WebAssembly yet: run `rustup target add {TARGET}`"
    );
    let mut cargo = Command::new("cargo");
    cargo.args(["build", "--lib", "--target", TARGET, "--message-format=json-render-diagnostics"]);
    // A crate that does not define the profile gets `release`.
    cargo.args(["--profile", "guest", "--config", "profile.guest.inherits='release'"]);
    let (output, manifest) = (run(cargo.current_dir(folder), GET_RUST)?, folder.join("Cargo.toml"));
    let module = (output.lines())
        .filter_map(|line| serde_json::from_str::<Message>(line).ok())
        .filter(|message| message.manifest_path.as_ref() == Some(&manifest))
        .flat_map(|message| message.filenames)
        .find(|file| file.extension().is_some_and(|extension| extension == "wasm"));
    wrap(&module.context("cargo made no module: `[lib]` needs `crate-type = [\"cdylib\"]`")?)
}

fn build_python(folder: &Path) -> anyhow::Result<Vec<u8>> {
    let (wit, target) = (ensure_wit(folder)?, folder.join("target"));
    fs::create_dir_all(&target).with_context(|| format!("cannot make {}", target.display()))?;
    let file = target.join("app.wasm");
    let mut command = Command::new("componentize-py");
    command.args(["--quiet", "--world", "decoder", "--wit-path"]).arg(wit);
    command.args(["componentize", "app", "--output"]).arg(&file);
    run(command.current_dir(folder), GET_COMPONENTIZE)?;
    fs::read(&file).with_context(|| format!("cannot read {}", file.display()))
}

/// Gives its stdout.
fn run(command: &mut Command, how_to_get_it: &str) -> anyhow::Result<String> {
    let program = command.get_program().display().to_string();
    let output = (command.stderr(Stdio::inherit()).output())
        .with_context(|| format!("cannot run {program}: {how_to_get_it}"))?;
    ensure!(output.status.success(), "{program} failed");
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
