//! HTTP and JSON over a Unix socket, so that curl works as well as our own commands.

mod client;
mod events;
mod routes;
mod server;

pub use client::Daemon;
pub use events::{EventFilter, Page, PageRequest};
pub use routes::routes;
use serde::{Deserialize, Serialize};
use serde_json::Value;
pub use server::Server;

/// The body of `POST /plugins`, unless that is a bare component.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Upload {
    /// In base64.
    pub component: String,
    pub config: Option<Value>,
    #[serde(default)]
    pub sinks: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Dismissal {
    pub through_slot: u64,
}

#[derive(Serialize, Deserialize)]
pub struct SamplesFrom {
    /// In seconds of uptime.
    #[serde(default)]
    pub from: u64,
}

/// Why a well-formed request was not carried out.
#[derive(Serialize, Deserialize)]
struct Refusal {
    error: String,
}
