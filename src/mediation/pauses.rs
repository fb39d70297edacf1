//! The waits between the tries of something that keeps failing.

use std::time::{Duration, Instant};

use crate::config::Options;

/// An outage costs no deliveries, so there is no reason to be slow to notice its end.
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

pub(super) struct Pauses {
    first: Duration,
    longest: Duration,
    failures: u32,
    until: Option<Instant>,
}

impl Pauses {
    pub fn new(options: &Options) -> Self {
        Self {
            first: options.retry_delay(),
            longest: options.max_retry_delay().min(LONGEST_PAUSE),
            failures: 0,
            until: None,
        }
    }

    /// Starts the next pause. The first of a series is logged.
    pub fn begin(&mut self, cause: &str) {
        if self.failures == 0 {
            tracing::warn!("a mediation waits, and will try again: {cause}");
        }
        let pause = (self.first).saturating_mul(3_u32.saturating_pow(self.failures));
        self.until = Some(Instant::now() + pause.min(self.longest));
        self.failures = self.failures.saturating_add(1);
    }

    pub fn is_pausing(&self) -> bool {
        self.until.is_some()
    }

    /// Waits for up to `limit` of the pause.
    pub fn sit_out(&mut self, limit: Duration) {
        let left = (self.until).map(|until| until.saturating_duration_since(Instant::now()));
        std::thread::sleep(left.unwrap_or_default().min(limit));
        self.until.take_if(|until| *until <= Instant::now());
    }

    pub fn reset(&mut self) {
        if std::mem::take(&mut self.failures) > 0 {
            tracing::info!("a mediation that was waiting goes on");
        }
    }
}
