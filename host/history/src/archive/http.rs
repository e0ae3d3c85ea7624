//! Byte ranges of a server's files. A transfer that stops early goes on from where it stopped.

use std::{
    ops::Range,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::Duration,
};

use anyhow::anyhow;
use bytes::Bytes;
use reqwest::{
    Client, StatusCode, Url,
    header::{CONTENT_RANGE, RANGE, RETRY_AFTER},
};
use slotweir_sources::{Access, with_causes};
use slotweir_support::{Backoff, SecretUrl};

use crate::{ArchiveConfig, block::Absent};

const PUBLIC_URL: &str = "https://files.old-faithful.net";
/// Of those that bring no byte.
const MAX_ATTEMPTS: usize = 5;
const MAX_PAUSE: Duration = Duration::from_secs(120);

pub struct Server {
    access: Access,
    client: Client,
    has_answered: AtomicBool,
    /// The last try could not connect, and the log has said so.
    is_unreachable: AtomicBool,
}

enum Setback {
    /// With how long the server asked to be left alone.
    Passing(String, Option<Duration>),
    Lasting(anyhow::Error),
}

impl Server {
    pub fn new(config: &ArchiveConfig) -> anyhow::Result<Self> {
        let url = config.url.clone().map_or_else(|| PUBLIC_URL.parse(), Ok)?;
        let access = Access::new(url, None, None, config.ca_file.as_deref())?;
        let client = Client::builder()
            .tls_backend_preconfigured(access.tls()?)
            // The URL may hold a key, and a redirect may lead to another host.
            .referer(false)
            .connect_timeout(Duration::from_secs(10))
            .read_timeout(Duration::from_secs(30))
            .build()?;
        Ok(Self { access, client, has_answered: false.into(), is_unreachable: false.into() })
    }

    pub fn url(&self) -> &SecretUrl {
        &self.access.url
    }

    /// Exactly those bytes of an epoch's file.
    pub async fn read(&self, epoch: u64, name: &str, range: Range<u64>) -> anyhow::Result<Bytes> {
        let mut url = self.url().expose().clone();
        url.set_path(&format!("{}/{epoch}/{name}", url.path().trim_end_matches('/')));
        let mut bytes = Vec::with_capacity((range.end - range.start) as usize);
        let (mut backoff, mut attempts) = (Backoff::new(Duration::from_millis(200), MAX_PAUSE), 0);
        loop {
            let had = bytes.len();
            let (cause, pause) =
                match self.attempt(&url, range.start + had as u64..range.end, &mut bytes).await {
                    Ok(()) => return Ok(bytes.into()),
                    Err(Setback::Lasting(error)) => return Err(error.context(name.to_owned())),
                    Err(Setback::Passing(cause, pause)) => (cause, pause),
                };
            if bytes.len() > had {
                attempts = 0;
                backoff.reset();
            }
            attempts += 1;
            anyhow::ensure!(attempts < MAX_ATTEMPTS, "{name}: {cause}");
            // Even after progress, since the public archive throttles quick reconnects.
            tokio::time::sleep(backoff.next_delay().max(pause.unwrap_or_default())).await;
        }
    }

    /// A server that has never answered is tried twice, and once after that. It is most often out
    /// of this machine's reach, and the next place should not be kept waiting.
    fn setback(&self, error: reqwest::Error) -> Setback {
        let is_unreachable = error.is_connect();
        let cause = self.access.quote(&with_causes(&error.without_url()));
        if is_unreachable {
            if !self.is_unreachable.swap(true, Relaxed) {
                tracing::warn!("the archive at {} cannot be reached: {cause}", self.url());
            } else if !self.has_answered.load(Relaxed) {
                return Setback::Lasting(anyhow!(cause));
            }
        }
        Setback::Passing(cause, None)
    }

    async fn attempt(
        &self,
        url: &Url,
        range: Range<u64>,
        bytes: &mut Vec<u8>,
    ) -> Result<(), Setback> {
        let broken = |error| self.setback(error);
        let request = self
            .client
            .get(url.clone())
            .header(RANGE, format!("bytes={}-{}", range.start, range.end - 1));
        let mut response = request.send().await.map_err(broken)?;
        self.has_answered.store(true, Relaxed);
        self.is_unreachable.store(false, Relaxed);
        let header = |name| response.headers().get(name).and_then(|value| value.to_str().ok());
        let is_range = header(CONTENT_RANGE)
            .is_some_and(|given| given.starts_with(&format!("bytes {}-", range.start)));
        let lasting = |cause: &str| Err(Setback::Lasting(anyhow!("{cause}")));
        match response.status() {
            StatusCode::PARTIAL_CONTENT if is_range => {}
            StatusCode::NOT_FOUND => {
                return Err(Setback::Lasting(Absent("there is no such file".to_owned()).into()));
            }
            StatusCode::RANGE_NOT_SATISFIABLE => {
                return lasting(&format!("it is cut short, before byte {}", range.end));
            }
            status if status.is_success() => {
                return lasting("the server ignores byte ranges, so it cannot serve as an archive");
            }
            status if status.is_server_error() || matches!(status.as_u16(), 408 | 429) => {
                let pause = header(RETRY_AFTER).and_then(|seconds| seconds.parse().ok());
                let pause = pause.map(|seconds| Duration::from_secs(seconds).min(MAX_PAUSE));
                return Err(Setback::Passing(format!("HTTP {status}"), pause));
            }
            status => return lasting(&format!("HTTP {status}")),
        }
        let mut wanted = (range.end - range.start) as usize;
        while let Some(chunk) = response.chunk().await.map_err(broken)? {
            let Some(left) = wanted.checked_sub(chunk.len()) else {
                return lasting("the server sends more than the range asked for");
            };
            bytes.extend_from_slice(&chunk);
            wanted = left;
        }
        // A clean close proves nothing.
        match wanted {
            0 => Ok(()),
            _ => Err(Setback::Passing(format!("the transfer ends {wanted} bytes early"), None)),
        }
    }
}
