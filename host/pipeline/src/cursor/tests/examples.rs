//! Cases that the model chain does not make.

use slotweir_chain::{BlockInfo, Commitment, Notice, Slot, SlotStatus};
use slotweir_events::{GapReason, State};
use slotweir_runtime::{Item, Trouble};
use slotweir_sources::{Delivery, Proof, Session, SessionId};

use super::world::{FIRST, id_of, info, settings, status, transaction};
use crate::cursor::{Cursor, Debt, Ending, Event, Request, Rows, Settings};

const SESSION: SessionId = SessionId(1);

fn connected(commitment: Commitment, delivery: Delivery) -> Cursor {
    let mut cursor = Cursor::start(settings(commitment, true), Some(FIRST), 1_000_000);
    let replay_from = (delivery == Delivery::Marked).then_some(FIRST);
    cursor.opened(&Session { id: SESSION, delivery, filter: None, replay_from }, 0..Slot::MAX);
    cursor
}

fn meta(block: BlockInfo) -> Item {
    Item::Notice(Notice::Block(block))
}

fn reached(slot: Slot, level: Commitment) -> Item {
    status(slot, None, SlotStatus::Reached(level))
}

fn story(cursor: &mut Cursor) -> Vec<String> {
    let tell = |event| match event {
        Event::Rows(Rows::Transaction(rows)) => format!("tx {}", id_of(&rows.signature)),
        Event::State(State::Slot { slot, block: Some(_), .. }) => format!("complete {slot}"),
        Event::State(State::Slot { slot, block: None, .. }) => format!("skipped {slot}"),
        Event::State(State::Rollback { slot }) => format!("rollback {slot}"),
        Event::State(State::Gap { gap, is_open }) => {
            format!("{} {gap}", if is_open { "open" } else { "closed" })
        }
        other => format!("{other:?}"),
    };
    cursor.outputs.drain(..).map(|output| tell(output.event)).collect()
}

fn jobs(cursor: &mut Cursor) -> Vec<crate::cursor::Job> {
    cursor.tick(|_| true);
    let blocks = |request| if let Request::Blocks(job) = request { Some(job) } else { None };
    cursor.requests.drain(..).filter_map(blocks).collect()
}

#[test]
fn a_block_meta_ahead_of_its_transactions_closes_nothing() {
    let mut cursor = connected(Commitment::Confirmed, Delivery::Marked);
    cursor.received(
        SESSION,
        [
            meta(info(FIRST, FIRST - 1)),
            transaction(FIRST, 1, 8, None),
            transaction(FIRST, 0, 7, None),
        ],
        0,
    );
    assert_eq!((story(&mut cursor), cursor.ledger().complete_through()), (vec![], None));
    cursor.received(SESSION, [reached(FIRST, Commitment::Confirmed)], 0);
    assert_eq!(story(&mut cursor), ["tx 7", "tx 8", "complete 1000"]);
}

#[test]
fn a_second_bank_rolls_back_the_first_and_is_no_repeat() {
    let mut cursor = connected(Commitment::Processed, Delivery::Marked);
    cursor.received(
        SESSION,
        [
            transaction(FIRST, 0, 7, Some(1)),
            transaction(FIRST, 1, 8, Some(1)),
            transaction(FIRST, 0, 7, Some(2)),
        ],
        0,
    );
    assert!(cursor.outputs.last().unwrap().stamp.is_resent);
    let second = BlockInfo { bank: Some(2), ..info(FIRST, FIRST - 1) };
    cursor.received(
        SESSION,
        [
            meta(second),
            reached(FIRST, Commitment::Processed),
            reached(FIRST, Commitment::Confirmed),
        ],
        0,
    );
    assert_eq!(story(&mut cursor), ["tx 7", "tx 8", "rollback 1000", "tx 7", "complete 1000"]);
}

