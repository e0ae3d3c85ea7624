//! What a plugin may spend on a slot, summed over all workers.
//!
//! A burst runs up a debt, which later slots pay off. So one heavy slot or one pause of the
//! machine costs nothing, and a plugin that would make the stream fall ever further behind is found.

use std::time::Duration;

use slotweir_chain::Slot;

use crate::Limits;

const MIB: u64 = 1 << 20;
const MAX_DEBT_IN_TIME_LIMITS: u32 = 4;
const OUTPUT_A_SLOT: u64 = 32 * MIB;
const MAX_OUTPUT_DEBT: u64 = 4 * OUTPUT_A_SLOT;
/// On top of the slot's share, since a file may hold one slot many times.
const TIME_AN_INPUT: Duration = Duration::from_micros(50);
const OUTPUT_AN_INPUT: u64 = 4096;
/// More than are ever in work at once, live and fetched.
const SLOTS_REMEMBERED: usize = 32;

#[derive(Default)]
pub struct Allowance {
    time_debt: Duration,
    output_debt: u64,
    /// The slots whose share has been granted, the newest first.
    granted: [Option<Slot>; SLOTS_REMEMBERED],
}

impl Allowance {
    /// `inputs` has the slot of each input. Says why, if the plugin now owes too much.
    pub fn spend(
        &mut self,
        inputs: &[Slot],
        time: Duration,
        output: u64,
        limits: Limits,
    ) -> Option<String> {
        let mut slots = 0;
        for &slot in inputs {
            if !self.granted.contains(&Some(slot)) {
                self.granted.rotate_right(1);
                self.granted[0] = Some(slot);
                slots += 1;
            }
        }
        let count = inputs.len() as u32;
        // Time past the limit means that the whole process was paused.
        self.time_debt = (self.time_debt + time.min(limits.time))
            .saturating_sub(limits.slot_time * slots + TIME_AN_INPUT * count);
        self.output_debt = (self.output_debt + output)
            .saturating_sub(OUTPUT_A_SLOT * u64::from(slots) + OUTPUT_AN_INPUT * u64::from(count));
        if self.time_debt > limits.time * MAX_DEBT_IN_TIME_LIMITS {
            return Some(format!("it keeps taking more than {:?} a slot", limits.slot_time));
        }
        (self.output_debt > MAX_OUTPUT_DEBT)
            .then(|| format!("it keeps giving more than {} MiB a slot", OUTPUT_A_SLOT / MIB))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The first of 1000 slots that is too much, with `workers` taking turns on as many slots.
    fn first_refused(workers: u64, transactions: u64, micros: u64, bytes: u64) -> Option<Slot> {
        let mut allowance = Allowance::default();
        let turns = (0..1000)
            .step_by(workers as usize)
            .flat_map(|first| (0..transactions).flat_map(move |_| first..first + workers));
        let time = Duration::from_micros(micros);
        turns
            .into_iter()
            .find(|&slot| allowance.spend(&[slot], time, bytes, Limits::default()).is_some())
    }

    #[test]
    fn the_share_of_a_slot_is_the_same_for_any_number_of_workers() {
        for workers in [1, 2, 8] {
            assert_eq!(first_refused(workers, 100, 1900, 0), None);
            assert_eq!(first_refused(workers, 1, 190_000, 30 * MIB), None);
            assert!(first_refused(workers, 500, 1900, 0).is_some_and(|slot| slot < 10));
            assert!(first_refused(workers, 500, 10, MIB).is_some_and(|slot| slot < 10));
        }
    }

    #[test]
    fn later_slots_pay_off_a_burst() {
        let (mut allowance, limits) = (Allowance::default(), Limits::default());
        for slot in 0..1000 {
            let time = if slot % 20 < 3 { Duration::from_mins(1) } else { Duration::ZERO };
            assert_eq!(allowance.spend(&[slot], time, 0, limits), None);
        }
    }
}
