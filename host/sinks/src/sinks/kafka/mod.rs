//! One record for each event, through an idempotent producer. Publishing runs ahead, and delivery
//! reports are counted behind it.

mod config;
mod reports;
mod topics;

use std::{borrow::Cow, collections::BTreeMap, time::Duration};

use anyhow::{Context, bail};
use futures_util::{FutureExt, future::LocalBoxFuture};
use rdkafka::{
    error::RDKafkaErrorCode,
    producer::{BaseRecord, ThreadedProducer},
};
use slotweir_events::{Format, Kind, Kinds, Message, with_partition_count};
use tokio::sync::mpsc;

pub use self::config::{KafkaConfig, Layout, TopicChoice, default_topic};
use self::{
    reports::{Report, Reporter},
    topics::{Topics, partition_of},
};
use crate::delivery::{Ended, Feed, Sink, Source};

const FULL_QUEUE_POLL: Duration = Duration::from_millis(2);

pub struct KafkaSink {
    config: KafkaConfig,
    format: Format,
    names: BTreeMap<Kind, String>,
    /// Of the kinds that are on now. A spool may hold others.
    wanted: Vec<String>,
}

struct Publisher<'a> {
    sink: &'a KafkaSink,
    producer: ThreadedProducer<Reporter>,
    topics: Topics<'a>,
    feed: &'a Feed<'a>,
    /// Records of the current batch.
    queued: u64,
}

impl Sink for KafkaSink {
    fn deliver<'a>(&'a mut self, feed: &'a Feed<'a>) -> LocalBoxFuture<'a, Ended> {
        async { self.run(feed).await.with_context(|| self.config.cluster.url.to_string()) }
            .boxed_local()
    }
}

impl KafkaSink {
    pub fn new(config: &KafkaConfig, format: Format, kinds: Kinds) -> Self {
        let names = Kinds::ALL.iter().filter_map(|kind| Some((kind, config.topic(kind)?)));
        let fixed = kinds.iter().filter(|kind| *kind != Kind::ProgramTransaction);
        let mut wanted = Vec::from_iter(fixed.filter_map(|kind| config.topic(kind)));
        wanted.sort();
        wanted.dedup();
        Self { config: config.clone(), format, names: names.collect(), wanted }
    }

    async fn run(&self, feed: &Feed<'_>) -> Ended {
        let (sender, mut reports) = mpsc::unbounded_channel();
        let (reporter, cluster) = (Reporter(sender), &self.config.cluster);
        let producer = cluster.config().create_with_context(reporter.clone());
        let producer = producer.map_err(|error| cluster.explain(&error))?;
        let mut topics = Topics::new(&self.config, reporter.clone())?;
        if let Err(error) =
            topics.provide(&Vec::from_iter(self.wanted.iter().map(String::as_str))).await
        {
            // A refused password or certificate shows only in what the producer was told.
            return Err(match reports.try_recv() {
                Ok(Report::Trouble { reason, .. }) => error.context(cluster.scrub(&reason)),
                _ => error,
            });
        }
        feed.connected();
        let mut publisher = Publisher { sink: self, producer, topics, feed, queued: 0 };
        tokio::select! {
            biased;
            ended = reports::confirm(&mut reports, feed, |text| cluster.scrub(text)) => ended,
            ended = publisher.publish_all(&reporter) => ended,
        }
    }
}

impl Publisher<'_> {
    async fn publish_all(&mut self, reporter: &Reporter) -> Ended {
        loop {
            let parcel = self.feed.next().await?;
            for message in parcel.batch.messages() {
                self.publish(&message, Source::of(&message, &parcel)).await?;
            }
            let messages = std::mem::take(&mut self.queued);
            reporter.tell(Report::Queued { batch: parcel.number, messages });
        }
    }

    async fn publish(&mut self, message: &Message<'_>, source: Source) -> anyhow::Result<()> {
        let KafkaSink { format, names, .. } = self.sink;
        let topic = match (names.get(&message.kind), message.kind) {
            (None, _) => return Ok(()),
            (Some(prefix), Kind::ProgramTransaction) => {
                format!("{prefix}.{}", message.protocol).into()
            }
            (Some(name), _) => Cow::from(name),
        };
        let partitions = self.topics.partitions(&topic).await?;
        let slot = message.kind.is_state().then(|| message.slot.to_string());
        let key = slot.as_ref().map_or_else(|| message.key(*format), String::as_bytes);
        let record = || BaseRecord::with_opaque_to(&topic, source.batch as usize).key(key);
        if Kinds::MARKERS.contains(message.kind) {
            let marker = with_partition_count(message.payload, partitions);
            for partition in 0..partitions {
                self.send(record().payload(&marker[..]).partition(partition as i32), source)
                    .await?;
            }
            return Ok(());
        }
        let is_line = *format == Format::Json && !Kinds::RAW.contains(message.kind);
        let mut record =
            record().payload(&message.payload[..message.payload.len() - usize::from(is_line)]);
        // The library would use a partition added since, to which no marker goes.
        if message.kind == Kind::RawTransaction {
            record = record.partition(partition_of(key, partitions) as i32);
        }
        self.send(record, source).await
    }

    async fn send(
        &mut self,
        mut record: BaseRecord<'_, [u8], [u8], usize>,
        source: Source,
    ) -> anyhow::Result<()> {
        while let Err((error, unsent)) = self.producer.send(record) {
            record = unsent;
            match error.rdkafka_error_code() {
                Some(RDKafkaErrorCode::QueueFull) => tokio::time::sleep(FULL_QUEUE_POLL).await,
                Some(RDKafkaErrorCode::MessageSizeTooLarge) => {
                    self.feed.refuse(source, &"it is larger than the option message.max.bytes");
                    return Ok(());
                }
                _ => bail!("cannot send to the topic {}: {error}", record.topic),
            }
        }
        self.queued += 1;
        Ok(())
    }
}
