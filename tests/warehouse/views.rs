//! The views, on events made for the purpose.

use std::sync::Arc;

use slotweir_chain::{Commitment, Key, Signature};
use slotweir_events::{
    Body, Encoder, Format, Gap, GapReason, Kinds, Label, Origin, Partition, Row, Side, SlotBlock,
    Stamp, State, Swap, TransactionRows, samples,
};

use crate::{
    candles::{self, QUOTES, number},
    engine::Engine,
    harness::Driver,
    streaming::*,
    support::*,
};

/// Slot N's block has the time `MIDNIGHT + N`.
const MIDNIGHT: i64 = 1_790_035_200;
const TOKEN: Key = Key([9; 32]);

struct Tables {
    driver: Driver,
    engine: Engine,
    encoder: Encoder,
    stamp: Stamp,
}

fn buy(pool: u8, dollars: f64, tokens: f64) -> Swap {
    Swap {
        pool: Some(Key([pool; 32])),
        input: Side {
            mint: QUOTES[0].0.parse().unwrap(),
            amount: (dollars * 1e6) as u64,
            decimals: Some(6),
        },
        output: Side { mint: TOKEN, amount: (tokens * 1e8) as u64, decimals: Some(8) },
        exact: true,
        ..Swap::default()
    }
}

impl Tables {
    fn start() -> Option<Self> {
        let engine = Engine::start()?;
        let stamp = Stamp { received_at: Some(MIDNIGHT as u64 * 1_000_000), ..Stamp::default() };
        Some(Self {
            driver: Driver::open(&engine.url(), ""),
            engine,
            encoder: Encoder::new(Format::RowBinary),
            stamp,
        })
    }

    /// The signature is made from `index`, and sorts against it.
    fn row(
        &mut self,
        (slot, index, inner): (u64, u8, Option<u16>),
        revision: u64,
        time: Option<i64>,
        body: Body,
    ) {
        let [protocol, plugin, plugin_version] = ["dex", "dex", "1"].map(String::from);
        let label = Arc::new(Label { protocol, plugin, plugin_version });
        let rows = vec![Row { ix: 0, inner, hop: 0, label, body, routing: Default::default() }];
        let (signature, index) = (Signature([255 - index; 64]), Some(index.into()));
        let rows = TransactionRows { slot, index, signature, signer: TOKEN, rows, whole: None };
        self.encoder.transaction(&rows, &Stamp { block_time: time, revision, ..self.stamp });
    }

    fn swap(&mut self, slot: u64, index: u8, swap: Swap) {
        self.row((slot, index, None), 0, Some(MIDNIGHT + slot as i64), Body::Swap(swap));
    }

    fn state(&mut self, state: State) {
        self.stamp.received_at = self.stamp.received_at.map(|time| time + 1);
        self.encoder.state(&state, &self.stamp);
    }

    fn block(&mut self, slot: u64, parent: u64) {
        let block = Some(SlotBlock { parent, time: Some(MIDNIGHT + slot as i64) });
        self.state(State::Slot { slot, block, complete_through: None });
    }

    fn blocks(&mut self, slots: std::ops::RangeInclusive<u64>) {
        slots.for_each(|slot| self.block(slot, slot - 1));
    }

    fn gap(
        &mut self,
        reason: GapReason,
        scope: &str,
        (from_slot, to_slot): (u64, u64),
        is_open: bool,
    ) {
        self.state(State::Gap {
            gap: Gap { from_slot, to_slot, reason, scope: scope.into(), dropped: None },
            is_open,
        });
    }

    fn flush(&mut self) -> &Engine {
        deliver(&mut self.driver, self.encoder.take());
        &self.engine
    }

    /// For each ten slots from 10 to 79, its swaps, or `-` for NULL.
    fn counts(&mut self) -> String {
        let rows = self.flush().all(&format!(
            "volume{} ORDER BY start",
            candles::range(10, MIDNIGHT + 10, MIDNIGHT + 80)
        ));
        rows.iter()
            .map(|row| number(&row["swaps"]).map_or("-".to_owned(), |count| count.to_string()))
            .collect()
    }
}

