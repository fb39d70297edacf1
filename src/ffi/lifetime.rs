//! Giving handles up.

use std::mem::MaybeUninit;
use std::sync::mpsc::{Sender, channel};
use std::time::Duration;

use super::guard::{contain, ferry_error, ferry_status, guard, timeout};
use super::handles::ferry_handle;
use super::objects::{Kind, MESSAGES, OBJECTS};
use crate::error::Result;
use crate::net::{PerProcess, system_error};

/// Disposes any handle. Without a limit, the object's own applies.
#[inline]
pub(crate) fn close(handle: ferry_handle, limit: Option<Duration>) -> Result<()> {
    if Kind::Message.is_kind_of(handle) {
        drop(MESSAGES.begin_disposal(handle));
        return Ok(());
    }
    let Some(disposal) = OBJECTS.begin_disposal(handle) else {
        return Ok(());
    };
    let closed = disposal.read(|slot| slot.iter().try_for_each(|object| object.close(limit)));
    // What a fork left in use belongs to the parent, and there is nothing here to close.
    closed.unwrap_or(Ok(()))
}

/// Disposes a handle as `ferry_dispose` does, but within `timeout_ms` and with a result: an error
/// tells what could not be flushed. The handle is given up either way. A negative `timeout_ms`
/// means the client's `close_timeout`. A handle that is already disposed gives `FERRY_OK`.
#[unsafe(no_mangle)]
pub extern "C" fn ferry_close(
    h: ferry_handle,
    timeout_ms: i64,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    guard(err, || close(h, timeout(timeout_ms)))
}

/// Gives up any handle. It wakes calls that are blocked on it, flushes sends and acknowledgements
/// within the client's `close_timeout`, waits for calls in flight, and frees. What could not be
/// flushed is logged. A client or session takes its producers and consumers with it; received
/// messages stay readable.
///
/// It is idempotent: a second caller waits until the first has finished, and later ones, like
/// those with a stale or forged handle, return at once.
#[unsafe(no_mangle)]
pub extern "C" fn ferry_dispose(h: ferry_handle) {
    if let Err(cause) = contain(|| close(h, None)) {
        tracing::warn!("while disposing: {cause}");
    }
}

/// `ferry_dispose` for a garbage collector: it never waits for a broker, because whatever could is
/// disposed on a thread of the library's own.
#[unsafe(no_mangle)]
pub extern "C" fn ferry_dispose_later(h: ferry_handle) {
    static DISPOSER: PerProcess<Sender<ferry_handle>> = PerProcess::new();
    let start = || {
        let (sender, handles) = channel();
        let thread = std::thread::Builder::new().name("ferrymq-dispose".into());
        let started = thread.spawn(|| handles.into_iter().for_each(|h| ferry_dispose(h)));
        started.map(|_| sender).map_err(system_error)
    };
    let is_quick = Kind::Message.is_kind_of(h) || Kind::Buffer.is_kind_of(h);
    if is_quick {
        ferry_dispose(h);
    } else if !ferry_is_disposed(h) {
        let queue = || {
            DISPOSER
                .get_or_try_init(start)?
                .send(h)
                .map_err(system_error)
        };
        contain(queue).unwrap_or_else(|cause| tracing::warn!("cannot dispose: {cause}"));
    }
}

/// False while the handle is live; true from the moment its disposal begins, and for any number
/// that is not a handle.
#[unsafe(no_mangle)]
pub extern "C" fn ferry_is_disposed(h: ferry_handle) -> bool {
    !MESSAGES.is_live(h) && !OBJECTS.is_live(h)
}

/// How many handles have not been freed. It is slow, and meant for tests that look for leaks.
#[unsafe(no_mangle)]
pub extern "C" fn ferry_live_handles() -> usize {
    MESSAGES.count() + OBJECTS.count()
}
