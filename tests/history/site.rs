//! One chain, served by RPC and by an archive, and a folder to work in.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::{
        Arc,
        mpsc::{self, RecvTimeoutError},
    },
    thread,
    time::{Duration, Instant},
};

use arrow_array::{ArrayRef, cast::AsArray, types::UInt64Type};
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use rustix::process::{Pid, Signal, kill_process};
pub use slotweir_provider::{
    MAINNET_GENESIS,
    archive::{ArchiveFault, ArchiveServer, Checksum, Metadata, Style, write_epochs},
};
use tempfile::TempDir;

pub use crate::harness::*;

pub const TABLES: [&str; 4] = ["block_headers", "transactions", "messages", "instructions"];
pub const EPOCH: u64 = 432_000;

pub struct Site {
    pub provider: Provider,
    pub server: ArchiveServer,
    /// The blocks in the archive. Commands leave out the first, which is the parent of their range.
    pub banks: Vec<Arc<Bank>>,
    folder: TempDir,
}

pub struct Ran {
    pub has_succeeded: bool,
    pub stdout: String,
    pub log: String,
}

pub fn on_mainnet() -> Options {
    Options { genesis_hash: MAINNET_GENESIS, ..Options::default() }
}

impl Site {
    /// Its blocks run from one epoch into the next.
    pub fn new(blocks: usize, style: Style) -> Self {
        let settings = Settings { first_slot: 900 * EPOCH - blocks as u64 / 2, ..chain(7) };
        Self::on(Provider::start(settings, on_mainnet()), blocks, style)
    }

