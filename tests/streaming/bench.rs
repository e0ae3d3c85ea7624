//! Figures, not checks. `tests/bench` runs them on a release build.

use std::{
    fs,
    io::{BufRead, BufReader},
    process::{Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use slotweir_fixtures::corpus;
use slotweir_support::unix_micros;
use tempfile::TempDir;

use crate::harness::*;

fn dex_chain(transactions_per_block: usize) -> Provider {
    let settings = Settings {
        transactions_per_block,
        dex_percent: 100,
        failed_percent: 0,
        skipped_percent: 0,
        ..chain(1)
    };
    Provider::start(settings, Options { backlog: 1_000_000, ..Options::default() })
}

fn percentile<T: Ord + Copy>(values: &mut [T], percent: usize) -> T {
    values.sort_unstable();
    values[(values.len() - 1) * percent / 100]
}

/// Starts it, and gives the lines of its stdout.
fn lines_of(command: &mut Command) -> (std::process::Child, impl Iterator<Item = String> + use<>) {
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let lines = BufReader::new(child.stdout.take().unwrap()).lines().map_while(Result::ok);
    (child, lines)
}

/// It ends where a reader of stdout has the line, so it includes the sink's thread and a pipe.
#[test]
#[ignore = "a benchmark"]
fn bench_frame_to_sink_latency() {
    const TRANSACTIONS: u32 = 5;
    const SLOTS: u32 = 8000;
    let mut rig = Rig::with(dex_chain(TRANSACTIONS as usize), Source::Grpc).without_repair();
    (rig.config["commitment"], rig.config["sink"]) =
        (json!("processed"), json!([{"url": "stdout"}]));
    let (mut daemon, lines) = lines_of(&mut rig.run_command());
    let reader = thread::spawn(|| {
        let delay = |line: String| {
            unix_micros()
                - line[line.rfind(':').unwrap() + 1..line.len() - 1].parse::<u64>().unwrap()
        };
        lines.filter(|line| line.starts_with("{\"kind\":\"swap\"")).map(delay).collect::<Vec<_>>()
    });
    while rig.provider.subscriptions(Service::Grpc) == 0 {
        thread::sleep(Duration::from_millis(10));
    }
    let began = Instant::now();
    for made in 0..SLOTS {
        thread::sleep((Duration::from_millis(1) * made).saturating_sub(began.elapsed()));
        rig.provider.forget_before(rig.provider.step().slot.saturating_sub(200));
    }
    let rate = f64::from(SLOTS * TRANSACTIONS) / began.elapsed().as_secs_f64();
    daemon.kill().and_then(|()| daemon.wait()).unwrap();
    let delays = &mut reader.join().unwrap()[2000..];
    let (median, p99) = (percentile(delays, 50), percentile(delays, 99));
    println!(
        "frame to stdout at {rate:.0} transactions a second: median {median} µs, p99 {p99} µs, of {}",
        delays.len()
    );
}

#[test]
#[ignore = "a benchmark"]
fn bench_daemon_throughput() {
    const TRANSACTIONS: usize = 1250;
    const SLOTS: usize = 120;
    let mut rig = Rig::with(dex_chain(TRANSACTIONS), Source::Grpc);
    rig.config["workers"] = json!(1);
    let reach = |rig: &Rig, slot: u64| {
        while rig.control(&["status"]).is_none()
            || rig.status()["sinks"][0]["acknowledged_slot"].as_u64() < Some(slot)
        {
            thread::sleep(Duration::from_millis(200));
        }
        let stat = fs::read_to_string(rig.daemon().proc_file("stat")).unwrap();
        stat.split(' ')
            .skip(13)
            .take(2)
            .map(|ticks| ticks.parse::<f64>().unwrap() / 100.0)
            .sum::<f64>()
    };
    rig.spawn();
    let before = reach(&rig, rig.provider.tip(Level::Confirmed));
    rig.provider.steps(SLOTS);
    let seconds = reach(&rig, rig.provider.tip(Level::Confirmed)) - before;
    let (rate, megabytes) =
        ((SLOTS * TRANSACTIONS) as f64 / seconds, rig.daemon().peak_memory() / 1_000_000);
    println!(
        "gRPC to file: {rate:.0} simulated DEX transactions a CPU-second, peak {megabytes} MB"
    );
}

#[test]
#[ignore = "a benchmark"]
fn bench_two_workers_against_one() {
    let (folder, capture) =
        (TempDir::new().unwrap(), fs::read(need!(corpus("protobuf/dex-updates.bin"))).unwrap());
    let file = folder.path().join("long.bin");
    fs::write(&file, capture.repeat(600)).unwrap();
    let time = |workers| {
        let began = Instant::now();
        let status = slotweir()
            .args(["decode", "--workers", workers])
            .arg(&file)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .status();
        assert!(status.unwrap().success());
        began.elapsed()
    };
    let (mut one, mut two): (Vec<_>, Vec<_>) = (0..5).map(|_| (time("1"), time("2"))).unzip();
    let (one, two) = (percentile(&mut one, 50), percentile(&mut two, 50));
    println!(
        "decode with one worker {one:.2?}, with two {two:.2?}: {:.2} times",
        one.div_duration_f64(two)
    );
}

#[test]
#[ignore = "a benchmark"]
fn bench_a_hundred_plugins() {
    let (folder, capture, mut random) = (
        TempDir::new().unwrap(),
        need!(corpus("protobuf/dex-updates.bin")),
        fastrand::Rng::with_seed(1),
    );
    let mut more = Vec::new();
    for number in 0..85 {
        let (file, program) = (
            folder.path().join(format!("{number}.toml")),
            slotweir_simchain::Key::random(&mut random),
        );
        let swaps =
            r#"[{ instruction = "swap", pool = 0, trader = 1, vaults = [2, 3], users = [4, 5] }]"#;
        fs::write(&file, format!("name = 'v{number}'\n[[venue]]\nprotocol = 'v{number}'\nprogram = '{program}'\nswaps = {swaps}")).unwrap();
        more.extend(["--plugin".into(), file]);
    }
    for plugins in [&[][..], &more, &[], &more] {
        let output = slotweir()
            .args(["bench", "--json", "--rounds", "301"])
            .args(plugins)
            .arg(&capture)
            .output()
            .unwrap();
        let figures: Value = serde_json::from_slice(&output.stdout).unwrap();
        println!(
            "{} plugins, {} events: {:.2} µs a transaction",
            figures["plugins"],
            figures["events"],
            figures["total"].as_f64().unwrap()
        );
    }
}

#[test]
#[ignore = "a benchmark"]
fn bench_start_to_first_event() {
    let start = |_| {
        let mut rig = Rig::new(Source::Grpc);
        rig.config["sink"] = json!([{"url": "stdout"}]);
        let (mut command, began) = (rig.run_command(), Instant::now());
        let (mut daemon, mut lines) = lines_of(&mut command);
        let elapsed = lines.next().map(|_| began.elapsed()).unwrap();
        daemon.kill().and_then(|()| daemon.wait()).unwrap();
        elapsed
    };
    println!(
        "start to first event, new data dir: {:.0?}",
        percentile(&mut Vec::from_iter((0..9).map(start)), 50)
    );
}
