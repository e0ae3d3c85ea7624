use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// Bounds a queue in bytes: each item holds a [`Reservation`] for as long as it lives.
#[derive(Debug, Clone)]
pub struct Budget {
    room: Arc<Semaphore>,
    capacity: u32,
}

#[derive(Debug)]
pub struct Reservation {
    _bytes: OwnedSemaphorePermit,
}

impl Budget {
    /// Capacities above 4 GiB count as 4 GiB.
    pub fn new(capacity: u64) -> Self {
        let capacity = u32::try_from(capacity).unwrap_or(u32::MAX).max(1);
        Self { room: Arc::new(Semaphore::new(capacity as usize)), capacity }
    }

    /// Waits for room. An item larger than the whole budget gets in alone.
    pub async fn reserve(&self, bytes: usize) -> Reservation {
        let bytes = bytes.min(self.capacity as usize) as u32;
        let permit = Arc::clone(&self.room).acquire_many_owned(bytes).await;
        Reservation { _bytes: permit.expect("the semaphore is never closed") }
    }

    pub fn capacity(&self) -> u64 {
        self.capacity.into()
    }

    pub fn used(&self) -> u64 {
        self.capacity() - self.room.available_permits() as u64
    }
}
