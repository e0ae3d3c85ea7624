//! One sink stalls at 5,000 DEX transactions a second. `SLOTWEIR_STALL_SECONDS` sets for how long,
//! and then the rate must be kept too.

use std::{
    collections::HashSet,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    thread,
    time::{Duration, Instant},
};

use serde::Deserialize;

use crate::harness::*;

const BLOCKS_A_SECOND: u64 = 4;
const TRANSACTIONS_A_BLOCK: u64 = 1250;
/// The chain waits rather than leave the healthy sink further behind than this.
const MOST_SLOTS_BEHIND: u64 = 3 * BLOCKS_A_SECOND;

/// Keeps a hash of each swap, as there are too many for a [`Mirror`].
struct Tally {
    tap: Tap,
    swaps: HashSet<u64>,
    complete_through: u64,
    gaps: usize,
}

#[derive(Deserialize)]
struct Brief<'a> {
    kind: &'a str,
    signature: Option<&'a str>,
    amount_in: Option<&'a str>,
    amount_out: Option<&'a str>,
    complete_through: Option<u64>,
}

fn hash(fields: [&str; 3]) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(fields)
}

impl Tally {
    fn new(tap: Tap) -> Self {
        Self { tap, swaps: HashSet::new(), complete_through: 0, gaps: 0 }
    }

    /// Reads on until `slot` is complete.
    fn reach(&mut self, slot: u64, rig: &Rig) {
        let mut deadline = Instant::now() + PATIENCE;
        while self.complete_through < slot {
            assert!(Instant::now() < deadline, "stuck before {slot}: {}", rig.status());
            thread::sleep(Duration::from_millis(10));
            self.tap.read(|json| {
                let event: Brief = serde_json::from_slice(json).unwrap();
                self.complete_through =
                    self.complete_through.max(event.complete_through.unwrap_or(0));
                self.gaps += usize::from(event.kind == "gap");
                if event.kind == "swap" {
                    self.swaps.insert(hash(
                        [event.signature, event.amount_in, event.amount_out].map(Option::unwrap),
                    ));
                    deadline = Instant::now() + PATIENCE;
                }
            });
        }
    }
}

#[test]
fn a_stalled_sink_holds_back_nothing_and_loses_nothing() {
    let server = need!(NatsServer::start());
    let asked_seconds = setting::<u64>("SLOTWEIR_STALL_SECONDS");
    let blocks = asked_seconds.unwrap_or(4) * BLOCKS_A_SECOND;
    let transactions_per_block = TRANSACTIONS_A_BLOCK as usize;
    let settings = Settings {
        transactions_per_block,
        dex_percent: 100,
        failed_percent: 0,
        ..Settings::default()
    };
    // The server cuts a client that is as far behind as the test lets a sink be, and a little more.
    let backlog = transactions_per_block * (MOST_SLOTS_BEHIND as usize + 2);
    let provider = Provider::start(settings, Options { backlog, ..Options::default() });
    let first = provider.step();
    let mut rig = Rig::from_slot(provider, Source::Grpc, first.slot);
    rig.add_nats(&server, json!({}));
    let mut file = Tally::new(Tap::File { path: rig.path("events.jsonl"), offset: 0 });
    let mut nats = Tally::new(Tap::Nats { url: server.url(), sequence: 0 });
    rig.spawn();
    nats.reach(first.slot, &rig);

    let mut wanted = HashSet::new();
    let mut expect = |bank: &Bank| {
        wanted.extend(bank.swaps().map(|(_, signature, swap)| {
            hash([
                &signature.to_string(),
                &swap.amount_in.to_string(),
                &swap.amount_out.to_string(),
            ])
        }));
    };
    expect(&first);
    server.pause();
    let began = Instant::now();
    for made in 1..=blocks {
        let bank = rig.provider.step();
        expect(&bank);
        rig.provider.forget_before(bank.slot);
        file.reach(bank.slot.saturating_sub(MOST_SLOTS_BEHIND), &rig);
        let due = began + Duration::from_millis(made * 1000 / BLOCKS_A_SECOND);
        thread::sleep(due.saturating_duration_since(Instant::now()));
    }
    let (stalled, tip) = (began.elapsed(), rig.provider.tip(Level::Confirmed));
    file.reach(tip, &rig);
    server.resume();
    nats.reach(tip, &rig);

    let rate = (blocks * TRANSACTIONS_A_BLOCK) as f64 / stalled.as_secs_f64();
    let memory = rig.daemon().peak_memory();
    let (swaps, megabytes, drained) = (wanted.len(), memory / 1_000_000, began.elapsed() - stalled);
    println!(
        "{stalled:.1?} at {rate:.0} transactions a second: {swaps} swaps, peak RSS {megabytes} MB, drained in {drained:.1?}"
    );
    assert!(file.swaps == wanted && nats.swaps == wanted);
    assert_eq!((file.gaps, nats.gaps), (0, 0));
    assert_eq!(rig.provider.record().connections_to(Service::Grpc).len(), 1);
    assert!(megabytes < 256);
    assert!(asked_seconds.is_none() || rate > 4950.0, "the rate was not kept");
}
