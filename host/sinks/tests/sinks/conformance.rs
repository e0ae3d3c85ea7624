//! What every sink must do. A new sink adds a [`Rig`] and a `conforms!` line.

use std::{fs, path::Path, time::Duration};

use slotweir_fixtures::files;
use slotweir_sinks::Full;

use crate::harness::*;

/// The far side of a sink.
pub trait Rig: Sized {
    fn start() -> Option<Self>;
    /// Where the test runs, for a sink that needs a process of its own.
    fn host(test: impl FnOnce()) {
        test();
    }
    fn open(&self, options: &str) -> Driver;
    /// Stops taking events, at once or when some buffer is full.
    fn stall(&mut self);
    fn resume(&mut self);
    /// All that has arrived, in order.
    fn received(&mut self) -> Vec<String>;
}

const BATCH: &[usize] = &[300; 20];

fn assert_all_arrives(rig: &mut impl Rig, driver: &Driver) {
    driver.wait_acknowledged();
    wait_until("all arrives", || without_repeats(rig.received()).len() >= driver.accepted.len());
    assert!(without_repeats(rig.received()) == driver.accepted, "other events, or another order");
    wait_until("the spool is empty", || files(driver.spool_root.path()).is_empty());
}

/// An outlet whose sink took some events, and then stalled with more waiting.
fn stalled(rig: &mut impl Rig, options: &str) -> Driver {
    let mut driver = rig.open(options);
    driver.send(1, BATCH);
    assert_all_arrives(rig, &driver);
    rig.stall();
    while driver.progress().acknowledged == driver.token {
        driver.send(1, BATCH);
        driver.wait_durable();
    }
    driver
}

pub fn delivers_in_order_and_once(mut rig: impl Rig) {
    let mut driver = rig.open("");
    for count in (0..200).map(|batch| batch % 7) {
        driver.send(1, &BATCH[..count]);
    }
    driver.send(2, &[]);
    driver.close(PATIENCE);
    let (progress, status) = (driver.progress(), driver.status());
    assert_eq!((progress.acknowledged, progress.durable), (202, 202));
    assert_eq!((status.events_delivered, status.acknowledged_slot), (594, Some(593)));
    assert_eq!((status.queued_bytes, status.spooled_bytes, driver.fill()), (0, 0, 0.0));
    assert_all_arrives(&mut rig, &driver);
    assert_eq!(rig.received().len(), 594);
}

pub fn takes_a_batch_larger_than_all_its_room(mut rig: impl Rig) {
    let mut driver = rig.open("queue = '1 KiB'\nspool = '4 KiB'");
    driver.send(1, &[20_000; 10]);
    assert_all_arrives(&mut rig, &driver);
}

pub fn spools_through_a_stall_in_bounded_memory(mut rig: impl Rig) {
    let mut driver = stalled(&mut rig, "queue = '64 KiB'");
    for _ in 0..100 {
        driver.send(1, BATCH);
        assert!(driver.status().queued_bytes <= 64 << 10);
    }
    driver.wait_durable();
    assert!(driver.status().spooled_bytes > 1_000_000);
    rig.resume();
    driver.send(20, BATCH);
    assert_all_arrives(&mut rig, &driver);
}

pub fn refuses_when_full_and_recovers(mut rig: impl Rig) {
    let mut driver = stalled(&mut rig, "queue = '64 KiB'\nspool = '256 KiB'");
    wait_until("it is full", || driver.try_send(BATCH) == Err(Full));
    assert_eq!(driver.fill(), 1.0);
    assert!((200 << 10..=256 << 10).contains(&driver.status().spooled_bytes));
    driver.send(1, &[]);
    rig.resume();
    wait_until("there is room", || driver.fill() < 0.5);
    driver.send(1, BATCH);
    assert_all_arrives(&mut rig, &driver);
}

pub fn outlasts_a_spool_that_cannot_be_written(mut rig: impl Rig) {
    let mut driver = rig.open("queue = '64 KiB'");
    driver.send(1, BATCH);
    assert_all_arrives(&mut rig, &driver);
    let obstacle: &Path = &driver.spool_root.path().join(driver.name());
    let _ = fs::remove_dir(obstacle);
    fs::write(obstacle, "").unwrap();
    rig.stall();
    wait_until("memory is full, and the status says why", || {
        let error = driver.status().spool_error.unwrap_or_default();
        driver.try_send(BATCH) == Err(Full) && error.contains(obstacle.to_str().unwrap())
    });
    assert_eq!(driver.status().spooled_bytes, 0);
    fs::remove_file(obstacle).unwrap();
    driver.wait_durable();
    rig.resume();
    assert_all_arrives(&mut rig, &driver);
}

pub fn delivers_first_what_the_last_run_left(mut rig: impl Rig) {
    let mut driver = stalled(&mut rig, "");
    driver.send(10, BATCH);
    driver.close(Duration::from_millis(50));
    assert_eq!(driver.progress().durable, driver.token);
    assert_eq!(driver.try_send(BATCH), Err(Full));
    rig.resume();
    let mut driver = driver.reopen();
    driver.send(3, BATCH);
    assert_all_arrives(&mut rig, &driver);
}

macro_rules! conforms {
    ($sink:ident, $rig:ty) => {
        conforms!($sink, $rig: delivers_in_order_and_once takes_a_batch_larger_than_all_its_room
            spools_through_a_stall_in_bounded_memory refuses_when_full_and_recovers
            outlasts_a_spool_that_cannot_be_written delivers_first_what_the_last_run_left);
    };
    ($sink:ident, $rig:ty: $($test:ident)*) => {
        mod $sink {
            use $crate::conformance::{self, Rig as _};
            $(#[test]
            fn $test() {
                <$rig>::host(|| conformance::$test(slotweir_fixtures::need!(<$rig>::start())));
            })*
        }
    };
}
