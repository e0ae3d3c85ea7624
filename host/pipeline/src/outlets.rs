//! Encodes the cursor's outputs once for each format, and decides what a full sink costs.

use std::{collections::VecDeque, sync::Arc};

use slotweir_chain::{Commitment, Notice, Slot, SlotStatus};
use slotweir_events::{
    Encoded, Encoder, GapReason, Kind, Kinds, Message, Origin, Routing, Stamp, State,
};
use slotweir_runtime::Item;
use slotweir_sinks::{Outlet, SinkConfig};

use crate::{
    cursor::{Cursor, Debt, Event, Output, Rows},
    publisher::Publisher,
    queue::WorkQueue,
    watch::{Lanes, Meters, Tap},
};

/// Queues free memory by the batch.
const MAX_BATCH_BYTES: usize = 256 << 10;
/// A sink that sheds drops its low lane from this share of its room on.
const SHED_LOW_LANE_AT: f64 = 0.8;
/// A sink that was full takes events again below this share.
const RECOVERED_BELOW: f64 = 0.5;
const MAX_DEFERRED_BYTES: usize = 8 << 20;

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
    /// Counts the times that events were given up, which voids unconfirmed checkpoints.
    pub losses: u64,
}

struct Port {
    outlet: Arc<Outlet>,
    sheds: bool,
    takes_only_own_gaps: bool,
    encoder: usize,
    /// The last one that the outlet took.
    token: u64,
    /// Refused by the outlet. Intake is paused while there is any. Each with what shedding it would drop.
    held: VecDeque<(Encoded, Lanes)>,
    shed: Lanes,
    /// It was full, and its events go into a gap until it has recovered.
    is_dropping: bool,
    /// Events that no refill would bring back, kept for when it has recovered.
    deferred: VecDeque<Encoded>,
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
            Port {
                outlet,
                sheds: config.shed,
                takes_only_own_gaps: config.takes_only_own_gaps(),
                encoder,
                token: 0,
                held: VecDeque::new(),
                shed: Lanes::default(),
                is_dropping: false,
                deferred: VecDeque::new(),
            }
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
        self.ports.iter().any(|port| !port.held.is_empty())
    }

    /// Whether fetching more for `sink`, or for all, would get through.
    pub fn has_room(&self, sink: Option<&str>) -> bool {
        let mut ports =
            self.ports.iter().filter(|port| sink.is_none_or(|name| name == port.outlet.name()));
        ports.all(|port| !port.is_dropping && port.outlet.fill() < RECOVERED_BELOW)
    }

    /// Whether every sink has been offered all that it will ever get.
    pub fn is_flushed(&self) -> bool {
        self.ports.iter().all(|port| port.held.is_empty() && !port.is_dropping)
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
        let is_foreign = |port: &Port| {
            matches!(state, State::Gap { gap, .. }
                if matches!(gap.reason, GapReason::Sink | GapReason::Shed) && gap.scope != port.outlet.name())
        };
        let spared = self
            .ports
            .iter()
            .enumerate()
            .filter(|(_, port)| port.takes_only_own_gaps && is_foreign(port));
        Routing { dropped: spared.map(|(sink, _)| 1 << sink).sum(), ..Routing::default() }
    }

    fn dispatch(&mut self, only: Option<&str>, cursor: &mut Cursor) {
        let received_at = self.meters.oldest_receipt.take();
        for (at, (encoder, routings)) in
            self.encoders.iter_mut().enumerate().filter(|(_, (encoder, _))| encoder.count() > 0)
        {
            let batch = encoder.take();
            for (sink, port) in self.ports.iter_mut().enumerate() {
                if port.encoder == at && only.is_none_or(|name| name == port.outlet.name()) {
                    port.push(&batch, routings, sink, received_at, cursor);
                }
            }
            routings.clear();
        }
        self.relieve(cursor);
    }

    /// Offers again what was refused. A sink that stays full is given a gap, unless that would not help.
    pub fn relieve(&mut self, cursor: &mut Cursor) {
        for port in &mut self.ports {
            if port.is_dropping && port.outlet.fill() < RECOVERED_BELOW {
                port.is_dropping = false;
                port.held.extend(port.deferred.drain(..).map(|batch| (batch, Lanes::default())));
                cursor.report_open_gaps(Some(port.outlet.name().into()));
            }
            while port
                .held
                .front()
                .is_some_and(|(batch, _)| port.outlet.offer(port.token + 1, batch.clone()).is_ok())
            {
                port.held.pop_front();
                port.token += 1;
            }
        }
        let holds_back_others = self.can_refill
            && self.ports.iter().any(|port| port.held.is_empty() && !port.is_dropping);
        for port in self
            .ports
            .iter_mut()
            .filter(|port| !port.held.is_empty() && (port.sheds || holds_back_others))
        {
            tracing::warn!(
                "sink {} is full: its events go into a gap until it recovers",
                port.outlet.name()
            );
            port.is_dropping = true;
            for (batch, lanes) in std::mem::take(&mut port.held) {
                port.give_up(&batch, lanes, cursor);
            }
        }
    }

    /// The last token that each sink has acknowledged, or else spooled if that counts.
    pub fn confirmed(&mut self, counts_spooled: bool, cursor: &mut Cursor) -> Vec<u64> {
        let confirmed = |port: &Port| {
            let progress = port.outlet.progress();
            for (slot, kind) in port.outlet.take_refused() {
                // No refill would get it through, so it counts as shed. An account is booked apart,
                // as those who add up swaps lack nothing.
                let (debt, dropped) = match kind {
                    Kind::Account | Kind::RawAccount => (Debt::accounts(), None),
                    _ => (Debt::new(GapReason::Shed, port.outlet.name()), Some(1)),
                };
                cursor.owe(&debt, slot..slot + 1, dropped);
                self.losses += 1;
            }
            if counts_spooled { progress.durable } else { progress.acknowledged }
        };
        self.ports.iter().map(confirmed).collect()
    }
}

