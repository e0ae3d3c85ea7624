//! Runs a range of slots through a consumer. Each place is asked for what is still owed after the
//! one before it, so a block that one lacks or spoils comes from the next.

use std::{collections::BTreeSet, ops::Range};

use anyhow::{Context, anyhow};
use futures_util::{FutureExt, StreamExt, future::BoxFuture};
use slotweir_chain::{BlockInfo, Key, Slot};
use slotweir_sources::RpcError;

use crate::{
    Block, History,
    block::{Absent, is_absence},
    history::Stretch,
    place::Place,
};

/// A place is then left alone for the rest of the request.
const MAX_FAILURES_IN_A_ROW: u32 = 8;

pub struct Request {
    pub slots: Range<Slot>,
    /// Roughly where the chain stands, if that is known without asking.
    pub tip: Option<Slot>,
    /// Those whose logs matter. `None` wants every log, and rewards too.
    pub programs: Option<BTreeSet<Key>>,
    /// How many blocks may be decoded at once.
    pub window: usize,
    /// Whether a block that cannot be had holds back those after it.
    pub is_strict: bool,
}

/// It alone knows what is settled: by a block, or by a later block's parent link.
pub trait Consumer: Sync {
    type Decoded: Send + 'static;

    /// The parts of `slots` that are not settled.
    fn owed(&self, slots: Range<Slot>) -> Vec<Range<Slot>>;

    /// Starts the work on a block, which runs beside that on others.
    fn decode(&self, block: Block) -> BoxFuture<'static, anyhow::Result<Self::Decoded>>;

    /// Called in the order of the slots, within what one place gives.
    fn accept(&self, decoded: Self::Decoded) -> impl Future<Output = anyhow::Result<()>> + Send;

    /// A block beyond the slots asked for, which may prove the last of them skipped.
    fn linked(&self, block: BlockInfo);
}

/// How a place has fared in this request.
#[derive(Default)]
struct Standing {
    is_down: bool,
    /// It has no block from the last stretch up to here.
    resumes_at: Slot,
    error: Option<anyhow::Error>,
}

struct Run<'a, C> {
    history: &'a History,
    request: &'a Request,
    consumer: &'a C,
    rpc: Standing,
    local: Standing,
    remote: Standing,
    first_timed_slot: Option<Slot>,
}

impl History {
    /// Fails if anything is still owed, with what each place had to say.
    pub async fn fetch(&self, request: &Request, consumer: &impl Consumer) -> anyhow::Result<()> {
        let (rpc, local, remote) = Default::default();
        let mut run =
            Run { history: self, request, consumer, rpc, local, remote, first_timed_slot: None };
        for stretch in self.stretches(request.slots.clone(), request.tip).await {
            // Stretches that no place has wait on nothing, and must not starve timers and signals.
            tokio::task::coop::consume_budget().await;
            run.stretch(&stretch).await;
            if request.is_strict && !consumer.owed(stretch.slots).is_empty() {
                break;
            }
        }
        let owed = consumer.owed(request.slots.clone());
        let errors =
            [run.local, run.remote, run.rpc].into_iter().filter_map(|standing| standing.error);
        let causes = Vec::from_iter(errors.map(|error| format!("{error:#}"))).join("; ");
        match owed.first() {
            None => Ok(()),
            Some(slots) if causes.is_empty() => {
                Err(anyhow!("no place has slot {} or proves it skipped", slots.start))
            }
            Some(_) => Err(anyhow!(causes)),
        }
    }
}

