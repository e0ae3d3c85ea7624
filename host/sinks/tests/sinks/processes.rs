//! What needs a process of its own: stdout, kill -9 and a limit on file size. Each test starts
//! this binary again, to run that test alone as the child.

use std::{
    env, fs,
    io::{BufRead, BufReader, Read},
    path::Path,
    process::{self, Child, Command, Stdio},
    sync::Arc,
    thread,
    time::Duration,
};

use slotweir_events::Format;
use slotweir_sinks::{Failure, Full, Outlet};
use tempfile::TempDir;

use crate::{conformance::Rig, files::FifoReader, harness::*};

const CHILD: &str = "SLOTWEIR_TEST_CHILD";
/// Tells a child that ran to its end from one that ran no test.
const DONE: i32 = 42;

/// In the child, runs `work` and exits. In the parent, gives the command that starts the child.
fn child(shell_setup: &str, work: impl FnOnce()) -> (Command, TempDir) {
    if env::var_os(CHILD).is_some() {
        work();
        process::exit(DONE);
    }
    let folder = TempDir::new().unwrap();
    let mut command = Command::new("sh");
    command
        .arg("-c")
        .arg(format!("{shell_setup}\nexec \"$0\" \"$@\""))
        .arg(env::current_exe().unwrap());
    command.args([thread::current().name().unwrap(), "--exact", "--nocapture", "--quiet"]);
    command
        .env(CHILD, "1")
        .env("TMPDIR", folder.path())
        .current_dir(folder.path())
        .stdout(Stdio::piped());
    (command, folder)
}

fn assert_done(child: &mut Child) {
    wait_until("the child ends", || child.try_wait().unwrap().is_some());
    assert_eq!(child.wait().unwrap().code(), Some(DONE));
}

/// The test harness writes a few lines first.
fn after_preamble(lines: Vec<String>) -> Vec<String> {
    lines.into_iter().skip_while(|line| !line.starts_with('{')).collect()
}

fn events_on_stdout(child: &mut Child) -> Vec<String> {
    let mut bytes = Vec::new();
    child.stdout.take().unwrap().read_to_end(&mut bytes).unwrap();
    after_preamble(lines(&bytes))
}

fn expected(count: usize) -> Vec<String> {
    lines(events(Format::Json, 0, &vec![300; count]).payloads())
}

/// The child's stdout is a FIFO, which the child reads itself.
pub struct StdoutRig(FifoReader);

impl Rig for StdoutRig {
    fn start() -> Option<Self> {
        Some(Self(FifoReader::start(Path::new("fifo"))))
    }

    fn host(test: impl FnOnce()) {
        let (mut command, _folder) = child("mkfifo fifo && exec 1<>fifo", test);
        assert_done(&mut command.spawn().unwrap());
    }

    fn open(&self, options: &str) -> Driver {
        Driver::open("stdout", options)
    }

    fn stall(&mut self) {
        self.0.set_stalled(true);
    }

    fn resume(&mut self) {
        self.0.set_stalled(false);
    }

    fn received(&mut self) -> Vec<String> {
        after_preamble(self.0.whole_lines())
    }
}

#[test]
fn stdout_gets_json_lines_under_either_name() {
    let (mut command, _folder) = child("", || {
        for url in ["stdout", "file:/dev/stdout"] {
            let mut driver = Driver::open(url, "");
            driver.send(50, &[300; 10]);
            driver.close(PATIENCE);
        }
    });
    let mut child = command.spawn().unwrap();
    assert!(events_on_stdout(&mut child) == [expected(500), expected(500)].concat());
    assert_done(&mut child);
}

#[test]
fn a_blocked_stdout_holds_up_no_exit_and_gets_no_half_line() {
    let (mut command, _folder) = child("", || {
        let mut driver = Driver::open("stdout", "");
        driver.send(50, &[300; 50]);
        driver.wait_durable();
        driver.close(Duration::from_millis(50));
        assert!(driver.progress().acknowledged < 50);
    });
    let mut child = command.spawn().unwrap();
    assert_done(&mut child);
    let received = events_on_stdout(&mut child);
    assert!(!received.is_empty() && received == expected(received.len()));
}

