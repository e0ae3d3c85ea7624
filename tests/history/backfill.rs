//! History through the plugins and sinks.

use std::{collections::BTreeSet, fs};

use crate::site::*;

fn contents(events: &Mirror) -> Vec<Value> {
    events.events.iter().map(content).collect()
}

#[test]
fn the_archive_and_rpc_give_the_same_events_in_chain_order() {
    let site = Site::new(40, Style { time_error: 120, ..Style::default() });
    site.succeeds("backfill $RANGE $RPC --sink file:archived --workers 3");
    assert!(site.calls("getBlock") <= 1);
    site.succeeds("backfill $RANGE $RPC --sink file:fetched --use-archive never");
    let (archived, fetched) = (site.events("archived"), site.events("fetched"));
    archived.assert_holds(site.wanted());
    assert_eq!(contents(&archived), contents(&fetched));
    assert!(
        archived.gaps.is_empty()
            && archived.events.is_sorted_by_key(|event| event["slot"].as_u64())
    );
    for event in &archived.events {
        assert_eq!(
            (&event["origin"], &event["commitment"]),
            (&json!("backfill"), &json!("finalized"))
        );
    }
}

#[test]
fn the_parquet_sink_has_every_swap_and_slot_when_it_exits() {
    let site = Site::new(20, Style::default());
    site.succeeds("backfill $RANGE --sink parquet:events");
    let swaps = site.wanted().iter().flat_map(|bank| bank.swaps().map(|_| bank.slot));
    assert_eq!(site.slots_in("events", "swaps"), Vec::from_iter(swaps));
    assert_eq!(site.slots_in("events", "slots"), Vec::from_iter(site.first()..=site.last()));
}

#[test]
fn blocks_without_metadata_are_counted_and_give_no_rows() {
    let site = Site::new(6, Style { metadata: Metadata::Empty, ..Style::default() });
    let transactions: usize = site.wanted().iter().map(|bank| bank.entries.len()).sum();
    let ran = site.succeeds("backfill $RANGE --sink file:events");
    assert_says(&ran.log, &format!("{transactions} transactions have no metadata"));
    let events = site.events("events");
    assert!(events.is_complete_through(site.last()) && events.rows().count() == 0);
    site.succeeds("extract $RANGE --out out");
    assert_eq!(site.rows("out", "transactions").len(), transactions);
}

#[test]
fn it_resumes_after_a_kill_and_after_a_stop() {
    let site = Site::new(90, Style::default());
    let config = fs::read_to_string(site.path("config.toml")).unwrap();
    let slow = format!(
        "{config}\n[rpc]\nurl = \"{}\"\nmax_calls_per_second = 10\n",
        site.provider.rpc_url()
    );
    fs::write(site.path("config.toml"), slow).unwrap();
    let line = "backfill $RANGE --sink file:events";
    let killed = Daemon::spawn(&mut site.command(line));
    wait_for("some slots", || site.events("events").is_complete_through(site.banks[12].slot));
    drop(killed);
    let mut stopped = Daemon::spawn(&mut site.command(line));
    wait_for("more slots", || site.events("events").is_complete_through(site.banks[20].slot));
    stopped.terminate();
    wait_for("the exit", || stopped.exit_status().is_some());
    assert!(!stopped.exit_status().unwrap().success());
    assert_says(&stopped.log(), "stopped early");

    fs::write(site.path("config.toml"), config).unwrap();
    let sent = site.events("events").events.len();
    site.succeeds(line);
    let events = site.events("events");
    events.assert_holds(site.wanted());
    assert!(
        events.gaps.is_empty() && events.events[sent]["slot"].as_u64() > Some(site.banks[20].slot)
    );
}

#[test]
fn a_checkpoint_belongs_to_one_range_and_its_sinks() {
    let site = Site::new(20, Style::default());
    each(1..=2, |shard| {
        site.succeeds(&format!("backfill $RANGE --shard {shard}/2 --sink file:shard-{shard}"))
    });
    let ids =
        |file| Vec::from_iter(site.events(file).events.iter().map(|event| event["id"].to_string()));
    site.succeeds("backfill $RANGE --sink file:whole");
    assert_eq!([ids("shard-1"), ids("shard-2")].concat(), ids("whole"));

    let once = ids("whole");
    assert_says(&site.succeeds("backfill $RANGE --sink file:whole").log, "--again");
    assert_eq!(ids("whole"), once);
    site.succeeds("backfill $RANGE --sink file:whole --again");
    let events = site.events("whole").events;
    assert_eq!(events.len(), 2 * once.len());
    assert!(events[once.len()]["revision"].as_u64() > events[0]["revision"].as_u64());
    for _ in 0..2 {
        assert_eq!(site.succeeds("backfill $RANGE").stdout.lines().count(), once.len());
    }
}

