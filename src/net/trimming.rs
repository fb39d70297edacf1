//! When a connection frees the buffers that a burst has grown.

use std::time::{Duration, Instant};

/// A busy connection grows them again, which at this distance costs nothing that shows.
const PERIOD: Duration = Duration::from_secs(5);

/// It needs no timer of its own, since even a quiet socket has heartbeats.
pub struct Trimming {
    due: Instant,
}

impl Trimming {
    pub fn new(now: Instant) -> Self {
        Self { due: now + PERIOD }
    }

    /// True once in each period.
    pub fn is_due(&mut self, now: Instant) -> bool {
        let is_due = now >= self.due;
        if is_due {
            *self = Self::new(now);
        }
        is_due
    }
}
