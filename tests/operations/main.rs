//! What the person on call relies on: metrics, diagnoses, alerts, the package and the manual.

mod check;
mod deployment;
mod diagnosis;
#[allow(dead_code, unused_imports, reason = "the streaming tests use the rest")]
#[path = "../streaming/harness/mod.rs"]
mod harness;
mod manual;
mod metrics;
mod secrets;
mod soak;
#[allow(dead_code, reason = "the streaming tests use the rest")]
#[path = "../streaming/chaos/faults.rs"]
mod storm;
mod support;
mod viewers;
