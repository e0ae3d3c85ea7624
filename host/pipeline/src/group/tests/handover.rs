//! A member is killed with a gap that its sinks have not acknowledged.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::FutureExt;
use slotweir_chain::{Key, Signature, Slot};
use slotweir_events::{Coverage, Envelope, Marker, SlotBlock, Stamp, State, TransactionRows};
use slotweir_runtime::{Item, Trouble};
use slotweir_sources::{Assignment, Frame, Position, SessionId, Wire};
use slotweir_support::Budget;

use crate::{
    cursor::Event,
    group::{Group, Record},
};

const SESSION: SessionId = SessionId(1);
const GAP: &str = "slots 1 to 1 (plugin, dex)";

fn member(position: Option<Position>) -> Group {
    let mut group = Group::default();
    group.assigned(Assignment { session: SESSION, partition: 0, position });
    group
}

/// Each slot has two records: a transaction, and its end.
fn read(group: &mut Group, slot: Slot, plugin_fails: bool) {
    let rows = TransactionRows {
        slot,
        index: Some(0),
        signature: Signature([0; 64]),
        signer: Key::default(),
        rows: Vec::new(),
        whole: None,
    };
    let troubles = Vec::from_iter(plugin_fails.then(|| Trouble::Failed("dex".into())));
    let block = Some(SlotBlock { parent: slot.saturating_sub(1), time: None });
    let state = State::Slot { slot, block, complete_through: Some(slot) };
    let end = Marker { state, coverage: Coverage::default(), partitions: 1 };
    let records =
        [(None, vec![Item::Transaction { rows, bank: None, troubles }]), (Some(end), Vec::new())];
    for (offset, (marker, items)) in (2 * slot as i64..).zip(records) {
        let frame = Frame {
            session: SESSION,
            wire: Wire::Protobuf,
            slot,
            offset: Some(offset),
            payload: Bytes::new(),
            received_at: 0,
            reservation: Budget::new(1).reserve(0).now_or_never().unwrap(),
        };
        let envelope = Ok(Some(Envelope { stamp: Stamp::default(), tx_index: None, marker }));
        assert!(group.received(&frame, Record { envelope, set: Arc::default() }, Some(items)));
    }
}

fn commit(group: &mut Group) -> Option<Position> {
    let position = group.positions_to_commit().remove(&SESSION);
    group.committed(SESSION);
    position
}

fn told(group: &mut Group) -> Vec<String> {
    let tell = |event| match event {
        Event::State(State::Gap { gap, is_open: true }) => format!("open {gap}"),
        Event::State(State::Gap { gap, is_open: false }) => format!("closed {gap}"),
        other => format!("slot {}", other.slot()),
    };
    group.outputs.drain(..).map(|output| tell(output.event)).collect()
}

/// Gives its last commit.
fn killed_after_a_fault_in_slot_1() -> Option<Position> {
    let mut victim = member(None);
    read(&mut victim, 0, false);
    read(&mut victim, 1, true);
    assert_eq!(told(&mut victim), ["slot 0"]);
    assert!(victim.standing().is_empty(), "a commit could pass what is held");
    let position = commit(&mut victim);
    assert_eq!(told(&mut victim), [&format!("open {GAP}"), "slot 1"]);
    assert_eq!(position.as_ref().unwrap().next_offset, 0);
    position
}

#[test]
fn the_next_reader_closes_it_once_it_has_read_those_records_without_the_fault() {
    let mut successor = member(killed_after_a_fault_in_slot_1());
    read(&mut successor, 0, false);
    assert_eq!(told(&mut successor), ["slot 0"]);
    successor.acknowledge(successor.standing());

    let mut third = member(commit(&mut successor));
    (1..=2).for_each(|slot| read(&mut third, slot, false));
    assert_eq!(told(&mut third), ["slot 1", &format!("closed {GAP}"), "slot 2"]);
}

#[test]
fn it_stays_open_if_the_next_reader_meets_the_fault_too() {
    let mut successor = member(killed_after_a_fault_in_slot_1());
    (0..=2).for_each(|slot| read(&mut successor, slot, slot == 1));
    commit(&mut successor);
    assert_eq!(told(&mut successor), ["slot 0", &format!("open {GAP}"), "slot 1", "slot 2"]);
    assert_eq!(successor.complete_through(), Some(0));
}

#[test]
fn a_commit_that_was_made_up_before_the_gap_does_not_release_it() {
    let mut group = member(None);
    read(&mut group, 0, false);
    group.positions_to_commit();
    read(&mut group, 1, true);
    group.committed(SESSION);
    assert_eq!(told(&mut group), ["slot 0"]);
}
