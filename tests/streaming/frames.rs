//! Frames that are broken, or past a limit.

use crate::harness::*;

/// Spoils the next frame with a swap, and gives its slot.
fn spoil(rig: &mut Rig, source: Source, damage: Damage) -> u64 {
    let spoiled = rig.provider.record().spoiled.len();
    rig.run_until("a frame to spoil", |rig| {
        rig.provider.record().spoiled.len() > spoiled || {
            rig.provider.damage_next(source.service(), damage);
            false
        }
    });
    rig.provider.record().spoiled[spoiled]
}

#[test]
fn a_bad_frame_is_named_and_its_slot_repaired() {
    each(Source::STREAMS, |source| {
        let mut rig = Rig::new(source);
        rig.config["source"][0]["max_frame"] = json!("1 MiB");
        rig.start();
        for damage in [
            Damage::Garbage,
            Damage::Truncated,
            Damage::Nested(100_000),
            Damage::Oversized(2 << 20),
        ] {
            let logged = rig.daemon().log().len();
            spoil(&mut rig, source, damage);
            rig.assert_all_arrives();
            rig.run_until(&format!("a word on {damage:?}"), |rig| {
                rig.daemon().log()[logged..].contains("WARN")
            });
            rig.go_live();
        }
        assert!(!rig.daemon().log().contains("panicked"));
    });
}

#[test]
fn a_bad_frame_that_nothing_can_replace_is_a_gap() {
    let damages = [Damage::Truncated, Damage::Nested(100_000), Damage::Oversized(2 << 20)];
    each(
        [Source::Blocks, Source::Grpc]
            .iter()
            .flat_map(|source| damages.map(|damage| (*source, damage))),
        |(source, damage)| {
            let mut rig = Rig::new(source);
            rig.config["source"][0]["max_frame"] = json!("1 MiB");
            rig.config["rpc"]["max_response"] = json!("1 MiB");
            rig.start();
            rig.provider.configure(|options| options.replay_slots = 0);
            rig.provider.fail_rpc(Some("getBlock"), RpcFault::Damaged(damage), 100_000);
            let slot = spoil(&mut rig, source, damage);
            rig.run_until("a gap", |rig| rig.file.open_gap_at(slot).is_some());
            assert!(!rig.file.slots.contains_key(&slot) && !rig.file.is_complete_through(slot));
            rig.provider.heal_rpc();
            rig.assert_all_arrives();
        },
    );
}

#[test]
fn by_default_a_frame_may_be_many_times_a_mainnet_block_but_not_fill_the_memory() {
    for source in [Source::Blocks, Source::Grpc] {
        let mut rig = Rig::new(source);
        rig.start();
        spoil(&mut rig, source, Damage::Oversized(257 << 20));
        rig.assert_all_arrives();
        assert!(rig.daemon().peak_memory() < 256 << 20);

        rig.go_live();
        let slot = spoil(&mut rig, source, Damage::Oversized(48 << 20));
        rig.assert_all_arrives();
        assert!(rig.file.rows_in(slot).iter().all(|row| row["origin"] == "live"));
    }
}
