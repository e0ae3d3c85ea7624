//! Finds the sink's topics, and makes those that are missing.

use std::{collections::HashMap, time::Duration};

use anyhow::{Context, anyhow, bail};
use rdkafka::{
    admin::{AdminClient, AdminOptions, NewTopic, TopicReplication},
    error::RDKafkaErrorCode,
};

use super::{KafkaConfig, Layout, reports::Reporter};

const REPLY_TIMEOUT: Duration = Duration::from_secs(5);
const CREATION_TIMEOUT: Duration = Duration::from_secs(30);
const CREATION_POLL: Duration = Duration::from_millis(20);

pub struct Topics<'a> {
    config: &'a KafkaConfig,
    admin: AdminClient<Reporter>,
    /// How many partitions each had when it was first seen.
    known: HashMap<String, u32>,
}

impl<'a> Topics<'a> {
    pub fn new(config: &'a KafkaConfig, reporter: Reporter) -> anyhow::Result<Self> {
        let admin = config.cluster.config().create_with_context(reporter);
        let admin = admin.map_err(|error| config.cluster.explain(&error))?;
        Ok(Self { config, admin, known: HashMap::new() })
    }

    pub async fn partitions(&mut self, topic: &str) -> anyhow::Result<u32> {
        if !self.known.contains_key(topic) {
            self.provide(&[topic]).await?;
        }
        Ok(self.known[topic])
    }

    /// A topic that exists is the operator's, and stays as it is.
    pub async fn provide(&mut self, topics: &[&str]) -> anyhow::Result<()> {
        self.look()?;
        let missing =
            Vec::from_iter(topics.iter().copied().filter(|name| !self.known.contains_key(*name)));
        if missing.is_empty() {
            return Ok(());
        }
        self.create(&missing).await?;
        let appear = async {
            while self
                .look()
                .map(|()| !missing.iter().all(|name| self.known.contains_key(*name)))?
            {
                tokio::time::sleep(CREATION_POLL).await;
            }
            Ok(())
        };
        let appeared = tokio::time::timeout(CREATION_TIMEOUT, appear).await;
        appeared.with_context(|| format!("the topics {missing:?} were made, but do not appear"))?
    }

    fn look(&mut self) -> anyhow::Result<()> {
        let metadata = self.admin.inner().fetch_metadata(None, REPLY_TIMEOUT);
        let metadata = metadata.map_err(|error| anyhow!("no broker answers: {error}"))?;
        for topic in metadata.topics().iter().filter(|topic| !topic.partitions().is_empty()) {
            self.known.entry(topic.name().to_owned()).or_insert(topic.partitions().len() as u32);
        }
        Ok(())
    }

    async fn create(&self, names: &[&str]) -> anyhow::Result<()> {
        const BROKER_DEFAULT: i32 = -1;
        let Layout { partitions, replicas, min_in_sync, retention } = self.config.layout;
        let settings = [
            ("min.insync.replicas", min_in_sync.map(|count| count.to_string())),
            ("retention.ms", retention.map(|time| time.as_millis().to_string())),
        ];
        let topics = Vec::from_iter(names.iter().map(|name| {
            NewTopic {
                name,
                num_partitions: partitions.map_or(BROKER_DEFAULT, i32::from),
                replication: TopicReplication::Fixed(
                    replicas.map_or(BROKER_DEFAULT, |count| count as i32),
                ),
                config: settings
                    .iter()
                    .filter_map(|(name, value)| Some((*name, value.as_deref()?)))
                    .collect(),
            }
        }));
        let options = AdminOptions::new().request_timeout(Some(CREATION_TIMEOUT));
        let outcomes =
            self.admin.create_topics(&topics, &options).await.context("cannot make topics")?;
        for outcome in outcomes {
            match outcome {
                Ok(_) | Err((_, RDKafkaErrorCode::TopicAlreadyExists)) => {}
                Err((name, cause)) => bail!("cannot make the topic {name}: {cause}"),
            }
        }
        Ok(())
    }
}

/// The partition that Java's producer gives a key: MurmurHash2, with Kafka's seed.
pub fn partition_of(key: &[u8], partitions: u32) -> u32 {
    const MIX: u32 = 0x5bd1_e995;
    let (words, rest) = key.as_chunks();
    let mut hash = words.iter().fold(0x9747_b28c ^ key.len() as u32, |hash: u32, word| {
        let word = u32::from_le_bytes(*word).wrapping_mul(MIX);
        hash.wrapping_mul(MIX) ^ (word ^ word >> 24).wrapping_mul(MIX)
    });
    if !rest.is_empty() {
        let word = rest.iter().rev().fold(0, |word, byte| word << 8 | u32::from(*byte));
        hash = (hash ^ word).wrapping_mul(MIX);
    }
    hash = (hash ^ hash >> 13).wrapping_mul(MIX);
    ((hash ^ hash >> 15) & 0x7fff_ffff) % partitions
}
