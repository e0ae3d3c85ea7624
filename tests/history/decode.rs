//! `decode` on `.car` files.

use std::fs::{self, File};

use slotweir_fixtures::corpus;

use crate::site::*;

#[test]
fn an_archive_gives_its_swaps_and_a_damaged_slot_costs_only_itself() {
    let site = Site::on(Provider::start(chain(2), Options::default()), 8, Style::default());
    let file = site.archive_file(site.first(), ".car");
    let swap_slots = |ran: &Ran| {
        let events = ran.stdout.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        Vec::from_iter(
            events
                .filter(|event| event["kind"] == "swap")
                .map(|event| event["slot"].as_u64().unwrap()),
        )
    };
    let mut expected =
        Vec::from_iter(site.banks.iter().flat_map(|bank| bank.swaps().map(|_| bank.slot)));
    let by_folder = run(slotweir().arg("decode").arg(site.path("archive")));
    assert!(by_folder.has_succeeded, "{}", by_folder.log);
    assert_eq!(swap_slots(&by_folder), expected);
    let failed =
        site.banks.iter().flat_map(|bank| &bank.entries).filter(|entry| entry.has_failed).count();
    assert_says(&by_folder.log, &format!("({failed} failed"));
    let by_pipe = run(slotweir().args(["decode", "-"]).stdin(File::open(&file).unwrap()));
    assert_eq!(by_pipe.stdout, by_folder.stdout);

    let (flipped, cut) = (site.banks[2].slot, site.last());
    rewrite(&file, |bytes| {
        bytes[site.extent(flipped).start + 200] ^= 1;
        bytes.truncate(site.extent(cut).end - 50);
    });
    let damaged = run(slotweir().arg("decode").arg(&file));
    expected.retain(|slot| ![flipped, cut].contains(slot));
    assert_eq!(swap_slots(&damaged), expected);
    let errors = damaged.error();
    assert_says(&errors, "the data is damaged");
    assert_says(&errors, "the data ends too early");

    fs::write(&file, "<html>Not found</html>").unwrap();
    assert_says(
        &run(slotweir().arg("decode").arg(&file)).error(),
        "the header of a version 1 CAR file",
    );
}

#[test]
fn the_real_files_are_read() {
    let folder = need!(corpus("car"));
    let whole = ["epoch-0-1.car", "epoch-0-2.car", "epoch-0-3.car", "epoch-157-biggest.car"];
    let ran = run(slotweir().current_dir(&folder).arg("decode").args(whole));
    assert!(ran.has_succeeded, "{}", ran.log);
    assert_says(&ran.log, "4323 transactions");
    assert_says(&ran.log, "115 without a status");
    let lone_block = run(slotweir().current_dir(&folder).args(["decode", "epoch-800-biggest.car"]));
    assert_says(&lone_block.error(), "the data is incomplete");
}
