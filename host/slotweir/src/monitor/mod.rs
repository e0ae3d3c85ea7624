//! Watches the daemon from inside, so that a trend is known before anyone asks.

mod http;
mod metrics;

use std::{
    collections::VecDeque,
    net::SocketAddr,
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use serde::{Deserialize, Serialize};
use slotweir_pipeline::{Finding, Handle, Sample, Status, diagnose};
use tokio::{task::block_in_place, time::MissedTickBehavior};

pub use self::http::Listen;

const SAMPLE_INTERVAL: Duration = Duration::from_secs(1);
pub const MAX_SAMPLES: usize = 300;

/// What `status --json` prints.
#[derive(Serialize, Deserialize)]
pub struct Report {
    #[serde(flatten)]
    pub status: Status,
    /// Where metrics are served.
    pub listen: Option<SocketAddr>,
    /// Empty when all is well.
    pub diagnosis: Vec<Finding>,
}

impl Report {
    pub const ALL_IS_WELL: &str = "Nothing is wrong.";
}

#[derive(Clone)]
pub struct Monitor {
    pub handle: Handle,
    listen: Option<SocketAddr>,
    samples: Arc<Mutex<VecDeque<Sample>>>,
}

impl Monitor {
    pub async fn start(handle: Handle, listen: &Listen) -> anyhow::Result<Self> {
        let listen = listen.serve(handle.clone()).await?;
        let monitor = Self { handle, listen, samples: Arc::default() };
        tokio::spawn(monitor.clone().keep_sampling());
        Ok(monitor)
    }

    async fn keep_sampling(self) {
        let mut ticks = tokio::time::interval(SAMPLE_INTERVAL);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            ticks.tick().await;
            let (sample, mut samples) = (Sample::of(&status(&self.handle)), self.samples());
            if samples.len() == MAX_SAMPLES {
                samples.pop_front();
            }
            samples.push_back(sample);
        }
    }

    pub fn report(&self) -> Report {
        let status = status(&self.handle);
        let diagnosis = diagnose(&status, self.samples().make_contiguous());
        Report { status, listen: self.listen, diagnosis }
    }

    pub fn samples_from(&self, uptime_seconds: u64) -> Vec<Sample> {
        let is_wanted = |sample: &&Sample| sample.uptime_seconds >= uptime_seconds;
        self.samples().iter().filter(is_wanted).cloned().collect()
    }

    fn samples(&self) -> MutexGuard<'_, VecDeque<Sample>> {
        self.samples.lock().expect("a panic ends the process")
    }
}

/// It waits for the sequencer, and the sockets must not wait with it.
fn status(handle: &Handle) -> Status {
    block_in_place(|| handle.status())
}
