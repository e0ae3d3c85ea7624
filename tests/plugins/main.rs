//! Writing plugins, changing them in a running daemon, and what a bad one can do.

mod authoring;
mod benchmark;
mod broken;
mod containment;
mod control;
mod filters;
#[path = "../streaming/harness/mod.rs"]
#[allow(dead_code, unused_imports, reason = "the streaming tests use the rest")]
mod harness;
mod operator;
mod python;
mod reload;
mod replay;
mod samples;
mod toolchain;
mod trial;
