//! When an unsettled slot stops being a source's to close, and becomes RPC's or a gap.

use std::{
    collections::{BTreeMap, VecDeque},
    ops::Range,
};

use rangemap::{RangeMap, RangeSet};
use slotweir_chain::Slot;

use super::{Cursor, Debt, Millis, Request};

/// How long a confirmed slot waits for a session that is making no progress, or for a new one.
pub(super) const SOURCE_PATIENCE: Millis = 4000;
/// A repair that takes longer than this, or fails this often, is reported as a gap meanwhile.
pub(super) const REPAIR_PATIENCE: Millis = 10_000;
pub(super) const QUIET_FAILURES: u32 = 2;
const MAX_RETRY_DELAY: Millis = 30_000;
/// With the streams silent for this long, RPC is asked where the chain stands.
const TIP_PATIENCE: Millis = 5000;
/// Long jobs are counted apart, so that they never keep a fresh hole waiting.
const MAX_JOBS_OF_A_LENGTH: usize = 2;
const LONG_JOB_SLOTS: u64 = 64;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct JobId(u64);

/// Fetch these slots, in order, and prove the skips among them.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Job {
    pub id: JobId,
    pub debt: Debt,
    pub slots: Range<Slot>,
}

/// A range whose last job left it unfinished.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
struct Rest {
    until: Millis,
    failures: u32,
}

struct Sample {
    at: Millis,
    next: Slot,
    due_below: Slot,
}

pub struct Schedule {
    /// With whether each has made progress.
    running: Vec<(Job, bool)>,
    jobs_started: u64,
    rests: BTreeMap<Debt, RangeMap<Slot, Rest>>,
    /// Of the last [`REPAIR_PATIENCE`], and one from before it.
    samples: VecDeque<Sample>,
    /// When the tip last moved or was asked for.
    tip_checked_at: Millis,
    /// Slots below this may have had rows released into a gap.
    reported_below: Slot,
}

impl Schedule {
    pub fn new(now: Millis) -> Self {
        Self {
            running: Vec::new(),
            jobs_started: 0,
            rests: BTreeMap::new(),
            samples: VecDeque::new(),
            tip_checked_at: now,
            reported_below: 0,
        }
    }

    pub fn progressed(&mut self, id: JobId) {
        self.running
            .iter_mut()
            .filter(|(job, _)| job.id == id)
            .for_each(|(_, progressed)| *progressed = true);
    }

    pub fn was_reported(&self, slot: Slot) -> bool {
        slot < self.reported_below
    }

    /// No session was going to close a slot below this, as things stood at `time`.
    pub fn due_below_at(&self, time: Millis) -> Slot {
        self.sample_before(time).map_or(0, |sample| sample.due_below)
    }

    fn sample_before(&self, time: Millis) -> Option<&Sample> {
        self.samples.iter().rev().find(|sample| sample.at <= time)
    }

    fn start(&mut self, debt: &Debt, slots: Range<Slot>) -> Option<Job> {
        let is_long = |slots: &Range<Slot>| slots.end - slots.start > LONG_JOB_SLOTS;
        let alike = self
            .running
            .iter()
            .filter(|(job, _)| job.debt == *debt && is_long(&job.slots) == is_long(&slots));
        (alike.count() < MAX_JOBS_OF_A_LENGTH).then(|| {
            self.jobs_started += 1;
            let job = Job { id: JobId(self.jobs_started), debt: debt.clone(), slots };
            self.running.push((job.clone(), false));
            job
        })
    }

    /// The parts of `owed` that are neither being fetched nor resting, newest first. Small parts
    /// with only settled slots between them are one, or each skip would cost a job its turn.
    fn idle(&self, debt: &Debt, owed: Vec<Range<Slot>>, now: Millis) -> Vec<Range<Slot>> {
        let owed: RangeSet<_> = owed.into_iter().collect();
        let mut idle = owed.clone();
        let running =
            self.running.iter().filter(|(job, _)| job.debt == *debt).map(|(job, _)| &job.slots);
        let resting = self
            .rests
            .get(debt)
            .into_iter()
            .flat_map(RangeMap::iter)
            .filter(|(_, rest)| rest.until > now);
        running.chain(resting.map(|(slots, _)| slots)).for_each(|busy| idle.remove(busy.clone()));
        let mut parts: Vec<Range<Slot>> = Vec::new();
        for slots in idle.into_iter().rev() {
            let joins = |later: &&mut Range<Slot>| {
                later.end - slots.start <= LONG_JOB_SLOTS
                    && !owed.overlaps(&(slots.end..later.start))
            };
            match parts.last_mut().filter(joins) {
                Some(later) => later.start = slots.start,
                None => parts.push(slots),
            }
        }
        // Or ranges that keep failing would keep older ones from ever being tried.
        let rests = self.rests.get(debt);
        parts.sort_by_key(|slots| {
            rests.and_then(|rests| rests.get(&slots.start)).map(|rest| rest.failures)
        });
        parts
    }
}

