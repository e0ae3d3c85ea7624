//! What only Yellowstone has: replay, accounts, statuses and compression.

use std::{collections::BTreeSet, time::Duration};

use slotweir_chain::{Commitment, Key, Notice, Slot, SlotStatus};
use slotweir_provider::{Damage, Fork, Level, Options, Service, Status};

use crate::{
    relay::hide_field,
    rig::{Kind, Plan, Rig},
};

fn requested_slots(rig: &Rig) -> Vec<Option<Slot>> {
    rig.provider.record().grpc_requests.iter().map(|request| request.from_slot).collect()
}

/// A retry that went through the backoff would never happen.
fn resuming(options: Options, from: impl Fn(&Plan) -> Slot) -> (Plan, Slot) {
    let plan = Plan::on(Kind::Geyser, options)
        .set("reconnect_delay", "1h")
        .set("max_reconnect_delay", "1h");
    plan.provider.steps(20);
    let slot = from(&plan);
    plan.recorder.0.lock().resume_from = Some(slot);
    (plan, slot)
}

#[tokio::test]
async fn a_reconnect_replays_what_was_missed() {
    let rig = Plan::new(Kind::Geyser).connect().await;
    rig.provider.refuse(Service::Grpc, true);
    let missed = rig.provider.steps(8);
    rig.log().resume_from = Some(missed[0].slot);
    rig.provider.refuse(Service::Grpc, false);
    rig.receives(&missed).await;
    let replays = rig.finish().await.sessions.into_iter().map(|heard| heard.session.replay_from);
    assert_eq!(replays.collect::<Vec<_>>(), [None, Some(missed[0].slot)]);
}

#[tokio::test]
async fn a_slot_that_is_too_old_is_retried_at_once_from_the_oldest() {
    let (plan, asked) = resuming(Options::default(), |plan| plan.provider.banks()[0].slot);
    let kept = plan.provider.banks().split_off(16);
    let replay_slots = plan.provider.tip(Level::Processed) + 1 - kept[0].slot;
    plan.provider.configure(|options| options.replay_slots = replay_slots);
    let rig = plan.connect().await;
    rig.receives(&kept).await;
    assert_eq!(requested_slots(&rig), [Some(asked), Some(kept[0].slot)]);
    rig.error("no replay from slot").await;
    assert_eq!(rig.finish().await.sessions[0].session.replay_from, Some(kept[0].slot));
}

#[tokio::test]
async fn a_replay_that_cannot_be_had_is_retried_at_once_without() {
    let disabled = resuming(Options { replay_slots: 0, ..Options::default() }, |plan| {
        plan.provider.tip(Level::Finalized)
    });
    let past_the_tip = resuming(Options::default(), |plan| plan.provider.tip(Level::Processed) + 1);
    for (plan, asked) in [disabled, past_the_tip] {
        let rig = plan.connect().await;
        rig.works().await;
        assert_eq!(requested_slots(&rig), [Some(asked), None]);
        assert_eq!(rig.finish().await.sessions[0].session.replay_from, None);
    }
}

/// The stream then starts at a later slot, as it would if the server ignored `from_slot`.
#[tokio::test]
async fn a_replay_from_a_skipped_slot_counts_since_the_server_says_that_it_replays() {
    let (plan, skipped) = resuming(Options::default(), |plan| {
        plan.provider.banks().iter().find(|bank| bank.parent + 1 < bank.slot).unwrap().slot - 1
    });
    let rig = plan.connect().await;
    assert_eq!(requested_slots(&rig), [Some(skipped)]);
    assert_eq!(rig.finish().await.sessions[0].session.replay_from, Some(skipped));
}

#[tokio::test]
async fn a_server_that_ignores_from_slot_and_is_amid_that_very_slot_is_not_replaying() {
    const FROM_SLOT: u32 = 11;
    let (mut plan, joined) = resuming(Options { replay_slots: 0, ..Options::default() }, |plan| {
        plan.provider.step_halfway(Level::Confirmed).slot
    });
    hide_field(&mut plan, &[], FROM_SLOT, joined).await;
    let rig = plan.start();
    rig.until("a subscription", || rig.provider.subscriptions(Service::Grpc) > 0).await;
    let _pace = rig.provider.pace(Duration::from_millis(20));
    rig.until("a frame", || rig.monitor.status().frames > 0).await;
    let heard = rig.finish().await.sessions.remove(0);
    assert_eq!((heard.slots[0], heard.session.replay_from), (joined, None));
}

