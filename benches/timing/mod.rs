//! Timing for the micro-benchmarks.

use std::time::{Duration, Instant};

/// The quickest of many short rounds, which is the one least disturbed by other work.
pub fn nanoseconds(mut work: impl FnMut()) -> f64 {
    let mut round = |calls: u32| {
        let start = Instant::now();
        (0..calls).for_each(|_| work());
        start.elapsed()
    };
    let mut calls = 1;
    while round(calls) < Duration::from_millis(1) {
        calls *= 2;
    }
    let quickest = (0..50).map(|_| round(calls)).min().unwrap_or_default();
    quickest.as_nanos() as f64 / f64::from(calls)
}
