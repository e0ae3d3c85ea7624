//! `cargo test` runs these natively, on events written by hand.

use slotweir_sdk::{
    Filter, Judgement, SOL,
    testing::{address, row, swap},
};

use crate::{ONE_SOL, Plugin};

#[test]
fn less_than_one_sol_is_dropped() {
    let judge = |lamports| Plugin.judge(row(&swap((SOL, lamports), (address(1), 5)).into()));
    assert_eq!(judge(ONE_SOL - 1), Judgement::Drop);
    assert_eq!(judge(ONE_SOL), Judgement::Keep);
}
