//! What librdkafka's threads tell the sink, and the count of what it still awaits.

use std::collections::{BTreeMap, VecDeque};

use anyhow::bail;
use rdkafka::{
    ClientContext, Message,
    error::{KafkaError, RDKafkaErrorCode},
    producer::{DeliveryResult, ProducerContext},
};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};

use crate::delivery::{Ended, Feed};

pub enum Report {
    /// The batch was queued as this many messages.
    Queued {
        batch: u64,
        messages: u64,
    },
    Stored {
        batch: u64,
    },
    Failed {
        topic: String,
        error: KafkaError,
    },
    Trouble {
        code: Option<RDKafkaErrorCode>,
        reason: String,
    },
}

/// The queue of the producer bounds what waits in it.
#[derive(Clone)]
pub struct Reporter(pub UnboundedSender<Report>);

impl Reporter {
    pub fn tell(&self, report: Report) {
        // Nobody listens once the attempt has ended.
        let _ = self.0.send(report);
    }
}

impl ClientContext for Reporter {
    fn error(&self, error: KafkaError, reason: &str) {
        self.tell(Report::Trouble { code: error.rdkafka_error_code(), reason: reason.to_owned() });
    }
}

impl ProducerContext for Reporter {
    type DeliveryOpaque = usize;

    fn delivery(&self, result: &DeliveryResult<'_>, batch: usize) {
        self.tell(match result {
            Ok(_) => Report::Stored { batch: batch as u64 },
            Err((error, message)) => {
                Report::Failed { topic: message.topic().to_owned(), error: error.clone() }
            }
        });
    }
}

/// Partitions answer in any order, and batches are acknowledged in theirs.
pub async fn confirm(
    reports: &mut UnboundedReceiver<Report>,
    feed: &Feed<'_>,
    scrub: impl Fn(&str) -> String,
) -> Ended {
    let (mut queued, mut stored) = (VecDeque::new(), BTreeMap::<u64, u64>::new());
    while let Some(report) = reports.recv().await {
        match report {
            Report::Queued { batch, messages } => queued.push_back((batch, messages)),
            Report::Stored { batch } => *stored.entry(batch).or_default() += 1,
            Report::Failed { topic, error } => match error.rdkafka_error_code() {
                Some(RDKafkaErrorCode::MessageSizeTooLarge) => bail!(
                    "the topic {topic} takes less than the sink sends: raise its max.message.bytes, \
                     or lower the option message.max.bytes"
                ),
                _ => bail!("the topic {topic} did not store an event: {error}"),
            },
            Report::Trouble { code: Some(RDKafkaErrorCode::Fatal), reason } => {
                bail!("{}", scrub(&reason))
            }
            // It only sums up the faults before it, which name the cause.
            Report::Trouble { code: Some(RDKafkaErrorCode::AllBrokersDown), .. } => {}
            // The producer mends this itself, and then repeats nothing.
            Report::Trouble { reason, .. } => feed.troubled(scrub(&reason)),
        }
        let mut through = None;
        while let Some((batch, _)) =
            queued.pop_front_if(|(batch, messages)| stored.get(batch).unwrap_or(&0) == messages)
        {
            stored.remove(&batch);
            through = Some(batch);
        }
        if let Some(batch) = through {
            feed.connected();
            feed.acknowledge(batch);
        }
    }
    bail!("the producer has gone")
}
