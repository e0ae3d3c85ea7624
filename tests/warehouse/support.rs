//! What the tests of both servers share.

use std::{fs, path::PathBuf, sync::LazyLock};

use slotweir_events::Encoded;
use slotweir_fixtures::{installed_tools, skip};
use tempfile::TempDir;

use crate::{harness::Driver, streaming::*};

/// A folder that `tests/setup-warehouse` has filled.
pub fn installed(name: &str) -> Option<PathBuf> {
    let folder = installed_tools().join(name);
    if folder.join("version").exists() {
        Some(folder)
    } else {
        skip("tests/setup-warehouse to be run")
    }
}

/// A key and its certificate for 127.0.0.1, and the certificate alone.
pub static IDENTITY: LazyLock<(String, String)> = LazyLock::new(|| {
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    (made.signing_key.serialize_pem() + &made.cert.pem(), made.cert.pem())
});

/// The `ca_file` option of a sink that trusts it.
pub fn trust(folder: &TempDir) -> String {
    let file = folder.path().join("ca.pem");
    fs::write(&file, &IDENTITY.1).unwrap();
    format!("ca_file = {file:?}")
}

pub fn deliver(driver: &mut Driver, batch: Encoded) {
    driver.token += 1;
    driver.offer(driver.token, batch).unwrap();
    crate::harness::wait_until("it is acknowledged", || {
        assert_eq!(driver.status().last_error, None);
        driver.progress().acknowledged == driver.token
    });
}

pub fn parse_lines(text: &[u8]) -> Vec<Value> {
    serde_json::Deserializer::from_slice(text).into_iter().map(Result::unwrap).collect()
}

pub fn stdout_of(arguments: &[&str]) -> Vec<u8> {
    let output = slotweir().args(arguments).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

/// With every number as text, since formats differ in which they quote, and without these fields.
pub fn plain(value: &Value, dropped: &[&str]) -> Value {
    match value {
        Value::Number(number) => number.to_string().into(),
        Value::Array(items) => items.iter().map(|item| plain(item, &[])).collect(),
        Value::Object(fields) => {
            let mut fields = Vec::from_iter(
                fields
                    .iter()
                    .filter(|(name, value)| !value.is_null() && !dropped.contains(&name.as_str())),
            );
            fields.sort_by_key(|(name, _)| *name);
            fields.into_iter().map(|(name, value)| (name.clone(), plain(value, &[]))).collect()
        }
        other => other.clone(),
    }
}

/// What a table has and an event lacks, or the reverse, or what differs between two sendings.
pub const NOT_CONTENT: &[&str] =
    &["kind", "time", "revision", "origin", "commitment", "received_at"];

#[track_caller]
pub fn assert_same<'a, 'b>(
    got: impl IntoIterator<Item = &'a Value>,
    wanted: impl IntoIterator<Item = &'b Value>,
    dropped: &[&str],
) {
    let got = Vec::from_iter(got.into_iter().map(|row| plain(row, dropped)));
    let wanted = Vec::from_iter(wanted.into_iter().map(|row| plain(row, dropped)));
    let faults = differences(&got, &wanted);
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert_eq!(got.len(), wanted.len(), "something is there twice");
    assert!(!wanted.is_empty(), "this proves nothing");
}

pub fn add_sink(rig: &mut Rig, table: Value) {
    rig.config["sink"].as_array_mut().unwrap().push(table);
}

/// A member of a consumer group, with a folder of its own.
pub struct Decoder {
    pub daemon: Daemon,
    folder: TempDir,
}

impl Decoder {
    pub fn spawn(source: &str, mut config: Value) -> Self {
        let folder = TempDir::new().unwrap();
        config["data_dir"] = json!(folder.path());
        config["cache_dir"] =
            json!(std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("compiled"));
        config["source"] = json!([{"url": source, "options": {"session.timeout.ms": 4000, "heartbeat.interval.ms": 300}}]);
        let file = folder.path().join("config.toml");
        fs::write(&file, toml::to_string(&config).unwrap()).unwrap();
        Self { daemon: Daemon::spawn(slotweir().arg("run").arg("--config").arg(file)), folder }
    }

    pub fn control(&self, arguments: &[&str]) -> Option<Vec<u8>> {
        let output =
            slotweir().args(arguments).arg("--data-dir").arg(self.folder.path()).output().unwrap();
        output.status.success().then_some(output.stdout)
    }

    /// Null until it answers.
    pub fn status(&self) -> Value {
        self.control(&["status", "--json"])
            .map_or(Value::Null, |text| serde_json::from_slice(&text).unwrap())
    }

    pub fn ends_well(&mut self) -> bool {
        crate::harness::wait_until("the decoder ends", || self.daemon.exit_status().is_some());
        self.daemon.exit_status().unwrap().success()
    }
}

impl Drop for Decoder {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("a decoder said:\n{}", self.daemon.log());
        }
    }
}
