//! Rows in `RowBinary`, one insert for each table at each flush.

mod config;
mod schema;
mod views;

use std::time::Duration;

use anyhow::{Context, ensure};
use bytes::Bytes;
use clickhouse::Client;
use futures_util::{
    FutureExt,
    future::{LocalBoxFuture, try_join_all},
};
use slotweir_events::Shape;
use tokio::time::{Instant, timeout};

pub use self::{
    config::{ClickHouseConfig, Compression},
    schema::{KafkaFeed, Schema},
};
use super::tables::{self, Turn};
use crate::{
    Failure,
    delivery::{Ended, Feed, Sink},
};

const REPLY_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_FLUSH_BYTES: usize = 32 << 20;
/// Each is compressed by itself.
const CHUNK_BYTES: usize = 1 << 20;

pub struct ClickHouseSink {
    config: ClickHouseConfig,
    schema: Schema,
    shapes: Vec<Shape>,
    /// The last batch of a flush that failed. Its retry must have the same rows, for the server
    /// to know the inserts that it has already.
    unconfirmed: Option<u64>,
}

impl Sink for ClickHouseSink {
    fn deliver<'a>(&'a mut self, feed: &'a Feed<'a>) -> LocalBoxFuture<'a, Ended> {
        let attempt = async {
            let Err(error) = self.run(feed).await;
            // A damaged spool must keep its type, which ends the retries.
            Err(if error.is::<Failure>() { error } else { self.config.explain(&error) })
        };
        attempt.boxed_local()
    }
}

impl ClickHouseSink {
    pub fn new(config: &ClickHouseConfig) -> anyhow::Result<Self> {
        config.client()?;
        let (schema, shapes) = (config.schema(), Shape::all());
        Ok(Self { config: config.clone(), schema, shapes, unconfirmed: None })
    }

    async fn run(&mut self, feed: &Feed<'_>) -> Ended {
        let client = self.config.client()?;
        answered(create_missing(&client, &self.schema)).await?;
        feed.connected();
        let mut due = Instant::now();
        loop {
            let (rows, last) = self.gather(feed, due).await?;
            due = Instant::now() + self.config.flush;
            self.unconfirmed = Some(last);
            answered(self.flush(&client, &rows)).await?;
            self.unconfirmed = None;
            feed.acknowledge(last);
        }
    }

    /// Each table's rows, and the number of the last batch among them.
    async fn gather(&self, feed: &Feed<'_>, due: Instant) -> anyhow::Result<(Vec<Bytes>, u64)> {
        let (mut rows, mut size) = (vec![Vec::new(); self.shapes.len()], 0);
        let mut parcel = feed.next().await?;
        loop {
            for message in parcel.batch.messages() {
                rows[tables::position(&self.shapes, &message)?].extend_from_slice(message.payload);
            }
            size += parcel.batch.size();
            let next = match self.unconfirmed {
                Some(last) if parcel.number < last => Some(feed.next().await?),
                None if size < MAX_FLUSH_BYTES => feed.next_by(due).await?,
                _ => None,
            };
            match next {
                Some(next) => parcel = next,
                None => return Ok((rows.into_iter().map(Bytes::from).collect(), parcel.number)),
            }
        }
    }

    async fn flush(&self, client: &Client, rows: &[Bytes]) -> anyhow::Result<()> {
        for turn in [Turn::Rows, Turn::Gaps, Turn::Slots] {
            let tables = self.shapes.iter().zip(rows);
            let due = tables.filter(|(shape, rows)| Turn::of(shape) == turn && !rows.is_empty());
            try_join_all(due.map(|(shape, rows)| insert(client, &self.schema, shape, rows)))
                .await?;
        }
        Ok(())
    }
}

async fn answered(request: impl Future<Output = anyhow::Result<()>>) -> anyhow::Result<()> {
    timeout(REPLY_TIMEOUT, request).await.context("the server does not answer")?
}

async fn insert(
    client: &Client,
    schema: &Schema,
    shape: &Shape,
    rows: &Bytes,
) -> anyhow::Result<()> {
    // The server's own batching would add its delay to ours.
    let mut insert =
        client.insert_formatted_with(schema.insert(shape)).with_setting("async_insert", "0");
    let sent = async {
        for chunk in rows.chunks(CHUNK_BYTES) {
            insert.send(rows.slice_ref(chunk)).await?;
        }
        insert.end().await
    };
    sent.await.with_context(|| format!("cannot insert into {}", schema::log_name(shape)))
}

/// What exists is the operator's, and stays as it is. So a user who may only insert is enough.
async fn create_missing(client: &Client, schema: &Schema) -> anyhow::Result<()> {
    let list =
        format!("SELECT name, comment FROM system.tables WHERE database = '{}'", schema.database);
    let listing = client.query_raw(&list).fetch_bytes("TabSeparated")?.collect().await?;
    let listing = String::from_utf8_lossy(&listing);
    let found = Vec::from_iter(listing.lines().filter_map(|line| line.split_once('\t')));
    for statement in schema.statements() {
        match found.iter().find(|(name, _)| *name == statement.name) {
            Some((name, comment)) => ensure!(
                !statement.is_table || *comment == schema::VERSION,
                "the table {name} is not marked {:?}: name another database in the URL",
                schema::VERSION
            ),
            None if statement.name.is_empty() && !found.is_empty() => {}
            None => {
                let created = client.query_raw(&statement.sql).execute().await;
                created.with_context(|| {
                    format!("cannot create {}.{}", schema.database, statement.name)
                })?;
            }
        }
    }
    Ok(())
}
