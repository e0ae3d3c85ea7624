use std::{
    fs::{self, File},
    io::{BufRead, BufReader, Read},
    path::{Path, PathBuf},
    process::Command,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering::SeqCst},
    },
    thread,
    time::Duration,
};

use parking_lot::Mutex;
use slotweir_events::Format;
use slotweir_sinks::{Outlet, check_spools};
use tempfile::TempDir;

use crate::{conformance::Rig, harness::*};

/// Stalls by rotating the file and putting a folder in its place.
pub struct FileRig {
    path: PathBuf,
    _folder: TempDir,
}

impl Rig for FileRig {
    fn start() -> Option<Self> {
        let folder = TempDir::new().unwrap();
        Some(Self { path: folder.path().join("not/yet/made/events.jsonl"), _folder: folder })
    }

    fn open(&self, options: &str) -> Driver {
        Driver::open(&file_url(&self.path), options)
    }

    fn stall(&mut self) {
        fs::rename(&self.path, self.path.with_extension("old")).unwrap();
        fs::create_dir(&self.path).unwrap();
    }

    fn resume(&mut self) {
        fs::remove_dir(&self.path).unwrap();
    }

    fn received(&mut self) -> Vec<String> {
        [lines_of(&self.path.with_extension("old")), lines_of(&self.path)].concat()
    }
}

/// Reads a FIFO, except while it is stalled.
#[derive(Clone, Default)]
pub struct FifoReader {
    is_stalled: Arc<AtomicBool>,
    read: Arc<Mutex<Vec<u8>>>,
}

impl FifoReader {
    pub fn start(path: &Path) -> Self {
        // Open for writing too, so that it sees no end between two runs.
        let mut fifo = File::options().read(true).write(true).open(path).unwrap();
        let reader = Self::default();
        let Self { is_stalled, read } = reader.clone();
        thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(length) = fifo.read(&mut buffer) {
                read.lock().extend(&buffer[..length]);
                while is_stalled.load(SeqCst) {
                    thread::sleep(Duration::from_millis(5));
                }
            }
        });
        reader
    }

    pub fn set_stalled(&self, is_stalled: bool) {
        self.is_stalled.store(is_stalled, SeqCst);
    }

    pub fn whole_lines(&self) -> Vec<String> {
        let read = self.read.lock();
        lines(&read[..read.iter().rposition(|byte| *byte == b'\n').unwrap_or(0)])
    }
}

pub struct FifoRig {
    path: PathBuf,
    reader: FifoReader,
    _folder: TempDir,
}

impl Rig for FifoRig {
    fn start() -> Option<Self> {
        let (path, _folder) = new_fifo();
        Some(Self { reader: FifoReader::start(&path), path, _folder })
    }

    fn open(&self, options: &str) -> Driver {
        Driver::open(&file_url(&self.path), options)
    }

    fn stall(&mut self) {
        self.reader.set_stalled(true);
    }

    fn resume(&mut self) {
        self.reader.set_stalled(false);
    }

    fn received(&mut self) -> Vec<String> {
        self.reader.whole_lines()
    }
}

fn new_fifo() -> (PathBuf, TempDir) {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("fifo");
    assert!(Command::new("mkfifo").arg(&path).status().unwrap().success());
    (path, folder)
}

/// A FIFO that nobody reads yet.
fn unread_fifo(options: &str) -> (Driver, PathBuf, TempDir) {
    let (path, folder) = new_fifo();
    (Driver::open(&file_url(&path), options), path, folder)
}

#[test]
fn a_fifo_waits_for_each_new_reader() {
    let (mut driver, path, _folder) = unread_fifo("");
    for turn in 0..2 {
        driver.send(1, &[10]);
        driver.wait_error("no reader has");
        let line = BufReader::new(File::open(&path).unwrap()).lines().next().unwrap().unwrap();
        assert_eq!(line, driver.accepted[turn]);
        driver.wait_acknowledged();
        // A child that another test is starting may hold the read end for a moment.
        let probe = || tokio::net::unix::pipe::OpenOptions::new().open_sender(&path).is_err();
        wait_until("the reader is gone", || RUNTIME.block_on(async { probe() }));
    }
    assert_eq!(driver.failure(), None);
}

#[test]
fn without_a_spool_only_acknowledged_is_durable() {
    let (mut driver, _, _folder) = unread_fifo("queue = '8 KiB'\nspool = 0");
    wait_until("it is full", || driver.try_send(&[10]).is_err());
    driver.close(Duration::ZERO);
    assert_eq!((driver.progress().durable, driver.fill()), (0, 1.0));
    assert_eq!(fs::read_dir(driver.spool_root.path()).unwrap().count(), 0);
}

#[test]
fn a_spool_that_no_sink_would_deliver_is_refused() {
    let (mut driver, path, _folder) = unread_fifo("");
    driver.send(1, &[10]);
    driver.close(Duration::ZERO);
    let check =
        |url: &str, options: &str| check_spools(&[config(url, options)], driver.spool_root.path());
    check(&file_url(&path), "").unwrap();
    let advice = format!("name = {:?}", driver.name());
    assert!(check("file:other", "").unwrap_err().to_string().contains(&advice));
    check("file:other", &advice).unwrap();
}

#[test]
fn a_deleted_file_is_made_anew_with_all_that_came_after() {
    let rig = FileRig::start().unwrap();
    let mut driver = rig.open("");
    fs::remove_file(&rig.path).unwrap();
    driver.send(5, &[10; 3]);
    driver.wait_acknowledged();
    assert_eq!(lines_of(&rig.path), driver.accepted);
}

#[test]
fn a_file_that_cannot_be_ours_is_an_error_that_names_it() {
    let rig = FileRig::start().unwrap();
    let first = rig.open("");
    for (path, cause) in [
        (rig.path.clone(), "another sink or process"),
        (rig.path.join("below-a-file"), "exists"),
        (rig.path.parent().unwrap().to_owned(), "Is a directory"),
    ] {
        let opened =
            Outlet::open(&config(&file_url(&path), ""), first.spool_root.path(), Arc::new(|| ()));
        let error = format!("{:#}", opened.err().unwrap());
        assert!(error.contains(path.to_str().unwrap()) && error.contains(cause), "{error}");
    }
}

#[test]
fn progress_is_announced() {
    let folder = TempDir::new().unwrap();
    let calls = Arc::new(AtomicU64::new(0));
    let counter = calls.clone();
    let announce = Arc::new(move || _ = counter.fetch_add(1, SeqCst));
    let outlet = Outlet::open(&config("file:/dev/null", ""), folder.path(), announce).unwrap();
    for (token, paddings) in [(1, &[][..]), (2, &[10])] {
        outlet.offer(token, events(Format::Json, 0, paddings)).unwrap();
        wait_until("it is announced", || calls.load(SeqCst) == token);
        assert_eq!(outlet.progress().acknowledged, token);
    }
}
