//! `/metrics`, `/healthz` and `/readyz`. Nothing here changes the daemon.

use std::net::SocketAddr;

use anyhow::Context;
use axum::{
    Router,
    extract::State,
    http::{StatusCode, header::CONTENT_TYPE},
    routing::get,
};
use prometheus_client::encoding::prometheus_text;
use serde::Deserialize;
use slotweir_pipeline::{Handle, Status};
use tokio::net::TcpListener;

use super::{metrics, status};

const USUAL_ADDRESS: &str = "127.0.0.1:9464";
const ANY_PORT: &str = "127.0.0.1:0";

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(from = "String")]
pub enum Listen {
    /// The usual port of loopback if it is free, and else any.
    #[default]
    Loopback,
    At(String),
    Off,
}

impl From<String> for Listen {
    fn from(text: String) -> Self {
        if text == "off" { Self::Off } else { Self::At(text) }
    }
}

impl Listen {
    /// It does not quote the address, in case that is some URL pasted by mistake.
    pub fn check(&self) -> anyhow::Result<()> {
        let Self::At(address) = self else { return Ok(()) };
        let is_valid = address.rsplit_once(':').is_some_and(|(host, port)| {
            !host.is_empty() && !host.contains(['/', '@']) && port.parse::<u16>().is_ok()
        });
        anyhow::ensure!(is_valid, "`listen` must be HOST:PORT, such as {USUAL_ADDRESS}, or off");
        Ok(())
    }

    pub(super) async fn serve(&self, handle: Handle) -> anyhow::Result<Option<SocketAddr>> {
        let listener = match self {
            Self::Off => return Ok(None),
            Self::At(address) => TcpListener::bind(address)
                .await
                .with_context(|| format!("cannot listen on {address}")),
            Self::Loopback => match TcpListener::bind(USUAL_ADDRESS).await {
                Ok(listener) => Ok(listener),
                Err(error) => {
                    tracing::warn!("metrics go to another port than {USUAL_ADDRESS}: {error}");
                    TcpListener::bind(ANY_PORT).await.context("cannot listen on loopback")
                }
            },
        }?;
        let address = listener.local_addr()?;
        tracing::info!("metrics are at http://{address}/metrics");
        tokio::spawn(axum::serve(listener, routes(handle)).into_future());
        Ok(Some(address))
    }
}

fn routes(handle: Handle) -> Router {
    type Daemon = State<Handle>;
    let metrics = async |State(handle): Daemon| {
        ([(CONTENT_TYPE, prometheus_text::CONTENT_TYPE)], metrics::render(status(&handle)))
    };
    // A status takes the pipeline's locks, so an answer shows that none is stuck.
    let health = async |State(handle): Daemon| format!("up {} s\n", status(&handle).uptime_seconds);
    let readiness = async |State(handle): Daemon| match obstacle(&status(&handle)) {
        Some(obstacle) => (StatusCode::SERVICE_UNAVAILABLE, obstacle + "\n"),
        None => (StatusCode::OK, "ready\n".to_owned()),
    };
    Router::new()
        .route("/metrics", get(metrics))
        .route("/healthz", get(health))
        .route("/readyz", get(readiness))
        .with_state(handle)
}

/// Why live events are not reaching every sink.
fn obstacle(Status { sources, sinks, is_paused, .. }: &Status) -> Option<String> {
    if !sources.is_empty() && !sources.iter().any(|source| source.status.connected) {
        return Some("no source is connected".to_owned());
    }
    let down = sinks.iter().find(|sink| !sink.status.connected);
    let down = down.map(|sink| format!("the sink {} is not connected", sink.status.name));
    down.or(is_paused.then(|| "a full sink has paused intake".to_owned()))
}
