mod carbon_swaps;
mod differential;
mod feed;
mod findings;
mod pipe;
#[path = "../../examples/saved/mod.rs"]
mod saved;

use std::{
    env,
    path::{Path, PathBuf},
    process::Command,
    sync::{Arc, LazyLock, Mutex},
};

use carbon_core::{error::CarbonResult, processor::Processor};
use serde_json::Value;
use slotweir_carbon::{Decoded, Plugins};
use slotweir_fixtures::{repository, skip};

/// The mainnet block that most tests read.
const SLOT: u64 = 361_774_429;
const BLOCK: &str = "blocks/361774429.json";

static BUNDLED: LazyLock<Plugins> = LazyLock::new(|| Plugins::bundled().unwrap());

#[derive(Clone, Default)]
struct Collector(Arc<Mutex<Vec<Decoded>>>);

impl Processor<Decoded> for Collector {
    async fn process(&mut self, decoded: &Decoded) -> CarbonResult<()> {
        self.0.lock().unwrap().push(decoded.clone());
        Ok(())
    }
}

impl Collector {
    fn take(&self) -> Vec<Decoded> {
        std::mem::take(&mut self.0.lock().unwrap())
    }
}

fn binary() -> Option<PathBuf> {
    let built = repository().join("target/debug/slotweir");
    let binary = env::var_os("SLOTWEIR_BIN").map_or(built, PathBuf::from);
    if binary.is_file() { Some(binary) } else { skip("the slotweir binary") }
}

/// The events that Slotweir finds in a file with no Carbon in between.
fn decode(binary: &Path, file: &Path) -> Vec<Value> {
    let output = Command::new(binary).arg("decode").arg(file).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let events = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>();
    events.map(Result::unwrap).filter(|event| event["signature"].is_string()).collect()
}