impl Port {
    fn push(
        &mut self,
        batch: &Encoded,
        routings: &[Routing],
        sink: usize,
        received_at: Option<u64>,
        cursor: &mut Cursor,
    ) {
        let mut lanes =
            if self.sheds { Lanes::of(batch, routings, sink) } else { Lanes::default() };
        let sheds_low_lane =
            self.sheds && !self.is_dropping && self.outlet.fill() >= SHED_LOW_LANE_AT;
        let batch = if sheds_low_lane || !routings.iter().all(|routing| routing.reaches(sink)) {
            let (mut routings, mut shed) = (routings.iter(), Vec::new());
            let kept = batch.filter(|message| {
                let Some(routing) = routings.next().filter(|routing| routing.reaches(sink)) else {
                    return false;
                };
                let is_shed = sheds_low_lane
                    && routing.is_low(message.kind, sink)
                    && !is_irreplaceable(message);
                shed.extend(is_shed.then_some((message.slot, 1)));
                !is_shed
            });
            self.owe(&shed, cursor);
            if sheds_low_lane {
                self.shed.low += std::mem::take(&mut lanes.low);
            }
            kept
        } else {
            batch.clone()
        };
        if self.is_dropping {
            self.give_up(&batch, lanes, cursor);
        } else if !batch.is_empty() {
            self.held.push_back((batch, lanes));
            if let Some(received_at) = received_at {
                self.outlet.time(self.token + self.held.len() as u64, received_at);
            }
        }
    }

    fn give_up(&mut self, batch: &Encoded, lanes: Lanes, cursor: &mut Cursor) {
        self.shed += lanes;
        // A status may be of a slot that is never confirmed, and which no refill could then pay for.
        let is_owed =
            |message: &Message<'_>| !is_irreplaceable(message) && message.kind != Kind::SlotStatus;
        let lost = batch.messages().filter(is_owed);
        self.owe(
            &Vec::from_iter(
                lost.map(|message| (message.slot, u64::from(!message.kind.is_state()))),
            ),
            cursor,
        );
        self.deferred.extend(Some(batch.filter(is_irreplaceable)).filter(|kept| !kept.is_empty()));
        let mut bytes: usize = self.deferred.iter().map(Encoded::size).sum();
        while let Some(oldest) = self.deferred.pop_front_if(|_| bytes > MAX_DEFERRED_BYTES) {
            bytes -= oldest.size();
        }
    }

    /// Each lost event's slot, and 1 if it counts as a drop.
    fn owe(&self, lost: &[(Slot, u64)], cursor: &mut Cursor) {
        for run in lost.chunk_by(|a, b| a.0 == b.0) {
            let debt = Debt::new(
                if self.sheds { GapReason::Shed } else { GapReason::Sink },
                self.outlet.name(),
            );
            cursor.owe(
                &debt,
                run[0].0..run[0].0 + 1,
                self.sheds.then(|| run.iter().map(|lost| lost.1).sum()),
            );
        }
    }
}

fn is_irreplaceable(message: &Message<'_>) -> bool {
    matches!(message.kind, Kind::Gap | Kind::Rollback | Kind::Retract | Kind::FaultMarker)
}
