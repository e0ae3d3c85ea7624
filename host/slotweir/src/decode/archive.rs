//! Cuts a CAR file at the ends of its slots.

use slotweir_chain::{
    ReadError, Visitor,
    car::{self, Boundary},
};

/// Where the slot that starts at `at` ends. Past broken framing, the next sound block node tells.
fn slot_end(bytes: &[u8], at: usize) -> Option<usize> {
    match car::next_boundary(bytes, at) {
        Ok(Boundary::SlotEnd { end, .. }) => Some(end),
        Ok(Boundary::Beyond { .. }) => None,
        Err(_) => car::find_block(&bytes[at..]).map(|(_, end)| at + end),
    }
}

pub fn last_slot_end(bytes: &[u8]) -> usize {
    std::iter::successors(Some(0), |&at| slot_end(bytes, at)).last().unwrap_or(0)
}

/// Gives where the next slot starts, and what was wrong with this one.
pub fn read_slot(
    reader: &mut car::Reader,
    bytes: &[u8],
    at: usize,
    visitor: &mut impl Visitor,
) -> (Option<usize>, Option<ReadError>) {
    let end = slot_end(bytes, at);
    let error = reader.read(&bytes[at..end.unwrap_or(bytes.len())], visitor).err();
    (end, error.map(|error| ReadError { offset: at + error.offset, ..error }))
}
