//! Numbered events, and an outlet that remembers which it accepted.

use std::{
    collections::HashSet,
    fs,
    ops::Deref,
    path::Path,
    sync::{Arc, LazyLock},
    thread,
    time::{Duration, Instant},
};

use slotweir_chain::{Key, Signature};
use slotweir_events::{Body, Custom, Encoded, Encoder, Format, Label, Row, Stamp, TransactionRows};
use slotweir_sinks::{Full, Outlet, SinkConfig};
use tempfile::TempDir;
use tokio::runtime::Runtime;

pub static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());
pub const PATIENCE: Duration = Duration::from_secs(90);

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !holds() {
        assert!(Instant::now() < deadline, "timed out waiting until {what}");
        thread::sleep(Duration::from_millis(5));
    }
}

pub fn config(url: &str, options: &str) -> SinkConfig {
    toml::from_str(&format!("url = {url:?}\n{options}")).unwrap()
}

pub fn file_url(path: &Path) -> String {
    format!("file:{}", path.display())
}

/// A `custom` event for each padding, in consecutive slots.
pub fn events(format: Format, first_slot: u64, paddings: &[usize]) -> Encoded {
    let [protocol, plugin, plugin_version] = ["some-dex", "test", "1"].map(String::from);
    let label = Arc::new(Label { protocol, plugin, plugin_version });
    let mut encoder = Encoder::new(format);
    for (slot, padding) in (first_slot..).zip(paddings) {
        let custom = Custom::new("note".into(), format!("\"{}\"", "x".repeat(*padding))).unwrap();
        let row = Row {
            ix: 0,
            inner: None,
            hop: 0,
            label: label.clone(),
            body: Body::Custom(custom),
            routing: Default::default(),
        };
        let (signature, signer) = (Signature([1; 64]), Key([2; 32]));
        let rows =
            TransactionRows { slot, index: None, signature, signer, rows: vec![row], whole: None };
        encoder.transaction(&rows, &Stamp::default());
    }
    encoder.take()
}

/// The JSON of one of [`events`], for a sink that keeps rows.
pub fn line_of_row(slot: u64, data: &str) -> String {
    lines(events(Format::Json, slot, &[data.matches('x').count()]).payloads()).remove(0)
}

pub fn lines(bytes: &[u8]) -> Vec<String> {
    String::from_utf8_lossy(bytes).lines().map(String::from).collect()
}

pub fn lines_of(path: &Path) -> Vec<String> {
    lines(&fs::read(path).unwrap_or_default())
}

/// Delivery is at least once, so repeats are no fault.
pub fn without_repeats(mut lines: Vec<String>) -> Vec<String> {
    let mut seen = HashSet::new();
    lines.retain(|line| seen.insert(line.clone()));
    lines
}

pub struct Driver {
    outlet: Outlet,
    config: SinkConfig,
    pub token: u64,
    pub accepted: Vec<String>,
    pub spool_root: Arc<TempDir>,
}

impl Driver {
    pub fn open(url: &str, options: &str) -> Self {
        Self::start(config(url, options), Arc::new(TempDir::new().unwrap()), Vec::new())
    }

    fn start(config: SinkConfig, spool_root: Arc<TempDir>, accepted: Vec<String>) -> Self {
        let outlet = Outlet::open(&config, spool_root.path(), Arc::new(|| ())).unwrap();
        Self { outlet, config, token: 0, accepted, spool_root }
    }

    /// The next run of the daemon.
    pub fn reopen(self) -> Self {
        drop(self.outlet);
        Self::start(self.config, self.spool_root, self.accepted)
    }

    pub fn try_send(&mut self, paddings: &[usize]) -> Result<(), Full> {
        let batch = events(self.format(), self.accepted.len() as u64, paddings);
        self.outlet.offer(self.token + 1, batch)?;
        self.token += 1;
        let first_slot = self.accepted.len() as u64;
        self.accepted.extend(lines(events(Format::Json, first_slot, paddings).payloads()));
        Ok(())
    }

    pub fn send(&mut self, batches: usize, paddings: &[usize]) {
        (0..batches).for_each(|_| self.try_send(paddings).unwrap());
    }

    #[track_caller]
    pub fn wait_acknowledged(&self) {
        wait_until("all is acknowledged", || self.progress().acknowledged == self.token);
    }

    #[track_caller]
    pub fn wait_durable(&self) {
        wait_until("all is durable", || self.progress().durable == self.token);
    }

    #[track_caller]
    pub fn wait_error(&self, part: &str) {
        let deadline = Instant::now() + PATIENCE / 2;
        wait_until(part, || {
            let error = self.status().last_error.unwrap_or_default();
            assert!(Instant::now() < deadline, "{error:?} lacks {part:?}");
            error.contains(part)
        });
    }

    pub fn close(&self, patience: Duration) {
        RUNTIME.block_on(self.outlet.close(patience));
    }
}

impl Deref for Driver {
    type Target = Outlet;

    fn deref(&self) -> &Outlet {
        &self.outlet
    }
}
