//! Every source and the RPC client, against the simulated provider on loopback sockets.

mod config;
mod conformance;
mod filters;
mod geyser;
mod polling;
mod recorder;
mod relay;
mod rig;
mod rpc;
