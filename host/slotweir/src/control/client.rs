use std::path::PathBuf;

use anyhow::{Context, bail};
use reqwest::{Method, RequestBuilder, Url};
use serde::de::DeserializeOwned;

use super::Refusal;
use crate::config::{DEFAULT_DATA_DIR, SOCKET_NAME};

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
        self.call(Method::GET, &[path], |request| request).await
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
        let response = fill(client.request(method, url))
            .send()
            .await
            .map_err(|error| anyhow::Error::from(error).root_cause().to_string());
        let response = response.map_err(anyhow::Error::msg).with_context(|| {
            format!("no daemon answers on {} (see --data-dir)", socket.display())
        })?;
        if response.status().is_success() {
            return Ok(response.json().await?);
        }
        let text = response.text().await?;
        bail!("{}", serde_json::from_str(&text).map_or(text.clone(), |Refusal { error }| error))
    }
}
