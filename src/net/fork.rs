//! Telling a forked child from its parent, whose threads it lacks and whose locks may be held.

use std::sync::atomic::{AtomicU32, Ordering};

use once_cell::race::OnceBox;

use crate::error::Result;

static EPOCH: AtomicU32 = AtomicU32::new(0);
#[cfg(unix)]
static WATCHING: std::sync::atomic::AtomicBool = std::sync::atomic::AtomicBool::new(false);

/// A number that differs in a forked child from what it was in every ancestor.
#[inline]
pub fn fork_epoch() -> u32 {
    #[cfg(unix)]
    if !WATCHING.load(Ordering::Relaxed) {
        watch_forks();
    }
    EPOCH.load(Ordering::Relaxed)
}

// Asking for the process id instead would add a system call to every call of the library.
#[cfg(unix)]
#[allow(unsafe_code)]
#[cold]
fn watch_forks() {
    extern "C" fn in_child() {
        EPOCH.fetch_add(1, Ordering::Relaxed);
    }
    // SAFETY: the handler only touches an atomic, which is allowed after a fork. Two threads may
    // both install it, and the epoch then still changes.
    unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
    WATCHING.store(true, Ordering::Relaxed);
}

/// A global that a forked child makes anew. The parent's is never touched or dropped there.
pub struct PerProcess<T>(OnceBox<Generation<T>>);

struct Generation<T> {
    epoch: u32,
    value: T,
    next: PerProcess<T>,
}

impl<T> PerProcess<T> {
    pub const fn new() -> Self {
        Self(OnceBox::new())
    }

    /// This process's value. Racing threads may each call `make`, and all but one result is dropped.
    pub fn get_or_try_init(&self, make: impl Fn() -> Result<T>) -> Result<&T> {
        let epoch = fork_epoch();
        let generation = self.0.get_or_try_init(|| {
            let next = Self::new();
            make().map(|value| Box::new(Generation { epoch, value, next }))
        })?;
        match generation.epoch == epoch {
            true => Ok(&generation.value),
            false => generation.next.get_or_try_init(make),
        }
    }
}
