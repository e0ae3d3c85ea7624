//! `tail` and `top` on a running daemon.

use std::{
    fs::{self, File},
    process::{Child, Command},
};

use rustix::process::{Pid, Signal, kill_process};
use slotweir_fixtures::program;

use crate::{harness::*, support::*};

const SOL: &str = "So11111111111111111111111111111111111111112";

struct Tail {
    child: Child,
    mirror: Mirror,
}

impl Tail {
    /// Returns once it has shown something. Its stderr is the rig's file `NAME.log`.
    fn start(rig: &mut Rig, name: &str, filter: &[&str]) -> Self {
        let (path, log) = (rig.path(name), rig.path(&format!("{name}.log")));
        let mut command = slotweir();
        command.arg("tail").args(filter).arg("--data-dir").arg(rig.path("data"));
        command.stdout(File::create(&path).unwrap()).stderr(File::create(log).unwrap());
        let mut tail = Self {
            child: command.spawn().unwrap(),
            mirror: Mirror::new(Tap::File { path, offset: 0 }),
        };
        rig.run_until("tail to show something", |_| !tail.events().is_empty());
        tail
    }

    fn events(&mut self) -> &[Event] {
        self.mirror.refresh();
        &self.mirror.events
    }

    fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }
}

impl Drop for Tail {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[test]
fn tail_shows_just_what_the_sink_got_and_its_filter_passes() {
    let mut rig = Rig::new(Source::Grpc);
    rig.start();
    let mut tail =
        Tail::start(&mut rig, "tail", &["--kind", "swap", "--protocol", "pumpfun", "--mint", SOL]);
    rig.provider.steps(30);
    rig.catch_up();
    let first = tail.events()[0].clone();
    let since = rig.file.events.iter().skip_while(|event| **event != first);
    let wanted = Vec::from_iter(
        since
            .filter(|event| {
                let has_sol = event["mint_in"] == SOL || event["mint_out"] == SOL;
                event["kind"] == "swap" && event["protocol"] == "pumpfun" && has_sol
            })
            .cloned(),
    );
    assert!(wanted.len() > 1);
    rig.wait_until("tail to catch up", |_| tail.events().len() >= wanted.len());
    assert_eq!(tail.events()[..wanted.len()], wanted);

    let pool =
        rig.file.rows().find(|row| row["protocol"] == "orca-whirlpool").unwrap()["pool"].clone();
    let mut tail = Tail::start(&mut rig, "pool", &["--pool", pool.as_str().unwrap()]);
    assert!(tail.events().iter().all(|event| event["pool"] == pool));
    let misspelt = ["tail", "--kind", "swop", "--protocol", "pumpfun,orca", "--data-dir"];
    let (succeeded, text) = finish(slotweir().args(misspelt).arg(rig.path("data")));
    assert!(!succeeded && text.contains("is not one of swap"), "{text}");
    assert!(text.contains("called \"orca\"") && !text.contains("pumpfun"), "{text}");
}

#[test]
fn a_frozen_viewer_holds_nothing_back_and_is_told_what_it_missed() {
    let mut rig = Rig::new(Source::Grpc);
    rig.start();
    let tail = Tail::start(&mut rig, "tail", &[]);
    tail.signal(Signal::STOP);
    // Events are kept for a viewer for five seconds.
    let uptime = |rig: &Rig| rig.status()["uptime_seconds"].as_u64().unwrap();
    let frozen_at = uptime(&rig);
    rig.run_until("the daemon to forget the viewer", |rig| uptime(rig) > frozen_at + 7);
    rig.assert_all_arrives();
    tail.signal(Signal::CONT);
    rig.run_until("tail to own up", |rig| {
        fs::read_to_string(rig.path("tail.log")).unwrap().contains("missed events from slot")
    });
}

#[test]
fn top_fits_80_by_24_names_the_trouble_and_quits() {
    let tmux = need!(program("tmux"));
    let mut rig = Rig::new(Source::Grpc);
    rig.start();
    let (socket, data_dir) = (rig.path("tmux"), rig.path("data"));
    let tmux = |arguments: &[&str]| {
        let mut command = Command::new(&tmux);
        command.args(["-u", "-f", "/dev/null", "-S"]).arg(&socket).args(arguments);
        command
    };
    let mut session = tmux(&["new-session", "-d", "-x", "80", "-y", "24"]);
    succeed(session.arg(slotweir().get_program()).args(["top", "--data-dir"]).arg(data_dir));
    let shows = |words: &[&str]| {
        let screen = succeed(&mut tmux(&["capture-pane", "-p"]));
        words.iter().all(|word| screen.contains(word))
    };
    rig.run_until("every part", |_| {
        shows(&["transactions", "█", "RECONNECTS", "BACKLOG", "UNDECODED", "pumpfun"])
    });
    rig.provider.refuse(Service::Grpc, true);
    rig.wait_until("the diagnosis", |_| shows(&["is not connected", "DOWN"]));
    rig.stop();
    rig.wait_until("the outage", |_| shows(&["The daemon does not answer"]));
    succeed(&mut tmux(&["send-keys", "q"]));
    rig.wait_until("top to end", |_| !finish(&mut tmux(&["has-session"])).0);
}
