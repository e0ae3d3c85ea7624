//! What one partition's markers prove, and what this group still owes for it. It does no I/O.
//!
//! All of it is committed with the offset, so whichever member reads on knows what this one knew.

use serde::{Deserialize, Serialize};
use slotweir_chain::Slot;
use slotweir_events::{Coverage, Gap, GapReason, Marker, Origin, Stamp, State};
use slotweir_sources::Position;

use crate::cursor::{SLOTS_BRIDGED, is_same_gap};

const NOTE_VERSION: u32 = 1;
/// What a broker keeps with an offset.
const MAX_NOTE_BYTES: usize = 4096;
/// Past this many gaps, they grow instead, so that the note fits.
const MAX_GAPS: usize = 10;
/// The scope of records that were deleted before they were read, or cannot be read.
const TOPIC_SCOPE: &str = "topic";
/// The scope of the faults that find no room under their own.
const CROWD_SCOPE: &str = "several";

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Partition {
    version: u32,
    #[serde(skip)]
    pub next_offset: Option<i64>,
    /// As the publisher last said.
    published_through: Option<Slot>,
    /// The highest slot whose end has been seen.
    pub marked: Option<Slot>,
    /// Earlier slots may have had records before the first that the group read.
    whole_from: Slot,
    /// Records were not read, and the next end marker tells which slots they may have been of.
    rift: Option<Rift>,
    owed: Vec<Owed>,
    /// Gaps that an earlier reader sent for records still to come, up to the one at that offset.
    recalled: Vec<(i64, Gap)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Rift {
    Joined,
    Lost,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Owed {
    gap: Gap,
    /// Replays have mended the slots before this one.
    from: Slot,
    /// Of the last record that added to it. Each replayed slot has its own.
    revision: u64,
}

impl Partition {
    /// An offset with no note of ours, as after a reset by hand, counts as a new start.
    pub fn resume(position: Option<&Position>) -> Self {
        let noted = position.and_then(|position| {
            let noted: Self = serde_json::from_str(&position.note).ok()?;
            (noted.version == NOTE_VERSION)
                .then_some(Self { next_offset: Some(position.next_offset), ..noted })
        });
        noted.unwrap_or(Self { version: NOTE_VERSION, ..Self::default() })
    }

    pub fn position(mut self) -> Option<Position> {
        loop {
            let note = serde_json::to_string(&self).ok()?;
            if note.len() < MAX_NOTE_BYTES || self.recalled.pop().is_none() {
                return Some(Position { next_offset: self.next_offset?, note });
            }
        }
    }

    /// Whether it has a gap with the same `id`.
    pub fn owes(&self, gap: &Gap) -> bool {
        self.gaps().any(|own| is_same_gap(own, gap))
    }

    /// `gap` is sent for the record at `offset`, which is yet to be read from here.
    pub fn recall(&mut self, gap: &Gap, offset: i64) {
        if !self.owes(gap) {
            self.recalled.retain(|(_, other)| !is_same_gap(other, gap));
            self.recalled.push((offset, gap.clone()));
        }
    }

    /// The recalled gaps whose records have now been read without that fault.
    pub fn take_mended(&mut self) -> Vec<Gap> {
        let next_offset = self.next_offset;
        let passed = self.recalled.extract_if(.., |(offset, _)| Some(*offset) < next_offset);
        let mut gaps = Vec::from_iter(passed.map(|(_, gap)| gap));
        gaps.retain(|gap| !self.owes(gap));
        gaps
    }

    pub fn gaps(&self) -> impl Iterator<Item = &Gap> {
        self.owed.iter().map(|owed| &owed.gap)
    }

    pub fn published_through(&self) -> Option<Slot> {
        self.published_through
    }

    pub fn complete_through(&self) -> Option<Slot> {
        let end =
            self.owed.iter().map(|owed| owed.from).fold(self.published_through? + 1, Slot::min);
        end.checked_sub(1).filter(|last| *last >= self.whole_from)
    }

    /// Does nothing once the group has read a record.
    pub fn begin_at(&mut self, offset: i64) {
        if self.next_offset.is_none() {
            (self.next_offset, self.rift) = (Some(offset), (offset > 0).then_some(Rift::Joined));
        }
    }

    /// Precedes each record.
    pub fn advance(&mut self, offset: i64) {
        self.begin_at(offset);
        if self.next_offset.replace(offset + 1) < Some(offset) {
            self.lose();
        }
    }

    /// A record is gone, or cannot be read.
    pub fn lose(&mut self) {
        self.rift = self.rift.or(Some(Rift::Lost));
    }

    /// The named plugin's rows of `slot` are not all there.
    pub fn blame(&mut self, plugin: &str, slot: Slot, revision: u64, out: &mut Vec<State>) {
        self.owe(GapReason::Plugin, plugin, (slot, slot), revision, out);
    }

    /// `uncovered` are the plugins that need a program which the marker does not cover.
    pub fn mark(
        &mut self,
        marker: Marker,
        stamp: &Stamp,
        uncovered: &[&str],
        out: &mut Vec<State>,
    ) {
        let (slot, block) = match marker.state {
            State::Slot { slot, block, .. } => (slot, block),
            // To its readers, what the publisher's sink lacks is missing.
            State::Gap { gap, is_open } if gap.reason != GapReason::Missing => {
                let scope = format!("publisher-{}", gap.reason.name());
                let gap = Gap { reason: GapReason::Missing, scope, ..gap };
                return out.push(State::Gap { gap, is_open });
            }
            state => return out.push(state),
        };
        self.close_rift(slot, &marker.coverage, stamp.revision, out);
        self.note_progress(&marker.state);
        let is_replay = stamp.origin == Origin::Replay;
        if let Some(block) = block {
            if slot < self.whole_from && !is_replay {
                return;
            }
            uncovered.iter().for_each(|plugin| self.blame(plugin, slot, stamp.revision, out));
            if is_replay {
                self.pay(block.parent + 1, slot, stamp.revision, out);
            }
        }
        out.push(State::Slot { slot, block, complete_through: self.complete_through() });
    }

    pub fn note_progress(&mut self, state: &State) {
        if let State::Slot { slot, complete_through, .. } = *state {
            self.marked = self.marked.max(Some(slot));
            self.published_through = complete_through;
        }
    }

    /// Forgets the gaps that end at or before `slot`, without calling them closed.
    pub fn dismiss(&mut self, slot: Slot) -> impl Iterator<Item = Gap> {
        self.owed.extract_if(.., move |owed| owed.gap.to_slot <= slot).map(|owed| owed.gap)
    }

    fn close_rift(&mut self, slot: Slot, coverage: &Coverage, revision: u64, out: &mut Vec<State>) {
        let last = slot.max(coverage.highest_sent);
        match self.rift.take() {
            Some(Rift::Joined) => self.whole_from = last + 1,
            Some(Rift::Lost) => {
                let first = self
                    .published_through
                    .or(self.marked)
                    .map_or(slot, |known| slot.min(known + 1));
                self.owe(GapReason::Missing, TOPIC_SCOPE, (first, last), revision, out);
            }
            None => {}
        }
    }

    fn owe(
        &mut self,
        reason: GapReason,
        scope: &str,
        (first, last): (Slot, Slot),
        revision: u64,
        out: &mut Vec<State>,
    ) {
        let is_crowded = self.owed.len() >= MAX_GAPS;
        let takes = |scope: &str| {
            self.owed.iter().rposition(|Owed { gap, .. }| {
                (gap.reason, &*gap.scope) == (reason, scope)
                    && gap.from_slot <= first
                    && (is_crowded || first <= gap.to_slot + SLOTS_BRIDGED)
            })
        };
        let Some(at) = takes(scope).or(takes(CROWD_SCOPE).filter(|_| is_crowded)) else {
            // It begins with the earliest gap, so that few faults can come before it.
            let earliest = self.gaps().map(|gap| gap.from_slot).fold(first, Slot::min);
            let (scope, from_slot) =
                if is_crowded { (CROWD_SCOPE, earliest) } else { (scope, first) };
            let gap =
                Gap { from_slot, to_slot: last, reason, scope: scope.to_owned(), dropped: None };
            out.push(State::Gap { gap: gap.clone(), is_open: true });
            return self.owed.push(Owed { gap, from: first, revision });
        };
        let owed = &mut self.owed[at];
        (owed.from, owed.revision) = (owed.from.min(first), revision);
        if last > owed.gap.to_slot {
            owed.gap.to_slot = last;
            out.push(State::Gap { gap: owed.gap.clone(), is_open: true });
        }
    }

    /// A replay has sent these slots whole. It mends each gap that it did not itself add to.
    fn pay(&mut self, first: Slot, last: Slot, revision: u64, out: &mut Vec<State>) {
        for owed in &mut self.owed {
            if (first..=last).contains(&owed.from) {
                owed.from = if owed.revision == revision { last } else { last + 1 };
            }
        }
        let paid = self.owed.extract_if(.., |owed| owed.from > owed.gap.to_slot);
        out.extend(paid.map(|Owed { gap, .. }| State::Gap { gap, is_open: false }));
    }
}
