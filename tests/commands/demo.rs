use std::{
    collections::BTreeSet,
    fs,
    path::Path,
    process::{Child, Stdio},
    thread,
    time::{Duration, Instant},
};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::{NamedTempFile, TempDir};

use crate::{command, slotweir};

const FIRST_SLOT: u64 = 400_000_000;
const PATIENCE: Duration = Duration::from_secs(120);

/// At the chain's own pace. Killed when dropped.
struct Demo {
    child: Child,
    stdout: NamedTempFile,
}

impl Demo {
    fn start(folder: &Path, options: &[&str]) -> Self {
        let (mut command, stdout) = (command(folder), NamedTempFile::new().unwrap());
        command.arg("demo").args(options).stdout(stdout.reopen().unwrap()).stderr(Stdio::null());
        // Nothing listens there, and the demo must not mind.
        command.env("HTTP_PROXY", "http://127.0.0.1:1").env_remove("NO_PROXY");
        let demo = Self { child: command.env_remove("no_proxy").spawn().unwrap(), stdout };
        demo.wait_for(|events| events.iter().any(|event| event["slot"] == FIRST_SLOT + 5));
        demo
    }

    fn wait_for(&self, is_enough: impl Fn(&[Value]) -> bool) -> Vec<Value> {
        let began = Instant::now();
        loop {
            let text = fs::read_to_string(&self.stdout).unwrap();
            let events = text.lines().map_while(|line| serde_json::from_str(line).ok());
            let events = Vec::from_iter(events);
            if is_enough(&events) {
                return events;
            }
            assert!(began.elapsed() < PATIENCE, "{text}");
            thread::sleep(Duration::from_millis(50));
        }
    }

    fn end_by(mut self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
        assert!(self.child.wait().unwrap().success());
    }
}

impl Drop for Demo {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[test]
fn the_demo_is_labelled_seeded_and_complete() {
    let folder = TempDir::new().unwrap();
    let ids = |seed| {
        let run = slotweir(folder.path(), ["demo", "--slots", "30", "--seed", seed], &[]).ok();
        assert!(run.stderr.contains("simulated"));
        let events = run.events();
        let of = |kind: &'static str| events.iter().filter(move |event| event["kind"] == kind);
        assert_eq!((of("slot").count(), of("gap").count()), (30, 0));
        assert_eq!(
            of("slot").next_back().map(|last| &last["complete_through"]),
            events.last().map(|last| &last["slot"])
        );
        assert!(["swap", "route", "token_launched"].into_iter().all(|kind| of(kind).count() > 0));
        of("swap").map(|swap| swap["id"].clone()).collect::<Vec<Value>>()
    };
    assert_eq!(ids("1"), ids("1"));
    assert_ne!(ids("1"), ids("2"));
    assert_eq!(folder.path().read_dir().unwrap().count(), 0, "it must leave nothing behind");
}

#[test]
fn commands_find_the_demo_with_no_option_and_it_replays() {
    let folder = TempDir::new().unwrap();
    let demo = Demo::start(folder.path(), &[]);
    let run = |line: &str| slotweir(folder.path(), line.split(' '), &[]);
    assert!(run("plugin replay pumpfun").ok().stdout.contains("nothing to replay"));
    run("plugin unload ..").fails_saying(&["the daemon answers 4"]);
    run("plugin unload pumpfun").ok();
    let last = FIRST_SLOT + 4;
    run(&format!("plugin replay pumpfun --from-slot {FIRST_SLOT} --to-slot {last} --wait")).ok();

    let ids = |events: &[Value], origin: &str| {
        let rows = events.iter().filter(|event| event["origin"] == origin);
        let rows = rows.filter(|row| row["signature"].is_string());
        let rows = rows.filter(|row| row["slot"].as_u64() <= Some(last));
        BTreeSet::from_iter(rows.map(|row| row["id"].to_string()))
    };
    let events = demo.wait_for(|events| ids(events, "replay") == ids(events, "live"));
    let replayed = Vec::from_iter(events.iter().filter(|event| event["origin"] == "replay"));
    assert!(replayed.iter().any(|row| row["kind"] == "retract"));
    assert!(
        replayed.iter().all(|row| (row["kind"] == "retract") == (row["protocol"] == "pumpfun"))
    );

    run("plugin replay pumpfun --from-slot 399000000").ok();
    let began = Instant::now();
    while !run("status").ok().stdout.contains("no longer keeps that slot") {
        assert!(began.elapsed() < PATIENCE);
    }
    demo.end_by(Signal::HUP);
    assert_eq!(folder.path().read_dir().unwrap().count(), 0, "it must leave nothing behind");
}

#[test]
fn a_real_run_finds_nothing_of_the_demo_in_its_data_dir_and_two_demos_share_a_folder() {
    let folder = TempDir::new().unwrap();
    let data_dir = folder.path().join("slotweir-data");
    fs::create_dir(&data_dir).unwrap();
    let first = Demo::start(folder.path(), &["--data-dir", "slotweir-data"]);
    Demo::start(folder.path(), &[]).end_by(Signal::TERM);
    slotweir(folder.path(), ["status"], &[]).ok();
    slotweir(folder.path(), ["demo", "--data-dir", "slotweir-data"], &[])
        .fails_saying(&["another program is listening"]);
    first.end_by(Signal::INT);
    assert_eq!(data_dir.read_dir().unwrap().count(), 0);
}
