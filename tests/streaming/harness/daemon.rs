//! A child process of the real binary.

use std::{
    fs,
    io::{BufRead, BufReader},
    process::{Child, Command, ExitStatus, Stdio},
    sync::{Arc, Mutex},
    thread::{self, JoinHandle},
};

use rustix::process::{Pid, Resource, Rlimit, Signal, getrlimit, kill_process, prlimit};

pub fn slotweir() -> Command {
    let binary = std::env::var_os("SLOTWEIR_BIN");
    let mut command = Command::new(binary.unwrap_or(env!("CARGO_BIN_EXE_slotweir").into()));
    command.env("NO_PROXY", "127.0.0.1").stdin(Stdio::null());
    command
}

/// Killed when dropped.
pub struct Daemon {
    child: Child,
    log: Arc<Mutex<String>>,
    log_reader: Option<JoinHandle<()>>,
}

impl Daemon {
    pub fn spawn(command: &mut Command) -> Self {
        // Through a pipe, so that a full disk does not silence it.
        let mut child = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(child.stderr.take().unwrap()).lines().map_while(Result::ok);
        let log = Arc::<Mutex<String>>::default();
        let written = log.clone();
        let reader = move || lines.for_each(|line| *written.lock().unwrap() += &(line + "\n"));
        Self { child, log, log_reader: Some(thread::spawn(reader)) }
    }

    pub fn log(&self) -> String {
        self.log.lock().unwrap().clone()
    }

    /// Once this gives a status, the log is whole.
    pub fn exit_status(&mut self) -> Option<ExitStatus> {
        let status = self.child.try_wait().unwrap()?;
        if let Some(reader) = self.log_reader.take() {
            reader.join().unwrap();
        }
        Some(status)
    }

    pub fn terminate(&self) {
        self.signal(Signal::TERM);
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// While it is full, every write to a file fails.
    pub fn set_disk_full(&self, is_full: bool) {
        let usual = getrlimit(Resource::Fsize);
        let limit = Rlimit { current: if is_full { Some(0) } else { usual.current }, ..usual };
        prlimit(Some(Pid::from_child(&self.child)), Resource::Fsize, limit).unwrap();
    }

    /// The most resident memory that it has had, in bytes.
    pub fn peak_memory(&self) -> u64 {
        self.memory("VmHWM")
    }

    pub fn proc_file(&self, name: &str) -> String {
        format!("/proc/{}/{name}", self.child.id())
    }

    /// A line of the kernel's status of it, in bytes.
    pub fn memory(&self, kind: &str) -> u64 {
        let status = fs::read_to_string(self.proc_file("status")).unwrap();
        let size = status.lines().find_map(|line| line.strip_prefix(kind)).unwrap();
        size[1..].trim_end_matches("kB").trim().parse::<u64>().unwrap() << 10
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
