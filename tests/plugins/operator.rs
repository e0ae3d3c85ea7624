//! What these tests do to a daemon, and the plugins that they need no compiler for.

use std::{fs, path::Path, process::Command};

use slotweir_fixtures::repository;

use crate::harness::*;

pub const ORCA: &str = "orca-whirlpool";
/// Where Orca's `swap` lists its accounts.
pub const ORCA_SWAP: &str =
    r#"{ instruction = "swap", pool = 2, trader = 1, vaults = [4, 6], users = [3, 5] }"#;

/// Venue definitions that replace the bundled Orca plugin.
pub fn orca(version: &str, swaps: &str) -> String {
    let program = ids::ORCA_WHIRLPOOL;
    format!(
        "name = '{ORCA}'\nversion = '{version}'\n\
         [[venue]]\nprotocol = '{ORCA}'\nprogram = '{program}'\nswaps = [{swaps}]\n"
    )
}

/// It takes the token program for the pool.
pub fn wrong_orca(version: &str) -> String {
    orca(version, &ORCA_SWAP.replace("pool = 2", "pool = 0"))
}

/// A bundled component with other bytes and the same code.
pub fn variant(bundled: &str, number: u32) -> Vec<u8> {
    let component = fs::read(repository().join(format!("plugins/dist/{bundled}.wasm"))).unwrap();
    let custom_section = [0, 6, 1, b'n'];
    [&component[..], &custom_section, &number.to_le_bytes()].concat()
}

/// Its stdout. The error is all that it printed.
pub fn outcome(command: &mut Command) -> Result<String, String> {
    let output = command.output().unwrap();
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
    if output.status.success() { Ok(stdout) } else { Err(stdout + &stderr) }
}

#[track_caller]
pub fn assert_says(text: &str, wanted: &str) {
    assert!(text.contains(wanted), "{wanted:?} is not in:\n{text}");
}

pub fn write(path: &Path, content: impl AsRef<[u8]>) -> String {
    fs::write(path, content).unwrap();
    path.to_str().unwrap().to_owned()
}

impl Rig {
    /// Gives its path.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        write(&self.path(name), content)
    }

    /// What `slotweir plugin` prints for people.
    pub fn try_plugin(&self, arguments: &[&str]) -> Result<String, String> {
        outcome(slotweir().arg("plugin").args(arguments).arg("--data-dir").arg(self.path("data")))
    }

    /// The daemon's answer to a `slotweir plugin` command that must succeed.
    #[track_caller]
    pub fn plugin(&self, arguments: &[&str]) -> Value {
        serde_json::from_str(&self.try_plugin(&[arguments, &["--json"]].concat()).unwrap()).unwrap()
    }

    #[track_caller]
    pub fn load_venues(&self, venues: &str, options: &[&str]) -> Value {
        self.plugin(&[&["load", &self.write("venues.toml", venues)], options].concat())
    }

    /// Null if no such plugin runs.
    pub fn report(&self, name: &str) -> Value {
        let reports = self.plugin(&["list"]);
        reports.as_array().unwrap().iter().find(|report| report["name"] == name).cloned().into()
    }

    /// Spawns the daemon, and makes no block.
    pub fn connect(&mut self, source: Source) {
        self.spawn();
        self.wait_until("a subscription", |rig| rig.provider.subscriptions(source.service()) > 0);
        self.wait_until("the control socket", |rig| rig.control(&["status"]).is_some());
    }

    /// Makes blocks, and waits for their rows. Unlike `catch_up`, it minds no gap.
    pub fn deliver(&mut self, count: usize) -> Vec<std::sync::Arc<Bank>> {
        let banks = self.provider.steps(count);
        let mut all = self.provider.banks();
        all.retain(|bank| Some(bank.slot) >= self.config["from_slot"].as_u64());
        self.wait_until("the blocks", |rig| {
            all.iter().all(|bank| rig.file.slots.contains_key(&bank.slot))
        });
        banks
    }

    /// The `plugin_version` of Orca's swaps in the next blocks.
    pub fn next_orca_versions(&mut self) -> Vec<String> {
        let banks = self.deliver(10);
        let rows = self.file.rows_across(&banks).filter(|row| row["protocol"] == ORCA);
        let mut versions =
            Vec::from_iter(rows.map(|row| row["plugin_version"].as_str().unwrap().to_owned()));
        versions.dedup();
        versions
    }

    /// Waits until the file has all that the replays sent.
    pub fn finish_replays(&mut self) {
        self.wait_until("the replay", |rig| rig.status()["slots_to_replay"] == 0);
        self.deliver(1);
        // Only a replay may add to a slot that is complete.
        self.file
            .violations
            .retain(|fault| !(fault.contains("new row") && fault.contains("\"replay\"")));
    }
}
