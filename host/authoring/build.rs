//! Lists the sources of the SDK and the WIT, for `project.rs` to embed.

use std::{env, error::Error, fmt::Write, fs, io, path::Path};

fn main() -> Result<(), Box<dyn Error>> {
    let checkout = Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("../..");
    let mut list = String::new();
    for name in ["guest-sdk/src", "wit"] {
        let folder = checkout.join(name);
        println!("cargo::rerun-if-changed={}", folder.display());
        let mut files =
            fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
        files.retain(|file| file.extension().is_some_and(|kind| kind == "rs" || kind == "wit"));
        files.sort();
        for file in &files {
            writeln!(list, "({:?}, include_str!({file:?})),", file.strip_prefix(&checkout)?)?;
        }
    }
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("kit.rs"), format!("&[{list}]"))?)
}
