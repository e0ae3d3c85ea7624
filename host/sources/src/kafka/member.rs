//! The thread that polls, follows rebalances and commits.

use std::{
    collections::BTreeMap,
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use anyhow::bail;
use bytes::Bytes;
use parking_lot::Mutex;
use rdkafka::{
    ClientContext, Message, Offset, TopicPartitionList,
    consumer::{BaseConsumer, CommitMode, Consumer, ConsumerContext, Rebalance},
    error::{KafkaError, KafkaResult, RDKafkaErrorCode},
    message::BorrowedMessage,
};
use slotweir_chain::geyser;
use slotweir_support::unix_micros;
use tokio::{runtime::Handle, time::timeout};

use super::Kafka;
use crate::{
    Acknowledged, Assignment, Context, Frame, Position, SessionId, Signal, SourceMonitor, Wire,
};

const POLL: Duration = Duration::from_millis(100);
const COMMIT_INTERVAL: Duration = Duration::from_millis(500);
const REPLY_TIMEOUT: Duration = Duration::from_secs(10);
/// How long partitions that are taken away wait for the sinks, so that their next reader repeats less.
const HANDOVER_PATIENCE: Duration = Duration::from_secs(5);
const HANDOVER_POLL: Duration = Duration::from_millis(5);

struct Member {
    source: Kafka,
    context: Context,
    monitor: Arc<SourceMonitor>,
    runtime: Handle,
    sessions: Mutex<BTreeMap<i32, SessionId>>,
}

/// Fails only if the brokers refuse a source that has never worked.
pub fn run(
    source: Kafka,
    context: Context,
    monitor: Arc<SourceMonitor>,
    runtime: Handle,
) -> anyhow::Result<()> {
    while !context.shutdown.is_cancelled() {
        let member = Member {
            source: source.clone(),
            context: context.clone(),
            monitor: Arc::clone(&monitor),
            runtime: runtime.clone(),
            sessions: Mutex::default(),
        };
        let explain = |error| source.cluster.explain(&error);
        let consumer: BaseConsumer<_> =
            source.cluster.config().create_with_context(member).map_err(explain)?;
        consumer.subscribe(&[&source.topic]).map_err(explain)?;
        consumer.context().read(&consumer)?;
        // Dropping the consumer leaves the group, which revokes the partitions and commits.
    }
    Ok(())
}

impl Member {
    /// Returns on shutdown, or when only a new consumer can go on.
    fn read(&self, consumer: &BaseConsumer<Self>) -> anyhow::Result<()> {
        use RDKafkaErrorCode::*;
        let mut committed_at = Instant::now();
        while !self.context.shutdown.is_cancelled() {
            match consumer.poll(POLL) {
                Some(Ok(record)) if !self.pass_on(&record, consumer) => break,
                Some(Err(KafkaError::MessageConsumptionFatal(_))) => break,
                Some(Err(KafkaError::MessageConsumption(
                    Authentication | TopicAuthorizationFailed | GroupAuthorizationFailed,
                ))) if self.monitor.status().frames == 0 => {
                    bail!("{}", self.monitor.status().last_error.unwrap_or_default());
                }
                // The callback has noted the error, and the library tries again.
                _ => {}
            }
            if committed_at.elapsed() >= COMMIT_INTERVAL {
                self.commit_acknowledged(consumer);
                committed_at = Instant::now();
            }
        }
        self.monitor.update(|state| {
            state.open_sessions = 0;
            state.status.reconnects += u64::from(!self.context.shutdown.is_cancelled());
        });
        Ok(())
    }

    /// False if it was not, so that no later record may be.
    fn pass_on(&self, record: &BorrowedMessage<'_>, consumer: &BaseConsumer<Self>) -> bool {
        let received_at = unix_micros();
        let Some(session) = self.sessions.lock().get(&record.partition()).copied() else {
            return false;
        };
        let payload = Bytes::copy_from_slice(record.payload().unwrap_or_default());
        let reservation = loop {
            let room = async {
                timeout(COMMIT_INTERVAL, self.context.budget.reserve(payload.len().max(1))).await
            };
            match self.runtime.block_on(room) {
                Ok(reservation) => break reservation,
                Err(_) if self.context.shutdown.is_cancelled() => return false,
                Err(_) => self.commit_acknowledged(consumer),
            }
        };
        let slot = geyser::update_slot(&payload);
        self.monitor.update(|state| {
            state.open_sessions = 1;
            state.count_frame(payload.len(), slot);
        });
        self.context.intake.push(Signal::Frame(Frame {
            session,
            wire: Wire::Protobuf,
            slot: slot.unwrap_or_default(),
            offset: Some(record.offset()),
            payload,
            received_at,
            reservation,
        }));
        true
    }

    fn commit_acknowledged(&self, consumer: &BaseConsumer<Self>) {
        let acknowledged = self.context.intake.acknowledged();
        let mode = if acknowledged.is_awaited { CommitMode::Sync } else { CommitMode::Async };
        self.commit(consumer, &acknowledged, mode);
    }

    fn commit(&self, consumer: &BaseConsumer<Self>, acknowledged: &Acknowledged, mode: CommitMode) {
        let (mut offsets, mut sessions) = (TopicPartitionList::new(), Vec::new());
        for (partition, session) in self.sessions.lock().iter() {
            if let Some(position) = acknowledged.positions.get(session) {
                sessions.push(*session);
                let mut entry = offsets.add_partition(&self.source.topic, *partition);
                entry.set_metadata(&position.note);
                // Only a negative offset is refused.
                let _ = entry.set_offset(Offset::Offset(position.next_offset));
            }
        }
        if sessions.is_empty() {
            return;
        }
        let outcome = consumer.commit(&offsets, mode);
        if outcome.is_ok() && matches!(mode, CommitMode::Sync) {
            sessions.into_iter().for_each(|session| self.context.intake.committed(session));
        }
        self.commit_callback(outcome, &offsets);
    }

    /// If their positions cannot be read they get no session, and their first record ends the consumer.
    fn open(
        &self,
        consumer: &BaseConsumer<Self>,
        partitions: &TopicPartitionList,
    ) -> KafkaResult<()> {
        for entry in consumer.committed_offsets(partitions.clone(), REPLY_TIMEOUT)?.elements() {
            entry.error()?;
            let committed = entry.offset().to_raw().filter(|offset| *offset >= 0);
            let position = committed
                .map(|next_offset| Position { next_offset, note: entry.metadata().to_owned() });
            let (session, partition) = (SessionId::fresh(), entry.partition());
            tracing::info!(source = %self.source.cluster.url, partition, offset = committed, "assigned");
            self.sessions.lock().insert(partition, session);
            let partition = partition.cast_unsigned();
            self.context.intake.push(Signal::Assigned(Assignment { session, partition, position }));
        }
        Ok(())
    }

    fn close(&self, consumer: &BaseConsumer<Self>, partitions: &TopicPartitionList) {
        if !consumer.assignment_lost() {
            self.hand_over(consumer);
        }
        for entry in partitions.elements() {
            let session = self.sessions.lock().remove(&entry.partition());
            if let Some(session) = session {
                self.context.intake.push(Signal::Closed(session));
            }
        }
    }

    /// Commits once the sinks have all that was read, or have been waited for long enough.
    fn hand_over(&self, consumer: &BaseConsumer<Self>) {
        let began = Instant::now();
        loop {
            let is_decoded = self.context.budget.used() == 0;
            let acknowledged = self.context.intake.acknowledged();
            let is_over =
                is_decoded && acknowledged.is_everything || began.elapsed() >= HANDOVER_PATIENCE;
            if is_over || acknowledged.is_awaited {
                self.commit(consumer, &acknowledged, CommitMode::Sync);
            }
            if is_over {
                return;
            }
            thread::sleep(HANDOVER_POLL);
        }
    }

    fn note(&self, fault: &str) {
        let fault = self.source.cluster.scrub(fault);
        if self.monitor.status().last_error.as_ref() != Some(&fault) {
            tracing::warn!(source = %self.source.cluster.url, "{fault}");
            self.monitor.update(|state| state.status.last_error = Some(fault));
        }
    }
}

impl ClientContext for Member {
    fn error(&self, error: KafkaError, reason: &str) {
        match error.rdkafka_error_code() {
            Some(RDKafkaErrorCode::AllBrokersDown) => {
                self.monitor.update(|state| state.open_sessions = 0)
            }
            _ => self.note(reason),
        }
    }
}

impl ConsumerContext for Member {
    fn pre_rebalance(&self, consumer: &BaseConsumer<Self>, change: &Rebalance<'_>) {
        match change {
            Rebalance::Assign(partitions) => {
                self.monitor.update(|state| state.open_sessions = 1);
                if let Some(Err(error)) =
                    (partitions.count() > 0).then(|| self.open(consumer, partitions))
                {
                    self.note(&format!("cannot read the group's offsets: {error}"));
                }
            }
            Rebalance::Revoke(partitions) => self.close(consumer, partitions),
            Rebalance::Error(error) => self.note(&error.to_string()),
        }
    }

    fn commit_callback(&self, outcome: KafkaResult<()>, _: &TopicPartitionList) {
        use RDKafkaErrorCode::*;
        match outcome {
            // The next commit, or the partition's next reader, makes up for these.
            Ok(()) | Err(KafkaError::ConsumerCommit(RebalanceInProgress | IllegalGeneration)) => {}
            Err(error) => self.note(&error.to_string()),
        }
    }
}
