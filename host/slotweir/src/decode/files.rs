//! Finds the files that the user named, and opens each as a stream of plain bytes.

use std::{
    fmt,
    fs::File,
    io::{self, BufRead, BufReader, Read},
    path::{Path, PathBuf},
};

use anyhow::{Context, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;
use slotweir_chain::{Slot, car};
use slotweir_sources::Wire;
use walkdir::WalkDir;

const STDIN: &str = "-";
const DATA_EXTENSIONS: [&str; 5] = ["json", "jsonl", "ndjson", "bin", "car"];

/// Drops a byte-order mark, and turns the UTF-16 that PowerShell saves into UTF-8.
pub fn text_reader(bytes: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)
}

#[derive(Debug, Clone)]
pub struct Input(PathBuf);

/// A folder stands for the data files below it, in the order of their names.
pub fn inputs(paths: &[PathBuf]) -> anyhow::Result<Vec<Input>> {
    let mut inputs = Vec::new();
    for path in paths {
        if !path.is_dir() {
            inputs.push(Input(path.clone()));
            continue;
        }
        let before = inputs.len();
        let is_shown = |entry: &walkdir::DirEntry| {
            entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
        };
        for entry in WalkDir::new(path)
            .follow_links(true)
            .sort_by_file_name()
            .into_iter()
            .filter_entry(is_shown)
        {
            let input = Input(entry?.into_path());
            if input.0.is_file() && DATA_EXTENSIONS.contains(&&*input.extensions().0) {
                inputs.push(input);
            }
        }
        ensure!(
            inputs.len() > before,
            "{} holds no .{} files",
            path.display(),
            DATA_EXTENSIONS.join(", .")
        );
    }
    Ok(inputs)
}

impl Input {
    pub fn path(&self) -> &Path {
        &self.0
    }

    /// That of the data, and that of its compression.
    fn extensions(&self) -> (String, Option<String>) {
        let of =
            |path: &Path| path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        match of(&self.0) {
            outer if outer == "gz" || outer == "zst" => {
                (of(&self.0.with_extension("")), Some(outer))
            }
            only => (only, None),
        }
    }

    pub fn open(&self) -> anyhow::Result<(Wire, Box<dyn Read>)> {
        let (extension, compression) = self.extensions();
        let file: Box<dyn Read> = if self.0 == Path::new(STDIN) {
            Box::new(io::stdin())
        } else {
            Box::new(File::open(&self.0)?)
        };
        let mut bytes = BufReader::<Box<dyn Read>>::new(match compression.as_deref() {
            Some("gz") => Box::new(flate2::read::MultiGzDecoder::new(file)),
            Some(_) => Box::new(zstd::Decoder::new(file)?),
            None => file,
        });
        // A capture starts with the high byte of a length, which no text does.
        let first = *bytes.fill_buf()?.first().context("it is empty")?;
        let is_archive = car::header_length(bytes.buffer()).is_ok_and(|length| length > 1);
        match (&*extension, first) {
            ("car", _) => Ok((Wire::Car, Box::new(bytes))),
            ("", _) if is_archive => Ok((Wire::Car, Box::new(bytes))),
            ("bin", _) | ("", 0) => Ok((Wire::Protobuf, Box::new(bytes))),
            ("pb", _) => {
                anyhow::bail!("protobuf is read only as a .bin capture of Yellowstone updates")
            }
            _ => Ok((Wire::Json, Box::new(text_reader(bytes)))),
        }
    }

    /// The longest number in the name. The reader holds it against the block's parent.
    pub fn named_slot(&self) -> Option<Slot> {
        let name = self.0.file_name()?.to_str()?;
        name.split(|character: char| !character.is_ascii_digit())
            .max_by_key(|digits| digits.len())?
            .parse()
            .ok()
    }
}

impl fmt::Display for Input {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = if self.0 == Path::new(STDIN) {
            "standard input".into()
        } else {
            self.0.to_string_lossy()
        };
        f.write_str(&slotweir_events::printable(&name))
    }
}