#[tokio::test]
async fn a_server_that_replays_without_saying_so_proves_it_by_replaying_twice() {
    const FIRST_AVAILABLE: u32 = 1;
    let (mut plan, asked) = resuming(Options::default(), |plan| plan.provider.banks()[10].slot);
    let oldest = plan.provider.banks()[5].slot;
    let replay_slots = plan.provider.tip(Level::Processed) + 1 - oldest;
    plan.provider.configure(|options| options.replay_slots = replay_slots);
    let length_prefix = prost::encoding::uint64::encoded_len(FIRST_AVAILABLE, &oldest) as u32;
    hide_field(&mut plan, &length_prefix.to_be_bytes(), FIRST_AVAILABLE, oldest).await;
    let rig = plan.connect().await;
    assert_eq!(requested_slots(&rig), [Some(asked); 2]);
    rig.works().await;
    assert_eq!(rig.finish().await.sessions[0].session.replay_from, Some(asked));
}

#[tokio::test]
async fn a_refused_frame_is_not_asked_for_again() {
    let rig = Plan::new(Kind::Geyser).connect().await;
    rig.log().resume_from = Some(rig.provider.tip(Level::Confirmed));
    rig.provider.damage_next(Service::Grpc, Damage::Truncated);
    rig.provider.steps(3);
    rig.session(2).await;
    assert_eq!(requested_slots(&rig), [None, None]);
}

#[tokio::test]
async fn a_filter_over_the_operators_limit_is_fatal_even_with_a_replay() {
    let options = Options { filter_keys: 1, ..Options::default() };
    let refusal = resuming(options, |plan| plan.provider.tip(Level::Finalized)).0.refusal().await;
    assert!(refusal.contains("failed to create filter"), "{refusal}");
}

#[tokio::test]
async fn quotas_and_restarts_are_waited_out() {
    let rig = Plan::new(Kind::Geyser).connect().await;
    let endings = [
        Status::resource_exhausted("rate limit exceeded"),
        Status::unavailable("shutting\u{1b}down"),
    ];
    for ((sessions, status), told) in
        (2..).zip(endings).zip(["rate limit exceeded", "shutting down"])
    {
        rig.provider.end_grpc(&status);
        rig.error(told).await;
        rig.session(sessions).await;
    }
    rig.works().await;
}

#[tokio::test]
async fn the_servers_pings_are_answered() {
    let options = Options { ping_interval: Duration::from_millis(10), ..Options::default() };
    let rig = Plan::on(Kind::Geyser, options).set("ping_interval", "1h").connect().await;
    rig.until("ping replies", || rig.provider.record().pings > 5).await;
    rig.works().await;
    assert_eq!(requested_slots(&rig).len(), 1);
}

#[tokio::test]
async fn compressed_streams_are_read_and_limited_by_their_real_size() {
    for encoding in ["gzip", "zstd"] {
        let rig = Plan::new(Kind::Geyser)
            .set("compression", encoding)
            .set("max_frame", "1 MiB")
            .connect()
            .await;
        rig.works().await;
        assert!(rig.provider.record().grpc_encodings[0].starts_with(encoding));
        rig.provider.damage_next(Service::Grpc, Damage::Oversized(2 << 20));
        rig.provider.steps(3);
        rig.error("larger than `max_frame`").await;
    }
}

#[tokio::test]
async fn accounts_come_by_key_and_by_owner() {
    let banks = crate::rig::provider(Options::default()).steps(10);
    let writes: Vec<_> =
        banks.iter().flat_map(|bank| &bank.entries).flat_map(|entry| entry.writes()).collect();
    let owner = writes[0].owner;
    let other = writes.iter().find(|write| write.owner != owner).unwrap().address;
    let matching = writes.iter().filter(|write| write.owner == owner || write.address == other);
    let expected: BTreeSet<_> = matching.map(|write| Key(write.address.0)).collect();
    let mut plan = Plan::new(Kind::Geyser);
    (plan.interest.account_owners, plan.interest.accounts) =
        ([Key(owner.0)].into(), [Key(other.0)].into());
    let rig = plan.connect().await;
    rig.provider.steps(10);
    rig.until("the accounts", || rig.log().sessions[0].contents.accounts == expected).await;
}

#[tokio::test]
async fn at_processed_every_status_arrives_and_no_account_that_was_not_asked_for() {
    let mut plan = Plan::new(Kind::Geyser);
    plan.commitment = Commitment::Processed;
    let rig = plan.connect().await;
    rig.provider.fork(Fork::Dead);
    let banks = rig.provider.steps(30);
    let is_last =
        |notice: &Notice| matches!(notice, Notice::Block(block) if block.slot == banks[29].slot);
    rig.until("the last block", || rig.log().sessions[0].contents.notices.iter().any(is_last))
        .await;
    let contents = rig.finish().await.sessions.remove(0).contents;
    let reached = [Commitment::Processed, Commitment::Confirmed, Commitment::Finalized]
        .map(SlotStatus::Reached);
    for wanted in [SlotStatus::Started, SlotStatus::Dead].into_iter().chain(reached) {
        let is_it =
            |notice: &Notice| matches!(notice, Notice::Slot { status, .. } if *status == wanted);
        assert!(contents.notices.iter().any(is_it), "{wanted:?}");
    }
    assert!(contents.accounts.is_empty());
}
