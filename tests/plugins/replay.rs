//! Mending what a plugin missed or got wrong.

use std::{collections::BTreeMap, sync::Arc};

use slotweir_simchain::{Block, Chain};

use crate::{harness::*, operator::*};

const NEW_TAG: [u8; 8] = 0xfeed_0000_0000_0001_u64.to_be_bytes();
const NEW_SWAP: &str = r#"{ instruction = "0xfeed000000000001", pool = 3, trader = 2, vaults = [5, 7], users = [4, 6] }"#;

/// Orca renames its swap, moves every account and logs no event any more.
fn upgrade_orca(block: &mut Block) {
    for transaction in &mut block.transactions {
        let Some(orca) = transaction.keys().position(|key| key == ids::ORCA_WHIRLPOOL) else {
            continue;
        };
        let inner = transaction.meta.inner.iter_mut().flat_map(|(_, calls)| calls);
        for call in transaction.message.instructions.iter_mut().chain(inner) {
            if usize::from(call.program) == orca {
                call.data[..8].copy_from_slice(&NEW_TAG);
                call.accounts.rotate_right(1);
            }
        }
        transaction.meta.logs.retain(|line| !line.starts_with("Program data: "));
    }
}

#[test]
fn a_program_changes_its_layout_and_the_sink_ends_up_complete() {
    let mut blocks = Vec::from_iter(Chain::new(chain(5)).take(80));
    blocks[20..].iter_mut().for_each(upgrade_orca);
    let provider =
        Provider::replay(blocks.into_iter().map(Bank::from).collect(), Options::default());
    let mut rig = Rig::with(provider, Source::Grpc);
    rig.connect(Source::Grpc);
    let before = rig.deliver(17);
    rig.file.assert_holds(&before);
    assert_eq!(rig.report(ORCA)["undecoded_calls"], 0);

    let stale = rig.deliver(30);
    assert_says(&rig.file.faults(&stale).join("\n"), "missing");
    let status = rig.control(&["status"]).unwrap();
    assert_says(
        &status,
        &format!("undecoded: {ORCA} {} discriminator feed000000000001", ids::ORCA_WHIRLPOOL),
    );

    let mended = orca("2", &format!("{ORCA_SWAP}, {NEW_SWAP}"));
    let trial = &rig.load_venues(&mended, &["--dry-run"])["trial"];
    assert!(trial["added"].as_u64() > Some(10) && trial["undecoded"] == json!([]), "{trial}");
    rig.load_venues(&mended, &[]);
    let replay = rig.plugin(&["replay", ORCA]);
    assert!(replay["from_slot"].as_u64() >= Some(stale[0].slot), "{replay}");
    let meanwhile = rig.deliver(20);
    rig.finish_replays();

    rig.file.assert_holds(&rig.provider.banks());
    assert!(rig.file.origins(&stale).contains(&"replay"));
    assert_eq!(rig.file.origins(&meanwhile), ["live"]);
    assert!(!rig.control(&["status"]).unwrap().contains("undecoded:"));
    assert_says(&rig.try_plugin(&["replay", ORCA]).unwrap(), "nothing to replay");
    rig.file.assert_no_gap();
}

fn replay(rig: &mut Rig, name: &str, banks: &[Arc<Bank>]) {
    let [first, last] = [0, banks.len() - 1].map(|at| banks[at].slot.to_string());
    rig.plugin(&["replay", name, "--from-slot", &first, "--to-slot", &last, "--wait"]);
    rig.finish_replays();
}

#[test]
fn a_range_of_wrong_rows_is_sent_again_with_higher_revisions_even_after_a_restart() {
    let mut rig = Rig::new(Source::Blocks);
    rig.start();
    rig.load_venues(&wrong_orca("2"), &[]);
    let banks = rig.deliver(30);
    let revision = |row: &Event| (row["id"].to_string(), row["revision"].as_u64().unwrap());
    let sent = BTreeMap::from_iter(rig.file.rows().map(revision));
    rig.plugin(&["rollback", ORCA]);
    rig.stop();
    rig.start();

    replay(&mut rig, ORCA, &banks[10..20]);
    rig.file.assert_holds(&banks[10..20]);
    for (id, new) in rig.file.rows_across(&banks[10..20]).map(revision) {
        assert!(new > sent[&id]);
    }
    for outside in [&banks[..10], &banks[20..]] {
        assert_says(&rig.file.faults(outside).join("\n"), "unexpected");
        assert_eq!(rig.file.origins(outside), ["live"]);
    }
    assert_eq!(rig.file.of_kind("retract").len(), 0);
}

