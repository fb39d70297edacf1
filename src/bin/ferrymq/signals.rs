//! Stopping in good order on SIGINT or SIGTERM.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicI32, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use signal_hook::consts::{SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::iterator::Signals;

use crate::exit::{Failure, Outcome};

/// The longest that a command waits for anything before it looks for a signal.
pub const GLANCE: Duration = Duration::from_millis(100);
/// Supervisors may send one request twice, to the process and to its group.
const ECHO: Duration = Duration::from_secs(1);

/// Whether the process has been asked to stop. Asking again ends it at once.
#[derive(Clone)]
pub struct Stop(Arc<AtomicI32>);

impl Stop {
    pub fn catch() -> io::Result<Self> {
        Self::catch_with(|| {})
    }

    /// `on_stop` runs on a thread of its own, at the first signal.
    pub fn catch_with(on_stop: impl FnOnce() + Send + 'static) -> io::Result<Self> {
        // Catching SIGXFSZ turns a limit on file size into a failed write, which can be handled.
        let mut signals = Signals::new([SIGINT, SIGTERM, SIGXFSZ])?;
        let stop = Self(Arc::default());
        let caught = stop.0.clone();
        thread::Builder::new().spawn(move || {
            let mut requests = signals.forever().filter(|signal| *signal != SIGXFSZ);
            caught.store(requests.next()?, Ordering::Relaxed);
            let asked_at = Instant::now();
            on_stop();
            let insistent = requests.find(|_| asked_at.elapsed() > ECHO)?;
            signal_hook::low_level::emulate_default_handler(insistent).ok()
        })?;
        Ok(stop)
    }

    pub fn is_requested(&self) -> bool {
        self.0.load(Ordering::Relaxed) != 0
    }

    /// For work that has an end, which a signal keeps it from reaching.
    pub fn check(&self) -> Outcome {
        match self.0.load(Ordering::Relaxed) {
            0 => Ok(()),
            signal => Err(Failure::interrupted(signal)),
        }
    }
}
