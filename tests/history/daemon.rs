//! The daemon's own use of the archive.

use crate::site::*;

fn rig_on(site: &Site, options: Options) -> Rig {
    let mut rig = Rig::from_slot(site.provider.peer(options), Source::Grpc, site.first());
    rig.config["archive"] = json!({"url": site.server.url()});
    rig
}

#[test]
fn from_slot_goes_from_the_archive_to_rpc_to_live() {
    for usage in ["auto", "always"] {
        let site = Site::new(30, Style::default());
        let later = site.provider.steps(15);
        let mut rig = rig_on(
            &site,
            Options { first_available: later[0].slot, replay_slots: 0, ..on_mainnet() },
        );
        rig.config["archive"]["use"] = json!(usage);
        rig.start();
        let mut banks = rig.catch_up();
        banks.retain(|bank| bank.slot >= site.first());
        rig.file.assert_holds(&banks);
        assert_eq!(rig.file.origins(&banks), ["live", "repair"]);
        assert_eq!(rig.file.open_gaps().count(), 0);
    }
}

#[test]
fn repair_uses_the_archive_only_for_what_rpc_has_lost() {
    let site = Site::new(3, Style::default());
    let mut rig = rig_on(&site, on_mainnet());
    rig.start();
    let missed = rig.miss_blocks(Source::Grpc, 5);
    rig.run_until("a repair", |rig| rig.file.is_complete_through(missed[4].slot));
    assert_eq!(site.server.take_downloads().len(), 0);

    rig.provider.configure(|options| options.replay_slots = 1);
    rig.provider.refuse(Service::Grpc, true);
    rig.provider.refuse(Service::Rpc, true);
    let lost = rig.provider.steps(10);
    write_epochs(&site.path("archive"), &rig.provider.banks(), Style::default());
    rig.provider.configure(|options| options.first_available = lost[9].slot);
    rig.provider.refuse(Service::Rpc, false);
    rig.provider.refuse(Service::Grpc, false);
    rig.run_until("a repair from the archive", |rig| rig.file.is_complete_through(lost[9].slot));
    rig.file.assert_holds(&lost);
    assert!(site.take_downloaded_bytes() > 0);
}

#[test]
fn another_cluster_never_gets_mainnets_blocks() {
    let site = Site::new(10, Style::default());
    let mut rig = rig_on(
        &site,
        Options { first_available: site.last(), replay_slots: 0, ..Options::default() },
    );
    rig.spawn();
    rig.run_until("a gap", |rig| rig.file.open_gap_at(site.first()).is_some());
    assert_says(&rig.daemon().log(), "the archive holds mainnet only");
    assert_eq!(site.server.take_downloads().len(), 0);
}
