//! Tries a sink without writing to it, so that it is safe beside a running daemon.

use std::{
    fs::File,
    path::{self, Path},
};

use anyhow::{Context, anyhow, bail, ensure};
use async_nats::jetstream::{
    ErrorCode,
    context::{GetStreamError, GetStreamErrorKind},
};

use crate::{SinkConfig, config::Target};

impl SinkConfig {
    /// Says what was shown to work.
    pub async fn probe(&self) -> anyhow::Result<&'static str> {
        match &self.target {
            Target::Stdout => Ok("needs nothing"),
            Target::File(path) if path.is_file() => {
                File::options().append(true).open(path)?;
                Ok("the file can be written")
            }
            Target::File(path) if path.exists() => {
                ensure!(!path.is_dir(), "{} is a folder", path.display());
                Ok("the device or FIFO is there")
            }
            Target::File(path) => has_folder(path),
            Target::Parquet(parquet) => has_folder(&parquet.folder),
            Target::Nats(nats) => {
                let connected = nats.connect_options()?.connect(nats.addresses()).await;
                let client = connected.map_err(|error| anyhow!("cannot connect: {error}"))?;
                let Some(stream) = &nats.stream else { return Ok("connected") };
                match async_nats::jetstream::new(client).get_stream(&stream.name).await {
                    Ok(_) => Ok("connected, and the stream is there"),
                    Err(error) if is_missing(&error) => {
                        Ok("connected, and the stream is to be made")
                    }
                    Err(error) => bail!("JetStream does not answer: {error}"),
                }
            }
            Target::Kafka(kafka) => {
                let cluster = kafka.cluster.clone();
                tokio::task::spawn_blocking(move || cluster.probe()).await?
            }
            Target::ClickHouse(clickhouse) => {
                let answer = clickhouse.client()?.query_raw("SELECT 1").execute().await;
                answer.map_err(|error| clickhouse.explain(&error.into()))?;
                Ok("answers a query")
            }
        }
    }
}

fn is_missing(error: &GetStreamError) -> bool {
    matches!(error.kind(), GetStreamErrorKind::JetStream(reply)
        if reply.error_code() == ErrorCode::STREAM_NOT_FOUND)
}

/// The sink makes the folders that are missing.
fn has_folder(path: &Path) -> anyhow::Result<&'static str> {
    let path = path::absolute(path)?;
    let nearest = path.ancestors().find(|folder| folder.exists()).context("it has no folder")?;
    ensure!(nearest.is_dir(), "{} is not a folder", nearest.display());
    Ok("has a folder to go in")
}
