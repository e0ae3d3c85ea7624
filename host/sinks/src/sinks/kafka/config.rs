//! Which topics a Kafka sink writes, and how it makes those that are missing.

use std::{collections::BTreeMap, path::Path, time::Duration};

use serde::Deserialize;
use slotweir_events::{Kind, Kinds};
use slotweir_kafka::{Cluster, Options, TOPIC_RULE, is_topic};
use slotweir_support::SecretUrl;

use crate::InvalidSink;

const DEFAULTS: &[(&str, &str)] = &[("partitioner", "murmur2_random")];
/// A message that timed out would be overtaken by the next, such as its slot's end marker.
const FIXED: &[(&str, &str)] = &[
    ("enable.idempotence", "true"),
    ("acks", "all"),
    ("message.timeout.ms", "0"),
    ("delivery.report.only.error", "false"),
    ("transactional.id", ""),
];

#[derive(Debug, Clone)]
pub struct KafkaConfig {
    pub cluster: Cluster,
    pub prefix: String,
    pub topics: BTreeMap<String, TopicChoice>,
    pub layout: Layout,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(untagged, expecting = "a topic must be a name, or false to turn it off")]
pub enum TopicChoice {
    Switch(bool),
    Name(String),
}

/// Of topics that the sink makes. What is left out is the broker's default.
#[derive(Debug, Clone)]
pub struct Layout {
    pub partitions: Option<u16>,
    pub replicas: Option<usize>,
    pub min_in_sync: Option<usize>,
    pub retention: Option<Duration>,
}

pub fn default_topic(prefix: &str, kind: Kind) -> String {
    let name = match kind.topic() {
        "raw_transactions" => "transactions.raw",
        "raw_accounts" => "accounts.updates",
        "transactions" => "transactions.decoded",
        "programs" => "program",
        "gaps" => "slot_gaps",
        other => other,
    };
    format!("{prefix}.{name}")
}

impl KafkaConfig {
    pub const DEFAULT_PREFIX: &str = "sol";

    pub fn cluster(
        url: SecretUrl,
        ca_file: Option<&Path>,
        options: Options,
    ) -> Result<Cluster, InvalidSink> {
        let address = url.expose();
        if !matches!(address.path(), "" | "/") || address.query().or(address.fragment()).is_some() {
            let rule = "must be kafka://[USER:PASSWORD@]HOST[:PORT]; options go in the config file";
            return Err(InvalidSink::Url(rule.to_owned()));
        }
        Cluster::new(url, ca_file, options, DEFAULTS, FIXED)
            .map_err(|error| InvalidSink::Other(error.to_string()))
    }

    pub fn check(&self) -> Result<(), InvalidSink> {
        let known = Vec::from_iter(Kinds::ALL.iter().map(Kind::topic));
        if let Some(unknown) = self.topics.keys().find(|name| !known.contains(&name.as_str())) {
            let known = Vec::from_iter(std::collections::BTreeSet::from_iter(known)).join(", ");
            return Err(InvalidSink::Other(format!("`topics` has no {unknown:?}, only {known}")));
        }
        InvalidSink::unless(is_topic(&self.prefix), "prefix", TOPIC_RULE)?;
        for kind in Kinds::ALL.iter() {
            let Some(topic) = self.topic(kind) else { continue };
            InvalidSink::unless(is_topic(&topic), "topics", TOPIC_RULE)?;
            let shares = |other: Kind| {
                other.topic() != kind.topic() && self.topic(other).as_ref() == Some(&topic)
            };
            InvalidSink::unless(
                !Kinds::RAW.contains(kind) || !Kinds::ALL.iter().any(shares),
                "topics",
                "such that each raw topic has a name of its own",
            )?;
        }
        let Layout { partitions, replicas, min_in_sync, retention } = self.layout;
        InvalidSink::unless(partitions != Some(0), "partitions", "1 or more")?;
        let is_count =
            |count: Option<usize>, most| count.is_none_or(|count| (1..=most).contains(&count));
        InvalidSink::unless(is_count(replicas, 32), "replicas", "from 1 to 32")?;
        InvalidSink::unless(
            is_count(min_in_sync, replicas.unwrap_or(32)),
            "min_in_sync",
            "from 1 to `replicas`",
        )?;
        let is_long = retention.is_none_or(|time| time >= Duration::from_secs(1));
        InvalidSink::unless(is_long, "retention", "a second or more")
    }

    /// For [`Kind::ProgramTransaction`], what precedes `.PROGRAM`.
    pub fn topic(&self, kind: Kind) -> Option<String> {
        match self.topics.get(kind.topic()) {
            Some(TopicChoice::Switch(false)) => None,
            Some(TopicChoice::Name(name)) => Some(name.clone()),
            Some(TopicChoice::Switch(true)) | None => Some(default_topic(&self.prefix, kind)),
        }
    }

    /// What the sink takes, given the content that was chosen.
    pub fn kinds(&self, chosen: Kinds) -> Kinds {
        let on = |kinds: Kinds| {
            Kinds::from_iter(kinds.iter().filter(|kind| self.topic(*kind).is_some()))
        };
        let content = on(chosen);
        let mut kinds = content.with(on(Kinds::ALL.without(Kinds::CONTENT)));
        if !content.contains(Kind::RawTransaction) {
            kinds = kinds.without(Kinds::MARKERS);
        }
        // Where a group decodes, only its members can say that a slot's events are all there.
        if !content.has_any(Kinds::DECODED) {
            kinds = kinds.without(Kinds::of(&[Kind::Slot, Kind::Retract]));
        }
        kinds
    }
}
