//! How long a send leaves a full window alone, or a receive the empty prefetch of a backlog. To keep
//! up with a slower broker would cost a wake-up and a write for every few messages, and gain nothing.

use std::time::{Duration, Instant};

/// A smaller window is served place by place.
const LEAST_WINDOW: usize = 64;
/// A shorter sleep saves nothing.
const SHORTEST: Duration = Duration::from_micros(300);
const LONGEST: Duration = Duration::from_millis(4);

#[derive(Default)]
pub struct Respite {
    /// The sequence of the last call that had to wait, and when it did.
    last_wait: Option<(u64, Instant)>,
    until: Option<Instant>,
}

impl Respite {
    /// About how long the broker takes for a quarter of the window. Each call gets one.
    pub fn begin(&mut self, sequence: u64, window: usize, now: Instant) -> Option<Duration> {
        if self.last_wait.is_some_and(|(last, _)| last == sequence) {
            return None;
        }
        let (last, then) = self.last_wait.replace((sequence, now))?;
        let quarters = window as f64 / 4.0 / (sequence - last) as f64;
        let time = (now - then).mul_f64(quarters).min(LONGEST);
        let time = (window >= LEAST_WINDOW && time >= SHORTEST).then_some(time);
        self.until = time.map(|time| now + time);
        time
    }

    /// How many calls have gone by since the last that had to wait.
    pub fn run_before(&self, sequence: u64) -> u64 {
        self.last_wait.map_or(0, |(last, _)| sequence - last)
    }

    pub fn lasts(&self, window: usize, now: Instant) -> bool {
        window >= LEAST_WINDOW && self.until.is_some_and(|until| now < until)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The respite after `confirmed` sends in a millisecond.
    fn after(confirmed: u64, window: usize) -> Option<Duration> {
        let (mut respite, start) = (Respite::default(), Instant::now());
        let now = start + Duration::from_millis(1);
        assert_eq!(respite.begin(1000, window, start), None);
        let time = respite.begin(1000 + confirmed, window, now);
        assert_eq!(respite.begin(1000 + confirmed, window, now), None);
        assert_eq!(respite.lasts(window, now), time.is_some());
        assert!(!respite.lasts(window, now + LONGEST) && !respite.lasts(0, now));
        time
    }

    #[test]
    fn only_a_large_window_that_empties_slowly_is_left_alone() {
        assert_eq!(after(125, 1000), Some(Duration::from_millis(2)));
        assert_eq!(after(1, 1000), Some(LONGEST));
        assert_eq!(after(1000, 1000), None);
        assert_eq!(after(1, 10), None);
    }
}
