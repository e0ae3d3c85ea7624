//! The tables: where their rows come from, and that each is there once.

use std::fs;

use arrow_array::{cast::AsArray, types::Int64Type};

use crate::site::*;

const OFF_BY_TWO_MINUTES: i64 = 120;

#[test]
fn the_archive_gives_the_rows_that_rpc_does_and_takes_its_times() {
    let style = Style {
        time_error: OFF_BY_TWO_MINUTES,
        frame_bytes: 90,
        checksum: Checksum::Crc,
        ..Style::default()
    };
    let site = Site::new(30, style);
    site.succeeds("extract $RANGE $RPC --out served --file-slots 8");
    assert!(site.take_downloaded_bytes() > 0);
    site.succeeds("extract $RANGE $RPC --out local --archive-dir archive");
    assert_eq!(site.take_downloaded_bytes(), 0);
    assert!(site.calls("getBlock") <= 4, "only links are asked of RPC");
    site.assert_tables("served");
    site.assert_tables("local");
}

#[test]
fn times_that_rpc_lacks_are_the_archives() {
    let site = Site::new(12, Style { time_error: OFF_BY_TWO_MINUTES, ..Style::default() });
    let kept_from = site.banks[6].slot;
    site.provider.configure(|options| options.first_available = kept_from);
    site.succeeds("extract $RANGE $RPC --out out");
    let times = site
        .rows("out", "block_headers")
        .into_iter()
        .map(|row| row[6].as_primitive::<Int64Type>().value(0));
    let error = |bank: &Bank| if bank.slot < kept_from { OFF_BY_TWO_MINUTES } else { 0 };
    let expected = site.wanted().iter().map(|bank| bank.time.unwrap() + error(bank));
    assert_eq!(Vec::from_iter(times), Vec::from_iter(expected));
    assert_eq!(site.calls("getBlockTime"), 6);
}

#[test]
fn rpc_takes_over_where_the_archive_ends() {
    let site = Site::new(20, Style::default());
    fs::remove_dir_all(site.path("archive/900")).unwrap();
    site.succeeds("extract $RANGE $RPC --out out");
    site.assert_tables("out");
}

#[test]
fn a_broken_chain_stops_it_with_both_hashes_named() {
    let made = Provider::start(chain(3), Options::default()).steps(10);
    let mut banks = Vec::from_iter(made.iter().map(|bank| Bank::clone(bank)));
    banks[6].parent_hash = ids::VOTE.to_string();
    let site = Site::on(Provider::replay(banks, on_mainnet()), 10, Style::default());
    let extract =
        |range: &str, out| format!("extract {range} $RPC --use-archive never --out {out}");
    let (before, after) = (made[6].slot - 1, made[6].slot);
    site.succeeds(&extract(&format!("--from-slot {after} --to-slot {}", site.last()), "later"));
    let errors = [
        site.fails(&extract("$RANGE", "out")),
        // The same, against the files that are there: before the break, and after it.
        site.fails(&extract("$RANGE", "out")),
        site.fails(&extract(&format!("--from-slot {} --to-slot {before}", site.first()), "later")),
    ];
    for error in errors {
        assert_says(&error, &made[5].hash);
        assert_says(&error, &ids::VOTE.to_string());
    }
    assert_eq!(
        site.slots_in("out", "block_headers"),
        Vec::from_iter(made[1..6].iter().map(|bank| bank.slot))
    );
}

#[test]
fn overlapping_runs_and_shards_write_each_row_once() {
    let site = Site::new(30, Style::default());
    let (middle, last) = (site.banks[10].slot, site.banks[14].slot);
    site.succeeds(&format!("extract --from-slot {middle} --to-slot {last} --out out"));
    each(1..=3, |shard| {
        site.succeeds(&format!("extract $RANGE --shard {shard}/3 --file-slots 4 --out out"))
    });
    site.assert_tables("out");
    site.server.take_downloads();
    site.succeeds("extract $RANGE --out out");
    assert_eq!(site.server.take_downloads().len(), 0);

    // As after a crash between two renames.
    fs::remove_file(&slotweir_fixtures::files(&site.path("out/block_headers"))[2]).unwrap();
    fs::write(site.path("out/notes.txt"), "the user's").unwrap();
    site.succeeds("extract $RANGE --file-slots 3 --out out");
    site.assert_tables("out");
    assert!(site.path("out/notes.txt").exists());
}

