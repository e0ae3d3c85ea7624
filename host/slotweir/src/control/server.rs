//! HTTP on a Unix socket that only its owner can reach.

use std::{
    fs::{self, Permissions},
    os::unix::{
        fs::{FileTypeExt, PermissionsExt},
        net::UnixStream,
    },
    path::{Path, PathBuf},
};

use anyhow::{Context, ensure};
use axum::Router;
use tokio::net::UnixSocket;

const BACKLOG: u32 = 128;
/// The kernel's limit.
const MAX_PATH_BYTES: usize = 107;

/// The socket is removed when this is dropped.
pub struct Server(PathBuf);

impl Server {
    pub fn start(path: &Path, routes: Router) -> anyhow::Result<Self> {
        Self::listen(path, routes)
            .with_context(|| format!("cannot listen on the socket {}", path.display()))
    }

    fn listen(path: &Path, routes: Router) -> anyhow::Result<Self> {
        ensure!(
            path.as_os_str().len() <= MAX_PATH_BYTES,
            "its path is over {MAX_PATH_BYTES} bytes: `socket` in the config moves it"
        );
        if fs::symlink_metadata(path).is_ok_and(|found| found.file_type().is_socket()) {
            ensure!(UnixStream::connect(path).is_err(), "another program is listening on it");
            fs::remove_file(path)?;
        }
        let socket = UnixSocket::new_stream()?;
        socket.bind(path)?;
        let server = Self(path.to_owned());
        // Before it listens, so that nobody else can slip in.
        fs::set_permissions(path, Permissions::from_mode(0o600))?;
        tokio::spawn(axum::serve(socket.listen(BACKLOG)?, routes).into_future());
        Ok(server)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // The next start removes it, if this cannot.
        let _ = fs::remove_file(&self.0);
    }
}
