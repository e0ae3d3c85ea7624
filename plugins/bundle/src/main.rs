//! Wraps core modules as components. `plugins/build` runs it.

use std::{collections::BTreeMap, env, fs, path::PathBuf};

use anyhow::{Context, Result, ensure};
use slotweir_authoring::wrap;

const USAGE: &str = "usage: slotweir-bundle [--check] FOLDER NAME=MODULE...";

fn main() -> Result<()> {
    let mut arguments = env::args().skip(1).peekable();
    let only_check = arguments.next_if_eq("--check").is_some();
    let folder = PathBuf::from(arguments.next().context(USAGE)?);

    // A file that maps to `None` has lost its plugin.
    let mut wanted = BTreeMap::new();
    for entry in fs::read_dir(&folder).with_context(|| folder.display().to_string())? {
        wanted.insert(entry?.path(), None);
    }
    for argument in arguments {
        let (name, module) = argument.split_once('=').context(USAGE)?;
        let component = wrap(module.as_ref())?;
        wanted.insert(folder.join(format!("{name}.wasm")), Some(component));
    }
    wanted.retain(|path, component| fs::read(path).ok() != *component);

    if only_check {
        ensure!(wanted.is_empty(), "stale, so run plugins/build: {:?}", wanted.keys());
    }
    for (path, component) in wanted {
        match component {
            Some(component) => fs::write(&path, component),
            None => fs::remove_file(&path),
        }
        .with_context(|| format!("cannot update {}", path.display()))?;
        eprintln!("updated {}", path.display());
    }
    Ok(())
}
