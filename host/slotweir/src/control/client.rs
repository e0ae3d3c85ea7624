//! How commands reach a running daemon.

use std::{path::PathBuf, time::Duration};

use anyhow::{anyhow, bail};
use reqwest::{Method, RequestBuilder, Url};
use serde::de::DeserializeOwned;

use super::Refusal;
use crate::config::{DEFAULT_DATA_DIR, SOCKET_NAME};

/// For an answer that takes no work. A change may compile for longer.
const PATIENCE: Duration = Duration::from_secs(30);

/// Finds a running daemon.
#[derive(clap::Args)]
pub struct Daemon {
    /// The daemon's data dir
    #[arg(long, value_name = "DIR", default_value = DEFAULT_DATA_DIR)]
    data_dir: PathBuf,
    /// Its control socket, if that is elsewhere
    #[arg(long, value_name = "PATH", conflicts_with = "data_dir")]
    socket: Option<PathBuf>,
}

impl Daemon {
    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> anyhow::Result<T> {
        self.call(Method::GET, &[path], |request| request.timeout(PATIENCE)).await
    }

    pub async fn call<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &[&str],
        fill: impl FnOnce(RequestBuilder) -> RequestBuilder,
    ) -> anyhow::Result<T> {
        let socket = self.socket.clone().unwrap_or_else(|| self.data_dir.join(SOCKET_NAME));
        // It speaks no TLS, so it need not read the system's certificates.
        let client = reqwest::Client::builder().unix_socket(&*socket).tls_certs_only([]).build()?;
        let mut url = Url::parse("http://localhost")?;
        url.path_segments_mut().expect("an http URL has a path").extend(path);
        let response = fill(client.request(method, url)).send().await.map_err(|error| {
            let cause = anyhow!("{}", anyhow::Error::from(error).root_cause());
            cause.context(format!("no daemon answers on {} (see --data-dir)", socket.display()))
        })?;
        let status = response.status();
        if status.is_success() {
            return Ok(response.json().await?);
        }
        let text = response.text().await?;
        match serde_json::from_str(&text) {
            Ok(Refusal { error }) => bail!(error),
            Err(_) => bail!("the daemon answers {status} to /{} {text}", path.join("/")),
        }
    }
}
