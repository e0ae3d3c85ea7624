//! What the workers, the fetchers, the sources and the control socket all reach.

use std::{sync::Arc, time::Instant};

use parking_lot::Mutex;
use slotweir_chain::Slot;
use slotweir_events::Gap;
use slotweir_history::History;
use slotweir_runtime::{PluginSet, Selection};
use slotweir_sinks::Outlet;
use slotweir_sources::{
    Acknowledged, Intake, Interest, RpcClient, SessionId, Signal, SourceMonitor,
};
use slotweir_support::Budget;
use tokio::sync::{mpsc, watch};

use crate::{
    Settings,
    cursor::{Millis, Request},
    plugins::{Library, Manager},
    queue::WorkQueue,
    sequencer::Sequencer,
};

pub struct Shared {
    pub settings: Settings,
    pub selection: Arc<Selection>,
    pub queue: Arc<WorkQueue>,
    pub library: Arc<Library>,
    pub rpc: Option<RpcClient>,
    pub history: History,
    pub manager: tokio::sync::Mutex<Manager>,
    /// Only through `with_sequencer`. Locked before the queue, never after.
    pub sequencer: Mutex<Sequencer>,
    /// A set that is about to take over, and is subscribed for already.
    pub candidate: Mutex<Option<Arc<PluginSet>>>,
    pub interest: watch::Sender<Arc<Interest>>,
    pub requests: mpsc::UnboundedSender<Request>,
    pub outlets: Vec<Arc<Outlet>>,
    pub sources: Vec<Arc<SourceMonitor>>,
    pub budget: Budget,
    pub started: (Instant, Millis),
}

impl Shared {
    /// Runs `action`, and then does whatever it has made the cursor want.
    pub fn with_sequencer<T>(&self, action: impl FnOnce(&mut Sequencer) -> T) -> T {
        let mut sequencer = self.sequencer.lock();
        sequencer.cursor.set_time(self.started.1 + self.started.0.elapsed().as_millis() as Millis);
        let result = action(&mut sequencer);
        sequencer.flush(&self.queue);
        for request in sequencer.cursor.requests.drain(..) {
            // Nobody listens once the pipeline is stopping.
            let _ = self.requests.send(request);
        }
        result
    }

    pub fn note_error(&self, message: String) {
        self.with_sequencer(|sequencer| sequencer.note_error(message));
    }

    pub fn subscribe_for(&self, candidate: Option<Arc<PluginSet>>) {
        *self.candidate.lock() = candidate;
        self.update_interest();
    }

    pub fn update_interest(&self) {
        self.with_sequencer(|sequencer| {
            let (generations, candidate) = (self.queue.generations(), self.candidate.lock());
            let interest = self.settings.interest(
                generations.all().map(|generation| &*generation.set).chain(candidate.as_deref()),
            );
            let has_accounts = self.settings.has_grpc() && interest.has_accounts();
            sequencer.cursor.expect_accounts(has_accounts);
            sequencer.outlets.can_refill =
                self.settings.can_fetch() && !has_accounts && !self.settings.is_backfill;
            if **self.interest.borrow() != interest {
                self.interest.send_replace(Arc::new(interest));
            }
        });
    }
}

impl Intake for Shared {
    fn push(&self, signal: Signal) {
        self.queue.push(signal);
    }

    fn resume_from(&self) -> Option<Slot> {
        self.queue.resume_from()
    }

    fn acknowledged(&self) -> Acknowledged {
        self.with_sequencer(Sequencer::acknowledged)
    }

    fn committed(&self, session: SessionId) {
        self.with_sequencer(|sequencer| sequencer.group.committed(session));
    }
}

/// Watches and changes a running pipeline.
#[derive(Clone)]
pub struct Handle(pub(crate) Arc<Shared>);

impl Handle {
    /// Gives up on the open gaps that end at or before `slot`, so that `complete_through` moves again.
    pub fn dismiss_gaps(&self, slot: Slot) -> Vec<Gap> {
        self.0.with_sequencer(|sequencer| {
            [sequencer.cursor.dismiss(|gap| gap.to_slot <= slot), sequencer.group.dismiss(slot)]
                .concat()
        })
    }
}
