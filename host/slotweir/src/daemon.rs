//! `slotweir run`: the pipeline, its control socket and its signals.

use anyhow::Context;
use slotweir_pipeline::{Handle, Pipeline};
use slotweir_runtime::bundled;
use tokio::signal::unix::{SignalKind, signal};

pub use crate::config::RunArguments as Arguments;
use crate::{
    config::{Config, SOCKET_NAME},
    control::Server,
    monitor::Monitor,
};

pub async fn run(arguments: Arguments) -> anyhow::Result<()> {
    let (shutdown, mut hangups) = (shutdown_signal()?, signal(SignalKind::hangup())?);
    let (pipeline, _server) = open(&arguments.read()?).await?;
    let handle = pipeline.handle();
    tokio::spawn(async move {
        while hangups.recv().await.is_some() {
            match reread(&arguments, &handle).await {
                Ok(()) => tracing::info!("the configured plugins and filters are in force"),
                Err(error) => tracing::error!("the running plugins stay: {error:#}"),
            }
        }
    });
    pipeline.run(shutdown).await
}

async fn reread(arguments: &Arguments, handle: &Handle) -> anyhow::Result<()> {
    handle.reconfigure(&arguments.read()?.recipes()?).await.map(drop)
}

pub async fn open(config: &Config) -> anyhow::Result<(Pipeline, Server)> {
    survive_file_size_limit()?;
    let settings = config.settings()?;
    let socket = config.socket.clone().unwrap_or_else(|| settings.data_dir.join(SOCKET_NAME));
    let pipeline = Pipeline::open(
        settings,
        config.sandbox()?,
        bundled::defaults(&config.without)?,
        config.recipes()?,
    )
    .await?;
    let monitor = Monitor::start(pipeline.handle(), &config.listen).await?;
    let server = Server::start(&socket, monitor)
        .with_context(|| format!("control socket {}", socket.display()))?;
    Ok((pipeline, server))
}

/// With a handler, a file that reaches its size limit gives an error, as a full disk does.
pub fn survive_file_size_limit() -> std::io::Result<()> {
    signal(SignalKind::from_raw(rustix::process::Signal::XFSZ.as_raw())).map(drop)
}

/// SIGTERM or Ctrl-C. Listens from the moment that it is called.
pub fn termination() -> std::io::Result<impl Future<Output = ()>> {
    let (mut terminate, mut interrupt) =
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

/// The same, but a second Ctrl-C does not wait for the drain.
pub fn shutdown_signal() -> anyhow::Result<impl Future<Output = ()>> {
    let termination = termination()?;
    Ok(async move {
        termination.await;
        tokio::spawn(async {
            if tokio::signal::ctrl_c().await.is_ok() {
                std::process::exit(130);
            }
        });
        tracing::info!("draining");
    })
}
