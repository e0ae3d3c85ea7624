//! Keeps time for the parts, starts the fetches, and tells when the run is over.

use std::{sync::Arc, time::Duration};

use anyhow::{anyhow, bail};
use slotweir_events::Gap;
use slotweir_sinks::Failure;
use tokio::{
    sync::{Notify, mpsc},
    task::JoinSet,
    time::MissedTickBehavior,
};

use crate::{
    cursor::{Ending, Request},
    fetch,
    shared::Shared,
};

const TICK: Duration = Duration::from_millis(25);
const MAX_GAPS_TOLD: usize = 10;

/// Returns when the run is over. That ends the fetches, which it owns.
pub async fn supervise(
    shared: &Arc<Shared>,
    sources: &mut JoinSet<anyhow::Result<()>>,
    requests: &mut mpsc::UnboundedReceiver<Request>,
    sink_progress: &Notify,
) -> anyhow::Result<()> {
    let (mut fetches, mut ticks) = (JoinSet::new(), tokio::time::interval(TICK));
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let mut is_paused = false;
    loop {
        tokio::select! {
            Some(request) = requests.recv() => {
                fetches.spawn(fetch::serve(request, Arc::clone(shared)));
                continue;
            }
            Some(_) = fetches.join_next() => {}
            Some(ended) = sources.join_next() => match ended? {
                Err(error) if sources.is_empty() => return Err(error),
                Err(error) => tracing::error!("going on without a source: {error:#}"),
                Ok(()) => {}
            },
            () = sink_progress.notified(), if is_paused => {}
            _ = ticks.tick() => {}
        }
        for outlet in &shared.outlets {
            match outlet.failure() {
                Some(Failure::ClosedPipe) => return Ok(()),
                Some(Failure::Broken(cause)) => bail!("sink {}: {cause}", outlet.name()),
                None => {}
            }
        }
        let (ending, has_retired) = shared.with_sequencer(|sequencer| {
            sequencer.tick(&shared.queue);
            is_paused = sequencer.is_paused;
            let oldest_live = sequencer.cursor.resume_from().or(sequencer.group.oldest_live());
            let has_retired =
                oldest_live.is_some_and(|slot| shared.queue.generations().retire(slot));
            (sequencer.ending(shared.settings.repair.give_up_after), has_retired)
        });
        if has_retired {
            shared.update_interest();
        }
        match ending {
            Some(Ending::Complete) => return Ok(()),
            Some(Ending::WithGaps) => return Err(describe_gaps(shared)),
            Some(Ending::Unanswered) => return Err(describe_silence(shared)),
            None => {}
        }
    }
}

fn describe_gaps(shared: &Shared) -> anyhow::Error {
    shared.with_sequencer(|sequencer| {
        let gaps = Vec::from_iter(sequencer.gaps().iter().take(MAX_GAPS_TOLD).map(Gap::to_string));
        let cause = match &sequencer.last_error {
            Some(error) => error,
            None if sequencer.group.tip().is_some() => "only the publisher can repair or replay",
            None if shared.settings.can_fetch() => "no refill can close them",
            None => "repair is off, or there is no RPC endpoint for it",
        };
        anyhow!("gaps stay open: {}; {cause}", gaps.join(", "))
    })
}

fn describe_silence(shared: &Shared) -> anyhow::Error {
    let of_sources = shared.sources.iter().map(|monitor| {
        let status = monitor.status();
        let fault = status.last_error.unwrap_or_else(|| "it sends nothing".to_owned());
        format!("source {}: {fault}", status.url)
    });
    let of_rpc = shared.with_sequencer(|sequencer| sequencer.last_error.clone());
    let faults = Vec::from_iter(of_sources.chain(of_rpc)).join("; ");
    anyhow!("the last slot has not been reached, and no endpoint answers: {faults}")
}
