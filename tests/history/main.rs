//! `backfill`, `extract` and the daemon's use of the archive, through the real binary.

mod backfill;
mod bench;
mod daemon;
mod decode;
mod extract;
mod faults;
#[allow(dead_code, unused_imports, reason = "the streaming tests use the rest")]
#[path = "../streaming/harness/mod.rs"]
mod harness;
mod mainnet;
mod provider_file;
mod site;
