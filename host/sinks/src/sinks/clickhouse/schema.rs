//! The tables as SQL, made from the event schema: plain, replicated, or fed by the Kafka engine.

use std::{fmt, time::Duration};

use slotweir_events::{Column, Kind, Shape};
use slotweir_kafka::{TOPIC_RULE, is_topic};

use super::views;
use crate::{
    InvalidSink,
    sinks::{
        kafka::{KafkaConfig, default_topic},
        tables,
    },
};

/// Each table's comment.
pub const VERSION: &str = "slotweir schema 1";
const DAY: u64 = 24 * 60 * 60;

/// Prints as a script.
#[derive(Debug, Clone)]
pub struct Schema {
    pub database: String,
    pub retention: Option<Duration>,
    /// Replicates every table over this cluster.
    pub cluster: Option<String>,
    pub kafka: Option<KafkaFeed>,
}

#[derive(Debug, Clone)]
pub struct KafkaFeed {
    pub brokers: String,
    pub prefix: String,
}

pub struct Statement {
    /// Empty for the database itself.
    pub name: String,
    pub is_table: bool,
    pub sql: String,
}

pub fn log_name(shape: &Shape) -> String {
    format!("{}_log", tables::name(shape))
}

pub fn join(parts: impl Iterator<Item = String>, separator: &str) -> String {
    Vec::from_iter(parts).join(separator)
}

fn definition(Column { name, sql_type }: &Column) -> String {
    format!("`{name}` {sql_type}")
}

impl Schema {
    pub const DEFAULT_DATABASE: &str = "solana";
    pub const DEFAULT_PREFIX: &str = KafkaConfig::DEFAULT_PREFIX;

