use std::time::Duration;

/// Delays that double up to a ceiling, each shortened at random by up to a fifth so that clients
/// cut off together do not return together.
#[derive(Debug, Clone)]
pub struct Backoff {
    first: Duration,
    ceiling: Duration,
    next: Duration,
}

impl Backoff {
    pub fn new(first: Duration, ceiling: Duration) -> Self {
        Self { first, ceiling, next: first }
    }

    pub fn next_delay(&mut self) -> Duration {
        let delay = self.next.min(self.ceiling);
        self.next = delay.saturating_mul(2);
        delay.mul_f64(1.0 - fastrand::f64() / 5.0)
    }

    pub fn reset(&mut self) {
        self.next = self.first;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn backoff() -> Backoff {
        Backoff::new(Duration::from_secs(1), Duration::from_secs(30))
    }

    #[test]
    fn doubles_from_one_second_to_thirty_and_starts_over_on_reset() {
        let mut backoff = backoff();
        for nominal in [1.0, 2.0, 4.0, 8.0, 16.0, 30.0, 30.0] {
            let delay = backoff.next_delay().as_secs_f64();
            assert!((nominal * 0.8..=nominal).contains(&delay), "{delay} for {nominal}");
        }
        backoff.reset();
        assert!(backoff.next_delay() <= Duration::from_secs(1));
    }

    #[test]
    fn delays_differ_between_clients() {
        assert_ne!(backoff().next_delay(), backoff().next_delay());
    }
}
