//! The real binary against the simulated provider, a real NATS and a real Redis.

mod accounts;
mod backpressure;
mod bench;
mod chaos;
mod checkpoints;
mod connections;
mod filters;
mod forks;
mod frames;
mod harness;
mod plugins;
mod proofs;
mod repair;
mod sources;
mod stall;