#[test]
fn each_id_counts_once_at_its_highest_standing_revision() {
    let mut tables = need!(Tables::start());
    tables.stamp.commitment = Commitment::Processed;
    let swap = |pool| Body::Swap(buy(pool, 1.0, 1.0));
    // Corrected: another pool, and a time in another day's partition. The old one comes last.
    tables.row((1, 1, None), 5, Some(MIDNIGHT - 1), swap(2));
    tables.flush();
    tables.row((1, 1, None), 0, None, swap(1));
    // Rolled back, and one of the two sent again.
    tables.row((2, 2, None), 0, None, swap(3));
    tables.row((2, 3, None), 0, None, swap(4));
    tables.row((2, 3, None), 7, None, swap(5));
    // On a fork that was rolled back, with a higher revision than where it stands.
    tables.row((3, 4, None), 0, None, swap(6));
    tables.row((2, 4, None), 6, None, swap(7));
    tables.stamp.revision = 7;
    tables.state(State::Rollback { slot: 2 });
    // On two forks that both stand.
    tables.row((4, 5, None), 0, None, swap(8));
    tables.row((5, 5, None), 8, None, swap(9));
    // Retracted, and one of the two restored.
    for (index, pool) in [(6, 10), (7, 11)] {
        tables.row((6, index, None), 0, None, swap(pool));
        tables.row((6, index, None), 9, None, Body::Retract(Box::new(swap(pool))));
    }
    tables.row((6, 7, None), 10, None, swap(12));
    tables.block(3, 1);

    let engine = tables.flush();
    for _ in 0..2 {
        let rows = engine.all("swaps ORDER BY tx_index");
        let pools =
            rows.iter().map(|row| row["pool"].as_str().unwrap().parse::<Key>().unwrap().0[0]);
        assert_eq!(Vec::from_iter(pools), [2, 5, 6, 9, 12]);
        let times = rows.iter().map(|row| number(&row["time"]).unwrap() as i64 - MIDNIGHT);
        assert_eq!(Vec::from_iter(times), [-1, 0, 3, 0, 0]);
        // A filter must not bring back what a later revision replaced.
        assert_eq!(engine.count(&format!("swaps WHERE pool = '{}'", Key([1; 32]))), 0);
        assert_eq!(engine.count(&format!("swaps WHERE slot = 1 AND time >= {MIDNIGHT}")), 0);
        assert_eq!(engine.count("swaps WHERE slot = 4"), 0);
        engine.rows("OPTIMIZE TABLE solana.swaps_log FINAL");
    }
}

#[test]
fn forks_count_once_beside_a_lasting_gap_and_the_rows_since_are_not_read() {
    let mut tables = need!(Tables::start());
    tables.stamp.commitment = Commitment::Processed;
    // At each end of the gap and at the tip, a fork that nothing has rolled back.
    for (index, first, second) in [(1, 99, 101), (2, 998, 1003), (3, 4999, 5001)] {
        tables.row((first, index, None), 0, None, Body::Swap(buy(1, 1.0, 1.0)));
        tables.row((second, index, None), 1, None, Body::Swap(buy(1, 1.0, 1.0)));
    }
    tables.gap(GapReason::Missing, "all", (100, 1000), true);
    tables.state(State::Slot { slot: 5000, block: None, complete_through: Some(99) });
    let engine = tables.flush();
    engine.rows(
        "INSERT INTO solana.swaps_log (slot, id, commitment) \
         SELECT 1010 + intDiv(number, 100), toString(number), 'processed' FROM numbers(390000)",
    );
    let rows = engine.rows(
        "SELECT toUInt32(slot) AS at FROM solana.swaps WHERE slot < 1010 OR slot > 4990 ORDER BY slot \
         SETTINGS max_rows_to_read = 100000",
    );
    assert_eq!(rows, [101, 1003, 5001].map(|slot| json!({"at": slot})));
}

#[test]
fn a_replay_voids_no_account() {
    let mut tables = need!(Tables::start());
    deliver(&mut tables.driver, samples(Format::RowBinary, Kinds::COMMON));
    let slot = number(&tables.engine.all("accounts")[0]["slot"]).unwrap() as u64;
    for (origin, revision, left) in [(Origin::Replay, 1 << 50, 1), (Origin::Live, 1 << 51, 0)] {
        (tables.stamp.origin, tables.stamp.revision) = (origin, revision);
        tables.state(State::Rollback { slot });
        assert_eq!(tables.flush().count("accounts"), left);
    }
}

