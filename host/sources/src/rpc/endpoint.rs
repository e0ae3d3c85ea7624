//! One call to one provider, with the short retries that every call deserves.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use anyhow::ensure;
use bytes::Bytes;
use parking_lot::Mutex;
use reqwest::{Client, Response, StatusCode, header::RETRY_AFTER, redirect::Policy};
use serde::{
    Deserialize,
    de::{DeserializeOwned, IgnoredAny},
};
use serde_json::{Value, json};
use slotweir_support::Backoff;

use super::{ErrorObject, RpcConfig, RpcError, limiter::Limiter};
use crate::{
    access::{Access, with_causes},
    config::{period, size_limit},
};

const MAX_ATTEMPTS: usize = 4;
const MAX_CONCURRENCY: usize = 1024;
/// For a 429 that names no time.
const DEFAULT_PAUSE: Duration = Duration::from_millis(500);
const MAX_PAUSE: Duration = Duration::from_secs(120);
/// A longer pause is left to the caller's next call, so that it hears of the limit now.
const MAX_AWAITED_PAUSE: Duration = Duration::from_secs(5);

/// Requests sent by method, of all the endpoints that share it.
pub type Tally = Arc<Mutex<BTreeMap<&'static str, u64>>>;

#[derive(Clone)]
pub struct Endpoint {
    pub access: Access,
    pub limiter: Arc<Limiter>,
    pub tally: Tally,
    pub response_limit: usize,
    client: Client,
}

/// The two members that tell success from failure.
#[derive(Deserialize)]
pub struct Envelope<T> {
    pub result: Option<T>,
    error: Option<ErrorObject>,
}

impl Endpoint {
    pub fn new(config: &RpcConfig, tally: Tally) -> anyhow::Result<Self> {
        config.check_scheme()?;
        let (token, header) = (config.auth_token.as_ref(), config.auth_header.as_deref());
        let access = Access::new(config.url.clone(), token, header, config.ca_file.as_deref())?;
        let concurrency = config.concurrency.map_or(8, usize::from);
        ensure!(concurrency <= MAX_CONCURRENCY, "`concurrency` must be at most {MAX_CONCURRENCY}");
        let client = Client::builder()
            .tls_backend_preconfigured(access.tls()?)
            .default_headers(access.headers.clone())
            // A redirect would carry the token to whoever the answer names.
            .redirect(Policy::none())
            .timeout(period("timeout", config.timeout, Duration::from_secs(30))?);
        let client = match &config.socket {
            Some(socket) => client.unix_socket(socket.as_path()).build()?,
            None => client.build()?,
        };
        let limiter = Arc::new(Limiter::new(concurrency, config.max_calls_per_second));
        let response_limit = size_limit("max_response", config.max_response)?;
        Ok(Self { access, limiter, tally, response_limit, client })
    }

    /// The whole response, whose `result` is not null.
    pub async fn call(&self, method: &'static str, params: Value) -> Result<Bytes, RpcError> {
        let mut backoff = Backoff::new(Duration::from_millis(100), Duration::from_secs(1));
        let mut attempts = 0;
        loop {
            attempts += 1;
            let (result, pause) = self.attempt(method, &params).await;
            match result {
                _ if attempts == MAX_ATTEMPTS => return result,
                Err(RpcError::RateLimited) if pause <= MAX_AWAITED_PAUSE => {}
                Err(RpcError::NotYet | RpcError::Unavailable(_)) => {
                    tokio::time::sleep(backoff.next_delay()).await;
                }
                _ => return result,
            }
        }
    }

    pub async fn fetch<T: DeserializeOwned>(
        &self,
        method: &'static str,
        params: Value,
    ) -> Result<T, RpcError> {
        self.parse(&self.call(method, params).await?)
    }

    pub async fn fetch_once<T: DeserializeOwned>(
        &self,
        method: &'static str,
        params: Value,
    ) -> Result<T, RpcError> {
        self.parse(&self.attempt(method, &params).await.0?)
    }

