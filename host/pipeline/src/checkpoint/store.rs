//! Where the checkpoint is kept: a file, or Redis.

use std::{fmt, path::PathBuf, time::Duration};

use anyhow::{Context, anyhow, ensure};
use redis::{AsyncConnectionConfig, aio::MultiplexedConnection};
use slotweir_support::{SecretUrl, read_if_present, write_atomically};

use super::Checkpoint;
use crate::{Settings, stored::Stored};

const REDIS_PATIENCE: Duration = Duration::from_secs(5);

pub enum Store {
    File(PathBuf),
    Redis { url: SecretUrl, key: String, connection: Option<MultiplexedConnection> },
}

impl Store {
    pub fn new(settings: &Settings) -> anyhow::Result<Self> {
        let key = settings.checkpoint.key.clone();
        let Some(url) = settings.checkpoint.redis.clone() else {
            ensure!(key.is_none(), "a checkpoint's `key` needs `redis` too");
            return Ok(Self::File(settings.data_dir.join("checkpoint.json")));
        };
        Ok(Self::Redis {
            url,
            key: key.unwrap_or_else(|| "slotweir:checkpoint".into()),
            connection: None,
        })
    }

    /// Whether it may be read on a machine that lacks this one's spools.
    pub fn outlives_spools(&self) -> bool {
        matches!(self, Self::Redis { .. })
    }

    pub async fn load(&mut self) -> anyhow::Result<Option<Checkpoint>> {
        let bytes = match self {
            Self::File(path) => read_if_present(path).map_err(Into::into),
            Self::Redis { url, key, connection } => {
                query(url, connection, redis::cmd("GET").arg(&*key)).await
            }
        };
        let checkpoint =
            bytes.and_then(|bytes| bytes.as_deref().map(Checkpoint::from_bytes).transpose());
        checkpoint.with_context(|| format!("cannot read the checkpoint {self}"))
    }

    pub async fn save(&mut self, checkpoint: &Checkpoint) -> anyhow::Result<()> {
        let bytes = checkpoint.to_bytes();
        let saved = match self {
            Self::File(path) => {
                tokio::task::block_in_place(|| write_atomically(path, &bytes)).map_err(Into::into)
            }
            Self::Redis { url, key, connection } => {
                query(url, connection, redis::cmd("SET").arg(&*key).arg(bytes)).await
            }
        };
        saved.with_context(|| format!("cannot write the checkpoint {self}"))
    }
}

/// A connection is kept only for as long as it works.
async fn query<T: redis::FromRedisValue>(
    url: &SecretUrl,
    kept: &mut Option<MultiplexedConnection>,
    command: &redis::Cmd,
) -> anyhow::Result<T> {
    let attempt = async {
        let patience = Some(REDIS_PATIENCE);
        let config = AsyncConnectionConfig::new()
            .set_connection_timeout(patience)
            .set_response_timeout(patience);
        let mut connection = match kept.take() {
            Some(connection) => connection,
            None => {
                redis::Client::open(url.expose().as_str())?
                    .get_multiplexed_async_connection_with_config(&config)
                    .await?
            }
        };
        let answer = command.query_async(&mut connection).await?;
        *kept = Some(connection);
        redis::RedisResult::Ok(answer)
    };
    attempt.await.map_err(|error| anyhow!("{}", url.scrub(&error.to_string())))
}

impl fmt::Display for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => path.display().fmt(f),
            Self::Redis { url, key, .. } => write!(f, "{key:?} in {url}"),
        }
    }
}
