//! Each fault ends in a correct resume or a clear failure, never in a false success.

use std::{fs, process::Command};

use slotweir_fixtures::servers::free_port;

use crate::site::*;

const EXTRACT: &str = "extract $RANGE --file-slots 4 --out out";
const BACKFILL: &str = "backfill $RANGE --sink file:events";

/// Both commands fail with `cause`. Once it is mended, both go on to the right result.
#[track_caller]
fn assert_fails_then_resumes(site: &Site, options: &str, cause: &str, mend: impl FnOnce()) {
    for command in [EXTRACT, BACKFILL] {
        assert_says(&site.fails(&format!("{command} {options}")), cause);
    }
    let events = site.events("events");
    assert!(!events.is_complete_through(site.last()) && events.open_gaps().count() > 0);
    mend();
    assert_both_succeed(site, options);
}

#[track_caller]
fn assert_both_succeed(site: &Site, options: &str) {
    site.succeeds(&format!("{EXTRACT} {options}"));
    site.assert_tables("out");
    site.succeeds(&format!("{BACKFILL} {options}"));
    let events = site.events("events");
    events.assert_holds(site.wanted());
    assert_eq!(events.open_gaps().count(), 0);
}

#[test]
fn a_cut_download_goes_on_from_where_it_stopped() {
    let site = Site::new(12, Style::default());
    site.server.fail(ArchiveFault::CutAfterNodes(5), 3);
    site.server.fail(ArchiveFault::CutAfterBytes(1000), 1);
    site.server.fail(ArchiveFault::Status(503), 1);
    site.server.fail(ArchiveFault::Status(429), 1);
    let ran = site.succeeds("extract $RANGE $RPC --out out");
    assert!(!ran.log.contains("WARN"), "{}", ran.log);
    let downloads = site.server.take_downloads();
    let starts = Vec::from_iter(
        downloads.iter().filter(|one| one.path.ends_with("899.car")).map(|one| one.range.start),
    );
    assert!(starts[..5].is_sorted_by(|a, b| a < b) && starts[4] == starts[3] + 1000, "{starts:?}");
    assert_eq!((site.server.heal(), site.calls("getBlock") <= 2), (0, true));
    site.assert_tables("out");
}

#[test]
fn a_file_that_ends_at_a_node_or_a_slot_is_not_the_end_of_the_epoch() {
    each(
        [("", "cut short"), ("--archive-dir archive", "it ends after slot")],
        |(options, cause)| {
            let site = Site::new(16, Style::default());
            let (slot, file) = (site.banks[4].slot, site.archive_file(site.first(), ".car"));
            let whole = fs::read(&file).unwrap();
            fs::write(&file, &whole[..site.extent(slot).start]).unwrap();
            assert_fails_then_resumes(&site, options, cause, || fs::write(&file, whole).unwrap());
        },
    );
}

#[test]
fn a_block_that_the_index_leaves_out_is_not_skipped() {
    let site = Site::new(12, Style::default());
    let slot = site.banks[3].slot;
    rewrite(&site.archive_file(slot, "-slot-ranges.raw"), |index| {
        index[(slot % EPOCH) as usize * 12..][..12].fill(0)
    });
    assert_fails_then_resumes(&site, "", &slot.to_string(), || {
        write_epochs(&site.path("archive"), &site.banks, Style::default());
    });
}

#[test]
fn a_frame_with_a_wrong_checksum_is_refused() {
    let site =
        Site::new(6, Style { checksum: Checksum::Wrong, frame_bytes: 100, ..Style::default() });
    assert_fails_then_resumes(&site, "", "a data frame does not match its checksum", || {
        write_epochs(&site.path("archive"), &site.banks, Style::default());
    });
}

#[test]
fn a_flipped_bit_on_disk_fails_unless_rpc_has_the_block() {
    let site = Site::new(12, Style::default());
    let slot = site.banks[3].slot;
    rewrite(&site.archive_file(slot, ".car"), |bytes| bytes[site.extent(slot).start + 100] ^= 1);
    assert_says(&site.fails(&format!("{EXTRACT} --archive-dir archive")), "the data is damaged");
    assert_both_succeed(&site, "--archive-dir archive $RPC");
}

#[test]
fn a_bit_that_flips_in_transit_is_fetched_again_and_not_kept() {
    let site = Site::new(12, Style::default());
    site.server.fail(ArchiveFault::FlippedBit, 2);
    assert_both_succeed(&site, "--archive-dir kept --keep-downloads");
    assert_eq!(site.server.heal(), 0);
}

#[test]
fn a_server_that_ignores_ranges_is_named() {
    let site = Site::new(6, Style::default());
    site.server.fail(ArchiveFault::IgnoredRange, 1000);
    assert_fails_then_resumes(&site, "", "ignores byte ranges", || {
        assert!(site.server.heal() < 1000)
    });
}

#[test]
fn an_archive_that_cannot_be_reached_is_named_once_and_rpc_stands_in() {
    let site = Site::new(6, Style::default());
    let url = format!("http://127.0.0.1:{}", free_port());
    let warning = format!("the archive at {url} cannot be reached");
    for command in [EXTRACT, BACKFILL] {
        let log = site.succeeds(&format!("{command} $RPC --archive-url {url}/hush-hush")).log;
        assert!(log.matches(&warning).count() == 1 && !log.contains("hush"), "{log}");
    }
    site.assert_tables("out");
    site.events("events").assert_holds(site.wanted());
}

#[test]
fn a_full_disk_fails_and_leaves_no_half_file() {
    let site = Site::new(12, Style::default());
    let with_small_files = |line: &str| {
        let inner = site.command(&format!("{line} --give-up-after 0s"));
        let mut command = Command::new("sh");
        command
            .args(["-c", "ulimit -f 4 && exec \"$@\"", "sh"])
            .arg(inner.get_program())
            .args(inner.get_args());
        command.envs(inner.get_envs().filter_map(|(name, value)| Some((name, value?))));
        run(command.current_dir(site.path(""))).error()
    };
    assert_says(&with_small_files(EXTRACT), "cannot write to out");
    assert_says(
        &with_small_files(&format!("{EXTRACT} --archive-dir kept --keep-downloads")),
        "cannot keep",
    );
    assert_says(&with_small_files(BACKFILL), "too large");
    assert_says(&site.fails("backfill $RANGE --sink file:/dev/full"), "No space left");
    assert_eq!(site.published("out"), 0);
    assert_both_succeed(&site, "--archive-dir kept --keep-downloads");
}

#[test]
fn kills_at_any_moment_neither_repeat_nor_drop_a_row() {
    let site = Site::new(60, Style::default());
    // The calls for block times set the pace, so that each kill falls within a run.
    let slow =
        format!("\n[rpc]\nurl = \"{}\"\nmax_calls_per_second = 30\n", site.provider.rpc_url());
    let config = fs::read_to_string(site.path("config.toml")).unwrap();
    fs::write(site.path("config.toml"), config.clone() + &slow).unwrap();
    for _ in 0..3 {
        let (_extract, published) =
            (Daemon::spawn(&mut site.command(EXTRACT)), site.published("out"));
        wait_for("another file", || site.published("out") > published);
    }
    fs::write(site.path("config.toml"), config).unwrap();
    site.succeeds(EXTRACT);
    site.assert_tables("out");
}
