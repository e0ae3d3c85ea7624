//! All that a start would check, and a try of each endpoint, with nothing written or locked.

use std::{path::Path, sync::Arc, time::Duration};

use anyhow::{Context as _, bail};
use futures_util::{
    FutureExt,
    future::{LocalBoxFuture, join_all},
};
use slotweir_chain::Slot;
use slotweir_runtime::{PluginSet, Recipe, Sandbox};
use slotweir_sources::{Context, DailyCalls, Intake, RpcClient, RpcConfig, Signal, Source};
use slotweir_support::{Budget, SecretUrl};
use tokio::{
    net::TcpStream,
    sync::watch,
    time::{Instant, sleep, timeout},
};
use tokio_util::sync::CancellationToken;

use crate::{
    Settings,
    checkpoint::Store,
    endpoints::Endpoints,
    plugins::{Library, Manager},
};

const PATIENCE: Duration = Duration::from_secs(20);
const POLL: Duration = Duration::from_millis(10);

pub struct Rehearsal {
    pub settings: Settings,
    pub plugins: Arc<PluginSet>,
    sources: Vec<Source>,
    store: Store,
}

/// An endpoint, and what it was shown to do.
pub type Attempt = (String, anyhow::Result<String>);

impl Rehearsal {
    /// `scratch` stands in for the data dir.
    pub fn new(
        settings: Settings,
        sandbox: Sandbox,
        bundled: &[Recipe],
        configured: &[(String, Recipe)],
        scratch: &Path,
    ) -> anyhow::Result<Self> {
        let settings = settings.fit_to_group()?;
        let (sources, store) = (Endpoints::new(&settings)?.sources, Store::new(&settings)?);
        let library = Arc::new(Library::open(scratch, sandbox)?);
        let (_, generation) =
            Manager::open(library, &settings.selection().sinks, bundled, configured)?;
        Ok(Self { settings, plugins: generation.set, sources, store })
    }

    /// On mainnet, while the sources stay connected.
    pub fn daily_calls(&self) -> anyhow::Result<DailyCalls> {
        let Settings { sources, commitment, .. } = &self.settings;
        let each = sources.iter().map(|source| source.daily_calls(*commitment));
        let each = each.collect::<anyhow::Result<Vec<_>>>()?;
        let fetched = each.iter().filter(|_| self.settings.can_fetch());
        Ok(DailyCalls {
            polling: each.iter().map(|calls| calls.polling).sum(),
            headers: fetched.clone().map(|calls| calls.headers).max().unwrap_or(0),
            proofs: fetched.map(|calls| calls.proofs).min().unwrap_or(0),
        })
    }

    pub async fn try_endpoints(mut self) -> Vec<Attempt> {
        let settings = &self.settings;
        let interest = watch::Sender::new(Arc::new(settings.interest([&*self.plugins])));
        let context = Context {
            commitment: settings.commitment,
            interest: interest.subscribe(),
            intake: Arc::new(Discard),
            budget: Budget::new(settings.intake_bytes),
            shutdown: CancellationToken::new(),
        };
        let mut attempts = Vec::new();
        for (source, config) in self.sources.into_iter().zip(&settings.sources) {
            attempts.push(attempt(
                format!("source {}", config.url),
                try_source(source, context.clone()),
            ));
        }
        let rpc = settings.rpc();
        for config in rpc.iter().cloned().chain(rpc.as_ref().and_then(RpcConfig::of_fallback)) {
            attempts.push(attempt(format!("RPC {}", config.url), async move {
                let (client, began) = (RpcClient::new(&config)?, Instant::now());
                let slot = client.slot(settings.commitment).await?;
                Ok(format!("at slot {slot}, in {} ms", began.elapsed().as_millis()))
            }));
        }
        if let Some(url) = &settings.archive.url {
            attempts.push(attempt(format!("archive {url}"), knock(url)));
        }
        for sink in &settings.sinks {
            attempts.push(attempt(format!("sink {}", sink.target()), async {
                Ok(sink.probe().await?.to_owned())
            }));
        }
        attempts.push(attempt(format!("checkpoint {}", self.store), async {
            let next = self.store.load().await?.and_then(|checkpoint| checkpoint.ledger.next());
            Ok(next
                .map_or("there is none yet".to_owned(), |slot| format!("resumes at slot {slot}")))
        }));
        join_all(attempts).await
    }
}

fn attempt<'a>(
    endpoint: String,
    work: impl Future<Output = anyhow::Result<String>> + 'a,
) -> LocalBoxFuture<'a, Attempt> {
    let outcome = async {
        let answer = timeout(PATIENCE, work).await.ok();
        answer.with_context(|| format!("no answer within {PATIENCE:?}"))?
    };
    outcome.map(|outcome| (endpoint, outcome)).boxed_local()
}

/// Subscribes as the daemon would, until the first frame or the first fault.
async fn try_source(source: Source, context: Context) -> anyhow::Result<String> {
    if let Some(cluster) = source.kafka_cluster() {
        // To subscribe would take partitions away from the group's running members.
        return Ok(tokio::task::spawn_blocking(move || cluster.probe()).await??.to_owned());
    }
    let (monitor, began) = (source.monitor(), Instant::now());
    let first_news = async {
        while monitor.status().highest_slot.is_none() && monitor.status().last_error.is_none() {
            sleep(POLL).await;
        }
    };
    tokio::select! {
        _ = source.run(context) => {}
        () = first_news => {}
    }
    let status = monitor.status();
    match status.highest_slot {
        Some(slot) => Ok(format!("sent slot {slot} after {} ms", began.elapsed().as_millis())),
        None => bail!("{}", status.last_error.unwrap_or_default()),
    }
}

async fn knock(url: &SecretUrl) -> anyhow::Result<String> {
    let addresses = tokio::task::block_in_place(|| url.expose().socket_addrs(|| None))?;
    TcpStream::connect(&*addresses).await?;
    Ok("takes connections".to_owned())
}

struct Discard;

impl Intake for Discard {
    fn push(&self, _: Signal) {}

    fn resume_from(&self) -> Option<Slot> {
        None
    }
}
