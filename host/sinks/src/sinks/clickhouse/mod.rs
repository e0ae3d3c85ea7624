//! Rows in `RowBinary`, one insert for each table at each flush.

mod config;
mod schema;
mod views;

use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use bytes::Bytes;
use clickhouse::Client;
use futures_util::{
    FutureExt,
    future::{LocalBoxFuture, try_join_all},
};
use slotweir_events::{Kind, Shape};
use tokio::time::{Instant, timeout, timeout_at};

pub use self::{
    config::{ClickHouseConfig, Compression},
    schema::{KafkaFeed, Schema},
};
use crate::delivery::{Ended, Feed, Sink};

const REPLY_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_FLUSH_BYTES: usize = 32 << 20;
/// Each is compressed by itself.
const CHUNK_BYTES: usize = 1 << 20;

pub struct ClickHouseSink {
    config: ClickHouseConfig,
    tables: Vec<Table>,
    /// The last batch of a flush that failed. Its retry must have the same rows, for the server
    /// to know the inserts that it has already.
    unconfirmed: Option<u64>,
}

struct Table {
    shape: Shape,
    insert: String,
}

impl Sink for ClickHouseSink {
    fn deliver<'a>(&'a mut self, feed: &'a Feed<'a>) -> LocalBoxFuture<'a, Ended> {
        let url = self.config.url.clone();
        let explain = move |error| {
            let text = url.scrub(&format!("{error:#}")).replace(char::is_control, " ");
            anyhow!("{url}: {text:.600}")
        };
        // A damaged spool must keep its type, which ends the retries.
        let tidy = move |error: anyhow::Error| {
            if error.is::<crate::Failure>() { error } else { explain(error) }
        };
        self.run(feed).map(|ended| ended.map_err(tidy)).boxed_local()
    }
}

impl ClickHouseSink {
    pub fn new(config: &ClickHouseConfig) -> anyhow::Result<Self> {
        config.client()?;
        let schema = config.schema();
        let table = |shape| Table { insert: schema.insert(&shape), shape };
        let tables = Shape::all().into_iter().map(table).collect();
        Ok(Self { config: config.clone(), tables, unconfirmed: None })
    }

    async fn run(&mut self, feed: &Feed<'_>) -> Ended {
        let client = self.config.client()?;
        let created = timeout(REPLY_TIMEOUT, create_missing(&client, &self.config.schema())).await;
        created.context("the server does not answer")??;
        feed.connected();
        let mut due = Instant::now();
        loop {
            let (rows, last) = self.collect(feed, due).await?;
            due = Instant::now() + self.config.flush;
            self.unconfirmed = Some(last);
            let flushed = timeout(REPLY_TIMEOUT, self.flush(&client, &rows)).await;
            flushed.context("the server does not answer")??;
            self.unconfirmed = None;
            feed.acknowledge(last);
        }
    }

    /// Each table's rows, and the number of the last batch among them.
    async fn collect(&self, feed: &Feed<'_>, due: Instant) -> anyhow::Result<(Vec<Bytes>, u64)> {
        let (mut rows, mut size) = (vec![Vec::new(); self.tables.len()], 0);
        let mut parcel = feed.next().await?;
        loop {
            for message in parcel.batch.messages() {
                let table = self.tables.iter().position(|table| table.shape.fits(&message));
                rows[table.context("an event has no table")?].extend_from_slice(message.payload);
            }
            size += parcel.batch.size();
            let next = match self.unconfirmed {
                Some(last) if parcel.number < last => Some(feed.next().await),
                // What is waiting already comes along, even past the time.
                None if size < MAX_FLUSH_BYTES => {
                    timeout_at(due, tokio::task::unconstrained(feed.next())).await.ok()
                }
                _ => None,
            };
            match next {
                Some(next) => parcel = next?,
                None => return Ok((rows.into_iter().map(Bytes::from).collect(), parcel.number)),
            }
        }
    }

    /// A gap closes after the rows that mend it, and a slot is complete after both.
    async fn flush(&self, client: &Client, rows: &[Bytes]) -> anyhow::Result<()> {
        let turn_of = |table: &Table| {
            [Kind::Gap, Kind::Slot].iter().position(|kind| *kind == table.shape.kind)
        };
        for turn in [None, Some(0), Some(1)] {
            let inserts = self.tables.iter().zip(rows);
            let inserts =
                inserts.filter(|(table, rows)| turn_of(table) == turn && !rows.is_empty());
            try_join_all(inserts.map(|(table, rows)| insert(client, table, rows))).await?;
        }
        Ok(())
    }
}

async fn insert(client: &Client, table: &Table, rows: &Bytes) -> anyhow::Result<()> {
    // The server's own batching would add its delay to ours.
    let mut insert = client.insert_formatted_with(&table.insert).with_setting("async_insert", "0");
    let sent = async {
        for chunk in rows.chunks(CHUNK_BYTES) {
            insert.send(rows.slice_ref(chunk)).await?;
        }
        insert.end().await
    };
    sent.await.with_context(|| format!("cannot insert into {}", schema::log_name(&table.shape)))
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
