//! The way into one sink, and what it costs when that sink is full.

use std::{collections::VecDeque, sync::Arc};

use slotweir_chain::Slot;
use slotweir_events::{Encoded, GapReason, Kind, Message, Routing, State};
use slotweir_sinks::{Outlet, SinkConfig};

use crate::{
    cursor::{Cursor, Debt},
    watch::Lanes,
};

/// A sink that sheds drops its low lane from this share of its room on.
const SHED_LOW_LANE_AT: f64 = 0.8;
/// A sink that was full takes events again below this share.
const RECOVERED_BELOW: f64 = 0.5;
const MAX_DEFERRED_BYTES: usize = 8 << 20;

pub struct Port {
    pub outlet: Arc<Outlet>,
    pub sheds: bool,
    takes_only_own_gaps: bool,
    pub encoder: usize,
    /// The last one that the outlet took.
    pub token: u64,
    /// Refused by the outlet, each with what shedding it would drop. Intake is paused meanwhile.
    held: VecDeque<(Encoded, Lanes)>,
    pub shed: Lanes,
    /// It was full, and its events go into a gap until it has recovered.
    is_dropping: bool,
    /// Events that no refill would bring back, kept for when it has recovered.
    deferred: VecDeque<Encoded>,
}

impl Port {
    pub fn new(outlet: Arc<Outlet>, config: &SinkConfig, encoder: usize) -> Self {
        Self {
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
    }

    /// `None` is all sinks.
    pub fn is_in(&self, audience: Option<&str>) -> bool {
        audience.is_none_or(|name| name == self.outlet.name())
    }

    pub fn is_blocked(&self) -> bool {
        !self.held.is_empty()
    }

    pub fn is_flushed(&self) -> bool {
        self.held.is_empty() && !self.is_dropping
    }

    pub fn has_room(&self) -> bool {
        !self.is_dropping && self.outlet.fill() < RECOVERED_BELOW
    }

    /// Whether this is another sink's gap, which would mislead this one's readers.
    pub fn is_spared(&self, state: &State) -> bool {
        let State::Gap { gap, .. } = state else { return false };
        self.takes_only_own_gaps
            && matches!(gap.reason, GapReason::Sink | GapReason::Shed)
            && gap.scope != self.outlet.name()
    }

    /// `sink` is this port's number in `routings`.
    pub fn push(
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

    pub fn offer_held(&mut self, cursor: &mut Cursor) {
        if self.is_dropping && self.outlet.fill() < RECOVERED_BELOW {
            self.is_dropping = false;
            self.held.extend(self.deferred.drain(..).map(|batch| (batch, Lanes::default())));
            cursor.report_open_gaps(Some(self.outlet.name().into()));
        }
        while let Some((batch, _)) = self.held.front()
            && self.outlet.offer(self.token + 1, batch.clone()).is_ok()
        {
            self.held.pop_front();
            self.token += 1;
        }
    }

    pub fn start_dropping(&mut self, cursor: &mut Cursor) {
        let name = self.outlet.name();
        tracing::warn!("sink {name} is full: its events go into a gap until it recovers");
        self.is_dropping = true;
        for (batch, lanes) in std::mem::take(&mut self.held) {
            self.give_up(&batch, lanes, cursor);
        }
    }

    /// Books the events that the sink will never take, and counts them.
    pub fn owe_refused(&self, cursor: &mut Cursor) -> u64 {
        let refused = self.outlet.take_refused();
        for &(slot, kind) in &refused {
            // No refill would get it through, so it counts as shed. An account is booked apart, as
            // those who add up swaps lack nothing.
            let (debt, dropped) = match kind {
                Kind::Account | Kind::RawAccount => (Debt::accounts(), None),
                _ => (Debt::new(GapReason::Shed, self.outlet.name()), Some(1)),
            };
            cursor.owe(&debt, slot..slot + 1, dropped);
        }
        refused.len() as u64
    }

    fn give_up(&mut self, batch: &Encoded, lanes: Lanes, cursor: &mut Cursor) {
        self.shed += lanes;
        // A status may be of a slot that is never confirmed, and which no refill could then pay for.
        let is_owed =
            |message: &Message<'_>| !is_irreplaceable(message) && message.kind != Kind::SlotStatus;
        let lost = batch.messages().filter(is_owed);
        let lost = lost.map(|message| (message.slot, u64::from(!message.kind.is_state())));
        self.owe(&Vec::from_iter(lost), cursor);
        self.deferred.extend(Some(batch.filter(is_irreplaceable)).filter(|kept| !kept.is_empty()));
        let mut bytes: usize = self.deferred.iter().map(Encoded::size).sum();
        while let Some(oldest) = self.deferred.pop_front_if(|_| bytes > MAX_DEFERRED_BYTES) {
            bytes -= oldest.size();
        }
    }

    /// Each lost event's slot, and 1 if it counts as a drop.
    fn owe(&self, lost: &[(Slot, u64)], cursor: &mut Cursor) {
        let reason = if self.sheds { GapReason::Shed } else { GapReason::Sink };
        for run in lost.chunk_by(|a, b| a.0 == b.0) {
            let (slot, drops) = (run[0].0, run.iter().map(|lost| lost.1).sum());
            let debt = Debt::new(reason, self.outlet.name());
            cursor.owe(&debt, slot..slot + 1, self.sheds.then_some(drops));
        }
    }
}

fn is_irreplaceable(message: &Message<'_>) -> bool {
    matches!(message.kind, Kind::Gap | Kind::Rollback | Kind::Retract | Kind::FaultMarker)
}
