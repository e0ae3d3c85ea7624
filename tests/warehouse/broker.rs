//! One Apache Kafka node for the whole run. Each test has topics of its own.

use std::{
    sync::{
        LazyLock, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicU32, Ordering},
    },
    time::Duration,
};

use rdkafka::{
    ClientConfig, Message, Offset, TopicPartitionList,
    consumer::{BaseConsumer, Consumer},
    message::OwnedMessage,
};
use slotweir_fixtures::{
    program,
    servers::{CONFIG_FILE, Dialect, Server, free_port},
};

use crate::{
    harness::{PATIENCE, wait_until},
    streaming::Value,
    support::*,
};

/// Percent-encoded: `pass/word`.
pub const LOGIN: &str = "writer:pass%2Fword";

static SECURE_PORT: LazyLock<u16> = LazyLock::new(free_port);
static NODE: Mutex<Option<Server>> = Mutex::new(None);

/// Tests take turns, since some stop the node.
pub struct Broker {
    node: MutexGuard<'static, Option<Server>>,
    pub prefix: String,
}

fn script(libraries: &str) -> String {
    let (controller, secure, identity) = (free_port(), *SECURE_PORT, &IDENTITY.0);
    format!(
        r#"set -e
echo '{identity}' >identity.pem
cat >node.properties <<END
process.roles=broker,controller
node.id=1
log.dirs=store
controller.quorum.voters=1@127.0.0.1:{controller}
controller.listener.names=CONTROLLER
listeners=PLAINTEXT://127.0.0.1:$1,CONTROLLER://127.0.0.1:{controller},SASL_SSL://127.0.0.1:{secure}
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_SSL:SASL_SSL
sasl.enabled.mechanisms=SCRAM-SHA-512
listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;
ssl.keystore.type=PEM
ssl.keystore.location=identity.pem
offsets.topic.replication.factor=1
offsets.topic.num.partitions=1
group.initial.rebalance.delay.ms=0
group.min.session.timeout.ms=1000
broker.session.timeout.ms=4000
broker.heartbeat.interval.ms=300
log.index.size.max.bytes=262144
log.cleaner.dedupe.buffer.size=4194304
END
set -- java -Xmx512m -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -cp '{libraries}/*' \
  -Dorg.slf4j.simpleLogger.defaultLogLevel=warn -Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info
[ -d store ] || "$@" kafka.tools.StorageTool format --config node.properties --cluster-id c2xvdHdlaXItdGVzdHMtMQ \
  --add-scram 'SCRAM-SHA-512=[name=writer,password=pass/word]'
# A static is never dropped, so this ends the node when the tests have ended.
(while kill -0 $$ && kill -0 $PPID; do sleep 1; done; kill -0 $PPID || {{ kill -KILL $$; rm -rf "$PWD"; }}) 2>/dev/null &
exec "$@" kafka.Kafka node.properties
"#
    )
}

impl Broker {
    pub fn get() -> Option<Self> {
        const DIALECT: Dialect = Dialect {
            name: "sh",
            scheme: "kafka",
            arguments: &[CONFIG_FILE],
            ready: "Kafka Server started",
        };
        static TESTS: AtomicU32 = AtomicU32::new(0);
        let libraries = program("java").and_then(|_| installed("kafka"))?.join("libs");
        let mut node = NODE.lock().unwrap_or_else(PoisonError::into_inner);
        if node.is_none() {
            *node = Server::start(&DIALECT, &script(libraries.to_str().unwrap()));
        }
        Some(Self { node, prefix: format!("t{}", TESTS.fetch_add(1, Ordering::Relaxed)) })
    }

    pub fn node(&mut self) -> &mut Server {
        self.node.as_mut().unwrap()
    }

    pub fn url(&self) -> String {
        self.node.as_ref().unwrap().url()
    }

    pub fn secure_url(&self, login: &str) -> String {
        format!("kafka+tls://{login}@127.0.0.1:{}", *SECURE_PORT)
    }

    pub fn topic(&self, name: &str) -> String {
        format!("{}.{name}", self.prefix)
    }

    pub fn source(&self, group: &str) -> String {
        format!("{}/{}?group={}", self.url(), self.topic("transactions.raw"), self.topic(group))
    }

    pub fn client(&self) -> ClientConfig {
        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", self.url().trim_start_matches("kafka://"));
        config
    }

    pub fn consumer(&self, group: &str) -> BaseConsumer {
        let mut config = self.client();
        config.set("group.id", self.topic(group)).set("enable.auto.commit", "false");
        config.set("fetch.wait.max.ms", "50").create().unwrap()
    }

    /// This test's topics, without their prefix, and how many partitions each has.
    pub fn topics(&self) -> std::collections::BTreeMap<String, usize> {
        let metadata = self.consumer("look").fetch_metadata(None, PATIENCE).unwrap();
        let own = metadata.topics().iter().filter_map(|topic| {
            Some((topic.name().strip_prefix(&self.topic(""))?.to_owned(), topic.partitions().len()))
        });
        own.collect()
    }

    pub fn partitions(&self, name: &str, offset: Offset) -> TopicPartitionList {
        let mut list = TopicPartitionList::new();
        for partition in 0..self.topics().get(name).copied().unwrap_or(0) {
            list.add_partition_offset(&self.topic(name), partition as i32, offset).unwrap();
        }
        list
    }

    /// All that the topic holds, each partition in its order.
    pub fn records(&self, name: &str) -> Vec<OwnedMessage> {
        let (consumer, partitions) =
            (self.consumer("reader"), self.partitions(name, Offset::Beginning));
        let mut left = Vec::from_iter(partitions.elements().iter().map(|entry| {
            let (low, high) =
                consumer.fetch_watermarks(entry.topic(), entry.partition(), PATIENCE).unwrap();
            high - low
        }));
        consumer.assign(&partitions).unwrap();
        let mut records = Vec::new();
        wait_until("the topic is read", || {
            while left.iter().any(|count| *count > 0)
                && let Some(Ok(record)) = consumer.poll(Duration::from_millis(100))
            {
                left[record.partition() as usize] -= 1;
                records.push(record.detach());
            }
            left.iter().all(|count| *count <= 0)
        });
        records
    }

    pub fn events(&self, name: &str) -> Vec<Value> {
        let records = self.records(name);
        records
            .iter()
            .map(|record| serde_json::from_slice(record.payload().unwrap()).unwrap())
            .collect()
    }
}

impl Drop for Broker {
    /// A test that failed may have left the node frozen or stopped.
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.node.take();
        }
    }
}
