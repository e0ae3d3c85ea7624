//! Each ailment gets its own sentence, and no other's.

use slotweir_chain::Commitment;
use slotweir_pipeline::{Cause, Sample, Status, diagnose};

use crate::harness::*;

const MIB: u64 = 1 << 20;

/// Ten seconds of a healthy daemon, which `ailment` changes at each second.
fn causes(real: &Value, ailment: impl Fn(&mut Status, u64)) -> Vec<Cause> {
    let at = |second| {
        let mut status: Status = serde_json::from_value(real.clone()).unwrap();
        (status.uptime_seconds, status.tip) = (second, Some(1000 + 2 * second));
        (status.block_age_seconds, status.intake_bytes) = (Some(1), 0);
        (status.sources[0].lag_slots, status.sinks[0].lag_slots) = (0, 1);
        status.gaps.clear();
        ailment(&mut status, second);
        status
    };
    let samples = Vec::from_iter((0..10).map(|second| Sample::of(&at(second))));
    let findings = diagnose(&at(9), &samples);
    assert!(findings.iter().all(|finding| !finding.sentence.contains(char::is_control)));
    findings.iter().map(|finding| finding.cause).collect()
}

fn fall_behind(status: &mut Status, second: u64) {
    status.sinks[0].lag_slots = 2 * second;
    status.sinks[0].status.spooled_bytes = second * MIB;
}

#[test]
fn a_slow_provider_our_own_backpressure_and_a_stale_decoder_are_told_apart() {
    let late = Settings { first_block_time: 1_600_000_000, ..chain(1) };
    let mut rig = Rig::with(Provider::start(late, Options::default()), Source::Grpc);
    rig.start();
    rig.run_until("the daemon's own diagnosis", |rig| {
        rig.control(&["status"]).unwrap().contains("The provider is slow: blocks arrive")
    });
    let real = rig.status();
    let check = |wanted: &[Cause], ailment: fn(&mut Status, u64)| {
        assert_eq!(causes(&real, ailment), wanted)
    };

    check(&[], |_, _| {});
    check(&[Cause::SlowProvider], |status, _| status.block_age_seconds = Some(15));
    check(&[], |status, _| {
        (status.block_age_seconds, status.commitment) = (Some(15), Commitment::Finalized)
    });
    check(&[Cause::SlowProvider], |status, _| status.tip = Some(1000));
    check(&[Cause::SlowProvider], |status, _| status.sources[0].lag_slots = 20);
    check(&[Cause::SourceDown], |status, _| {
        (status.tip, status.sources[0].status.connected) = (Some(1000), false);
        status.sources[0].status.last_error = Some("\x1b[2J".into());
    });

    check(&[Cause::DecodeBackpressure], |status, second| {
        (status.intake_bytes, status.block_age_seconds) = (4 * second * MIB, Some(20 + second));
    });
    check(&[], |status, second| status.intake_bytes = second % 2 * 20 * MIB);
    check(&[Cause::SinkBackpressure], fall_behind);
    check(&[], |status, second| {
        fall_behind(status, second);
        status.sinks[0].flush_millis = 60_000;
    });
    check(&[Cause::SinkBackpressure], |status, _| {
        (status.is_paused, status.intake_bytes, status.tip) = (true, 64 * MIB, Some(1000));
    });
    check(&[Cause::Drops], |status, second| status.sinks[0].shed.low = second);

    check(&[Cause::StaleDecoder], |status, second| status.plugins[0].undecoded_calls = second);
    check(&[], |status, _| status.plugins[0].undecoded_calls = 7);
    check(&[Cause::StalledReplay], |status, _| status.slots_to_replay = 40);
    check(&[], |status, second| status.slots_to_replay = 40 - second);
    check(&[Cause::FailingPlugin], |status, _| status.plugins[0].set_aside = Some("slow".into()));
}
