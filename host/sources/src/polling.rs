//! Follows the tip with `getBlocks` and `getBlock`.

use std::{convert::Infallible, sync::Arc, time::Duration};

use anyhow::Context;
use bytes::Bytes;
use slotweir_chain::Slot;
use tokio::{
    sync::{mpsc, oneshot},
    task::JoinSet,
};

use crate::{
    Delivery, RpcClient, RpcError, SourceConfig, Wire, config::period, failure::Failure,
    outlet::Outlet,
};

/// From further back, the session starts at the tip, so that live slots do not wait for a repair.
const MAX_CATCH_UP: u64 = 64;
/// Nodes cut a range at their tip, so this only bounds one answer.
const LISTED_SLOTS: u64 = 1000;

pub struct Polling {
    rpc: RpcClient,
    interval: Duration,
}

/// A block that is on its way.
type Fetch = (Slot, oneshot::Receiver<Result<Bytes, RpcError>>);

pub fn interval(config: &SourceConfig) -> anyhow::Result<Duration> {
    period("poll_interval", config.poll_interval, Duration::from_millis(200))
}

impl Polling {
    pub fn new(config: &SourceConfig, shared: Option<&RpcClient>) -> anyhow::Result<Self> {
        let own = config.implied_rpc().context("not an RPC endpoint")?;
        let rpc = RpcClient::beside(&own, shared, config.frame_limit()?)?;
        Ok(Self { rpc, interval: interval(config)? })
    }

    pub async fn serve(&self, outlet: &Outlet<'_>) -> Result<Infallible, Failure> {
        let tip = self.rpc.slot_once(outlet.context.commitment).await?;
        let resumed = outlet.resume_from().filter(|slot| tip.abs_diff(*slot) <= MAX_CATCH_UP);
        outlet.open(Delivery::Blocks, resumed);
        let (fetches, mut in_order) = mpsc::channel::<Fetch>(self.rpc.concurrency());
        let delivering = async {
            while let Some((slot, block)) = in_order.recv().await {
                match block.await.map_err(Failure::interrupted)? {
                    Ok(block) => outlet.deliver(Wire::Json, slot, block).await,
                    Err(error @ RpcError::Refused(_)) => return Err(error.into()),
                    // The next block names this one as its parent, so the pipeline will repair it.
                    Err(error) => {
                        outlet.report(format_args!("block {slot} is left to repair: {error}"))
                    }
                }
            }
            Ok(())
        };
        tokio::select! {
            failure = self.follow(resumed.unwrap_or(tip), &fetches, outlet) => failure,
            Err(failure) = delivering => Err(failure),
        }
    }

    /// Each fetch is a task, so that none holds a place in the shared limiter while the session
    /// waits for room.
    async fn follow(
        &self,
        mut next: Slot,
        fetches: &mpsc::Sender<Fetch>,
        outlet: &Outlet<'_>,
    ) -> Result<Infallible, Failure> {
        let (commitment, mut tasks) = (outlet.context.commitment, JoinSet::new());
        loop {
            for slot in self.rpc.blocks(next, next.saturating_add(LISTED_SLOTS), commitment).await?
            {
                let (done, block) = oneshot::channel();
                fetches.send((slot, block)).await.map_err(Failure::interrupted)?;
                let (rpc, interest) =
                    (self.rpc.clone(), Arc::clone(&outlet.context.interest.borrow()));
                tasks.spawn(async move {
                    let _ = done.send(rpc.block(slot, commitment, &interest.programs).await);
                });
                while tasks.try_join_next().is_some() {}
                next = slot.saturating_add(1);
            }
            tokio::time::sleep(self.interval).await;
        }
    }
}

impl From<RpcError> for Failure {
    fn from(error: RpcError) -> Self {
        match error {
            RpcError::Refused(_) => Self::Refused(error.to_string()),
            _ => Self::Interrupted(error.to_string()),
        }
    }
}