#[test]
fn a_confirmed_block_with_the_same_transactions_in_another_order_replaces_what_was_sent() {
    let mut cursor = connected(Commitment::Processed, Delivery::Unmarked(Proof::EverySlot));
    cursor.received(SESSION, [transaction(FIRST, 0, 7, None), transaction(FIRST, 1, 8, None)], 0);
    cursor.received(SESSION, [reached(FIRST + 2, Commitment::Finalized)], 0);
    let job = jobs(&mut cursor).remove(0);
    let block = vec![transaction(FIRST, 0, 8, None), transaction(FIRST, 1, 7, None)];
    cursor.fetched(&job, info(FIRST, FIRST - 1), block, 0);
    assert_eq!(
        story(&mut cursor),
        ["tx 7", "tx 8", "rollback 1000", "tx 8", "tx 7", "complete 1000"]
    );
}

#[test]
fn two_sessions_that_disagree_on_an_index_leave_the_slot_to_rpc() {
    let mut cursor = connected(Commitment::Processed, Delivery::Marked);
    let (id, delivery) = (SessionId(2), Delivery::Marked);
    cursor.opened(&Session { id, delivery, filter: None, replay_from: Some(FIRST) }, 0..Slot::MAX);
    for (session, index) in [(SESSION, 0), (id, 5)] {
        cursor.received(session, [transaction(FIRST, index, 7, Some(1))], 0);
    }
    for session in [SESSION, id] {
        let end = [meta(info(FIRST, FIRST - 1)), reached(FIRST, Commitment::Confirmed)];
        cursor.received(session, end, 0);
    }
    assert_eq!(story(&mut cursor), ["tx 7", "rollback 1000"]);
    assert_eq!(jobs(&mut cursor)[0].slots, FIRST..FIRST + 1);
}

#[test]
fn a_plugin_that_fails_in_a_refill_opens_a_gap() {
    let mut cursor = connected(Commitment::Confirmed, Delivery::Blocks);
    cursor.received(SESSION, [meta(info(FIRST, FIRST - 1))], 0);
    cursor.owe(&Debt::new(GapReason::Sink, "slow"), FIRST..FIRST + 1, None);
    story(&mut cursor);
    let (job, mut item) = (jobs(&mut cursor).remove(0), transaction(FIRST, 0, 7, None));
    if let Item::Transaction { troubles, .. } = &mut item {
        troubles.push(Trouble::Failed("dex".into()));
    }
    cursor.fetched(&job, info(FIRST, FIRST - 1), vec![item], 0);
    assert_eq!(story(&mut cursor)[0], "open slots 1000 to 1000 (plugin, dex)");
    assert_eq!(cursor.ledger().complete_through(), None);
}

#[test]
fn a_filter_that_misses_a_pinned_program_cannot_close_the_slot() {
    let mut cursor = connected(Commitment::Confirmed, Delivery::Marked);
    cursor.set_coverage(SESSION, 0..FIRST);
    cursor.received(
        SESSION,
        [
            transaction(FIRST, 3, 7, None),
            meta(info(FIRST, FIRST - 1)),
            reached(FIRST, Commitment::Confirmed),
        ],
        0,
    );
    assert!(story(&mut cursor).is_empty());
    let job = jobs(&mut cursor).remove(0);
    cursor.fetched(
        &job,
        info(FIRST, FIRST - 1),
        vec![transaction(FIRST, 0, 6, None), transaction(FIRST, 3, 7, None)],
        0,
    );
    assert_eq!(story(&mut cursor), ["tx 6", "tx 7", "complete 1000"]);
}

#[test]
fn a_missing_parent_proves_no_skip() {
    let mut cursor = connected(Commitment::Confirmed, Delivery::Marked);
    let slot = FIRST + 500_000;
    cursor.received(SESSION, [meta(info(slot, 0)), reached(slot, Commitment::Confirmed)], 0);
    assert!(story(&mut cursor).is_empty());
}

#[test]
fn a_failed_repair_becomes_a_gap_and_live_slots_go_on() {
    let mut cursor = connected(Commitment::Confirmed, Delivery::Blocks);
    cursor.received(SESSION, [meta(info(FIRST + 3, FIRST + 1))], 0);
    assert_eq!(story(&mut cursor), ["skipped 1002", "complete 1003"]);
    for now in [1_001_000, 1_002_000] {
        cursor.set_time(now);
        let job = jobs(&mut cursor).remove(0);
        assert_eq!(job.slots, FIRST..FIRST + 2);
        cursor.job_ended(job.id);
        assert!(jobs(&mut cursor).is_empty(), "it must rest");
    }
    assert_eq!(story(&mut cursor), ["open slots 1000 to 1001 (missing, all)"]);
    assert_eq!(cursor.ledger().complete_through(), None);
    cursor.set_time(1_003_000);
    let job = jobs(&mut cursor).remove(0);
    cursor.fetched(&job, info(FIRST + 1, FIRST - 1), Vec::new(), 0);
    assert_eq!(
        story(&mut cursor),
        ["skipped 1000", "closed slots 1000 to 1001 (missing, all)", "complete 1001"]
    );
    assert_eq!(cursor.ledger().complete_through(), Some(FIRST + 3));
}