#[test]
fn it_waits_for_a_slow_sink_and_leaves_the_disk_alone() {
    let site = Site::new(30, Style::default());
    let sinks = "\n[[sink]]\nurl = \"stdout\"\nqueue = \"4KB\"\nshed = true\n[[sink]]\nurl = \"file:events\"\n";
    rewrite(&site.path("config.toml"), |config| config.extend(sinks.bytes()));
    let mut command = site.command("backfill $RANGE");
    let child = command
        .stdout(std::process::Stdio::piped())
        .stderr(std::process::Stdio::null())
        .spawn()
        .unwrap();
    let mut seen = (0, std::time::Instant::now());
    wait_for("the unread pipe to hold it up", || {
        let count = site.events("events").events.len();
        seen = if count == seen.0 { seen } else { (count, std::time::Instant::now()) };
        count > 0 && seen.1.elapsed().as_millis() > 500
    });
    assert!(!site.events("events").is_complete_through(site.last()));
    let spooled = slotweir_fixtures::files(&site.path("slotweir-data"));
    assert!(!spooled.iter().any(|file| file.iter().any(|part| part == "spool")), "{spooled:?}");
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success());
    assert_eq!(output.stdout, fs::read(site.path("events")).unwrap());
    assert!(site.events("events").gaps.is_empty());
}

#[test]
fn it_runs_beside_a_daemon_with_that_daemons_plugins() {
    let site = Site::new(20, Style::default());
    let mut rig = Rig::from_slot(site.provider.peer(Options::default()), Source::Grpc, site.last());
    rig.start();
    rig.control(&["plugin", "unload", "pumpfun"]).expect("an unload");
    site.succeeds(&format!(
        "backfill $RANGE --sink file:events --data-dir {}",
        rig.path("data").display()
    ));
    let events = site.events("events");
    let found = BTreeSet::from_iter(events.rows().map(|row| row["protocol"].as_str().unwrap()));
    assert!(
        site.wanted()
            .iter()
            .flat_map(|bank| bank.swaps())
            .any(|(.., swap)| swap.protocol == "pumpfun")
    );
    assert!(found.len() > 1 && !found.contains("pumpfun"), "{found:?}");
    rig.catch_up();
    assert!(rig.file.events.iter().all(|event| event["origin"] != "backfill"));
}

#[test]
fn a_last_slot_past_the_tip_is_awaited_only_while_the_chain_moves() {
    let site = Site::new(3, Style::default());
    let range = format!("--from-slot {} --to-slot {} $RPC", site.first(), site.last() + 500);
    for command in ["backfill", "extract --out out"] {
        assert_says(&site.fails(&format!("{command} {range}")), "stands still");
    }
    assert_eq!(site.slots_in("out", "block_headers")[0], site.first());

    let last = site.provider.banks().last().unwrap().slot + 3;
    let line =
        format!("backfill --from-slot {} --to-slot {last} $RPC --sink file:events", site.first());
    let mut waiting = Daemon::spawn(&mut site.command(&line));
    wait_for("it to say so", || waiting.log().contains("waiting for slot"));
    site.provider.steps(5);
    site.provider.settle();
    wait_for("the exit", || waiting.exit_status().is_some());
    assert!(site.events("events").is_complete_through(last), "{}", waiting.log());
}

#[test]
fn a_range_that_cannot_be_meant_is_refused_at_once() {
    let site = Site::new(3, Style::default());
    for (options, cause) in [
        ("--from-slot 5", "--to-slot or --until"),
        ("--from-slot 5 --to-slot 4", "the range is empty"),
        ("--from-slot 5 --to-slot 999999999 $RPC", "not history yet"),
        ("--from-slot 5 --to-slot 99999999999999", "neither has slot 99999999999999"),
        ("$RANGE --shard 0/4", "from 1 to N"),
        ("$RANGE --use-archive never", "an RPC endpoint is needed"),
        ("$RANGE --commitment processed", "getBlock does not serve `processed`"),
    ] {
        assert_says(&site.fails(&format!("backfill {options}")), cause);
    }
}
