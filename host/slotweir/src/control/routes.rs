//! What the control socket answers.

use anyhow::Context;
use axum::{
    Json, Router,
    body::Bytes,
    extract::{DefaultBodyLimit, Path, Query, State},
    http::StatusCode,
    response::{IntoResponse, Response},
    routing::{delete, get, post},
};
use serde::Serialize;
use slotweir_pipeline::{Change, Handle, Load, ReplayRequest};
use slotweir_runtime::Recipe;
use tokio::task::block_in_place;

use super::{Dismissal, PageRequest, Refusal, SamplesFrom, Upload};
use crate::{
    monitor::Monitor,
    plugin_file::{MAX_COMPONENT_BYTES, recipe},
};

type Daemon = State<Handle>;
type Name = Path<String>;

pub fn routes(monitor: Monitor) -> Router {
    let handle = monitor.handle.clone();
    Router::new()
        .route("/status", get(status))
        .route("/samples", get(samples))
        .with_state(monitor)
        .route("/events", post(events))
        .route("/plugins", get(plugins).post(load))
        .route("/plugins/{name}", delete(unload))
        .route("/plugins/{name}/rollback", post(roll_back))
        .route("/plugins/{name}/replay", post(replay))
        .route("/replays", delete(cancel_replays))
        .route("/gaps", delete(dismiss_gaps))
        // Base64 and the config come on top of the component.
        .layer(DefaultBodyLimit::max(2 * MAX_COMPONENT_BYTES))
        .with_state(handle)
}

async fn status(monitor: State<Monitor>) -> impl IntoResponse {
    Json(monitor.report())
}

async fn samples(monitor: State<Monitor>, wanted: Query<SamplesFrom>) -> impl IntoResponse {
    Json(monitor.samples_from(wanted.from))
}

async fn events(handle: Daemon, request: Json<PageRequest>) -> Response {
    block_in_place(|| respond(request.answer(&handle)))
}

async fn plugins(handle: Daemon) -> impl IntoResponse {
    Json(handle.plugins())
}

async fn load(handle: Daemon, Query(options): Query<Load>, body: Bytes) -> Response {
    to_the_end(async move { handle.load(&uploaded(body)?, options).await }).await
}

async fn unload(handle: Daemon, name: Name) -> Response {
    to_the_end(async move { handle.unload(&name).await }).await
}

async fn roll_back(handle: Daemon, name: Name) -> Response {
    to_the_end(async move { handle.roll_back(&name).await }).await
}

async fn replay(handle: Daemon, name: Name, Query(range): Query<ReplayRequest>) -> Response {
    respond(handle.replay(&name, range))
}

async fn cancel_replays(handle: Daemon) -> impl IntoResponse {
    Json(handle.cancel_replays())
}

async fn dismiss_gaps(handle: Daemon, dismissal: Query<Dismissal>) -> impl IntoResponse {
    Json(handle.dismiss_gaps(dismissal.through_slot))
}

fn uploaded(body: Bytes) -> anyhow::Result<Recipe> {
    if !body.trim_ascii_start().starts_with(b"{") {
        return Ok(recipe(body.into(), None));
    }
    let Upload { component, config, sinks } =
        serde_json::from_slice(&body).context("the request is not valid")?;
    let wasm =
        base64_simd::STANDARD.decode_to_vec(component).context("the component is not base64")?;
    Ok(Recipe { sinks, ..recipe(wasm, config) })
}

/// A client that hangs up must not leave a change half made.
async fn to_the_end(
    change: impl Future<Output = anyhow::Result<Change>> + Send + 'static,
) -> Response {
    respond(tokio::spawn(change).await.unwrap_or_else(|stopped| Err(stopped.into())))
}

fn respond(outcome: anyhow::Result<impl Serialize>) -> Response {
    match outcome {
        Ok(answer) => Json(answer).into_response(),
        Err(error) => {
            (StatusCode::UNPROCESSABLE_ENTITY, Json(Refusal { error: format!("{error:#}") }))
                .into_response()
        }
    }
}