#[test]
fn scattered_failures_keep_the_checkpoint_small() {
    let mut cursor = connected(Commitment::Confirmed, Delivery::Blocks);
    let (debt, slots) = (Debt::new(GapReason::Plugin, "p"), (0..5000).map(|n| FIRST + 100 * n));
    slots.clone().for_each(|slot| cursor.owe(&debt, slot..slot + 1, None));
    assert_eq!(cursor.ledger().gaps.len(), 256);
    assert!(slots.into_iter().all(|slot| cursor.troubled_slots("p").contains(&slot)));
}

#[test]
fn a_meta_ends_a_slot_alone_only_if_the_server_sends_no_statuses() {
    let mut cursor = connected(Commitment::Confirmed, Delivery::Marked);
    cursor.received(SESSION, [meta(info(FIRST, FIRST - 1)), meta(info(FIRST + 1, FIRST))], 0);
    assert_eq!(story(&mut cursor), ["complete 1000"]);
    cursor.closed(SESSION);
    assert_eq!(story(&mut cursor), ["complete 1001"]);

    let mut cursor = connected(Commitment::Confirmed, Delivery::Marked);
    cursor.received(
        SESSION,
        [reached(FIRST, Commitment::Processed), meta(info(FIRST, FIRST - 1))],
        0,
    );
    cursor.set_time(1_002_000);
    assert!(jobs(&mut cursor).is_empty() && story(&mut cursor).is_empty());
}

#[test]
fn a_run_gives_up_only_while_fetching_gets_nowhere() {
    let mut cursor = Cursor::start(
        Settings { give_up_after: 5000, ..settings(Commitment::Confirmed, true) },
        Some(FIRST),
        0,
    );
    cursor.tip(FIRST + 500);
    let (mut now, mut failures) = (0, 0);
    let mut wait = |cursor: &mut Cursor| {
        now += 1000;
        cursor.set_time(now);
        jobs(cursor).pop()
    };
    let job = loop {
        match wait(&mut cursor) {
            Some(job) if failures == 2 => break job,
            Some(job) => (failures, ()) = (failures + 1, cursor.job_ended(job.id)),
            None => {}
        }
    };
    for slot in FIRST..FIRST + 20 {
        cursor.fetched(&job, info(slot, slot - 1), Vec::new(), 0);
        wait(&mut cursor);
        assert_eq!(cursor.ending(), None);
    }
    // The job now hangs.
    (0..60).for_each(|_| drop(wait(&mut cursor)));
    assert_eq!(cursor.ending(), Some(Ending::WithGaps));
}

#[test]
fn a_run_waits_for_a_future_slot_only_while_an_endpoint_answers() {
    for (from_slot, answers_for) in [(None, 0), (Some(FIRST), 0), (Some(FIRST), 500)] {
        let settings = Settings { give_up_after: 30_000, ..settings(Commitment::Confirmed, true) };
        let mut cursor = Cursor::start(settings, from_slot, 0);
        let ended = (1..1000).find_map(|seconds| {
            cursor.set_time(seconds * 1000);
            if seconds <= answers_for {
                cursor.tip(FIRST);
            }
            jobs(&mut cursor);
            Some((seconds, cursor.ending()?))
        });
        assert_eq!(ended, Some((answers_for + 90, Ending::Unanswered)));
    }
}

#[test]
fn a_pause_for_a_full_sink_is_no_silence_of_the_endpoints() {
    let mut cursor = connected(Commitment::Confirmed, Delivery::Blocks);
    cursor.set_time(100_000_000);
    jobs(&mut cursor);
    assert_eq!(cursor.ending(), None);
}
