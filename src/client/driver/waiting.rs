//! Who waits for what: blocked callers, and watches on completion queues.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, MutexGuard};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fd::AsFd;

use super::{Driver, Inner, Reader};
use crate::client::completion::Completion;
use crate::client::state::Want;
use crate::client::transport::Transport;
use crate::error::Result;

enum Wake {
    Bell,
    Thread(Arc<Condvar>),
    Queue(Completion),
}

pub(super) struct Waiter {
    id: u64,
    want: Want,
    wake: Wake,
}

/// The moment at which a time limit runs out, fixed when it is first needed.
#[derive(Clone, Copy)]
pub enum Deadline {
    Never,
    After(Duration),
    At(Instant),
}

impl From<Option<Duration>> for Deadline {
    #[inline]
    fn from(limit: Option<Duration>) -> Self {
        limit.map_or(Self::Never, Self::After)
    }
}

impl Deadline {
    fn remaining(&mut self, now: Instant) -> Option<Duration> {
        if let Self::After(limit) = *self {
            *self = now.checked_add(limit).map_or(Self::Never, Self::At);
        }
        match self {
            Self::At(end) => Some(end.saturating_duration_since(now)),
            _ => None,
        }
    }
}

impl Driver {
    /// Posts `completion` as soon as `want` is met.
    pub fn watch(&self, want: Want, completion: Completion) -> Result<()> {
        let inner = &mut *self.lock()?;
        inner.state.now = Instant::now();
        inner.add_waiter(want, Wake::Queue(completion));
        self.wake_waiters(inner);
        self.write(inner);
        self.leave_reading_to_io_thread(inner);
        self.keep_ticking(inner);
        Ok(())
    }

    /// Withdraws a watch that has not been posted.
    pub fn unwatch(&self, completion: &Completion) -> Result<()> {
        let is_other =
            |waiter: &Waiter| !matches!(&waiter.wake, Wake::Queue(old) if old == completion);
        self.lock().map(|mut inner| inner.waiters.retain(is_other))
    }

    pub(super) fn wake_waiters(&self, inner: &mut Inner) {
        let state = &mut inner.state;
        inner.waiters.retain(|waiter| {
            if !state.is_met(waiter.want) {
                state.pursue(waiter.want);
                return true;
            }
            match &waiter.wake {
                Wake::Bell => self.bell.ring(),
                Wake::Thread(condition) => _ = condition.notify_one(),
                Wake::Queue(completion) => completion.post(),
            }
            false
        });
    }

    /// Waits until `want` is met, and says whether it is.
    #[inline(never)]
    pub(super) fn wait(
        &self,
        inner: &mut MutexGuard<Inner>,
        want: Want,
        deadline: &mut Deadline,
    ) -> bool {
        loop {
            inner.state.now = Instant::now();
            inner.state.pursue(want);
            self.write(inner);
            self.keep_ticking(inner);
            if inner.state.is_met(want) {
                return true;
            }
            // A bus in this process has answered already, and its answer may call for a next step.
            inner.state.pursue(want);
            if inner.state.connection.unsent() > 0 && !inner.is_clogged && !inner.state.has_ended()
            {
                continue;
            }
            let remaining = deadline.remaining(inner.state.now);
            if remaining == Some(Duration::ZERO) {
                if inner.reader != Reader::Caller {
                    self.read(inner);
                }
                return inner.state.is_met(want);
            }
            if inner.waiters.is_empty() && inner.reader != Reader::Caller {
                self.lead(inner, want, remaining);
            } else {
                self.leave_reading_to_io_thread(inner);
                let condition = Arc::new(Condvar::new());
                let id = inner.add_waiter(want, Wake::Thread(condition.clone()));
                match remaining {
                    Some(remaining) => _ = condition.wait_for(inner, remaining),
                    None => condition.wait(inner),
                }
                inner.remove_waiter(id);
            }
            if inner.state.is_met(want) {
                return true;
            }
        }
    }

    /// Blocks on the transport until it has input or room, and handles that.
    fn lead(&self, inner: &mut MutexGuard<Inner>, want: Want, limit: Option<Duration>) {
        if std::mem::replace(&mut inner.reader, Reader::Caller) == Reader::IoThread
            && let Some(descriptor) = inner.transport.descriptor()
        {
            self.registration.unwatch(descriptor);
        }
        let socket = match &inner.transport {
            Transport::Socket { stream, .. } => Some(stream.socket()),
            _ => None,
        };
        let interest = if inner.is_clogged {
            PollFlags::IN | PollFlags::OUT
        } else {
            PollFlags::IN
        };
        let id = inner.add_waiter(want, Wake::Bell);
        MutexGuard::unlocked(inner, || {
            let bell = PollFd::new(&self.bell, PollFlags::IN);
            let other = socket
                .as_deref()
                .map(|socket| PollFd::from_borrowed_fd(socket.as_fd(), interest));
            let descriptors = &mut [bell.clone(), other.unwrap_or(bell)];
            let limit = limit.and_then(|limit| Timespec::try_from(limit).ok());
            // An interrupted wait is one that found nothing.
            let _ = poll(descriptors, limit.as_ref());
            if !descriptors[0].revents().is_empty() {
                self.bell.silence();
            }
        });
        inner.remove_waiter(id);
        inner.reader = Reader::Vacant;
        inner.state.now = Instant::now();
        self.read(inner);
        self.keep_ticking(inner);
        if !inner.waiters.is_empty() {
            self.leave_reading_to_io_thread(inner);
        }
    }
}

impl Inner {
    fn add_waiter(&mut self, want: Want, wake: Wake) -> u64 {
        self.last_waiter += 1;
        let id = self.last_waiter;
        self.waiters.push(Waiter { id, want, wake });
        id
    }

    fn remove_waiter(&mut self, id: u64) {
        self.waiters.retain(|waiter| waiter.id != id);
    }
}
