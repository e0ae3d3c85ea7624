use std::collections::BTreeMap;

use proptest::prelude::*;
use slotweir_chain::Slot;
use slotweir_events::{Coverage, Gap, GapReason, Marker, Origin, SlotBlock, Stamp, State};
use slotweir_sources::Position;

use crate::group::Partition;

/// A partition that is handed to another member after every record.
#[derive(Default)]
struct Reader {
    position: Option<Position>,
    offset: i64,
    told: Vec<State>,
}

impl Reader {
    fn read(&mut self, record: impl FnOnce(&mut Partition, &mut Vec<State>)) {
        let mut partition = Partition::resume(self.position.as_ref());
        partition.advance(self.offset);
        record(&mut partition, &mut self.told);
        (self.position, self.offset) = (partition.position(), self.offset + 1);
    }

    fn mark(&mut self, slot: Slot, through: Slot, stamp: Stamp, uncovered: &[&str]) {
        let block = Some(SlotBlock { parent: slot - 1, time: None });
        let state = State::Slot { slot, block, complete_through: Some(through) };
        let coverage = Coverage { programs: Vec::new(), highest_sent: through + 2 };
        self.read(|partition, out| {
            partition.mark(Marker { state, coverage, partitions: 1 }, &stamp, uncovered, out)
        });
    }

    fn live(&mut self, slots: std::ops::RangeInclusive<Slot>) {
        slots.for_each(|slot| self.mark(slot, slot, Stamp::default(), &[]));
    }

    fn replay(&mut self, slot: Slot, through: Slot, fails: bool) {
        let revision = 1000 + self.offset as u64;
        if fails {
            self.read(|partition, out| partition.blame("dex", slot, revision, out));
        }
        self.mark(
            slot,
            through,
            Stamp { origin: Origin::Replay, revision, ..Stamp::default() },
            &[],
        );
    }

    fn open_gaps(&self) -> Vec<&Gap> {
        let mut gaps = BTreeMap::new();
        for state in &self.told {
            if let State::Gap { gap, is_open } = state {
                gaps.insert((&gap.scope, gap.from_slot), is_open.then_some(gap));
            }
        }
        gaps.into_values().flatten().collect()
    }

    fn open_ranges(&self) -> Vec<(GapReason, Slot, Slot)> {
        self.open_gaps().iter().map(|gap| (gap.reason, gap.from_slot, gap.to_slot)).collect()
    }

    fn through(&self) -> Option<Slot> {
        Partition::resume(self.position.as_ref()).complete_through()
    }
}

#[test]
fn a_group_that_joins_midway_vouches_for_no_slot_that_began_before_it() {
    let mut reader = Reader { offset: 500, ..Reader::default() };
    reader.live(10..=14);
    assert_eq!(Vec::from_iter(reader.told.iter().map(State::slot)), [13, 14]);
    assert_eq!((reader.open_ranges(), reader.through()), (vec![], Some(14)));
}

#[test]
fn records_that_expired_unread_are_a_gap_until_they_are_replayed() {
    let mut reader = Reader::default();
    reader.live(10..=11);
    reader.offset += 40;
    reader.live(15..=20);
    assert_eq!(
        (reader.open_ranges(), reader.through()),
        (vec![(GapReason::Missing, 12, 17)], Some(11))
    );
    (12..=17).for_each(|slot| reader.replay(slot, 20, false));
    assert_eq!((reader.open_ranges(), reader.through()), (vec![], Some(20)));
}

#[test]
fn a_replay_that_fails_again_leaves_the_gap_open() {
    let mut reader = Reader::default();
    (10..=12).for_each(|slot| reader.mark(slot, slot, Stamp::default(), &["dex"]));
    (10..=12).for_each(|slot| reader.replay(slot, 12, slot == 11));
    assert_eq!(
        (reader.open_ranges(), reader.through()),
        (vec![(GapReason::Plugin, 10, 12)], Some(10))
    );
    (11..=12).for_each(|slot| reader.replay(slot, 12, false));
    assert_eq!((reader.open_ranges(), reader.through()), (vec![], Some(12)));
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 48,
        rng_seed: prop::test_runner::RngSeed::Fixed(6),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn every_fault_is_in_an_open_gap_and_the_note_fits_a_commit(
        faults in prop::collection::vec((0..90_u64, 0..20_u8), 1..60),
    ) {
        let (mut reader, mut slot, mut failed) = (Reader::default(), 400_000_000, Vec::new());
        for (step, plugin) in faults {
            slot += step + 1;
            reader.mark(slot, slot, Stamp::default(), &[&format!("{plugin:x<64}")]);
            failed.push(slot);
        }
        let gaps = reader.open_gaps();
        for slot in &failed {
            prop_assert!(gaps.iter().any(|gap| (gap.from_slot..=gap.to_slot).contains(slot)));
        }
        prop_assert_eq!(reader.through(), Some(failed[0] - 1));
        prop_assert!(reader.position.unwrap().note.len() < 4096);
    }
}