    /// Names go into SQL as they are, so none may need an escape.
    pub fn check(&self) -> Result<(), InvalidSink> {
        let is_word = |name: &str, marks: &str| {
            !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || marks.contains(c))
        };
        let is_name = |name: &str| is_word(name, "_-") && name.len() <= 128;
        let rule = "1 to 128 letters, digits, `-` or `_`";
        InvalidSink::unless(is_name(&self.database), "database", rule)?;
        InvalidSink::unless(self.cluster.as_deref().is_none_or(is_name), "cluster", rule)?;
        let is_in_range =
            self.retention.is_none_or(|time| (DAY..=50 * 365 * DAY).contains(&time.as_secs()));
        InvalidSink::unless(is_in_range, "retention", "from a day to 50 years")?;
        self.kafka.iter().try_for_each(|feed| {
            InvalidSink::unless(
                is_word(&feed.brokers, "_-.:,[]"),
                "kafka",
                "HOST:PORT, or several joined by commas",
            )?;
            InvalidSink::unless(is_topic(&feed.prefix), "prefix", TOPIC_RULE)
        })
    }

    pub(super) fn statements(&self) -> Vec<Statement> {
        let shapes = Shape::all();
        let sql = format!("CREATE DATABASE IF NOT EXISTS `{}`{}", self.database, self.on_cluster());
        let mut statements = vec![Statement { name: String::new(), is_table: false, sql }];
        statements.extend(shapes.iter().map(|shape| self.table(shape)));
        for (name, query) in views::all(&shapes, self.retention) {
            statements.push(self.create("VIEW", name, &format!(" AS\n{query}")));
        }
        if let Some(feed) = &self.kafka {
            statements.extend(shapes.iter().flat_map(|shape| self.kafka_feed(shape, feed)));
        }
        statements
    }

    pub(super) fn insert(&self, shape: &Shape) -> String {
        let columns = join(shape.columns.iter().map(|column| format!("`{}`", column.name)), ", ");
        format!("INSERT INTO `{}`.{} ({columns}) FORMAT RowBinary", self.database, log_name(shape))
    }

    fn on_cluster(&self) -> String {
        self.cluster.as_ref().map(|cluster| format!(" ON CLUSTER `{cluster}`")).unwrap_or_default()
    }

    /// In `rest`, `$db` is the database.
    fn create(&self, what: &str, name: &str, rest: &str) -> Statement {
        let sql = format!("CREATE {what} IF NOT EXISTS $db.{name}{}{rest}", self.on_cluster());
        let sql = sql.trim_end().replace("$db", &format!("`{}`", self.database));
        Statement { name: name.to_owned(), is_table: what == "TABLE", sql }
    }

    fn table(&self, shape: &Shape) -> Statement {
        let name = log_name(shape);
        // A later revision may change any other column, so none of those can be in the key.
        let order = match shape.kind {
            Kind::Transaction => "slot, program_id, signature",
            Kind::Gap => "slot, id, status, to_slot, time",
            Kind::Rollback => "slot, revision",
            _ => "slot, id",
        };
        let has_block_time = shape.columns.iter().any(|column| column.name == "block_time");
        let block_time = if has_block_time { "block_time, " } else { "" };
        let columns = join(shape.columns.iter().map(definition), ",\n    ");
        let (engine, window) = match self.cluster {
            // One path for all hosts: the views need all rows of a slot side by side.
            Some(_) => (
                format!(
                    "ReplicatedReplacingMergeTree('/clickhouse/slotweir/{}/{name}', '{{replica}}', revision)",
                    self.database
                ),
                "replicated_deduplication_window",
            ),
            None => {
                ("ReplacingMergeTree(revision)".to_owned(), "non_replicated_deduplication_window")
            }
        };
        // These three say which rows count, so they never expire.
        let is_lasting = matches!(shape.kind, Kind::Gap | Kind::Rollback | Kind::Retract);
        let days = if is_lasting { "" } else { "\nPARTITION BY toDate(time)" };
        // Rows outlive their slots in the view, so that no window is complete without its rows.
        let ttl = self.retention.filter(|_| !is_lasting).map(|time| time.as_secs() + DAY);
        let ttl = ttl
            .map(|seconds| format!("\nTTL time + INTERVAL {seconds} SECOND"))
            .unwrap_or_default();
        let rest = format!(
            "\n(\n    {columns},\n    `time` DateTime('UTC') DEFAULT \
             coalesce({block_time}toDateTime(intDiv(received_at, 1000000), 'UTC'), now('UTC'))\n)\n\
             ENGINE = {engine}{days}\nORDER BY ({order}){ttl}\n\
             SETTINGS {window} = 1000, ttl_only_drop_parts = 1\nCOMMENT '{VERSION}'"
        );
        self.create("TABLE", &name, &rest)
    }

    /// A topic may hold other kinds too, so a record is read as text and then picked by its kind.
    fn kafka_feed(
        &self,
        shape: &Shape,
        KafkaFeed { brokers, prefix }: &KafkaFeed,
    ) -> [Statement; 2] {
        let (name, topic) = (tables::name(shape), default_topic(prefix, shape.kind));
        let queue = format!(
            " (json String)\nENGINE = Kafka\nSETTINGS kafka_broker_list = '{brokers}', kafka_topic_list = '{topic}',\n    \
             kafka_group_name = 'clickhouse.{}.{name}', kafka_format = 'JSONAsString',\n    \
             kafka_flush_interval_ms = 100, kafka_poll_timeout_ms = 50, kafka_thread_per_consumer = 1",
            self.database
        );
        let is_plain = |column: &&Column| ![Shape::PROGRAM_COLUMN, "data"].contains(&&*column.name);
        let members = join(shape.columns.iter().filter(is_plain).map(definition), ", ");
        let value = |Column { name, .. }: &Column| match name.as_str() {
            Shape::PROGRAM_COLUMN => format!("arrayJoin(event.plugin_programs) AS `{name}`"),
            "data" => format!("JSONExtractRaw(json, 'data') AS `{name}`"),
            _ => format!("event.`{name}` AS `{name}`"),
        };
        let source = match (shape.kind, shape.is_of_account) {
            (Kind::Custom, true) => " AND JSONHas(json, 'account')",
            (Kind::Custom, false) => " AND NOT JSONHas(json, 'account')",
            _ => "",
        };
        let view = format!(
            " TO $db.{} AS\nWITH JSONExtract(json, 'Tuple({})') AS event\nSELECT\n    {}\n\
             FROM $db.{name}_queue\nWHERE JSONExtractString(json, 'kind') = '{}'{source}",
            log_name(shape),
            members.replace('\'', "\\'"),
            join(shape.columns.iter().map(value), ",\n    "),
            shape.kind.name(),
        );
        [
            self.create("TABLE", &format!("{name}_queue"), &queue),
            self.create("MATERIALIZED VIEW", &format!("{name}_feed"), &view),
        ]
    }
}

impl fmt::Display for Schema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "-- Made by `slotweir schema`.")?;
        self.statements().iter().try_for_each(|statement| writeln!(f, "\n{};", statement.sql))
    }
}
