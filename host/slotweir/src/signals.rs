//! The signals that would otherwise end the process on the spot.

use std::{io, process};

use tokio::signal::unix::{SignalKind, signal};

/// With a handler, a file that reaches its size limit gives an error, as a full disk does.
pub fn survive_file_size_limit() -> io::Result<()> {
    signal(SignalKind::from_raw(rustix::process::Signal::XFSZ.as_raw())).map(drop)
}

/// SIGTERM or Ctrl-C. Listens from the moment that it is called.
pub fn termination() -> io::Result<impl Future<Output = ()>> {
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
                process::exit(130);
            }
        });
        tracing::info!("draining");
    })
}
