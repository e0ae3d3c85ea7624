//! The sinks against real files, pipes, processes and servers.

mod config;
mod conformance;
mod files;
mod harness;
mod nats;
mod processes;
