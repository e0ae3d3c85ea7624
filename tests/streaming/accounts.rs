//! Account updates, which no RPC call can bring back.

use std::sync::Arc;

use slotweir_provider::Key;

use crate::harness::*;

fn assert_updates(rig: &Rig, banks: &[Arc<Bank>], is_wanted: impl Fn(Key, Key) -> bool) {
    let mut wanted = Vec::new();
    for bank in banks {
        let writes = bank.entries.iter().flat_map(|entry| entry.writes());
        wanted.extend(writes.filter(|write| is_wanted(write.address, write.owner)).map(|write| {
            let data = base64_simd::STANDARD.encode_to_string(&write.data);
            json!([bank.slot, write.address, write.owner, write.lamports.to_string(), data])
        }));
    }
    let updates = rig.file.rows_across(banks).filter(|row| row["kind"] == "account");
    let fields = |row: &Event| {
        json!(["slot", "account", "owner", "lamports", "account_data"].map(|name| &row[name]))
    };
    assert!(!wanted.is_empty());
    assert_eq!(differences(&Vec::from_iter(updates.map(fields)), &wanted), [""; 0]);
}

#[test]
fn updates_arrive_by_key_and_by_owner_and_survive_a_replay() {
    let mut rig = Rig::new(Source::Grpc);
    let swaps = rig
        .provider
        .steps(5)
        .into_iter()
        .flat_map(|bank| Vec::from_iter(bank.swaps().map(|(.., swap)| *swap)));
    let pool = swaps.into_iter().find(|swap| swap.protocol == "orca-whirlpool").unwrap().pool;
    rig.config["accounts"] = json!({"keys": [pool], "owners": [ids::PUMPFUN]});
    rig.start();
    rig.provider.step_halfway(Level::Confirmed);
    rig.provider.drop_connections(Service::Grpc);
    rig.provider.steps(20);
    let banks = rig.assert_all_arrives();
    assert_updates(&rig, &banks, |address, owner| address == pool || owner == ids::PUMPFUN);
    rig.file.assert_no_gap();
}

#[test]
fn updates_lost_beyond_the_replay_are_a_gap_that_stays_open() {
    let mut rig = Rig::new(Source::Grpc);
    rig.config["accounts"] = json!({"owners": [ids::PUMPFUN]});
    rig.start();
    let missed = rig.miss_blocks(Source::Grpc, 10);
    rig.run_until("the repair and its gap", |rig| {
        let is_reported =
            |slot| rig.file.open_gap_at(slot).is_some_and(|gap| gap["scope"] == "accounts");
        missed.iter().all(|bank| rig.file.slots.contains_key(&bank.slot) && is_reported(bank.slot))
    });
    rig.file.assert_holds(&missed);

    let later = rig.provider.steps(10);
    rig.wait_until("later slots", |rig| rig.file.slots.contains_key(&later[9].slot));
    assert_updates(&rig, &later, |_, owner| owner == ids::PUMPFUN);
    assert!(!rig.file.is_complete_through(missed[0].slot));
}
