//! `slotweir run`: the pipeline, its control socket and its signals.

use slotweir_pipeline::{Handle, Pipeline, Settings};
use slotweir_runtime::bundled;
use tokio::signal::unix::{SignalKind, signal};

pub use crate::config::RunArguments as Arguments;
use crate::{
    config::{Config, SOCKET_NAME},
    control::{self, Server},
    monitor::Monitor,
    signals::{shutdown_signal, survive_file_size_limit},
};

pub async fn run(arguments: Arguments) -> anyhow::Result<()> {
    let (shutdown, mut hangups) = (shutdown_signal()?, signal(SignalKind::hangup())?);
    let config = arguments.read()?;
    let settings = config.settings()?;
    let socket = config.socket.clone().unwrap_or_else(|| settings.data_dir.join(SOCKET_NAME));
    let pipeline = open_pipeline(&config, settings).await?;
    let handle = pipeline.handle();
    let monitor = Monitor::start(handle.clone(), &config.listen).await?;
    let _control = Server::start(&socket, control::routes(monitor))?;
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

pub async fn open_pipeline(config: &Config, settings: Settings) -> anyhow::Result<Pipeline> {
    survive_file_size_limit()?;
    let bundled = bundled::defaults(&config.without)?;
    Pipeline::open(settings, config.sandbox()?, bundled, config.recipes()?).await
}
