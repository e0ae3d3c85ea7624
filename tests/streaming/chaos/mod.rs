//! Seeded faults of every kind against every source. What arrives must equal the chain's ground
//! truth, and an undisturbed run.
//!
//! `SLOTWEIR_CHAOS_FAULTS` is the number of faults over all scenarios. Without it, each scenario
//! meets each fault that can touch it once. `SLOTWEIR_CHAOS_SEED` picks the chain and the order of
//! the faults; where in the daemon's work each one lands is up to the clock.

mod faults;

use std::{collections::BTreeMap, sync::Arc};

use faults::{Fault, Storm};

use crate::harness::*;

#[derive(Debug, Clone, Copy)]
struct Scenario {
    sources: &'static [Source],
    commitment: &'static str,
}

const SCENARIOS: [Scenario; 8] = [
    Scenario { sources: &[Source::Blocks], commitment: "confirmed" },
    Scenario { sources: &[Source::FilteredBlocks], commitment: "confirmed" },
    Scenario { sources: &[Source::Helius], commitment: "confirmed" },
    Scenario { sources: &[Source::Grpc], commitment: "confirmed" },
    Scenario { sources: &[Source::Polling], commitment: "finalized" },
    Scenario { sources: &[Source::Helius], commitment: "processed" },
    Scenario { sources: &[Source::Grpc], commitment: "processed" },
    Scenario { sources: &[Source::Grpc, Source::Helius, Source::Polling], commitment: "confirmed" },
];

impl Scenario {
    fn rig(&self, seed: u64) -> Rig {
        let mut rig = Rig::with(Provider::start(chain(seed), Options::default()), self.sources[0]);
        rig.provider.set_lags(1, 5);
        for source in &self.sources[1..] {
            rig.add_source(source.on(&rig.provider));
        }
        rig.config["commitment"] = json!(self.commitment);
        rig
    }

    /// The rows in these blocks' slots. At `processed` a live row is sent before its block has a time.
    fn contents(&self, mirror: &Mirror, banks: &[Arc<Bank>]) -> Vec<Value> {
        let mut rows = Vec::from_iter(mirror.rows_across(banks).map(content));
        if self.commitment == "processed" {
            rows.iter_mut().for_each(|row| drop(row["block_time"].take()));
        }
        rows
    }

    fn undisturbed(&self, seed: u64, banks: &[Arc<Bank>]) -> Vec<Value> {
        let mut rig = self.rig(seed);
        rig.start();
        let last = banks[banks.len() - 1].slot;
        rig.run_until("the undisturbed run", |rig| {
            if rig.file.is_complete_through(rig.provider.tip(Level::Finalized).saturating_sub(100))
            {
                rig.provider.steps(20);
            }
            rig.file.is_complete_through(last)
        });
        self.contents(&rig.file, banks)
    }
}

#[test]
fn every_source_gives_an_undisturbed_runs_events_under_every_fault() {
    let seed = setting::<u64>("SLOTWEIR_CHAOS_SEED").unwrap_or(1);
    let share = setting::<usize>("SLOTWEIR_CHAOS_FAULTS").map(|all| all.div_ceil(SCENARIOS.len()));
    drop(need!(NatsServer::start()));
    let outcomes = each(SCENARIOS.into_iter().zip(seed * 100..), |(scenario, seed)| {
        let mut storm =
            Storm::new(scenario.rig(seed), scenario.sources, NatsServer::start().unwrap(), seed);
        storm.rig.start();
        let met = storm.rage(&Fault::ALL, share);

        let banks = storm.rig.assert_all_arrives();
        storm.rig.assert_arrives_at(&mut storm.nats, &banks);
        storm.until("every gap to be closed", |storm| {
            storm.nats.refresh();
            storm.open_gaps().is_empty()
        });
        let Storm { rig, nats, .. } = &mut storm;
        rig.stop();
        nats.refresh();
        let wanted = scenario.undisturbed(seed, &banks);
        for mirror in [&rig.file, &*nats] {
            mirror.assert_holds(&banks);
            assert_eq!(differences(&scenario.contents(mirror, &banks), &wanted), [""; 0]);
        }
        (met, banks.len(), wanted.len())
    });

    let (mut counts, mut blocks, mut rows) = (BTreeMap::<Fault, usize>::new(), 0, 0);
    for (met, its_blocks, its_rows) in outcomes {
        met.into_iter().for_each(|fault| *counts.entry(fault).or_default() += 1);
        (blocks, rows) = (blocks + its_blocks, rows + its_rows);
    }
    let total: usize = counts.values().sum();
    println!(
        "seed {seed}: {total} faults, {blocks} blocks, {rows} rows equal in each of two sinks\n{counts:#?}"
    );
}

#[test]
fn with_repair_off_the_same_check_fails_and_gaps_name_all_that_is_lost() {
    let server = need!(NatsServer::start());
    let scenario = SCENARIOS[0];
    let mut storm = Storm::new(scenario.rig(1).without_repair(), scenario.sources, server, 1);
    storm.rig.start();
    storm.rage(&[Fault::Drop, Fault::HalfOpen, Fault::Refuse, Fault::LagCut, Fault::Kill], None);
    let rig = &mut storm.rig;

    let mut banks = rig.provider.banks();
    let first = *rig.file.slots.keys().next().unwrap();
    banks.retain(|bank| bank.slot >= first);
    rig.run_until("every slot to be accounted for", |rig| {
        banks.iter().all(|bank| {
            rig.file.slots.contains_key(&bank.slot) || rig.file.open_gap_at(bank.slot).is_some()
        })
    });
    assert!(rig.file.faults(&banks).iter().any(|fault| fault.starts_with("missing")));
    for bank in banks.chunks(1).filter(|bank| rig.file.open_gap_at(bank[0].slot).is_none()) {
        assert_eq!(differences(&rig.file.swaps(bank), &true_swaps(&bank[0])), [""; 0]);
    }
}
