pub type Slot = u64;

pub const SLOTS_IN_EPOCH: u64 = 432_000;
/// Thousands of years away, and far from overflowing.
pub const MAX_SLOT: Slot = 1 << 48;

/// A parent link proves that the slots between were skipped, so a wrong one must not get through:
/// one that is left out reads as slot 0. No cluster has skipped anything near an epoch in a row.
pub fn can_follow(slot: Slot, parent: Slot) -> bool {
    matches!(slot.checked_sub(parent), Some(1..=SLOTS_IN_EPOCH)) || (slot, parent) == (0, 0)
}
