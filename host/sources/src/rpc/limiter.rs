//! What all callers of one provider share: its limits.

use std::{num::NonZeroU32, time::Duration};

use parking_lot::Mutex;
use tokio::{
    sync::{Semaphore, SemaphorePermit},
    time::{Instant, sleep_until},
};

pub struct Limiter {
    pub concurrency: usize,
    in_flight: Semaphore,
    /// Calls are spread evenly, so that no window of a provider's sees a burst.
    spacing: Duration,
    state: Mutex<State>,
}

struct State {
    next_turn: Instant,
    paused_until: Instant,
}

impl Limiter {
    pub fn new(concurrency: usize, per_second: Option<NonZeroU32>) -> Self {
        let spacing = per_second.map_or(Duration::ZERO, |rate| Duration::from_secs(1) / rate.get());
        let now = Instant::now();
        let state = Mutex::new(State { next_turn: now, paused_until: now });
        Self { concurrency, in_flight: Semaphore::new(concurrency), spacing, state }
    }

    /// Waits for a turn.
    pub async fn admit(&self) -> SemaphorePermit<'_> {
        let permit = self.in_flight.acquire().await.expect("the semaphore is never closed");
        loop {
            let (now, turn) = (Instant::now(), self.take_turn());
            if turn > now + Duration::from_millis(1) {
                sleep_until(turn).await;
            }
            // A pause may have begun meanwhile.
            if self.state.lock().paused_until <= turn {
                return permit;
            }
        }
    }

    fn take_turn(&self) -> Instant {
        let mut state = self.state.lock();
        let turn = state.next_turn.max(state.paused_until).max(Instant::now());
        state.next_turn = turn + self.spacing;
        turn
    }

    pub fn pause(&self, duration: Duration) {
        let mut state = self.state.lock();
        state.paused_until = state.paused_until.max(Instant::now() + duration);
    }
}

#[cfg(test)]
mod tests {
    use futures_util::{FutureExt, future::join_all};

    use super::*;

    async fn admitted_after(limiter: &Limiter, start: Instant) -> u128 {
        drop(limiter.admit().await);
        start.elapsed().as_millis()
    }

    #[tokio::test(start_paused = true)]
    async fn calls_are_spread_evenly() {
        let (limiter, start) = (Limiter::new(8, NonZeroU32::new(10)), Instant::now());
        let times = join_all((0..4).map(|_| admitted_after(&limiter, start))).await;
        assert_eq!(times, [0, 100, 200, 300]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_pause_holds_back_callers_that_were_already_waiting() {
        let (limiter, start) = (Limiter::new(8, NonZeroU32::new(10)), Instant::now());
        let callers = join_all((0..3).map(|_| admitted_after(&limiter, start)));
        let pause = tokio::time::sleep(Duration::from_millis(50))
            .map(|()| limiter.pause(Duration::from_secs(2)));
        assert_eq!(tokio::join!(callers, pause).0, [0, 2050, 2150]);
    }

    #[tokio::test]
    async fn only_so_many_calls_are_in_flight() {
        let limiter = Limiter::new(2, None);
        let held = [limiter.admit().await, limiter.admit().await];
        assert!(limiter.admit().now_or_never().is_none());
        drop(held);
        drop(limiter.admit().await);
    }
}