#[test]
fn rows_that_the_new_plugins_do_not_give_are_retracted_and_can_come_back() {
    let mut rig = Rig::new(Source::Blocks);
    rig.config["without"] = json!(["jupiter"]);
    rig.start();
    let banks = rig.deliver(15);
    let ids = |rig: &Rig, kind: &str| {
        let rows = rig.file.rows_across(&banks).filter(|row| row["protocol"] == ORCA);
        Vec::from_iter(rows.filter(|row| row["kind"] == kind).map(|row| row["id"].clone()))
    };
    let swaps = ids(&rig, "swap");
    assert!(swaps.len() > 10);
    rig.plugin(&["unload", ORCA]);
    rig.stop();
    rig.start();

    replay(&mut rig, ORCA, &banks);
    assert_eq!((ids(&rig, "retract"), ids(&rig, "swap")), (swaps.clone(), Vec::new()));
    assert_eq!(rig.file.of_kind("retract").len(), swaps.len());
    rig.plugin(&["rollback", ORCA]);
    replay(&mut rig, ORCA, &banks);
    rig.file.assert_holds(&banks);
}

#[test]
fn a_new_plugin_gets_its_history_from_before_the_daemon_started() {
    let provider = Provider::start(chain(2), Options::default());
    let history = provider.steps(20);
    let mut rig = Rig::with(provider, Source::Blocks);
    rig.config["without"] = json!([ORCA]);
    rig.start();
    let pace = rig.provider.pace(std::time::Duration::from_millis(20));
    let change =
        rig.load_venues(&orca("2", ORCA_SWAP), &["--from-slot", &history[5].slot.to_string()]);
    drop(pace);
    assert_eq!(
        change["replay"]["to_slot"].as_u64().map(|slot| slot + 1),
        change["first_slot"].as_u64()
    );
    rig.deliver(5);
    rig.finish_replays();
    let banks = &rig.provider.banks()[5..];
    let wanted = Vec::from_iter(banks.iter().flat_map(|bank| true_swaps(bank)));
    assert_eq!(differences(&rig.file.swaps(banks), &wanted), [""; 0]);
    assert_eq!(rig.file.rows_across(&history[..5]).count(), 0);
}

#[test]
fn a_replay_that_cannot_be_done_is_refused_or_can_be_cancelled() {
    let mut rig = Rig::new(Source::Blocks);
    rig.start();
    let first = rig.provider.banks()[0].slot;
    for (arguments, wanted) in [
        (&["replay", "nobody"][..], "no plugin called"),
        (&["replay", ORCA, "--from-slot", "999999999999"], "the range is empty"),
        (&["replay", ORCA, "--from-slot", "9", "--to-slot", "8"], "the range is empty"),
    ] {
        assert_says(&rig.try_plugin(arguments).unwrap_err(), wanted);
    }
    rig.provider.configure(|options| options.first_available = first);
    let [from, to] = [first - 100, first - 51].map(|slot| slot.to_string());
    rig.plugin(&["replay", ORCA, "--from-slot", &from, "--to-slot", &to]);
    rig.wait_until("the cause", |rig| rig.status()["last_error"].is_string());
    assert_eq!(rig.plugin(&["replay", "--cancel"])["slots"], 50);
    assert_eq!(rig.status()["slots_to_replay"], 0);
    rig.assert_all_arrives();

    let mut rig = Rig::new(Source::Blocks).without_repair();
    rig.start();
    assert_says(&rig.try_plugin(&["replay", ORCA]).unwrap_err(), "needs an RPC endpoint");
}
