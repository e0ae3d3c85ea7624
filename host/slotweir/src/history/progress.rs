//! A bar on a terminal, and a line now and then in a log.

use std::time::{Duration, Instant};

use indicatif::{HumanCount, HumanDuration, ProgressBar, ProgressStyle};

const REDRAW: Duration = Duration::from_millis(200);
const LOG_INTERVAL: Duration = Duration::from_secs(10);

/// Of this run alone, so that what an earlier one did does not flatter the estimate.
#[derive(Clone, Copy)]
pub struct Done {
    pub slots: u64,
    pub transactions: u64,
}

/// Runs `work`, which has `total` slots to do, and says at the end what it did.
pub async fn show<T>(
    total: Option<u64>,
    done: impl Fn() -> Done,
    work: impl Future<Output = T>,
) -> T {
    let template =
        if total.is_some() { "{wide_bar} {percent:>3}% {msg}" } else { "{spinner} {msg}" };
    let style = ProgressStyle::with_template(template).expect("the template is fixed");
    let (bar, started) = (ProgressBar::new(total.unwrap_or(0)).with_style(style), Instant::now());
    let report = async {
        let mut logged = started;
        loop {
            tokio::time::sleep(REDRAW).await;
            let line = describe(done(), total, started.elapsed());
            bar.set_position(done().slots);
            if !bar.is_hidden() {
                bar.set_message(line);
            } else if logged.elapsed() >= LOG_INTERVAL {
                logged = Instant::now();
                tracing::info!("{line}");
            }
        }
    };
    let outcome = tokio::select! {
        outcome = work => outcome,
        never = report => never,
    };
    bar.finish_and_clear();
    let Done { slots, transactions } = done();
    tracing::info!(
        "done in {:.1?}; slots: {slots}, transactions: {transactions}",
        started.elapsed()
    );
    outcome
}

fn describe(Done { slots, transactions }: Done, total: Option<u64>, elapsed: Duration) -> String {
    let rate = HumanCount((transactions as f64 / elapsed.as_secs_f64()) as u64);
    let Some(total) = total else { return format!("{} slots, {rate} tx/s", HumanCount(slots)) };
    let left = elapsed.as_secs_f64() * total.saturating_sub(slots) as f64 / slots as f64;
    let eta = Duration::try_from_secs_f64(left)
        .map_or("unknown".to_owned(), |left| HumanDuration(left).to_string());
    format!("{} of {} slots, {rate} tx/s, ETA {eta}", HumanCount(slots), HumanCount(total))
}

#[test]
fn the_estimate_follows_the_pace_so_far() {
    let line =
        |slots| describe(Done { slots, transactions: 120_000 }, Some(4000), Duration::from_mins(1));
    assert_eq!(line(1000), "1,000 of 4,000 slots, 2,000 tx/s, ETA 3 minutes");
    assert!(line(0).ends_with("ETA unknown"));
}
