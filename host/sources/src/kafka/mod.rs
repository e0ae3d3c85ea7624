//! A member of a consumer group on a publisher's raw transactions. Each partition that it is
//! assigned is a session, and offsets are committed once the pipeline says that sinks have them.

mod member;

use std::{sync::Arc, thread, time::Duration};

use anyhow::{Context as _, ensure};
use slotweir_kafka::{Cluster, TOPIC_RULE, is_topic};
use tokio::{runtime::Handle, sync::oneshot, time::timeout};

use crate::{Context, SourceConfig, SourceMonitor};

const DEFAULT_TOPIC: &str = "sol.transactions.raw";
const DEFAULT_GROUP: &str = "slotweir";
/// With the brokers down, the last commit would wait for long. Without it, records only repeat.
const LEAVING_PATIENCE: Duration = Duration::from_secs(10);

const DEFAULTS: &[(&str, &str)] = &[
    ("auto.offset.reset", "earliest"),
    ("partition.assignment.strategy", "cooperative-sticky"),
    // How long the partitions of a member that was killed stand still.
    ("session.timeout.ms", "10000"),
    ("heartbeat.interval.ms", "1000"),
    // How soon a topic is found that the publisher has yet to make.
    ("topic.metadata.refresh.interval.ms", "2000"),
    // The default is a second's pause whenever the library's queue has been full.
    ("fetch.queue.backoff.ms", "10"),
];
const FIXED: &[(&str, &str)] =
    &[("enable.auto.commit", "false"), ("enable.partition.eof", "false")];

#[derive(Clone)]
pub struct Kafka {
    pub cluster: Cluster,
    topic: String,
}

impl Kafka {
    pub fn new(config: &SourceConfig) -> anyhow::Result<Self> {
        let url = config.url.expose();
        let topic = Some(url.path().trim_matches('/')).filter(|name| !name.is_empty());
        let topic = topic.unwrap_or(DEFAULT_TOPIC);
        ensure!(is_topic(topic), "the topic in the URL must be {TOPIC_RULE}");
        let named = url.query().and_then(|query| query.strip_prefix("group="));
        ensure!(
            url.query().is_some() == named.is_some(),
            "a Kafka URL is kafka://[USER:PASSWORD@]HOST[:PORT][/TOPIC][?group=NAME]"
        );
        let group = config.group.as_deref().or(named).unwrap_or(DEFAULT_GROUP);
        ensure!(is_topic(group), "the group must be {TOPIC_RULE}");
        let cluster = Cluster::new(
            config.url.clone(),
            config.ca_file.as_deref(),
            config.options.clone().unwrap_or_default(),
            &[DEFAULTS, &[("group.id", group)]].concat(),
            FIXED,
        )?;
        Ok(Self { cluster, topic: topic.to_owned() })
    }

    /// The library blocks, so the member has a thread.
    pub async fn run(self, context: Context, monitor: Arc<SourceMonitor>) -> anyhow::Result<()> {
        let (url, shutdown) = (self.cluster.url.clone(), context.shutdown.clone());
        let ((tell, mut ended), runtime) = (oneshot::channel(), Handle::current());
        let work = move || drop(tell.send(member::run(self, context, monitor, runtime)));
        thread::Builder::new().name("kafka source".to_owned()).spawn(work)?;
        match shutdown.run_until_cancelled(&mut ended).await {
            Some(outcome) => outcome?.with_context(|| format!("source {url}")),
            None => timeout(LEAVING_PATIENCE, ended).await.map_or(Ok(()), |outcome| outcome?),
        }
    }
}