#[test]
fn a_closed_stdout_is_a_failure_of_its_own() {
    let (mut command, _folder) = child("", || {
        let mut driver = Driver::open("stdout", "");
        driver.send(50, &[300; 50]);
        wait_until("it fails", || driver.failure() == Some(Failure::ClosedPipe));
        driver.close(PATIENCE);
        assert_eq!(driver.progress().durable, 50);
    });
    let mut child = command.spawn().unwrap();
    BufReader::new(child.stdout.take().unwrap())
        .lines()
        .find(|line| line.as_ref().unwrap().starts_with('{'));
    assert_done(&mut child);
}

/// The limit cuts writes short and then fails them, as a full disk does.
#[test]
fn a_full_disk_tears_no_line_and_loses_nothing() {
    let (mut command, _folder) = child("trap '' XFSZ; ulimit -f 100", || {
        let mut driver = Driver::open("file:events", "queue = '16 KiB'");
        wait_until("both the file and the spool are full", || {
            driver.try_send(&[300; 7]) == Err(Full) && driver.status().last_error.is_some()
        });
        assert!(driver.status().spool_error.unwrap().contains("too large"));
        let mut received = Vec::new();
        // Moving the file away is what makes room.
        for turn in 0.. {
            wait_until("it stops", || {
                driver.progress().acknowledged == driver.token
                    || driver.status().last_error.is_some_and(|error| error.contains("too large"))
            });
            let acknowledged = driver.progress().acknowledged;
            fs::rename("events", turn.to_string()).unwrap();
            if acknowledged == driver.token {
                received.extend((0..=turn).flat_map(|turn| lines_of(Path::new(&turn.to_string()))));
                break;
            }
            wait_until("it goes on", || {
                driver.progress().acknowledged > acknowledged && Path::new("events").exists()
            });
        }
        assert!(received == driver.accepted);
    });
    assert_done(&mut command.spawn().unwrap());
}

/// Each life resumes after the last durable token that it reported, as the daemon does.
#[test]
fn kill_9_loses_nothing_durable() {
    let open = |folder: &Path| {
        let config = config(&file_url(&folder.join("events")), "name = 'file'\nqueue = '32 KiB'");
        Outlet::open(&config, &folder.join("spool"), Arc::new(|| ())).unwrap()
    };
    let (mut command, folder) = child("", || {
        let outlet = open(Path::new("."));
        for token in env::var(CHILD).unwrap().parse::<u64>().unwrap() + 1..u64::MAX {
            outlet.offer(token, events(Format::Json, (token - 1) * 10, &[300; 10])).unwrap();
            println!("{}", outlet.progress().durable);
        }
    });
    let mut rng = fastrand::Rng::with_seed(9);
    let (mut durable, mut lives_with_a_spool) = (0, 0);
    for _ in 0..15 {
        let mut child = command.env(CHILD, durable.to_string()).spawn().unwrap();
        let mut reports = (BufReader::new(child.stdout.take().unwrap()).lines())
            .filter_map(|line| line.unwrap().parse::<u64>().ok());
        let goal = durable + rng.u64(1..60);
        durable = reports.find(|token| *token >= goal).unwrap();
        child.kill().unwrap();
        child.wait().unwrap();
        durable = reports.fold(durable, u64::max);
        let spool = folder.path().join("spool");
        lives_with_a_spool +=
            u32::from(spool.exists() && !slotweir_fixtures::files(&spool).is_empty());
    }
    RUNTIME.block_on(open(folder.path()).close(PATIENCE));
    let received = without_repeats(lines_of(&folder.path().join("events")));
    assert!(received.len() as u64 >= durable * 10 && received == expected(received.len()));
    assert!(lives_with_a_spool > 0);
}
