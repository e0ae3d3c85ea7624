//! Figures, not checks. `tests/bench` runs them on a release build.

use std::{
    ffi::OsStr,
    fs,
    io::{BufRead, BufReader},
    path::Path,
    process::{Command, Stdio},
    slice, thread,
    time::{Duration, Instant},
};

use rustix::process::Signal;
use slotweir_fixtures::corpus;
use slotweir_provider::{read_blocks, renumber};
use slotweir_sinks::Latency;
use slotweir_support::unix_micros;
use tempfile::TempDir;

use crate::harness::*;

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
    let written: Latency =
        serde_json::from_value(rig.status()["sinks"][0]["latency"].take()).unwrap();
    daemon.kill().and_then(|()| daemon.wait()).unwrap();
    let percent_within = |seconds: f64| {
        let counts = written.buckets().filter(|(bound, _)| *bound <= seconds);
        100.0 * counts.map(|(_, count)| count).sum::<u64>() as f64 / written.batches() as f64
    };
    println!(
        "frame to written, by the daemon's clock: {:.1}% of batches within 100 µs, {:.1}% within 1 ms",
        percent_within(0.0001),
        percent_within(0.001)
    );
    let delays = &mut reader.join().unwrap()[2000..];
    let (median, p99) = (percentile(delays, 50), percentile(delays, 99));
    println!(
        "frame to stdout at {rate:.0} transactions a second: median {median} µs, p99 {p99} µs, of {}",
        delays.len()
    );
}

fn mainnet_blocks(folder: &Path) -> [Bank; 2] {
    ["332254855.json", "361774429.json"].map(|name| read_blocks(&folder.join(name)).remove(0))
}

/// A daemon with one worker, at the tip of a chain that has `more` of these blocks to come.
fn following(blocks: &[Bank], more: usize, source: Source) -> Rig {
    const BEFORE_THE_START: usize = 3;
    let mut banks = Vec::from_iter(blocks.iter().cycle().take(BEFORE_THE_START + more).cloned());
    renumber(&mut banks, blocks[0].slot);
    let mut rig = Rig::with(Provider::replay(banks, Options::default()), source);
    (rig.config["workers"], rig.config["source"][0]["stall_timeout"]) = (json!(1), json!("5m"));
    rig.spawn();
    rig
}

/// One block of the capture's mainnet DEX transactions.
fn mainnet_dex_block(capture: &Path, blocks: &Path) -> Bank {
    let capture = fs::read(capture).unwrap();
    let [mut block, other] = mainnet_blocks(blocks);
    block.entries.extend(other.entries);
    block.entries.retain(|entry| memchr::memmem::find(&capture, &entry.signature.0).is_some());
    block
}

/// With a backlog the daemon is the slower side. Without, it keeps waking for the provider's frames.
#[test]
#[ignore = "a benchmark"]
fn bench_daemon_throughput() {
    const SLOTS: usize = 900;
    let block =
        mainnet_dex_block(&need!(corpus("protobuf/dex-updates.bin")), &need!(corpus("blocks")));
    for has_backlog in [true, false] {
        let rig = following(slice::from_ref(&block), SLOTS, Source::Grpc);
        let before = cpu_seconds_at_tip(&rig);
        if has_backlog {
            rig.daemon().signal(Signal::STOP);
        }
        rig.provider.steps(SLOTS);
        rig.daemon().signal(Signal::CONT);
        let rate = (SLOTS * block.entries.len()) as f64 / (cpu_seconds_at_tip(&rig) - before);
        println!(
            "gRPC to file, {}: {rate:.0} mainnet DEX transactions a CPU-second, peak {} MB",
            if has_backlog { "from a backlog" } else { "as the provider sends" },
            rig.daemon().peak_memory() / 1_000_000
        );
    }
}

/// The provider filters for some sources, and the daemon for the others.
#[test]
#[ignore = "a benchmark"]
fn bench_each_source() {
    const SLOTS: usize = 100;
    let blocks = mainnet_blocks(&need!(corpus("blocks")));
    for source in Source::ALL {
        let rig = following(&blocks, SLOTS, source);
        let before = cpu_seconds_at_tip(&rig);
        for _ in 0..SLOTS {
            rig.provider.step();
            thread::sleep(Duration::from_millis(100));
        }
        let millis = (cpu_seconds_at_tip(&rig) - before) * 1000.0 / SLOTS as f64;
        let megabytes = rig.daemon().peak_memory() / 1_000_000;
        println!("{source:?} to file: {millis:.1} ms of CPU a mainnet block, peak {megabytes} MB");
    }
}

/// What the daemon has used, in user and system time, once its sink has the whole chain.
fn cpu_seconds_at_tip(rig: &Rig) -> f64 {
    let (tip, began) = (Some(rig.provider.tip(Level::Confirmed)), Instant::now());
    while rig.control(&["status"]).is_none()
        || rig.status()["sinks"][0]["acknowledged_slot"].as_u64() < tip
    {
        assert!(began.elapsed() < PATIENCE, "{}", rig.daemon().log());
        thread::sleep(Duration::from_millis(200));
    }
    let stat = fs::read_to_string(rig.daemon().proc_file("stat")).unwrap();
    let ticks = stat.split(' ').skip(13).take(2).map(|ticks| ticks.parse::<f64>().unwrap());
    ticks.sum::<f64>() / 100.0
}

/// The figures of `slotweir bench` for the capture.
fn timed(arguments: impl IntoIterator<Item = impl AsRef<OsStr>>, capture: &Path) -> Value {
    let mut command = slotweir();
    command.args(["bench", "--json", "--rounds", "501"]).args(arguments).arg(capture);
    serde_json::from_slice(&command.output().unwrap().stdout).unwrap()
}

#[test]
#[ignore = "a benchmark"]
fn bench_two_workers_against_one_in_memory() {
    let capture = need!(corpus("protobuf/dex-updates.bin"));
    let micros = |workers| timed(["--workers", workers], &capture)["total"].as_f64().unwrap();
    let mut ratios = Vec::from_iter((0..7).map(|_| (2000.0 * micros("1") / micros("2")) as u32));
    let ratio = f64::from(percentile(&mut ratios, 50)) / 1000.0;
    println!("two workers against one, from memory: {ratio:.2} times");
}

#[test]
#[ignore = "a benchmark"]
fn bench_two_workers_against_one_from_a_file() {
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
        let figures = timed(plugins, &capture);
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
