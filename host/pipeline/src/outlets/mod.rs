//! Encodes the cursor's outputs once for each format, and hands them to every sink's port.

mod port;
mod proposals;
mod publisher;

use std::sync::Arc;

pub use proposals::Proposals;
use slotweir_chain::{Commitment, Notice, Slot, SlotStatus};
use slotweir_events::{Encoder, Kind, Kinds, Origin, Routing, Stamp, State};
use slotweir_runtime::Item;
use slotweir_sinks::{Outlet, SinkConfig};

use self::{port::Port, publisher::Publisher};
use crate::{
    cursor::{Cursor, Event, Output, Rows},
    queue::WorkQueue,
    watch::{Lanes, Meters, Tap},
};

/// Queues free memory by the batch.
const MAX_BATCH_BYTES: usize = 256 << 10;

pub struct Outlets {
    ports: Vec<Port>,
    /// Each with what filters decided for the events that it holds.
    encoders: Vec<(Encoder, Vec<Routing>)>,
    /// What any sink takes.
    kinds: Kinds,
    pub publisher: Publisher,
    pub meters: Meters,
    pub tap: Tap,
    /// Whether RPC could give a sink again all that it misses.
    pub can_refill: bool,
    /// Counts the events that sinks refused for good, which voids proposals.
    losses: u64,
}

impl Outlets {
    pub fn new<'a>(
        outlets: impl IntoIterator<Item = (Arc<Outlet>, &'a SinkConfig)>,
        queue: Arc<WorkQueue>,
    ) -> Self {
        let mut encoders: Vec<(Encoder, _)> = Vec::new();
        let port = |(outlet, config): (Arc<Outlet>, &SinkConfig)| {
            let encoder = encoders
                .iter()
                .position(|(encoder, _)| {
                    (encoder.format(), encoder.kinds()) == (outlet.format(), config.kinds)
                })
                .unwrap_or_else(|| {
                    encoders.push((Encoder::with_kinds(outlet.format(), config.kinds), Vec::new()));
                    encoders.len() - 1
                });
            Port::new(outlet, config, encoder)
        };
        let ports = outlets.into_iter().map(port).collect();
        let kinds = encoders.iter().flat_map(|(encoder, _)| encoder.kinds().iter()).collect();
        Self {
            ports,
            encoders,
            kinds,
            publisher: Publisher::new(queue),
            meters: Meters::default(),
            tap: Tap::default(),
            can_refill: false,
            losses: 0,
        }
    }

    pub fn is_blocked(&self) -> bool {
        self.ports.iter().any(Port::is_blocked)
    }

    /// Whether fetching more for `sink`, or for all, would get through.
    pub fn has_room(&self, sink: Option<&str>) -> bool {
        self.ports.iter().filter(|port| port.is_in(sink)).all(Port::has_room)
    }

    /// Whether every sink has been offered all that it will ever get.
    pub fn is_flushed(&self) -> bool {
        self.ports.iter().all(Port::is_flushed)
    }

    /// No more is coming, so sinks that gather events need wait no longer.
    pub fn hurry(&self) {
        self.ports.iter().for_each(|port| port.outlet.hurry());
    }

    pub fn tokens(&self) -> Vec<u64> {
        self.ports.iter().map(|port| port.token).collect()
    }

    pub fn shed(&self) -> impl Iterator<Item = Lanes> {
        self.ports.iter().map(|port| port.shed)
    }

    pub fn send(&mut self, outputs: &mut Vec<Output>, cursor: &mut Cursor) {
        let mut audience = None;
        for Output { event, stamp, only } in outputs.drain(..) {
            if only != audience
                || self.encoders.iter().any(|(encoder, _)| encoder.size() >= MAX_BATCH_BYTES)
            {
                self.dispatch(std::mem::replace(&mut audience, only).as_deref(), cursor);
            }
            match &event {
                Event::Rows(Rows::Transaction(rows)) => {
                    self.publisher.highest_sent = self.publisher.highest_sent.max(rows.slot);
                    for (encoder, routings) in &mut self.encoders {
                        encoder.transaction(rows, &stamp);
                        let encoded = rows.rows.iter().filter(|row| row.is_among(encoder.kinds()));
                        routings.extend(encoded.map(|row| row.routing));
                        routings.resize(encoder.count(), Routing::default());
                    }
                }
                Event::Rows(Rows::Account(rows)) => {
                    self.encode(Routing::default(), |encoder| encoder.account(rows, &stamp));
                }
                Event::State(state) => {
                    self.encode(self.routing_of(state), |encoder| encoder.state(state, &stamp));
                    self.mark(state, &stamp);
                    // A source of whole blocks tells no statuses, but its block implies one.
                    if let State::Slot { slot, block: Some(block), .. } = state
                        && stamp.origin == Origin::Live
                    {
                        let status =
                            SlotStatus::Reached(stamp.commitment.max(Commitment::Confirmed));
                        self.status(*slot, Some(block.parent), status, &stamp);
                    }
                }
            }
            if audience.is_none() {
                self.meters.note(&event, &stamp);
                self.tap.offer(event, stamp);
            }
        }
        self.dispatch(audience.as_deref(), cursor);
    }

