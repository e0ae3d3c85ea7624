//! The one loop that connects, reconnects and changes filters, for every kind of source.

use std::{convert::Infallible, fmt::Display, future::pending, sync::Arc};

use anyhow::{Context as _, bail, ensure};
use futures_util::{FutureExt, future::BoxFuture};
use slotweir_chain::Commitment;
use slotweir_support::{Backoff, SecretUrl};
use tokio::{
    sync::watch,
    time::{Instant, sleep_until},
};

use crate::{
    Context, Interest, RpcClient, SourceConfig, SourceMonitor,
    access::Access,
    config::{Kind, Timing},
    failure::Failure,
    geyser::Geyser,
    kafka::Kafka,
    outlet::{Outlet, Progress},
    polling::Polling,
    pubsub::Pubsub,
};

pub struct Source {
    pub(crate) url: SecretUrl,
    pub(crate) timing: Timing,
    pub(crate) monitor: Arc<SourceMonitor>,
    access: Access,
    transport: Transport,
}

enum Transport {
    Pubsub(Pubsub),
    Geyser(Box<Geyser>),
    Polling(Polling),
    /// Its library does its own reconnecting.
    Kafka(Kafka),
}

/// One try at a session. Dropping it ends the session.
struct Attempt<'a> {
    filter: Option<Arc<Interest>>,
    progress: watch::Receiver<Progress>,
    ending: BoxFuture<'a, Failure>,
}

impl Source {
    /// `rpc` is the pipeline's client. A polling source with the same URL shares its limits.
    pub fn new(
        config: &SourceConfig,
        commitment: Commitment,
        rpc: Option<&RpcClient>,
    ) -> anyhow::Result<Self> {
        Self::build(config, commitment, rpc).with_context(|| format!("source {}", config.url))
    }

    fn build(
        config: &SourceConfig,
        commitment: Commitment,
        rpc: Option<&RpcClient>,
    ) -> anyhow::Result<Self> {
        let (kind, access) = config.resolve()?;
        ensure!(
            commitment != Commitment::Processed
                || matches!(kind, Kind::Helius | Kind::Geyser | Kind::Kafka),
            "nodes serve no whole blocks at `processed`: use `confirmed`, or a grpc+https:// or \
             helius+wss:// source"
        );
        let transport = match kind {
            Kind::Blocks | Kind::Helius => Transport::Pubsub(Pubsub::new(config, kind, &access)?),
            Kind::Geyser => Transport::Geyser(Box::new(Geyser::new(config, &access)?)),
            Kind::Polling => Transport::Polling(Polling::new(config, rpc)?),
            Kind::Kafka => Transport::Kafka(Kafka::new(config)?),
        };
        let (url, monitor) = (config.url.clone(), Arc::new(SourceMonitor::new(&config.url)));
        Ok(Self { url, timing: config.timing()?, monitor, access, transport })
    }

    pub fn monitor(&self) -> Arc<SourceMonitor> {
        Arc::clone(&self.monitor)
    }

    pub fn kafka_cluster(&self) -> Option<slotweir_kafka::Cluster> {
        let Transport::Kafka(kafka) = &self.transport else { return None };
        Some(kafka.cluster.clone())
    }

    /// Runs until shutdown. Fails only if the server refuses a source that has never worked, since
    /// that is a mistake in the config; later refusals are retried like any other fault.
    pub async fn run(self, context: Context) -> anyhow::Result<()> {
        if let Transport::Kafka(kafka) = &self.transport {
            return tokio::select! {
                ended = kafka.clone().run(context.clone(), self.monitor()) => ended,
                () = self.warn_of_accounts(context.interest.clone()) => Ok(()),
            };
        }
        tokio::select! {
            () = context.shutdown.cancelled() => Ok(()),
            Err(refusal) = self.keep_connected(&context) => Err(refusal),
            () = self.warn_of_accounts(context.interest.clone()) => Ok(()),
        }
    }

