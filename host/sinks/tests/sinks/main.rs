//! The sinks against real files, pipes, processes and servers.

mod config;
#[macro_use]
mod conformance;
mod files;
mod harness;
mod nats;
mod parquet;
mod processes;

conforms!(file, crate::files::FileRig);
conforms!(fifo, crate::files::FifoRig);
conforms!(stdout, crate::processes::StdoutRig);
conforms!(parquet_files, crate::parquet::ParquetRig);
conforms!(core_nats, crate::nats::CoreRig);
conforms!(paused_jetstream, crate::nats::PausedJetStreamRig);
conforms!(stopped_jetstream, crate::nats::StoppedJetStreamRig);