    /// Whether [`mark`](Self::mark) or [`observe`](Self::observe) left something for `send`.
    pub fn has_unsent(&self) -> bool {
        self.encoders.iter().any(|(encoder, _)| encoder.count() > 0)
    }

    /// Tells the readers of raw transactions, if there are any.
    pub fn mark(&mut self, state: &State, stamp: &Stamp) {
        if self.kinds.has_any(Kinds::MARKERS) {
            let coverage = self.publisher.coverage(state.slot());
            self.encode(self.routing_of(state), |encoder| encoder.marker(state, stamp, &coverage));
        }
    }

    /// Passes on a source's slot status, which waits for nothing.
    #[inline]
    pub fn observe(&mut self, item: &Item, received_at: u64) {
        if let Item::Notice(Notice::Slot { slot, parent, status, .. }) = *item {
            self.status(
                slot,
                parent,
                status,
                &Stamp { received_at: Some(received_at), ..Stamp::default() },
            );
        }
    }

    fn status(&mut self, slot: Slot, parent: Option<Slot>, status: SlotStatus, stamp: &Stamp) {
        if self.kinds.contains(Kind::SlotStatus) && self.publisher.is_news(slot, status) {
            let commitment =
                if let SlotStatus::Reached(level) = status { level } else { Commitment::Processed };
            let stamp = Stamp { commitment, revision: 0, ..*stamp };
            self.encode(Routing::default(), |encoder| encoder.status(slot, parent, status, &stamp));
        }
    }

    fn encode(&mut self, routing: Routing, write: impl Fn(&mut Encoder)) {
        for (encoder, routings) in &mut self.encoders {
            write(encoder);
            routings.resize(encoder.count(), routing);
        }
    }

    fn routing_of(&self, state: &State) -> Routing {
        let spared = self.ports.iter().enumerate().filter(|(_, port)| port.is_spared(state));
        Routing { dropped: spared.map(|(sink, _)| 1 << sink).sum(), ..Routing::default() }
    }

    fn dispatch(&mut self, only: Option<&str>, cursor: &mut Cursor) {
        let received_at = self.meters.oldest_receipt.take();
        for (at, (encoder, routings)) in
            self.encoders.iter_mut().enumerate().filter(|(_, (encoder, _))| encoder.count() > 0)
        {
            let batch = encoder.take();
            for (sink, port) in self.ports.iter_mut().enumerate() {
                if port.encoder == at && port.is_in(only) {
                    port.push(&batch, routings, sink, received_at, cursor);
                }
            }
            routings.clear();
        }
        self.relieve(cursor);
    }

    /// Offers again what was refused. A sink that stays full is given a gap, unless that would not help.
    pub fn relieve(&mut self, cursor: &mut Cursor) {
        self.ports.iter_mut().for_each(|port| port.offer_held(cursor));
        let holds_back_others = self.can_refill && self.ports.iter().any(Port::is_flushed);
        for port in &mut self.ports {
            if port.is_blocked() && (port.sheds || holds_back_others) {
                port.start_dropping(cursor);
            }
        }
    }

    /// The last token that each sink has acknowledged, or else spooled if that counts.
    pub fn confirmed(&mut self, counts_spooled: bool, cursor: &mut Cursor) -> Vec<u64> {
        let confirmed = |port: &Port| {
            let progress = port.outlet.progress();
            self.losses += port.owe_refused(cursor);
            if counts_spooled { progress.durable } else { progress.acknowledged }
        };
        self.ports.iter().map(confirmed).collect()
    }
}