    async fn keep_connected(&self, context: &Context) -> anyhow::Result<Infallible> {
        let mut interest = context.interest.clone();
        let mut backoff = Backoff::new(self.timing.first_delay, self.timing.longest_delay);
        let (mut start_at, mut may_replay) = (Instant::now(), true);
        // `outgoing` has an old filter, and runs on until `current` has taken over.
        let (mut current, mut outgoing) = (None::<Attempt<'_>>, None::<Attempt<'_>>);
        loop {
            let successor = current.as_ref().map(|attempt| attempt.progress.clone());
            tokio::select! {
                () = sleep_until(start_at), if current.is_none() => {
                    let filter = self.filter(&interest.borrow_and_update());
                    current = Some(self.attempt(context, filter, may_replay));
                }
                (failure, progress) = ended(&mut current) => {
                    current = None;
                    let cause = self.record(&failure);
                    if matches!(failure, Failure::Refused(_)) && self.monitor.status().frames == 0 {
                        bail!("source {}: {cause}", self.url);
                    }
                    if progress.settled_at.is_some() {
                        backoff.reset();
                    }
                    let delay = backoff.next_delay();
                    tracing::warn!(source = %self.url, "{cause}; trying again in {delay:.1?}");
                    self.monitor.update(|state| state.status.reconnects += 1);
                    start_at = Instant::now() + delay;
                    may_replay = !matches!(failure, Failure::BadFrame(_));
                }
                failure = retired(&mut outgoing, successor) => {
                    outgoing = None;
                    if let Some(failure) = failure {
                        tracing::warn!(source = %self.url, "{}", self.record(failure));
                    }
                }
                Ok(()) = interest.changed() => {
                    let filter = self.filter(&interest.borrow_and_update());
                    let stale = current.take_if(|attempt| attempt.filter != filter);
                    outgoing = outgoing.or(stale.filter(|stale| stale.progress.borrow().is_open));
                }
            }
        }
    }

    /// The part of the interest that the server applies. `None` if it sends everything.
    fn filter(&self, interest: &Arc<Interest>) -> Option<Arc<Interest>> {
        match &self.transport {
            Transport::Pubsub(pubsub) => pubsub.filter(interest).map(Arc::new),
            Transport::Geyser(_) => Some(Arc::clone(interest)),
            Transport::Polling(_) | Transport::Kafka(_) => None,
        }
    }

    fn attempt<'a>(
        &'a self,
        context: &'a Context,
        filter: Option<Arc<Interest>>,
        may_replay: bool,
    ) -> Attempt<'a> {
        let outlet = Outlet::new(self, context, filter.clone(), may_replay);
        let progress = outlet.progress();
        let ending = async move {
            tokio::select! {
                Err(failure) = self.serve(&outlet) => failure,
                failure = outlet.overdue() => failure,
            }
        };
        Attempt { filter, progress, ending: ending.boxed() }
    }

    async fn serve(&self, outlet: &Outlet<'_>) -> Result<Infallible, Failure> {
        match &self.transport {
            Transport::Pubsub(pubsub) => pubsub.serve(&self.access, outlet).await,
            Transport::Geyser(geyser) => geyser.serve(&self.access, outlet).await,
            Transport::Polling(polling) => polling.serve(outlet).await,
            Transport::Kafka(_) => unreachable!("`run` has handed it over"),
        }
    }

    /// Keeps a fault for the status, and gives it back fit to show.
    pub(crate) fn record(&self, fault: impl Display) -> String {
        let fault = self.access.quote(&fault.to_string());
        self.monitor.update(|state| state.status.last_error = Some(fault.clone()));
        fault
    }

    async fn warn_of_accounts(&self, mut interest: watch::Receiver<Arc<Interest>>) {
        if !matches!(self.transport, Transport::Geyser(_))
            && interest.wait_for(|interest| interest.has_accounts()).await.is_ok()
        {
            tracing::warn!(
                source = %self.url,
                "this source carries no account updates: they need a grpc+https:// source"
            );
        }
        pending().await
    }
}

async fn ended(attempt: &mut Option<Attempt<'_>>) -> (Failure, Progress) {
    let Some(attempt) = attempt else { return pending().await };
    let failure = (&mut attempt.ending).await;
    (failure, *attempt.progress.borrow())
}

/// Drives a session until it fails, or has reached a slot that its successor had whole. It may lag
/// behind, so the successor's progress alone is not enough.
async fn retired(
    attempt: &mut Option<Attempt<'_>>,
    successor: Option<watch::Receiver<Progress>>,
) -> Option<Failure> {
    let Some(Attempt { progress, ending, .. }) = attempt else { return pending().await };
    let taken_over = async {
        let settled_at = successor?.wait_for(|new| new.settled_at.is_some()).await.ok()?.settled_at;
        progress.wait_for(|old| old.highest >= settled_at).await.ok().map(drop)
    };
    tokio::select! {
        failure = ending => Some(failure),
        Some(()) = taken_over => None,
    }
}
