//! The cursor against a model chain, model sources and a model consumer, with no sockets.

mod consumer;
mod examples;
mod world;

use proptest::{prelude::*, test_runner::RngSeed};
use slotweir_chain::Commitment;
use slotweir_sources::{Delivery, Proof};

use self::world::{Scenario, World};
use super::Ending;

const DELIVERIES: [Delivery; 4] = [
    Delivery::Blocks,
    Delivery::Marked,
    Delivery::Unmarked(Proof::EverySlot),
    Delivery::Unmarked(Proof::Reconnects),
];

fn scenarios() -> impl Strategy<Value = Scenario> {
    let sources = prop::collection::vec(prop::sample::select(&DELIVERIES[..]), 1..=3);
    (any::<u64>(), sources, any::<bool>()).prop_map(|(seed, sources, is_processed)| {
        let is_processed = is_processed && !sources.contains(&Delivery::Blocks);
        let commitment = if is_processed { Commitment::Processed } else { Commitment::Confirmed };
        Scenario { seed, sources, commitment, has_rpc: true, has_faults: true, has_crashes: false }
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 150, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn faults_lose_nothing_and_close_every_gap(scenario in scenarios()) {
        let world = World::run(scenario);
        prop_assert_eq!(world.ending, Ending::Complete);
        prop_assert_eq!(world.consumer.rows(), world.truth());
        prop_assert!(world.consumer.open_gaps.is_empty(), "{:?}", world.consumer.open_gaps);
    }

    #[test]
    fn crashes_lose_nothing(scenario in scenarios()) {
        let world = World::run(Scenario { has_crashes: true, ..scenario });
        prop_assert_eq!(world.ending, Ending::Complete);
        prop_assert_eq!(world.consumer.rows(), world.truth());
    }

    #[test]
    fn without_rpc_whatever_is_lost_lies_in_an_open_gap(scenario in scenarios()) {
        let world = World::run(Scenario { has_rpc: false, ..scenario });
        let (rows, truth) = (world.consumer.rows(), world.truth());
        for (slot, _) in rows.symmetric_difference(&truth) {
            prop_assert!(world.consumer.open_gaps.values().any(|gap| (gap.from_slot..=gap.to_slot).contains(slot)), "slot {slot}");
        }
        prop_assert_eq!(world.ending == Ending::Complete, world.consumer.open_gaps.is_empty());
    }

    #[test]
    fn healthy_sources_give_no_repeat_no_gap_and_no_needless_fetch(scenario in scenarios()) {
        let closes_slots = scenario.sources.iter().any(|source| *source != Delivery::Unmarked(Proof::EverySlot));
        let world = World::run(Scenario { has_faults: false, ..scenario });
        prop_assert_eq!(world.consumer.rows(), world.truth());
        prop_assert_eq!((world.consumer.repeats, world.consumer.gaps_seen), (0, 0));
        // At most the first slots, which a stream may have joined midway.
        prop_assert!(!closes_slots || world.blocks_fetched <= 3, "{} fetched", world.blocks_fetched);
    }
}