#[test]
fn a_range_that_ends_in_skipped_slots_is_proved_by_the_next_block() {
    let site = Site::new(30, Style::default());
    let after_skip = site.wanted().iter().rfind(|bank| bank.slot > bank.parent + 1).unwrap();
    let (first, last) = (after_skip.parent + 1, after_skip.slot - 1);
    for (out, sources) in
        [("a", ""), ("b", "--archive-dir archive"), ("c", "$RPC --use-archive never")]
    {
        site.succeeds(&format!(
            "extract --from-slot {first} --to-slot {last} --out {out} {sources}"
        ));
        assert!(site.path(&format!("{out}/messages/{first:012}-{last:012}.parquet")).exists());
        assert_eq!(site.slots_in(out, "block_headers"), [0; 0]);
    }
    let beyond = site.last() + 1;
    let error = site.fails(&format!("extract --from-slot {first} --to-slot {beyond} --out d"));
    assert_says(&error, &format!("cannot get slot {beyond}"));
}

#[test]
fn it_follows_the_tip_through_a_kill_and_a_stop() {
    let mut site = Site::new(4, Style::default());
    let follow = |site: &Site, start: &str| {
        Daemon::spawn(&mut site.command(&format!("extract {start} $RPC --file-slots 3 --out out")))
    };
    let pace = site.provider.pace(std::time::Duration::from_millis(60));
    let killed = follow(&site, &format!("--from-slot {}", site.first()));
    wait_for("files", || site.published("out") >= 3);
    let rival = format!("extract --from-slot {} $RPC --out out", site.first());
    assert_says(&site.fails(&rival), "another extraction");
    drop(killed);

    let (mut stopped, published) = (follow(&site, ""), site.published("out"));
    wait_for("more files", || site.published("out") >= published + 3);
    drop(pace);
    stopped.terminate();
    wait_for("the exit", || stopped.exit_status().is_some());
    assert!(stopped.exit_status().unwrap().success(), "{}", stopped.log());
    let last = *site.slots_in("out", "block_headers").last().unwrap();
    site.banks = site.provider.banks().into_iter().filter(|bank| bank.slot <= last).collect();
    site.assert_tables("out");
}

#[test]
fn a_dry_run_tells_the_bytes_and_calls_that_the_real_run_takes() {
    let site = Site::new(20, Style::default());
    let figure = |line: &str, name: &str| -> u64 {
        let report = site.succeeds(&format!("{line} --dry-run")).stdout;
        let value = report.lines().find_map(|line| line.strip_prefix(name)).unwrap();
        value.split_whitespace().next().unwrap().parse().unwrap()
    };
    let bytes = figure("extract $RANGE $RPC --out out", "download");
    assert_eq!(figure("backfill $RANGE --archive-dir archive", "read from disk"), bytes);
    assert_eq!(figure("backfill $RANGE $RPC", "getBlockTime calls"), 19);
    assert_eq!(figure("backfill $RANGE $RPC --use-archive never", "getBlock calls"), 19);
    assert_eq!((site.take_downloaded_bytes(), site.calls("getBlock")), (0, 0));
    assert!(!site.path("out").exists() && !site.path("slotweir-data").exists());

    site.succeeds("extract $RANGE $RPC --out out");
    assert_eq!((site.take_downloaded_bytes(), site.calls("getBlockTime")), (bytes, 19));
    assert_eq!(figure("extract $RANGE $RPC --out out", "download"), 0);
}

#[test]
fn dates_become_the_slots_of_their_blocks() {
    let site = Site::new(40, Style::default());
    let (since, until) = (site.banks[9].time.unwrap(), site.banks[33].time.unwrap());
    let date = |time| jiff::Timestamp::from_second(time).unwrap();
    let within = site.banks.iter().filter(|bank| (since..until).contains(&bank.time.unwrap()));
    let expected = Vec::from_iter(within.map(|bank| bank.slot));
    for (out, sources) in [("a", "$RPC"), ("b", "--archive-dir archive")] {
        site.succeeds(&format!(
            "extract --since {} --until {} --out {out} {sources}",
            date(since),
            date(until)
        ));
        assert_eq!(site.slots_in(out, "block_headers"), expected);
    }
    assert_says(&site.fails("extract --since 2020-01-01 $RPC --out c"), "lack the blocks before");
    assert_says(&site.fails("extract --since 2090-01-01 $RPC --out c"), "after the last block");
}
