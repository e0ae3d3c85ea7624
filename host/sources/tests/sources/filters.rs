//! What sources ask of their servers.

use std::collections::BTreeSet;

use slotweir_chain::{Commitment, Key, Notice};
use slotweir_provider::Pubsub;
use slotweir_sources::{Delivery, Proof};

use crate::rig::{Kind, PUMPFUN, Plan, RAYDIUM, WHIRLPOOL, interest_in, provider, wanted};

#[tokio::test]
async fn servers_apply_the_include_and_exclude_lists() {
    // An equal chain tells ahead of time who will trade.
    let banks = provider(Default::default()).steps(20);
    let swaps =
        banks.iter().flat_map(|bank| &bank.entries).filter(|entry| !entry.swaps().is_empty());
    let traders: BTreeSet<_> = swaps.map(|entry| Key(entry.keys[0].0)).collect();
    for (kind, wallets) in
        [(Kind::Helius, 1), (Kind::Helius, 8), (Kind::Geyser, 1), (Kind::Geyser, 8)]
    {
        let mut plan = Plan::new(kind);
        let unlisted = wanted(&banks, &plan.interest);
        let trades = |trader: &&Key| {
            let include = [**trader].into();
            !wanted(
                &banks,
                &slotweir_sources::Interest {
                    include,
                    exclude: [WHIRLPOOL].into(),
                    ..interest_in(&[PUMPFUN, RAYDIUM])
                },
            )
            .is_empty()
        };
        plan.interest.include = traders.iter().filter(trades).take(wallets).copied().collect();
        plan.interest.exclude = [WHIRLPOOL].into();
        let listed = wanted(&banks, &plan.interest);
        assert!(listed.len() < unlisted.len());
        let rig = plan.connect().await;
        let last = rig.provider.steps(20).last().map(|bank| bank.slot);
        rig.receives(&banks).await;
        rig.until("the last slot", || rig.monitor.status().highest_slot == last).await;
        assert_eq!(rig.finish().await.signatures(), listed);
    }
}

#[tokio::test]
async fn long_lists_stay_within_what_each_server_takes() {
    let keys = |count: u32| {
        (0..count).map(|number| Key(std::array::from_fn(|at| (number >> (at % 4 * 8)) as u8)))
    };
    let mut plan = Plan::new(Kind::FilteredBlocks);
    plan.interest.programs.extend(keys(120).skip(1));
    let rig = plan.connect().await;
    assert_eq!(rig.provider.record().calls_to("blockSubscribe").len(), 121);
    rig.works().await;

    let mut plan = Plan::new(Kind::Helius);
    plan.interest.include = keys(50_002).skip(1).chain([PUMPFUN]).collect();
    let rig = plan.connect().await;
    assert_eq!(rig.provider.record().calls_to("transactionSubscribe").len(), 2);
}

#[tokio::test]
async fn unmarked_streams_subscribe_to_slots_last_and_ask_for_version_1() {
    for kind in [Kind::FilteredBlocks, Kind::Helius] {
        let mut plan = Plan::new(kind).set("prove", "reconnects");
        plan.commitment = Commitment::Finalized;
        let rig = plan.connect().await;
        let calls = rig.provider.record().calls;
        let (last, earlier) = calls.split_last().unwrap();
        assert!(last.method == "slotSubscribe" && !earlier.is_empty());
        for options in earlier.iter().map(|call| &call.params[1]) {
            assert!(
                options["maxSupportedTransactionVersion"] == 1
                    && options["commitment"] == "finalized"
            );
        }
        assert_eq!(
            rig.finish().await.sessions[0].session.delivery,
            Delivery::Unmarked(Proof::Reconnects)
        );
    }
}

#[tokio::test]
async fn a_block_that_the_node_could_not_send_reaches_the_pipeline_as_that() {
    let rig = Plan::new(Kind::WholeBlocks).connect().await;
    rig.provider.fail_next_block();
    let slot = rig.provider.step().slot;
    rig.works().await;
    assert_eq!(
        rig.finish().await.sessions[0].contents.notices[0],
        Notice::BlockUnavailable { slot }
    );
}

#[tokio::test]
async fn a_method_that_is_not_served_says_what_to_use() {
    for (kind, served, advice) in [
        (Kind::WholeBlocks, Pubsub::Helius, "helius+wss://"),
        (Kind::FilteredBlocks, Pubsub::AgaveWithoutBlocks, "https:// to poll"),
        (Kind::Helius, Pubsub::Agave, "use wss://"),
    ] {
        let plan = Plan::new(kind);
        plan.provider.configure(|options| options.pubsub = served);
        let refusal = plan.refusal().await;
        assert!(refusal.contains(advice) && refusal.contains("-32601"), "{refusal}");
    }
}
