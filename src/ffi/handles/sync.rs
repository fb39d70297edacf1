//! The primitives under the table. `tests/loom.rs` swaps in loom's.

pub use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use std::thread;
use std::time::Duration;

pub use crate::net::fork_epoch;

/// A cell with the interface of loom's.
#[derive(Default)]
pub struct UnsafeCell<T>(std::cell::UnsafeCell<T>);

impl<T> UnsafeCell<T> {
    #[inline(always)]
    pub fn with<R>(&self, call: impl FnOnce(*const T) -> R) -> R {
        call(self.0.get())
    }

    #[inline(always)]
    pub fn with_mut<R>(&self, call: impl FnOnce(*mut T) -> R) -> R {
        call(self.0.get())
    }
}

/// Waits a little longer each time: most waits last nanoseconds, and a few as long as a close.
#[cold]
pub fn pause(attempts: &mut u32) {
    *attempts = attempts.saturating_add(1);
    match *attempts {
        ..64 => std::hint::spin_loop(),
        64..72 => thread::yield_now(),
        later => thread::sleep(nap(later - 72)),
    }
}

/// It doubles, or a few hundred threads that share a message would take the processors from the
/// one that has it.
fn nap(earlier_naps: u32) -> Duration {
    Duration::from_micros(64 << earlier_naps.min(9))
}

#[test]
fn a_thread_that_waits_for_a_second_wakes_seldom() {
    assert!((0..40).map(nap).sum::<Duration>() > Duration::from_secs(1));
}
