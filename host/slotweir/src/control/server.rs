use std::{
    fs::{self, Permissions},
    os::unix::{
        fs::{FileTypeExt, PermissionsExt},
        net::UnixStream,
    },
    path::{Path as FilePath, PathBuf},
};

use anyhow::{Context, ensure};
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
use tokio::{net::UnixSocket, task::block_in_place};

use super::{Dismissal, PageRequest, Refusal, SamplesFrom, Upload};
use crate::{
    monitor::Monitor,
    plugin_file::{MAX_COMPONENT_BYTES, recipe},
};

const BACKLOG: u32 = 128;

/// The socket is removed when this is dropped.
pub struct Server(PathBuf);

impl Server {
    pub fn start(path: &FilePath, monitor: Monitor) -> anyhow::Result<Self> {
        if fs::symlink_metadata(path).is_ok_and(|found| found.file_type().is_socket()) {
            ensure!(UnixStream::connect(path).is_err(), "another program is listening on it");
            fs::remove_file(path)?;
        }
        let socket = UnixSocket::new_stream()?;
        socket.bind(path).context("cannot listen there (the path must be under 108 bytes; `socket` in the config moves it)")?;
        let server = Self(path.to_owned());
        // Before it listens, so that nobody else can slip in.
        fs::set_permissions(path, Permissions::from_mode(0o600))?;
        let listener = socket.listen(BACKLOG)?;
        tokio::spawn(axum::serve(listener, routes(monitor)).into_future());
        Ok(server)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // The next start removes it, if this cannot.
        let _ = fs::remove_file(&self.0);
    }
}

fn routes(monitor: Monitor) -> Router {
    type Daemon = State<Handle>;
    type Name = Path<String>;
    type Watched = State<Monitor>;
    let handle = monitor.handle.clone();
    Router::new()
        .route("/status", get(async |State(monitor): Watched| Json(monitor.report())))
        .route(
            "/samples",
            get(
                async |State(monitor): Watched, Query(SamplesFrom { from }): Query<SamplesFrom>| {
                    Json(monitor.samples_from(from))
                },
            ),
        )
        .with_state(monitor)
        .route(
            "/events",
            post(async |State(handle): Daemon, Json(request): Json<PageRequest>| {
                block_in_place(|| respond(request.answer(&handle)))
            }),
        )
        .route(
            "/plugins",
            get(async |State(handle): Daemon| Json(handle.plugins())).post(
                async |State(handle): Daemon, Query(options): Query<Load>, body: Bytes| {
                    to_the_end(load(handle, options, body)).await
                },
            ),
        )
        .route(
            "/plugins/{name}",
            delete(async |State(handle): Daemon, Path(name): Name| {
                to_the_end(async move { handle.unload(&name).await }).await
            }),
        )
        .route(
            "/plugins/{name}/rollback",
            post(async |State(handle): Daemon, Path(name): Name| {
                to_the_end(async move { handle.roll_back(&name).await }).await
            }),
        )
        .route(
            "/plugins/{name}/replay",
            post(
                async |State(handle): Daemon,
                       Path(name): Name,
                       Query(range): Query<ReplayRequest>| {
                    respond(handle.replay(&name, range))
                },
            ),
        )
        .route("/replays", delete(async |State(handle): Daemon| Json(handle.cancel_replays())))
        .route(
            "/gaps",
            delete(async |State(handle): Daemon, Query(dismissal): Query<Dismissal>| {
                Json(handle.dismiss_gaps(dismissal.through_slot))
            }),
        )
        // Base64 and the config come on top of the component.
        .layer(DefaultBodyLimit::max(2 * MAX_COMPONENT_BYTES))
        .with_state(handle)
}

async fn load(handle: Handle, options: Load, body: Bytes) -> anyhow::Result<Change> {
    let recipe = if body.trim_ascii_start().starts_with(b"{") {
        let Upload { component, config, sinks } =
            serde_json::from_slice(&body).context("the request is not valid")?;
        let wasm = base64_simd::STANDARD
            .decode_to_vec(component)
            .context("the component is not base64")?;
        Recipe { sinks, ..recipe(wasm, config) }
    } else {
        recipe(body.into(), None)
    };
    handle.load(&recipe, options).await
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
