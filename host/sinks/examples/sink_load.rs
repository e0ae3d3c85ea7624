//! Measures a sink: `sink_load URL EVENTS [EVENTS_A_SECOND]`. Stall the sink during a paced run to
//! see how far the durable token lags.

use std::{
    collections::VecDeque,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::Context;
use slotweir_events::{Body, Encoded, Encoder, Label, Row, Stamp, Swap, TransactionRows};
use slotweir_sinks::Outlet;

const BATCH: u64 = 50;

fn swaps(encoder: &mut Encoder, first: u64) -> Encoded {
    let name = || "some-dex".to_owned();
    let label =
        Arc::new(Label { protocol: name(), plugin: name(), plugin_version: "1.0.0".into() });
    let key = slotweir_chain::Key([0xaa; 32]);
    let mut swap = Swap { pool: Some(key), trader: key, wallet: Some(key), ..Swap::default() };
    (swap.input.mint, swap.output.mint) = (key, key);
    let rows = vec![Row {
        ix: 0,
        inner: None,
        hop: 0,
        label,
        body: Body::Swap(swap),
        routing: Default::default(),
    }];
    let signature = slotweir_chain::Signature([0xaa; 64]);
    let mut transaction =
        TransactionRows { slot: 0, index: None, signature, signer: key, rows, whole: None };
    for slot in first..first + BATCH {
        transaction.slot = slot;
        encoder.transaction(&transaction, &Stamp::default());
    }
    encoder.take()
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let argument = |at| std::env::args().nth(at).context("give URL EVENTS [EVENTS_A_SECOND]");
    let config = argument(1)?.parse()?;
    let batches = argument(2)?.parse::<u64>()? / BATCH;
    let rate = argument(3).map_or(Ok(f64::INFINITY), |rate| rate.parse())?;
    let spool = tempfile::TempDir::new()?;
    let outlet = Outlet::open(&config, spool.path(), Arc::new(|| ()))?;
    let mut encoder = Encoder::new(outlet.format());
    // Slots differ between runs, or JetStream would drop the events as repeats.
    let first_slot = slotweir_support::unix_micros();
    let (mut offer_times, mut not_durable) = (Vec::new(), VecDeque::new());
    let (mut longest_lag, mut bytes) = (Duration::ZERO, 0);
    let start = Instant::now();
    for token in 1..=batches {
        let batch = swaps(&mut encoder, first_slot + token * BATCH);
        bytes += batch.payloads().len();
        let due = start + Duration::from_secs_f64((token * BATCH) as f64 / rate);
        std::thread::sleep(due.saturating_duration_since(Instant::now()));
        let offered = Instant::now();
        outlet.offer(token, batch)?;
        offer_times.push(offered.elapsed());
        not_durable.push_back((token, offered));
        let durable = outlet.progress().durable;
        while let Some((_, offered)) = not_durable.pop_front_if(|(token, _)| *token <= durable) {
            longest_lag = longest_lag.max(offered.elapsed());
        }
    }
    outlet.close(Duration::from_secs(30)).await;
    let events = outlet.status().events_delivered;
    offer_times.sort();
    eprintln!(
        "{events} events, {bytes} bytes, {:.0} events/s; median offer {:?}; durable within {longest_lag:.2?}",
        events as f64 / start.elapsed().as_secs_f64(),
        offer_times.get(offer_times.len() / 2).context("too few events")?,
    );
    Ok(())
}
