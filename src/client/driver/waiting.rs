//! Who waits for what: blocked callers, and watches on completion queues.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, MutexGuard};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fd::AsFd;

use super::waiters::{Place, Wake};
use super::{Driver, Inner, Reader};
use crate::client::completion::Completion;
use crate::client::state::Want;
use crate::client::transport::Transport;
use crate::error::Result;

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
        if inner.state.is_met(want) {
            completion.post();
        } else {
            inner.state.pursue(want);
            inner.state.begin_respite(want);
            inner.add_waiter(want, Wake::Queue(completion));
        }
        self.write(inner);
        self.leave_reading_to_io_thread(inner);
        self.keep_ticking(inner);
        Ok(())
    }

    /// Withdraws a watch that has not been posted.
    pub fn unwatch(&self, completion: &Completion) -> Result<()> {
        self.lock()
            .map(|mut inner| inner.waiters.withdraw(completion))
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
            let is_alone = inner.waiters.is_empty() && inner.reader != Reader::Caller;
            let respite = inner.state.begin_respite(want);
            if let Some(respite) = respite.filter(|_| is_alone && !inner.is_clogged) {
                self.nap(inner, remaining.map_or(respite, |left| left.min(respite)));
            } else if is_alone {
                self.lead(inner, want, remaining);
            } else {
                self.leave_reading_to_io_thread(inner);
                let condition = Arc::new(Condvar::new());
                let place = inner.add_waiter(want, Wake::Thread(condition.clone()));
                match remaining {
                    Some(remaining) => _ = condition.wait_for(inner, remaining),
                    None => condition.wait(inner),
                }
                inner.waiters.remove(place);
            }
            if inner.state.is_met(want) {
                return true;
            }
        }
    }

    fn take_reading(&self, inner: &mut Inner, reader: Reader) {
        if std::mem::replace(&mut inner.reader, reader) == Reader::IoThread
            && let Some(descriptor) = inner.transport.descriptor()
        {
            self.registration.unwatch(descriptor);
        }
    }

    /// Lets input pile up, and then handles it. Whoever else needs it meanwhile reads it.
    fn nap(&self, inner: &mut MutexGuard<Inner>, time: Duration) {
        self.take_reading(inner, Reader::Vacant);
        inner.nappers += 1;
        MutexGuard::unlocked(inner, || std::thread::sleep(time));
        inner.nappers -= 1;
        inner.state.now = Instant::now();
        if inner.reader == Reader::Vacant {
            self.read(inner);
        }
    }

    /// Blocks on the transport until it has input or room, and handles that.
    fn lead(&self, inner: &mut MutexGuard<Inner>, want: Want, limit: Option<Duration>) {
        self.take_reading(inner, Reader::Caller);
        let socket = match &inner.transport {
            Transport::Socket { stream, .. } => Some(stream.socket()),
            _ => None,
        };
        let interest = if inner.is_clogged {
            PollFlags::IN | PollFlags::OUT
        } else {
            PollFlags::IN
        };
        let place = inner.add_waiter(want, Wake::Bell);
        MutexGuard::unlocked(inner, || {
            let bell = PollFd::from_borrowed_fd(self.bell.as_fd(), PollFlags::IN);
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
        inner.waiters.remove(place);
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
    fn add_waiter(&mut self, want: Want, wake: Wake) -> Place {
        self.waiters.add(&self.state, want, wake)
    }
}