impl Cursor {
    /// Call it a few times a second. `is_ready` says whether a refill or a replay would get through.
    pub fn tick(&mut self, is_ready: impl Fn(&Debt) -> bool) {
        self.patience.tick(self.now);
        self.expire();
        self.report_grown_gaps_when_due();
        let Some(next) = self.ledger.next() else { return };
        self.resolve_recalled_gaps(next);
        let due_below = if self.is_backfill { next } else { self.due_below(next) };
        self.watch_progress(due_below, &is_ready);
        self.sample(next, due_below);
        if !self.settings.can_fetch {
            return self.report_missing(0..due_below);
        }
        // A backfill is expected to take long, so only its failures are gaps.
        if !self.is_backfill {
            let overdue_below =
                self.schedule.due_below_at(self.now.saturating_sub(REPAIR_PATIENCE));
            self.report_missing(0..overdue_below.min(due_below));
        }
        for debt in self.ledger.debts() {
            let below = match debt == Debt::blocks() {
                true => due_below,
                false if debt.is_fetched_again() && is_ready(&debt) => next,
                false => continue,
            };
            for slots in self.schedule.idle(&debt, self.ledger.owing(&debt, 0..below), self.now) {
                self.requests.extend(self.schedule.start(&debt, slots).map(Request::Blocks));
            }
        }
        if self.now - self.schedule.tip_checked_at >= TIP_PATIENCE && !self.has_reached_end() {
            self.schedule.tip_checked_at = self.now;
            self.requests.push(Request::Tip);
        }
    }

    /// No session will close an unsettled slot below this.
    fn due_below(&self, next: Slot) -> Slot {
        let waited_since = self.now.saturating_sub(SOURCE_PATIENCE);
        let waited_for = self.schedule.sample_before(waited_since).map_or(0, |sample| sample.next);
        let expected = self.sessions.values().map(|tracked| {
            let from = tracked.expected_from().unwrap_or(0);
            if tracked.progressed_at > waited_since { from } else { from.max(waited_for) }
        });
        expected.min().unwrap_or(waited_for).min(next)
    }

    fn sample(&mut self, next: Slot, due_below: Slot) {
        let (schedule, at) = (&mut self.schedule, self.now);
        if schedule.samples.back().is_some_and(|last| last.next < next) {
            schedule.tip_checked_at = at;
        }
        schedule.samples.push_back(Sample { at, next, due_below });
        while schedule.samples.get(1).is_some_and(|second| second.at + REPAIR_PATIENCE <= at) {
            schedule.samples.pop_front();
        }
    }

    /// Whatever did arrive of these slots is better sent than held for ever.
    pub(super) fn report_missing(&mut self, within: Range<Slot>) {
        for slots in self.ledger.owing(&Debt::blocks(), within) {
            let holding =
                self.slots.range(slots.clone()).filter(|(_, state)| !state.held.is_empty());
            for slot in holding.map(|(slot, _)| *slot).collect::<Vec<_>>() {
                self.release(slot);
            }
            self.schedule.reported_below = self.schedule.reported_below.max(slots.end);
            self.owe(&Debt::blocks(), slots, None);
        }
    }

    /// What the job left owing rests, for longer each time that a job achieves nothing.
    pub fn job_ended(&mut self, id: JobId) {
        let Some(at) = self.schedule.running.iter().position(|(job, _)| job.id == id) else {
            return;
        };
        let (Job { debt, slots, .. }, progressed) = self.schedule.running.swap_remove(at);
        self.patience.fruitless_jobs += u32::from(!progressed);
        let (now, rests) = (self.now, self.schedule.rests.entry(debt.clone()).or_default());
        let earlier = rests
            .overlapping(&slots)
            .map(|(_, rest)| *rest)
            .max_by_key(|rest| rest.failures)
            .filter(|_| !progressed);
        let failures = earlier.map_or(0, |rest| rest.failures) + u32::from(!progressed);
        let delay =
            (self.settings.retry_delay << failures.saturating_sub(1).min(16)).min(MAX_RETRY_DELAY);
        let rest = Rest { until: now + delay, failures };
        // A source may have closed what an earlier job left, and no job would then clear its rest.
        let rested = rests.iter().map(|(rested, _)| rested.clone());
        let paid = rested.filter(|rested| self.ledger.owing(&debt, rested.clone()).is_empty());
        for cleared in Vec::from_iter(paid.chain([slots.clone()])) {
            rests.remove(cleared);
        }
        let mut is_loud = failures >= QUIET_FAILURES;
        for left in self.ledger.owing(&debt, slots.clone()) {
            // While RPC is down each new slot fails alone. Joining its neighbour keeps that one retry.
            let neighbour = left
                .start
                .checked_sub(1)
                .filter(|slot| !self.ledger.owing(&debt, *slot..slot + 1).is_empty());
            let neighbour = neighbour
                .and_then(|slot| rests.get(&slot))
                .filter(|other| other.failures > failures && !progressed);
            is_loud |= neighbour.is_some();
            rests.insert(left, neighbour.copied().unwrap_or(rest));
        }
        if is_loud && debt == Debt::blocks() {
            self.report_missing(slots);
        }
    }
}