impl<C: Consumer> Run<'_, C> {
    async fn stretch(&mut self, Stretch { slots, is_rpc_first }: &Stretch) {
        let (history, rpc) = (self.history, self.history.rpc_place());
        if let Some(rpc) = rpc.as_ref().filter(|_| *is_rpc_first) {
            self.ask(rpc, slots).await;
            if self.rpc.is_down {
                return;
            }
        }
        if !self.consumer.owed(slots.clone()).is_empty() && !self.local.is_down {
            match history.archives().await {
                Ok(places) => {
                    for place in places {
                        if history.may_have(place, slots.start).await {
                            self.ask(place, slots).await;
                        }
                    }
                }
                Err(error) => self.local.fail(error),
            }
        }
        if let Some(rpc) = rpc.as_ref().filter(|_| !is_rpc_first) {
            self.ask(rpc, slots).await;
        }
    }

    fn standing(&mut self, place: &Place) -> &mut Standing {
        match place {
            Place::Local(_) => &mut self.local,
            Place::Remote(_) => &mut self.remote,
            Place::Rpc(..) => &mut self.rpc,
        }
    }

    async fn ask(&mut self, place: &Place, slots: &Range<Slot>) {
        let is_last = slots.end == self.request.slots.end;
        let standing = self.standing(place);
        if standing.is_down || (slots.end <= standing.resumes_at && !is_last) {
            return;
        }
        if let Err(error) = self.settle(place, slots).await {
            self.standing(place).fail(error.context(place.to_string()));
        }
    }

    async fn settle(&mut self, place: &Place, slots: &Range<Slot>) -> anyhow::Result<()> {
        let mut owed = self.consumer.owed(slots.clone());
        if let (Place::Rpc(..), [first, .., last]) = (place, &owed[..]) {
            // Its calls then run side by side, and it passes over what is not owed.
            owed = Vec::from_iter(Some(first.start..last.end));
        }
        for owed in owed {
            self.blocks(place, owed).await?;
        }
        // If the stretch ends in skipped slots, only the block after it can prove them.
        if !self.consumer.owed(slots.end - 1..slots.end).is_empty() {
            let absent = || Absent(format!("it has no block after slot {}", slots.end - 1));
            let block = place.first_from(slots.end).await?.with_context(absent)?;
            self.standing(place).resumes_at = block.slot;
            self.consumer.linked(block);
        }
        Ok(())
    }

    async fn blocks(&mut self, place: &Place, slots: Range<Slot>) -> anyhow::Result<()> {
        let Self { history, request, consumer, .. } = *self;
        let is_owed = move |slot: Slot| !consumer.owed(slot..slot + 1).is_empty();
        let mut blocks = place.blocks(slots, request.programs.as_ref(), is_owed).await?;
        if place.is_archive() {
            let from = match self.first_timed_slot {
                Some(slot) => slot,
                None => *self.first_timed_slot.insert(history.first_timed_slot().await?),
            };
            blocks = history.with_rpc_times(blocks, from);
        }
        let decode = |block: anyhow::Result<Block>| match block {
            Ok(block @ Block { slot, .. }) => {
                let place = place.clone();
                let decoded = consumer.decode(block).map(move |decoded| {
                    decoded
                        .inspect_err(|_| place.distrust(slot))
                        .with_context(|| format!("slot {slot}"))
                });
                decoded.boxed()
            }
            Err(error) => std::future::ready(Err(error)).boxed(),
        };
        let (mut decoded, mut failures) = (blocks.map(decode).buffered(request.window).boxed(), 0);
        while let Some(outcome) = decoded.next().await {
            let outcome = match outcome {
                Ok(decoded) => consumer.accept(decoded).await,
                Err(error) => Err(error),
            };
            let Err(error) = outcome else {
                failures = 0;
                continue;
            };
            let is_absent = is_absence(&error);
            failures += u32::from(!is_absent && !is_of_one_block(&error));
            if failures > MAX_FAILURES_IN_A_ROW {
                return Err(error);
            }
            self.standing(place).note(error.context(place.to_string()));
            if request.is_strict && !is_absent {
                break;
            }
        }
        Ok(())
    }
}

/// Such a fault says nothing of the blocks that follow.
fn is_of_one_block(error: &anyhow::Error) -> bool {
    matches!(
        error.downcast_ref(),
        Some(RpcError::NotRetained | RpcError::UnsupportedVersion | RpcError::TooLarge { .. })
    )
}

impl Standing {
    /// The first fault says the most, and any fault says more than an absence.
    fn note(&mut self, error: anyhow::Error) {
        if self.error.as_ref().is_none_or(|known| is_absence(known) && !is_absence(&error)) {
            tracing::debug!("{error:#}");
            self.error = Some(error);
        }
    }

    fn fail(&mut self, error: anyhow::Error) {
        self.is_down |= !is_absence(&error);
        self.note(error);
    }
}
