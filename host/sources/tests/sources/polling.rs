//! What only the polling source has.

use std::time::Duration;

use slotweir_chain::{Commitment, Slot};
use slotweir_provider::{Bank, Level, RpcFault};
use slotweir_sources::RpcClient;
use tokio::time::timeout;

use crate::rig::{Kind, Plan, Rig};

async fn slots_through_the_tip(rig: Rig) -> Vec<Slot> {
    let tip = Some(rig.provider.tip(Level::Confirmed));
    rig.until("the tip", || rig.monitor.status().highest_slot == tip).await;
    rig.finish().await.sessions.into_iter().flat_map(|heard| heard.slots).collect()
}

fn slots(banks: &[std::sync::Arc<Bank>]) -> Vec<Slot> {
    banks.iter().map(|bank| bank.slot).collect()
}

#[tokio::test]
async fn it_resumes_near_the_tip_in_slot_order_and_otherwise_starts_at_the_tip() {
    for (blocks, delivered) in [(30, 30), (100, 1)] {
        let plan = Plan::new(Kind::Polling);
        let banks = plan.provider.steps(blocks);
        plan.recorder.0.lock().resume_from = Some(banks[0].slot);
        // The first block comes late, after those that were asked for with it.
        plan.provider.fail_rpc(Some("getBlock"), RpcFault::Error(-32014), 1);
        assert_eq!(slots_through_the_tip(plan.start()).await, slots(&banks[blocks - delivered..]));
    }
}

#[tokio::test]
async fn it_never_sticks_on_one_block() {
    for (fault, times) in
        [(RpcFault::Error(-32015), 1), (RpcFault::Error(-32007), 1), (RpcFault::Null, 4)]
    {
        let rig = Plan::new(Kind::Polling).connect().await;
        rig.works().await;
        let tip = Some(rig.provider.tip(Level::Confirmed));
        rig.until("the tip", || rig.monitor.status().highest_slot == tip).await;
        rig.provider.fail_rpc(Some("getBlock"), fault, times);
        let bad = rig.provider.step().slot;
        rig.error(&format!("block {bad} is left to repair")).await;
        let later = slots(&rig.provider.steps(3));
        let delivered = slots_through_the_tip(rig).await;
        assert!(delivered.ends_with(&later) && !delivered.contains(&bad));
    }
}

#[tokio::test]
async fn a_node_without_history_is_fatal() {
    let plan = Plan::new(Kind::Polling);
    plan.provider.fail_rpc(Some("getBlock"), RpcFault::Error(-32011), 10);
    assert!(plan.refusal().await.contains("keeps history"));
}

#[tokio::test]
async fn the_pipelines_client_counts_its_calls_and_for_the_same_url_shares_its_limits() {
    for (suffix, is_shared) in [("", true), ("/other", false)] {
        let mut plan = Plan::new(Kind::Polling);
        let rpc = RpcClient::new(&format!("{}{suffix}", plan.url).parse().unwrap()).unwrap();
        plan.rpc = Some(rpc.clone());
        let rig = plan.connect().await;
        rig.works().await;
        assert!(rpc.calls().contains_key("getBlock"));

        rig.provider.fail_rpc(None, RpcFault::TooManyRequests(Some(100)), 1);
        rig.error("rate limit").await;
        let patience = Duration::from_millis(if is_shared { 300 } else { 60_000 });
        assert_eq!(timeout(patience, rpc.slot(Commitment::Confirmed)).await.is_err(), is_shared);
    }
}