    pub fn on(provider: Provider, blocks: usize, style: Style) -> Self {
        let (banks, folder) = (provider.steps(blocks), TempDir::new().unwrap());
        provider.settle();
        write_epochs(&folder.path().join("archive"), &banks, style);
        let cache = Path::new(env!("CARGO_TARGET_TMPDIR")).join("compiled");
        let config = json!({"cache_dir": cache, "repair": {"retry_delay": "20ms"}});
        fs::write(folder.path().join("config.toml"), toml::to_string(&config).unwrap()).unwrap();
        Self {
            server: ArchiveServer::start(&folder.path().join("archive")),
            provider,
            banks,
            folder,
        }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn wanted(&self) -> &[Arc<Bank>] {
        &self.banks[1..]
    }

    pub fn first(&self) -> u64 {
        self.banks.get(1).unwrap_or(&self.banks[0]).slot
    }

    pub fn last(&self) -> u64 {
        self.banks[self.banks.len() - 1].slot
    }

    /// `$RPC` stands for that option, and `$RANGE` for the wanted slots. Paths are in the folder.
    pub fn command(&self, line: &str) -> Command {
        let line = line.replace("$RPC", &format!("--rpc {}", self.provider.rpc_url()));
        let line = line
            .replace("$RANGE", &format!("--from-slot {} --to-slot {}", self.first(), self.last()));
        let mut command = slotweir();
        command.current_dir(self.folder.path()).env("SLOTWEIR_ARCHIVE_URL", self.server.url());
        command.args(line.split_whitespace()).args(["--config", "config.toml"]);
        command
    }

    pub fn run(&self, line: &str) -> Ran {
        run(&mut self.command(line))
    }

    #[track_caller]
    pub fn succeeds(&self, line: &str) -> Ran {
        let ran = self.run(line);
        assert!(ran.has_succeeded, "{line}\n{}", ran.log);
        ran
    }

    /// Gives up on the first lasting failure, and gives the error.
    #[track_caller]
    pub fn fails(&self, line: &str) -> String {
        self.run(&format!("{line} --give-up-after 0s")).error()
    }

    pub fn events(&self, file: &str) -> Mirror {
        let mut mirror = Mirror::new(Tap::File { path: self.path(file), offset: 0 });
        mirror.refresh();
        mirror
    }

    /// Each row of a table as its columns, in the order of the files.
    pub fn rows(&self, out: &str, table: &str) -> Vec<Vec<ArrayRef>> {
        let mut rows = Vec::new();
        for file in slotweir_fixtures::files(&self.path(out).join(table)) {
            let reader =
                ParquetRecordBatchReaderBuilder::try_new(File::open(file).unwrap()).unwrap();
            for batch in reader.build().unwrap().map(Result::unwrap) {
                rows.extend((0..batch.num_rows()).map(|at| batch.slice(at, 1).columns().to_vec()));
            }
        }
        rows
    }

    pub fn slots_in(&self, out: &str, table: &str) -> Vec<u64> {
        self.rows(out, table)
            .iter()
            .map(|row| row[1].as_primitive::<UInt64Type>().value(0))
            .collect()
    }

    pub fn published(&self, out: &str) -> usize {
        fs::read_dir(self.path(out).join("block_headers")).map_or(0, Iterator::count)
    }

    /// Against what RPC alone gives, which is itself held against the blocks.
    #[track_caller]
    pub fn assert_tables(&self, out: &str) {
        self.succeeds("extract $RANGE $RPC --use-archive never --out by-rpc");
        let slots = self.wanted().iter().flat_map(|bank| vec![bank.slot; bank.entries.len()]);
        assert_eq!(self.slots_in("by-rpc", "transactions"), Vec::from_iter(slots));
        for table in TABLES {
            let (found, expected) = (self.rows(out, table), self.rows("by-rpc", table));
            found
                .iter()
                .zip(&expected)
                .for_each(|(found, expected)| assert_eq!(found, expected, "{table}"));
            assert_eq!(found.len(), expected.len(), "{table}");
        }
    }

    /// How often RPC has been asked this.
    pub fn calls(&self, method: &str) -> usize {
        self.provider.record().calls.iter().filter(|call| call.method == method).count()
    }

    /// The bytes of blocks that have been asked for since the last call.
    pub fn take_downloaded_bytes(&self) -> u64 {
        let blocks = self
            .server
            .take_downloads()
            .into_iter()
            .filter(|download| download.path.ends_with(".car"));
        blocks.map(|download| download.range.end - download.range.start).sum()
    }

    /// The file of the archive that ends in `suffix` and holds `slot`.
    pub fn archive_file(&self, slot: u64, suffix: &str) -> PathBuf {
        self.path(&format!("archive/{0}/epoch-{0}{suffix}", slot / EPOCH))
    }

    /// Where a slot lies in its file.
    pub fn extent(&self, slot: u64) -> std::ops::Range<usize> {
        let index = fs::read(self.archive_file(slot, "-slot-ranges.raw")).unwrap();
        let (offset, length) = index[(slot % EPOCH) as usize * 12..].split_first_chunk().unwrap();
        let start = u64::from_le_bytes(*offset) as usize;
        start..start + u32::from_le_bytes(*length.first_chunk().unwrap()) as usize
    }
}

impl Ran {
    #[track_caller]
    pub fn error(self) -> String {
        assert!(!self.has_succeeded, "it succeeded:\n{}", self.log);
        self.log
            .split_once("error: ")
            .unwrap_or_else(|| panic!("no error in {}", self.log))
            .1
            .to_owned()
    }
}

pub fn run(command: &mut Command) -> Ran {
    let child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let (pid, (running, ended)) = (Pid::from_child(&child), mpsc::channel::<()>());
    // A command that hangs must fail its test.
    thread::spawn(move || {
        if ended.recv_timeout(PATIENCE * 8) == Err(RecvTimeoutError::Timeout) {
            let _ = kill_process(pid, Signal::KILL);
        }
    });
    let output = child.wait_with_output().unwrap();
    drop(running);
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Ran {
        has_succeeded: output.status.success(),
        stdout: text(output.stdout),
        log: text(output.stderr),
    }
}

pub fn rewrite(file: &Path, change: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = fs::read(file).unwrap();
    change(&mut bytes);
    fs::write(file, bytes).unwrap();
}

#[track_caller]
pub fn wait_for(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE * 3;
    while !holds() {
        assert!(Instant::now() < deadline, "waited in vain for {what}");
        thread::sleep(Duration::from_millis(10));
    }
}

#[track_caller]
pub fn assert_says(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in:\n{text}");
}
