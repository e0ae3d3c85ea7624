//! A new project. It carries its own copy of the SDK and the WIT, so it builds anywhere.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, ensure};
use slotweir_support::read_if_present;

/// Holds the copy, in a project.
const KIT_FOLDER: &str = "slotweir";
const KIT: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/kit.rs"));
const SDK_MANIFEST: (&str, &str) = ("guest-sdk/Cargo.toml", include_str!("../templates/sdk.toml"));
/// Marks the folder as ours to overwrite.
const KIT_NOTICE: (&str, &str) = (
    "README",
    "`slotweir plugin build` keeps this folder in step with its own release. Do not edit it.\n",
);

/// The name that the templates are written with.
const PLACEHOLDER: &str = "my-plugin";
const MAX_NAME: usize = 64;
const IGNORED: (&str, &str) = (".gitignore", "/target\n/*.wasm\n__pycache__/\n");
const MANIFEST: (&str, &str) = ("Cargo.toml", include_str!("../templates/project.toml"));

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Template {
    Decoder,
    Filter,
    PythonDecoder,
}

impl Template {
    fn files(self) -> &'static [(&'static str, &'static str)] {
        match self {
            Self::Decoder => &[
                MANIFEST,
                ("src/lib.rs", include_str!("../templates/decoder/lib.rs")),
                ("src/tests.rs", include_str!("../templates/decoder/tests.rs")),
            ],
            Self::Filter => &[
                MANIFEST,
                ("src/lib.rs", include_str!("../templates/filter/lib.rs")),
                ("src/tests.rs", include_str!("../templates/filter/tests.rs")),
            ],
            Self::PythonDecoder => &[
                ("app.py", include_str!("../../../plugins/examples/python/app.py")),
                ("batch.py", include_str!("../../../plugins/examples/python/batch.py")),
            ],
        }
    }
}

/// The plugin is named after `folder`, which must be new or empty.
pub fn create(folder: &Path, template: Template) -> anyhow::Result<()> {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
    ensure!(
        name.starts_with(|first: char| first.is_ascii_alphabetic())
            && name.len() <= MAX_NAME
            && name.bytes().all(is_allowed),
        "the name {name:?} is not a letter and then letters, digits, `-` and `_`, up to {MAX_NAME} in all"
    );
    let is_empty = || fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_none());
    ensure!(!folder.exists() || is_empty(), "{} exists already", folder.display());
    for (path, text) in template.files().iter().chain([&IGNORED]) {
        write(&folder.join(path), &text.replace(PLACEHOLDER, &name))?;
    }
    write_kit(folder)
}

/// Brings a project's copy of the SDK and the WIT up to this release, if it has one.
pub(crate) fn refresh_kit(project: &Path) -> anyhow::Result<()> {
    let notice = read_if_present(&project.join(KIT_FOLDER).join(KIT_NOTICE.0)).ok().flatten();
    if notice.is_some_and(|text| text == KIT_NOTICE.1.as_bytes()) {
        write_kit(project)
    } else {
        Ok(())
    }
}

/// Gives the folder of the WIT, which is written if the project lacks it.
pub(crate) fn ensure_wit(project: &Path) -> anyhow::Result<PathBuf> {
    let kit = project.join(KIT_FOLDER);
    if !kit.exists() {
        write_kit(project)?;
    }
    Ok(kit.join("wit"))
}

fn write_kit(project: &Path) -> anyhow::Result<()> {
    let is_rust = project.join(MANIFEST.0).exists();
    let files = KIT.iter().chain([&SDK_MANIFEST, &KIT_NOTICE]);
    files
        .filter(|(path, _)| is_rust || !path.starts_with("guest-sdk"))
        .try_for_each(|(path, text)| write(&project.join(KIT_FOLDER).join(path), text))
}

/// A file that is right already keeps its time, so that cargo does not build it again.
fn write(path: &Path, text: &str) -> anyhow::Result<()> {
    if fs::read(path).is_ok_and(|found| found == text.as_bytes()) {
        return Ok(());
    }
    (path.parent().map_or(Ok(()), fs::create_dir_all))
        .and_then(|()| fs::write(path, text))
        .with_context(|| format!("cannot write {}", path.display()))
}
