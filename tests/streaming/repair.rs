//! Holes: how they are filled, and how they are reported while they cannot be.

use crate::harness::*;

#[test]
fn what_a_source_missed_is_fetched_through_rate_limits() {
    each(Source::STREAMS, |source| {
        let mut rig = Rig::new(source);
        rig.start();
        rig.provider.fail_rpc(None, RpcFault::TooManyRequests(Some(1)), 1);
        rig.provider.fail_rpc(None, RpcFault::Error(429), 1);
        let missed = rig.miss_blocks(source, 20);
        rig.assert_all_arrives();
        assert_eq!(rig.file.origins(&missed), ["repair"]);
        assert_eq!(rig.provider.heal_rpc(), 0);
    });
}

#[test]
fn no_rpc_error_passes_for_a_skip() {
    let errors =
        [-32001, -32004, -32005, -32007, -32009, -32011, -32014, -32015].map(RpcFault::Error);
    each(errors.into_iter().chain([RpcFault::Null]), |fault| {
        let mut rig = Rig::new(Source::Blocks);
        rig.start();
        rig.provider.fail_rpc(Some("getBlock"), fault, 100_000);
        let missed = rig.miss_blocks(Source::Blocks, 3);
        rig.run_until("a gap", |rig| {
            missed.iter().all(|bank| rig.file.open_gap_at(bank.slot).is_some())
        });
        let gap = rig.file.open_gap_at(missed[0].slot).unwrap().clone();
        assert_eq!((&gap["reason"], &gap["scope"]), (&json!("missing"), &json!("all")));

        let later = rig.provider.step().slot;
        rig.wait_until("live slots to go on", |rig| rig.file.slots.contains_key(&later));
        assert!(!rig.file.is_complete_through(missed[0].slot));
        assert!(missed.iter().all(|bank| !rig.file.slots.contains_key(&bank.slot)));
        let status = rig.status();
        assert_eq!(status["gaps"][0]["from_slot"], gap["from_slot"]);
        assert!(status["last_error"].is_string(), "{status}");

        rig.provider.heal_rpc();
        rig.assert_all_arrives();
        let id = gap["id"].as_str().unwrap();
        rig.wait_until("the gap to close", |rig| rig.file.gaps[id]["status"] == "closed");
    });
}

#[test]
fn half_a_slot_that_left_with_a_gap_gets_its_block_time_with_the_repair() {
    let mut rig = Rig::with(Provider::start(only_swaps(), Options::default()), Source::Grpc);
    rig.start();
    rig.provider.configure(|options| options.replay_slots = 0);
    rig.provider.fail_rpc(Some("getBlock"), RpcFault::Error(-32007), 100_000);
    let slot = rig.provider.step_halfway(Level::Confirmed).slot;
    rig.provider.cut_lagging(Service::Grpc);
    rig.run_until("half of the slot", |rig| !rig.file.rows_in(slot).is_empty());
    assert!(rig.file.rows_in(slot).iter().all(|row| row["block_time"].is_null()));
    rig.provider.heal_rpc();
    rig.assert_all_arrives();
    assert!(rig.file.rows_in(slot).iter().all(|row| row["block_time"].is_i64()));
}

#[test]
fn a_block_that_get_blocks_leaves_out_is_not_skipped() {
    let mut rig = Rig::new(Source::Blocks);
    rig.start();
    let tip = rig.provider.tip(Level::Confirmed);
    rig.wait_until("the tip", |rig| rig.file.is_complete_through(tip));
    rig.provider.configure(|options| options.first_available = tip + 8);
    let missed = rig.miss_blocks(Source::Blocks, 20);
    rig.run_until("a gap, and the blocks that the node still has", |rig| {
        rig.file.open_gap_at(missed[0].slot).is_some()
            && rig.file.slots.contains_key(&missed[19].slot)
    });
    assert!(!rig.file.slots.contains_key(&missed[0].slot));
    rig.provider.configure(|options| options.first_available = 0);
    rig.assert_all_arrives();
}

#[test]
fn a_block_that_the_socket_could_not_give_is_fetched() {
    each([Source::Blocks, Source::FilteredBlocks], |source| {
        let mut rig = Rig::new(source);
        rig.start();
        rig.provider.fail_next_block();
        rig.provider.steps(3);
        rig.assert_all_arrives();
        assert_eq!(rig.provider.record().spoiled.len(), 1);
    });
}

#[test]
fn blocks_made_during_a_repair_are_all_delivered_and_do_not_wait_for_it() {
    each([Source::Blocks, Source::Grpc, Source::Polling], |source| {
        let mut rig = Rig::new(source);
        let history = rig.provider.steps(200);
        // The repair cannot end while its first blocks are out of reach.
        rig.provider.configure(|options| options.first_available = history[5].slot);
        rig.spawn();
        let tip = history[199].slot;
        rig.run_until("a new block", |rig| rig.file.slots.keys().any(|slot| *slot > tip));
        assert_eq!(rig.file.complete_through, None);
        rig.provider.configure(|options| options.first_available = 0);
        rig.assert_all_arrives();
    });
}

#[test]
fn a_run_to_a_slot_delivers_nothing_later_and_exits_0() {
    each(Source::ALL, |source| {
        let mut rig = Rig::new(source);
        let chain = Provider::start(chain(1), Options::default()).steps(60);
        let after_skip = chain[20..].iter().find(|bank| bank.slot > bank.parent + 1).unwrap();
        // Only a later block can prove that the last slot was skipped.
        let last = after_skip.slot - 1;
        rig.config["to_slot"] = json!(last);
        rig.spawn();
        let (status, log) = rig.exit(true);
        assert!(status.success(), "{log}");
        rig.file
            .assert_holds(&Vec::from_iter(chain.iter().filter(|bank| bank.slot < last).cloned()));
        assert_eq!((rig.file.complete_through, &*rig.file.slots[&last]), (Some(last), "skipped"));
        assert!(rig.file.events.iter().all(|event| event["slot"].as_u64() <= Some(last)));
    });
}

#[test]
fn a_run_to_a_slot_fails_if_a_gap_stays_open_and_a_second_run_closes_it() {
    let mut rig = Rig::new(Source::Blocks);
    let (first, last) = (rig.provider.banks()[0].slot, rig.provider.steps(20)[19].slot);
    rig.config["to_slot"] = json!(last);
    rig.config["repair"]["give_up_after"] = json!("500ms");
    rig.provider.configure(|options| options.first_available = first + 5);
    rig.spawn();
    let (status, log) = rig.exit(true);
    assert!(
        status.code().is_some_and(|code| code != 0) && log.contains(&first.to_string()),
        "{status}: {log}"
    );
    assert!(rig.file.open_gap_at(first).is_some());

    rig.provider.configure(|options| options.first_available = 0);
    rig.spawn();
    assert!(rig.exit(true).0.success());
    rig.file.assert_holds(&rig.provider.banks()[..23]);
    assert_eq!(rig.file.open_gaps().count(), 0);
}
