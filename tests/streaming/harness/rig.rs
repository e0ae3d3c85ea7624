//! One test's provider, daemon and file sink.

use std::{
    fs,
    path::{Path, PathBuf},
    process::{Command, ExitStatus},
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use tempfile::TempDir;

use super::*;

/// For a loaded machine. No test takes this long when it passes.
pub const PATIENCE: Duration = Duration::from_secs(120);
const POLL: Duration = Duration::from_millis(25);
const HASTE: Duration = Duration::from_secs(3);

/// Small blocks that nearly always hold a swap, and many skipped slots.
pub fn chain(seed: u64) -> Settings {
    Settings {
        seed,
        transactions_per_block: 8,
        dex_percent: 80,
        skipped_percent: 15,
        ..Settings::default()
    }
}

/// For a test that needs a swap in any half of a block.
pub fn only_swaps() -> Settings {
    Settings { dex_percent: 100, failed_percent: 0, ..chain(1) }
}

/// For benchmarks: no skipped slots, and every transaction is a trade.
pub fn dex_chain(transactions_per_block: usize) -> Provider {
    let settings = Settings { transactions_per_block, skipped_percent: 0, ..only_swaps() };
    Provider::start(settings, Options::default())
}

pub struct Rig {
    daemon: Option<Daemon>,
    pub provider: Provider,
    /// Written out as TOML at each start.
    pub config: Value,
    /// Of the sink called `file`.
    pub file: Mirror,
    folder: TempDir,
}

impl Rig {
    /// On a chain with a few blocks, all of which are wanted.
    pub fn new(source: Source) -> Self {
        Self::with(Provider::start(chain(1), Options::default()), source)
    }

    pub fn with(provider: Provider, source: Source) -> Self {
        let first = provider.steps(3)[0].slot;
        Self::from_slot(provider, source, first)
    }

    pub fn from_slot(provider: Provider, source: Source, from_slot: u64) -> Self {
        let folder = TempDir::new().unwrap();
        let path = folder.path().join("events.jsonl");
        let config = json!({
            "data_dir": folder.path().join("data"),
            "cache_dir": Path::new(env!("CARGO_TARGET_TMPDIR")).join("compiled"),
            "workers": 2,
            "from_slot": from_slot,
            "source": [source.on(&provider)],
            "rpc": {"url": provider.rpc_url(), "max_calls_per_second": 2000},
            "repair": {"retry_delay": "50ms"},
            "sink": [{"name": "file", "url": format!("file:{}", path.display())}],
        });
        Self {
            daemon: None,
            provider,
            config,
            file: Mirror::new(Tap::File { path, offset: 0 }),
            folder,
        }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Starts at the tip and never asks RPC for a block, so that only sources can deliver one.
    pub fn without_repair(mut self) -> Self {
        self.config["repair"]["enabled"] = json!(false);
        self.config.as_object_mut().unwrap().remove("from_slot");
        self
    }

    pub fn add_source(&mut self, table: Value) {
        self.config["source"].as_array_mut().unwrap().push(table);
    }

    /// Adds a sink called `nats`, with these further options.
    pub fn add_nats(&mut self, server: &NatsServer, mut table: Value) -> Mirror {
        (table["name"], table["url"]) = (json!("nats"), json!(server.url()));
        self.config["sink"].as_array_mut().unwrap().push(table);
        Mirror::new(Tap::Nats { url: server.url(), sequence: 0 })
    }

    /// `slotweir run` on the config as it stands.
    pub fn run_command(&self) -> Command {
        let file = self.path("config.toml");
        fs::write(&file, toml::to_string(&self.config).unwrap()).unwrap();
        let mut command = slotweir();
        command.arg("run").arg("--config").arg(file);
        command
    }

    /// Kills the daemon first, if one runs.
    pub fn spawn(&mut self) {
        self.kill();
        self.daemon = Some(Daemon::spawn(&mut self.run_command()));
    }

    /// Spawns the daemon, and runs the chain until it is following the tip.
    pub fn start(&mut self) {
        self.spawn();
        self.wait_until("the control socket", |rig| rig.control(&["status", "--json"]).is_some());
        self.go_live();
    }

    /// Runs the chain until a source delivers, and all before that is complete.
    pub fn go_live(&mut self) {
        let tip = self.provider.tip(Level::Processed);
        let is_live = |row: &&Event| row["origin"] == "live" && row["slot"].as_u64() > Some(tip);
        self.run_until("live rows", |rig| rig.file.rows().any(|row| is_live(&row)));
        self.catch_up();
    }

    pub fn kill(&mut self) {
        if let Some(mut daemon) = self.daemon.take() {
            assert_eq!(daemon.exit_status(), None, "the daemon had ended:\n{}", daemon.log());
        }
    }

    pub fn daemon(&self) -> &Daemon {
        self.daemon.as_ref().expect("a daemon")
    }

    /// Sends SIGTERM, and expects a clean exit.
    pub fn stop(&mut self) {
        self.daemon().terminate();
        let (status, log) = self.exit(false);
        assert!(status.success(), "{status}\n{log}");
    }

    /// Waits for the daemon to end, with the chain running or not. Gives its log too.
    pub fn exit(&mut self, runs_chain: bool) -> (ExitStatus, String) {
        let began = Instant::now();
        loop {
            if let Some(status) = self.daemon.as_mut().and_then(Daemon::exit_status) {
                self.file.refresh();
                return (status, self.daemon.take().unwrap().log());
            }
            assert!(began.elapsed() < PATIENCE, "the daemon did not end");
            self.pause(runs_chain, began);
        }
    }

    /// The stdout of a command that talks to the daemon, if it succeeds.
    pub fn control(&self, arguments: &[&str]) -> Option<String> {
        let output =
            slotweir().args(arguments).arg("--data-dir").arg(self.path("data")).output().unwrap();
        output.status.success().then(|| String::from_utf8(output.stdout).unwrap())
    }

    pub fn status(&self) -> Value {
        serde_json::from_str(&self.control(&["status", "--json"]).expect("a status")).unwrap()
    }

    /// With the chain standing still.
    #[track_caller]
    pub fn wait_until(&mut self, what: &str, holds: impl FnMut(&mut Self) -> bool) {
        self.until(what, false, holds);
    }

    /// With the chain running.
    #[track_caller]
    pub fn run_until(&mut self, what: &str, holds: impl FnMut(&mut Self) -> bool) {
        self.until(what, true, holds);
    }

    #[track_caller]
    fn until(&mut self, what: &str, runs_chain: bool, mut holds: impl FnMut(&mut Self) -> bool) {
        let began = Instant::now();
        loop {
            self.file.refresh();
            if holds(self) {
                return;
            }
            let status = self.daemon.as_mut().and_then(Daemon::exit_status);
            assert_eq!(status, None, "the daemon ended before {what}");
            assert!(began.elapsed() < PATIENCE, "waited in vain for {what}");
            self.pause(runs_chain, began);
        }
    }

    /// A long wait slows the chain to mainnet's pace, so that a starved daemon can catch up.
    fn pause(&self, runs_chain: bool, began: Instant) {
        if runs_chain {
            self.provider.step();
        }
        thread::sleep(if began.elapsed() < HASTE { POLL } else { 10 * POLL });
    }

    /// Runs the chain until the blocks made so far are complete in the file, and gives them.
    #[track_caller]
    pub fn catch_up(&mut self) -> Vec<Arc<Bank>> {
        let (banks, tip) = (self.provider.banks(), self.provider.tip(Level::Processed));
        self.run_until("the file to be complete", |rig| rig.file.is_complete_through(tip));
        banks
    }

    /// The same, and checks them against the ground truth.
    #[track_caller]
    pub fn assert_all_arrives(&mut self) -> Vec<Arc<Bank>> {
        let mut banks = self.catch_up();
        if self.config["from_slot"].is_null() {
            let first = *self.file.slots.keys().next().unwrap();
            banks.retain(|bank| bank.slot >= first);
        }
        self.file.assert_holds(&banks);
        banks
    }

    /// Runs the chain until another sink has these blocks too, and checks them.
    #[track_caller]
    pub fn assert_arrives_at(&mut self, mirror: &mut Mirror, banks: &[Arc<Bank>]) {
        self.run_until("the other sink to be complete", |_| {
            mirror.refresh();
            mirror.is_complete_through(banks[banks.len() - 1].slot)
        });
        mirror.assert_holds(banks);
    }

    /// Makes blocks while the source cannot connect, and beyond the reach of its replay.
    pub fn miss_blocks(&mut self, source: Source, count: usize) -> Vec<Arc<Bank>> {
        self.provider.configure(|options| options.replay_slots = 1);
        self.provider.refuse(source.service(), true);
        let mut missed = self.provider.steps(count + 1);
        self.provider.refuse(source.service(), false);
        missed.pop();
        missed
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        if thread::panicking() {
            let log = self.daemon.as_ref().map(Daemon::log).unwrap_or_default();
            let tail = &log[log.ceil_char_boundary(log.len().saturating_sub(4000))..];
            let (name, tip) = (thread::current(), self.provider.tip(Level::Processed));
            let name = name.name().unwrap_or_default();
            // What a failure needs to be understood: the config, the checkpoint and the events.
            self.folder.disable_cleanup(true);
            let kept = self.folder.path().display();
            eprintln!(
                "{name}: kept {kept}; tip {tip}; the file has {}\n{tail}",
                self.file.summary()
            );
        }
    }
}
