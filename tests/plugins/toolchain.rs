//! The compilers that plugin authors have.

use std::{
    env,
    ffi::{OsStr, OsString},
    fs,
    path::{Path, PathBuf},
    process::Command,
    sync::OnceLock,
};

use slotweir_fixtures::{repository, skip};

use crate::{harness::slotweir, operator::outcome};

const TARGET: &str = "wasm32-unknown-unknown";

/// With the binary under test first.
fn search_path() -> OsString {
    let binary = PathBuf::from(slotweir().get_program());
    let first = [binary.parent().unwrap().to_owned()];
    env::join_paths(first.into_iter().chain(env::split_paths(&env::var_os("PATH").unwrap())))
        .unwrap()
}

/// A command in an author's shell. All builds share the folder of `plugins/build`, so that the
/// SDK's dependencies compile once.
pub fn author(program: impl AsRef<OsStr>, folder: &Path) -> Command {
    let mut command = Command::new(program);
    command.current_dir(folder).env("PATH", search_path()).env("NO_PROXY", "127.0.0.1");
    command.env("CARGO_TARGET_DIR", repository().join("target/guest"));
    command.env("CARGO_NET_OFFLINE", "true").env_remove("RUSTFLAGS");
    command.env("XDG_CACHE_HOME", Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache"));
    command
}

/// `slotweir plugin`, run in `folder`.
pub fn plugin(folder: &Path, arguments: &[&str]) -> Result<String, String> {
    outcome(author("slotweir", folder).arg("plugin").args(arguments))
}

pub fn wasm_rust() -> Option<()> {
    let mut rustc = author("rustc", &repository());
    let libraries = outcome(rustc.args(["--print", "target-libdir", "--target", TARGET])).unwrap();
    if Path::new(libraries.trim_end()).is_dir() {
        Some(())
    } else {
        skip(&format!("Rust for {TARGET}"))
    }
}

/// It has the same path on each run, so that builds do not pile up.
pub fn empty_folder(name: &str) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("authors").join(name);
    if folder.exists() {
        fs::remove_dir_all(&folder).unwrap();
    }
    fs::create_dir_all(&folder).unwrap();
    folder
}

/// A project as `plugin new` makes it.
pub fn new_project(name: &str, options: &[&str]) -> PathBuf {
    let folder = empty_folder(name);
    plugin(&folder, &[&["new", name], options].concat()).unwrap();
    folder.join(name)
}

/// The component of `tests/plugins/rogue`.
pub fn rogue() -> Option<&'static str> {
    static FILE: OnceLock<String> = OnceLock::new();
    wasm_rust()?;
    Some(FILE.get_or_init(|| {
        let file = format!("{}/rogue.wasm", env!("CARGO_TARGET_TMPDIR"));
        plugin(&repository().join("tests/plugins/rogue"), &["build", "--out", &file]).unwrap();
        file
    }))
}
