//! One daemon, for a long time, under faults and reloads.
//!
//! `SLOTWEIR_SOAK_MINUTES` is its length, and `SLOTWEIR_BIN` the binary.

use std::{
    fs, thread,
    time::{Duration, Instant},
};

use bytesize::ByteSize;
use rustix::process::Signal;
use slotweir_fixtures::repository;

use crate::{
    harness::*,
    storm::{Fault, Storm},
    support::succeed,
};

const SOURCES: &[Source] = &[Source::Grpc, Source::Helius, Source::Polling];
const SLOT_TIME: Duration = Duration::from_millis(400);
const CALM: Duration = Duration::from_secs(15);
const RELOADED: &str = "pumpfun";
/// The allocator gives pages back in its own time.
const MEMORY_SLACK_PERCENT: u64 = 5;
const DESCRIPTOR_SLACK: u64 = 2;

struct Sample {
    resident: u64,
    descriptors: u64,
}

#[test]
#[ignore = "takes half an hour"]
fn soak() {
    let length = Duration::from_mins(setting("SLOTWEIR_SOAK_MINUTES").unwrap_or(30));
    let server = need!(NatsServer::start());
    let mut rig = Rig::new(SOURCES[0]);
    for source in &SOURCES[1..] {
        rig.add_source(source.on(&rig.provider));
    }
    rig.config["source"][2]["poll_interval"] = json!("200ms");
    let mut storm = Storm::new(rig, SOURCES, server, 1);
    for source in storm.rig.config["source"].as_array_mut().unwrap() {
        source["stall_timeout"] = json!("5s");
    }
    storm.rig.start();

    // A new process would hide a leak.
    let faults = Vec::from_iter(Fault::ALL.into_iter().filter(|fault| *fault != Fault::Kill));
    let (began, mut samples) = (Instant::now(), Vec::new());
    println!("{:>7} {:>10} {:>11}  after", "seconds", "resident", "descriptors");
    while began.elapsed() < length {
        let fault = storm.rage(&faults, Some(1))[0];
        let reload = reload(&storm.rig, samples.len());
        let pace = storm.rig.provider.pace(SLOT_TIME);
        thread::sleep(CALM);
        drop(pace);
        let daemon = storm.rig.daemon();
        let resident = daemon.memory("VmRSS");
        let descriptors = fs::read_dir(daemon.proc_file("fd")).unwrap().count() as u64;
        let (seconds, size) = (began.elapsed().as_secs(), ByteSize(resident).to_string());
        println!("{seconds:>7} {size:>10} {descriptors:>11}  {fault:?}, {reload}");
        samples.push(Sample { resident, descriptors });
    }

    // The first third is for caches and pools to fill.
    let third = samples.len() / 3;
    assert!(third > 0, "the soak is too short to compare its parts");
    let (early, late) = (&samples[third..2 * third], &samples[samples.len() - third..]);
    let [before, after] = [early, late].map(median_memory);
    // A repair leaves idle HTTP connections for a while, so only the floor shows a leak.
    let [held, holds] =
        [early, late].map(|part| part.iter().map(|sample| sample.descriptors).min().unwrap());
    println!(
        "{} faults and reloads; middle and last thirds: medians of {} and {}, floors of {held} and {holds} descriptors",
        samples.len(),
        ByteSize(before),
        ByteSize(after)
    );
    assert!(after <= before + before * MEMORY_SLACK_PERCENT / 100, "memory grew");
    assert!(holds <= held + DESCRIPTOR_SLACK, "descriptors grew");

    let banks = storm.rig.assert_all_arrives();
    storm.rig.assert_arrives_at(&mut storm.nats, &banks);
    println!("all {} blocks are right in both sinks", banks.len());
    storm.rig.stop();
}

/// Each way to change plugins in turn. None changes the events.
fn reload(rig: &Rig, round: usize) -> &'static str {
    let _pace = rig.provider.pace(SLOT_TIME);
    let component = repository().join(format!("plugins/dist/{RELOADED}.wasm"));
    let (name, arguments) = match round % 3 {
        0 => ("load", ["plugin", "load", component.to_str().unwrap()]),
        1 => ("rollback", ["plugin", "rollback", RELOADED]),
        _ => {
            rig.daemon().signal(Signal::HUP);
            return "SIGHUP";
        }
    };
    succeed(slotweir().args(arguments).arg("--data-dir").arg(rig.path("data")));
    name
}

fn median_memory(samples: &[Sample]) -> u64 {
    let mut values = Vec::from_iter(samples.iter().map(|sample| sample.resident));
    values.sort_unstable();
    values[values.len() / 2]
}