#[test]
fn candles_follow_the_chain_and_take_no_price_from_dust_or_inexact_swaps() {
    let mut tables = need!(Tables::start());
    let sell = |swap: Swap| Swap { input: swap.output, output: swap.input, ..swap };
    let time = Some(MIDNIGHT + 19);
    tables.row((19, 9, Some(10)), 0, time, Body::Swap(buy(1, 8.0, 2.0)));
    tables.row((19, 9, Some(2)), 0, time, Body::Swap(buy(1, 9.0, 1.0)));
    tables.swap(19, 9, sell(buy(1, 1.0, 1.0)));
    tables.swap(19, 10, Swap { exact: false, ..buy(1, 100.0, 1.0) });
    tables.swap(10, 3, buy(1, 5.0, 1.0));
    tables.swap(10, 2, sell(buy(1, 6.0, 2.0)));
    tables.swap(10, 1, buy(1, 0.005, 1.0));
    tables.swap(10, 0, buy(1, 0.5, 0.000005));
    // SOL against USDC is quoted in USDC. A pool with neither has no candle.
    let sol = Side { mint: QUOTES[2].0.parse().unwrap(), amount: 2_000_000_000, decimals: Some(9) };
    tables.swap(12, 20, sell(Swap { output: sol, ..buy(2, 300.0, 0.0) }));
    tables.swap(12, 21, Swap { input: sol, ..buy(3, 0.0, 4.0) });
    tables.swap(12, 22, Swap { input: Side { mint: Key([8; 32]), ..sol }, ..buy(4, 0.0, 1.0) });
    tables.swap(12, 23, Swap { exact: false, ..buy(5, 1.0, 1.0) });
    tables.blocks(9..=20);

    let candle =
        |pool, figures: [Option<f64>; 7]| ((MIDNIGHT + 10, Key([pool; 32]).to_string()), figures);
    let wanted = [
        candle(1, [3.0, 9.0, 1.0, 4.0, 9.000005, 129.505, 8.0].map(Some)),
        candle(2, [150.0, 150.0, 150.0, 150.0, 2.0, 300.0, 1.0].map(Some)),
        candle(3, [0.5, 0.5, 0.5, 0.5, 4.0, 2.0, 1.0].map(Some)),
        candle(5, [None, None, None, None, Some(1.0), Some(1.0), Some(1.0)]),
    ];
    candles::assert_agree(
        &candles::query(tables.flush(), 10, MIDNIGHT + 10, MIDNIGHT + 20),
        &wanted.into(),
    );
}

#[test]
fn a_window_is_null_until_all_its_slots_are_there() {
    let mut tables = need!(Tables::start());
    (1..=7).for_each(|tens| tables.swap(tens * 10 + 1, tens as u8, buy(1, 1.0, 1.0)));
    // The stream began in the first window, slots 24 to 26 were skipped, and 45 never came.
    tables.blocks(11..=23);
    tables.block(27, 23);
    tables.blocks(28..=44);
    tables.blocks(46..=64);
    assert_eq!(tables.counts(), "-11-1--");

    tables.gap(GapReason::Plugin, "dex", (35, 36), true);
    tables.gap(GapReason::Missing, "accounts", (20, 29), true);
    tables.gap(GapReason::Missing, "all", (45, 51), true);
    assert_eq!(tables.counts(), "-1-----");

    tables.gap(GapReason::Plugin, "dex", (35, 36), false);
    tables.stamp.origin = Origin::Backfill;
    tables.blocks(45..=51);
    tables.stamp.origin = Origin::Live;
    assert_eq!(tables.counts(), "-1111--");

    // A group goes on, with one of its two partitions behind the other.
    let mut tell = |number, slots| {
        tables.stamp.partition = Some(Partition { number, of: 2 });
        tables.blocks(slots);
        tables.counts()
    };
    tell(0, 65..=80);
    assert_eq!(tell(1, 65..=70), "-11111-");
    assert_eq!(tell(1, 71..=80), "-111111");

    // It is replayed: the rows of both partitions are void until both have sent them again.
    (tables.stamp.revision, tables.stamp.origin) = (5, Origin::Replay);
    tables.state(State::Rollback { slot: 71 });
    tables.blocks(71..=71);
    assert_eq!(tables.counts(), "-11111-");
}
