//! `processed`: rows at once, and rollbacks.

use crate::harness::*;

const FORKS: [Fork; 5] =
    [Fork::Abandoned, Fork::Detour, Fork::Dead, Fork::ClearedBank, Fork::DuplicateBank];

fn processed(source: Source) -> Rig {
    let mut rig = Rig::new(source);
    rig.config["commitment"] = json!("processed");
    rig.provider.set_lags(2, 6);
    rig
}

fn run_fork(rig: &mut Rig, fork: Fork) -> std::sync::Arc<Bank> {
    let before = rig.provider.abandoned().len();
    rig.provider.fork(fork);
    rig.run_until("the fork", |rig| rig.provider.abandoned().len() > before);
    rig.provider.abandoned().remove(before)
}

#[test]
fn rows_leave_before_their_slot_ends() {
    each([Source::Grpc, Source::Helius], |source| {
        let mut rig = Rig::with(Provider::start(only_swaps(), Options::default()), source);
        rig.config["commitment"] = json!("processed");
        rig.start();
        let slot = rig.provider.step_halfway(Level::Processed).slot;
        rig.wait_until("rows of an unfinished slot", |rig| !rig.file.rows_in(slot).is_empty());
        assert!(rig.file.rows_in(slot).iter().all(|row| row["commitment"] == "processed"));
        assert!(!rig.file.slots.contains_key(&slot));
    });
}

#[test]
fn each_fork_is_rolled_back_and_what_lands_again_gets_through_nats() {
    each(
        [(Source::Grpc, true), (Source::Grpc, false), (Source::Helius, false)],
        |(source, bank_ids)| {
            let server = need!(NatsServer::start());
            let mut rig = processed(source);
            rig.provider.configure(|options| options.bank_ids = bank_ids);
            let mut nats = rig.add_nats(&server, json!({}));
            rig.start();
            for fork in FORKS {
                // A server that predates bank ids never has two banks in a slot.
                if source == Source::Grpc
                    && !bank_ids
                    && matches!(fork, Fork::ClearedBank | Fork::DuplicateBank)
                {
                    continue;
                }
                let abandoned = run_fork(&mut rig, fork);
                let banks = rig.assert_all_arrives();
                rig.assert_arrives_at(&mut nats, &banks);
                assert!(nats.rollbacks.contains_key(&abandoned.slot), "{fork:?}");
            }
            let forked = Vec::from_iter(rig.provider.abandoned().iter().map(|bank| bank.slot));
            assert!(
                nats.rollbacks.keys().all(|slot| forked.contains(slot)),
                "{:?}",
                nats.rollbacks
            );
        },
    );
}

#[test]
fn a_fork_sent_before_a_crash_is_rolled_back_after_it() {
    let forks = [Fork::Abandoned, Fork::DuplicateBank];
    each(
        [Source::Grpc, Source::Helius].iter().flat_map(|source| forks.map(|fork| (*source, fork))),
        |(source, fork)| {
            let mut rig = processed(source);
            rig.start();
            let slot = run_fork(&mut rig, fork).slot;
            rig.wait_until("the fork's rows", |rig| !rig.file.rows_in(slot).is_empty());
            rig.kill();
            rig.provider.steps(200);
            rig.spawn();
            rig.assert_all_arrives();
            assert!(rig.file.rollbacks.contains_key(&slot));
        },
    );
}

#[test]
fn confirmed_never_shows_a_fork() {
    each(Source::STREAMS, |source| {
        let mut rig = Rig::new(source);
        rig.provider.set_lags(2, 6);
        rig.start();
        for fork in FORKS {
            run_fork(&mut rig, fork);
        }
        rig.assert_all_arrives();
        assert!(rig.file.rollbacks.is_empty());
        rig.file.assert_no_gap();
    });
}
