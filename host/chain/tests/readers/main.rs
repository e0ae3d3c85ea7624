//! Each reader against an oracle: prost, serde_json, bs58 and Solana's own crates.
//!
//! The generated protobuf type is the common model. `oracle` says what a reader must see in one,
//! `spelling` and `parsing` turn one into JSON and back, and `generate` makes them up.

mod base58;
mod calls;
mod car;
mod corpus;
mod generate;
mod geyser;
mod json;
mod oracle;
mod parsing;
mod seen;
mod spelling;
mod writer;
