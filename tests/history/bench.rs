//! `cargo test --release -p slotweir --test history bench -- --ignored --nocapture`

use std::{
    fs,
    process::Command,
    thread,
    time::{Duration, Instant},
};

use slotweir_fixtures::corpus;
use slotweir_provider::{read_blocks, renumber};

use crate::site::*;

/// Linux counts processor time in hundredths of a second.
const TICKS_A_SECOND: f64 = 100.0;

struct Usage {
    processor_seconds: f64,
    seconds: f64,
    peak_bytes: u64,
}

/// Of all threads, in the kernel too, so reading the file and starting up count.
fn measure(command: &mut Command) -> Usage {
    let children_ticks = || {
        let stat = fs::read_to_string("/proc/self/stat").unwrap();
        let fields = stat.rsplit_once(") ").unwrap().1.split(' ');
        fields.skip(13).take(2).map(|ticks| ticks.parse::<f64>().unwrap()).sum::<f64>()
    };
    let (ticks, started, mut peak_bytes) = (children_ticks(), Instant::now(), 0);
    let null = std::process::Stdio::null;
    let mut child = command.stdout(null()).stderr(null()).spawn().unwrap();
    while child.try_wait().unwrap().is_none() {
        let status = fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap_or_default();
        let peak = status.lines().find_map(|line| {
            line.strip_prefix("VmHWM:")?.trim_end_matches("kB").trim().parse().ok()
        });
        peak_bytes = peak.map_or(peak_bytes, |kilobytes: u64| kilobytes << 10);
        thread::sleep(Duration::from_millis(5));
    }
    assert!(child.wait().unwrap().success(), "{command:?} failed");
    Usage {
        processor_seconds: (children_ticks() - ticks) / TICKS_A_SECOND,
        seconds: started.elapsed().as_secs_f64(),
        peak_bytes,
    }
}

#[test]
#[ignore = "a benchmark"]
fn bench_backfill_and_extract_from_a_local_archive() {
    let saved = [need!(corpus("blocks/361774429.json")), need!(corpus("blocks/332254855.json"))];
    let real = Vec::from_iter(saved.iter().flat_map(|file| read_blocks(file)));
    let blocks = setting("SLOTWEIR_BENCH_BLOCKS").unwrap_or(400);
    let mut banks = Vec::from_iter(real.iter().cycle().take(blocks).cloned());
    renumber(&mut banks, 800 * EPOCH);
    let site = Site::new(2, Style::default());
    write_epochs(&site.path("archive"), &banks, Style::default());
    let run = |line: &str, blocks: usize| {
        let (first, last) = (banks[0].slot, banks[blocks - 1].slot);
        let mut command = site
            .command(&format!("{line} --from-slot {first} --to-slot {last} --archive-dir archive"));
        let _ = fs::remove_dir_all(site.path("out"));
        measure(&mut command)
    };
    // Fills the cache of compiled plugins.
    run("backfill", 1);
    for line in ["backfill", "extract --out out"] {
        for blocks in [blocks / 10, blocks] {
            let transactions: usize = banks[..blocks].iter().map(|bank| bank.entries.len()).sum();
            let Usage { processor_seconds, seconds, peak_bytes } = run(line, blocks);
            println!(
                "{line:<18}{blocks:>5} blocks {transactions:>8} transactions {:>8.0} a second a core {:>8.0} a second {:>5} MB at most",
                transactions as f64 / processor_seconds,
                transactions as f64 / seconds,
                peak_bytes / 1_000_000
            );
        }
    }
}
