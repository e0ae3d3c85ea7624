//! Partitions and their readers, with no broker.

mod handover;
mod partition;