    /// Also gives the pause that a rate limit would ask for.
    async fn attempt(
        &self,
        method: &'static str,
        params: &Value,
    ) -> (Result<Bytes, RpcError>, Duration) {
        let request = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
        let _in_flight = self.limiter.admit().await;
        *self.tally.lock().entry(method).or_default() += 1;
        let post = self.client.post(self.access.url.expose().clone());
        let (result, pause) = match post.json(&request).send().await {
            Ok(response) => {
                let pause = retry_after(&response).unwrap_or(DEFAULT_PAUSE);
                (self.receive(response).await, pause)
            }
            Err(error) => (Err(self.transport_error(error)), DEFAULT_PAUSE),
        };
        if matches!(result, Err(RpcError::RateLimited)) {
            self.limiter.pause(pause);
        }
        (result, pause)
    }

    async fn receive(&self, response: Response) -> Result<Bytes, RpcError> {
        let status = response.status();
        let refused = |advice| Err(RpcError::Refused(format!("HTTP {status}: {advice}")));
        match status {
            StatusCode::TOO_MANY_REQUESTS => return Err(RpcError::RateLimited),
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
                return refused("check the key or token");
            }
            _ if status.is_redirection() => {
                return refused("redirects are not followed; give the final URL");
            }
            _ => {}
        }
        let body = self.body(response).await?;
        if status.is_success() {
            if !is_long_result(&body) {
                self.parse::<IgnoredAny>(&body)?;
            }
            return Ok(body);
        }
        // Some providers send a JSON-RPC error under a status of their own choice.
        Err(match serde_json::from_slice::<Envelope<IgnoredAny>>(&body) {
            Ok(Envelope { error: Some(error), .. }) => error.classify(&self.access),
            _ => RpcError::Unavailable(format!("HTTP {status}")),
        })
    }

    /// The limit applies after decompression.
    async fn body(&self, mut response: Response) -> Result<Bytes, RpcError> {
        let (limit, stated) = (self.response_limit, response.content_length().unwrap_or(0));
        if stated > limit as u64 {
            return Err(RpcError::TooLarge { limit });
        }
        let mut body = Vec::with_capacity(stated as usize);
        while let Some(chunk) =
            response.chunk().await.map_err(|error| self.transport_error(error))?
        {
            if body.len() + chunk.len() > limit {
                return Err(RpcError::TooLarge { limit });
            }
            body.extend_from_slice(&chunk);
        }
        // Queues are bounded by length, so spare capacity would be memory that nothing counts.
        Ok(body.into_boxed_slice().into())
    }

    fn parse<T: DeserializeOwned>(&self, body: &[u8]) -> Result<T, RpcError> {
        match serde_json::from_slice(body) {
            Ok(Envelope { error: Some(error), .. }) => Err(error.classify(&self.access)),
            Ok(Envelope { result, .. }) => result.ok_or(RpcError::NotYet),
            Err(error) => {
                let cause = format!("the response is not what the method returns: {error}");
                Err(RpcError::Unavailable(self.access.quote(&cause)))
            }
        }
    }

    fn transport_error(&self, error: reqwest::Error) -> RpcError {
        RpcError::Unavailable(self.access.quote(&with_causes(&error.without_url())))
    }
}

fn retry_after(response: &Response) -> Option<Duration> {
    let seconds = response.headers().get(RETRY_AFTER)?.to_str().ok()?.parse().ok()?;
    Some(Duration::from_secs(seconds).min(MAX_PAUSE))
}

/// Tells a block from an error by its two ends, since its reader will go through all the rest.
fn is_long_result(body: &[u8]) -> bool {
    let body = body.trim_ascii();
    body.len() > 4096
        && body.starts_with(b"{")
        && body.ends_with(b"}")
        && memchr::memmem::find(&body[..64], br#""result":{"#).is_some()
}
