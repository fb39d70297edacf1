//! Who does a client's I/O, and who waits for it.
//!
//! A hop between threads costs as much as a round trip, so a caller that is about to block writes
//! and reads the socket itself. While callers are active the I/O thread only ticks, to write what
//! they left in the outbox; once they are quiet it takes the socket back.

use std::os::fd::AsFd;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use mio::Interest;
use parking_lot::{Condvar, Mutex, MutexGuard};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::completion::Completion;
use super::state::{Attempt, Child, State, Want};
use super::transport::{Transport, dial};
use crate::config::{Address, Options};
use crate::error::{Error, Result, error};
use crate::net::{Bell, Registration, Task, fork_epoch, system_error};

/// Pipelined frames wait for company for one or two of these.
const TICK: Duration = Duration::from_millis(1);
/// Or until there are this many bytes of them.
const BATCH_BYTES: usize = 64 * 1024;
/// While ticking, time limits are checked no more often than this.
const PATROL_SPACING: Duration = Duration::from_millis(10);
/// The I/O thread turns to other clients after this many reads.
const READS_PER_TURN: usize = 16;

#[derive(Clone, Copy, PartialEq)]
enum Reader {
    IoThread,
    /// One that is blocked in `poll`.
    Caller,
    /// The next caller to block, or else the I/O thread at a tick.
    Vacant,
}

enum Wake {
    Bell,
    Thread(Arc<Condvar>),
    Queue(Completion),
}

struct Waiter {
    id: u64,
    want: Want,
    wake: Wake,
}

pub struct Driver {
    inner: Mutex<Inner>,
    /// Wakes the caller that is in `poll`.
    bell: Arc<Bell>,
    registration: Registration,
    addresses: Vec<Address>,
    options: Options,
    this: Weak<Self>,
    epoch: u32,
}

pub struct Inner {
    pub state: State,
    transport: Transport,
    reader: Reader,
    waiters: Vec<Waiter>,
    last_waiter: u64,
    is_ticking: bool,
    /// The socket took only part of the last write.
    is_clogged: bool,
    /// What callers have done since the last tick.
    has_called: bool,
    has_read: bool,
    has_written: bool,
    patrolled_at: Instant,
    next_patrol: Option<Instant>,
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

#[cold]
fn forked() -> Error {
    error!(
        Forked,
        "the client was made before a fork and belongs to the parent; connect again"
    )
}

impl Driver {
    pub fn new(state: State, addresses: Vec<Address>, options: Options) -> Result<Arc<Self>> {
        let (bell, registration) = (Arc::new(Bell::new()?), Registration::reserve()?);
        let driver = Arc::new_cyclic(|this| Self {
            inner: Mutex::new(Inner {
                patrolled_at: state.now,
                state,
                transport: Transport::None,
                reader: Reader::Vacant,
                waiters: Vec::new(),
                last_waiter: 0,
                is_ticking: true,
                is_clogged: false,
                has_called: true,
                has_read: false,
                has_written: false,
                next_patrol: None,
            }),
            bell,
            registration,
            addresses,
            options,
            this: this.clone(),
            epoch: fork_epoch(),
        });
        driver.registration.assign(Arc::downgrade(&driver) as _);
        Ok(driver)
    }

    pub fn bell(&self) -> Arc<Bell> {
        self.bell.clone()
    }

    /// Starts to use an attempt's transport, or fails the attempt if none could be had.
    pub fn connect(&self, attempt: u64, make: impl FnOnce(&mut State) -> Result<Transport>) {
        let inner = &mut *self.inner.lock();
        if !inner.state.awaits_transport(attempt) {
            return;
        }
        inner.state.now = Instant::now();
        if inner.reader == Reader::IoThread {
            inner.reader = Reader::Vacant;
        }
        let made = make(&mut inner.state).map(|transport| inner.transport = transport);
        self.check_io(inner, made);
        self.write(inner);
        self.leave_reading_to_io_thread(inner);
        self.bell.ring();
        self.keep_ticking(inner);
    }

    /// Looking up a name cannot be interrupted, so it gets a thread that nobody has to wait for.
    fn start_dialling(&self, attempt: Attempt) -> Result<()> {
        let (driver, options) = (self.this.clone(), self.options.clone());
        let address = self.addresses[attempt.address].clone();
        let connect = move || {
            let dialled = dial(
                &address,
                &options,
                attempt.token.as_deref(),
                options.connect_timeout(),
            );
            if let Some(driver) = driver.upgrade() {
                driver.connect(attempt.number, |state| Transport::socket(dialled?, state));
            }
        };
        let thread = std::thread::Builder::new().name("ferrymq-dial".into());
        thread.spawn(connect).map(drop).map_err(system_error)
    }

    #[inline(always)]
    pub fn is_inherited(&self) -> bool {
        self.epoch != fork_epoch()
    }

    #[inline(always)]
    fn lock(&self) -> Result<MutexGuard<'_, Inner>> {
        match self.is_inherited() {
            true => Err(forked()),
            false => Ok(self.inner.lock()),
        }
    }

    /// Reads the state.
    pub fn inspect<R>(&self, call: impl FnOnce(&State) -> Result<R>) -> Result<R> {
        call(&self.lock()?.state)
    }

    /// Makes a call that each message makes: one that neither needs the time nor meets a want.
    #[inline(always)]
    pub fn quickly<R>(&self, call: impl FnOnce(&mut State) -> Result<R>) -> Result<R> {
        let inner = &mut *self.lock()?;
        let result = call(&mut inner.state);
        self.after_call(inner);
        result
    }

    /// Makes any other call that does not wait.
    pub fn change<R>(&self, call: impl FnOnce(&mut State) -> Result<R>) -> Result<R> {
        let inner = &mut *self.lock()?;
        inner.state.now = Instant::now();
        let result = call(&mut inner.state);
        inner.state.make_progress();
        self.check_io(inner, Ok(()));
        self.after_call(inner);
        result
    }

    /// Makes a quick call once `want` is met; `None` if the deadline comes first.
    #[inline(always)]
    pub fn when<R>(
        &self,
        want: Want,
        deadline: &mut Deadline,
        call: impl FnOnce(&mut State) -> Result<R>,
    ) -> Result<Option<R>> {
        let mut inner = self.lock()?;
        let is_met = inner.state.is_met(want) || self.wait(&mut inner, want, deadline);
        let result = is_met.then(|| call(&mut inner.state)).transpose();
        self.after_call(&mut inner);
        result
    }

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

    #[inline(always)]
    fn after_call(&self, inner: &mut Inner) {
        inner.has_called = true;
        let is_due = inner.state.is_urgent || inner.state.connection.unsent() >= BATCH_BYTES;
        // The first frame after a quiet time has no reason to expect company.
        if !inner.is_ticking || is_due && !inner.is_clogged {
            self.write(inner);
            self.keep_ticking(inner);
        }
    }

    fn keep_ticking(&self, inner: &mut Inner) {
        inner.has_called = true;
        if !inner.is_ticking && !inner.state.has_ended() {
            inner.is_ticking = true;
            self.registration.run_by(Instant::now() + TICK);
        }
    }

    fn write(&self, inner: &mut Inner) {
        inner.state.is_urgent = false;
        if inner.state.connection.unsent() == 0 {
            inner.is_clogged = false;
            return;
        }
        inner.has_written = true;
        let written = inner.transport.write(&mut inner.state);
        let was_clogged =
            std::mem::replace(&mut inner.is_clogged, inner.state.connection.unsent() > 0);
        if inner.is_clogged && !was_clogged && inner.reader == Reader::Caller {
            // So that it polls for room as well.
            self.bell.ring();
        }
        self.check_io(inner, written);
        // A bus in this process has answered already, and a waiter may have asked it for more.
        if !inner.is_clogged && inner.state.connection.unsent() > 0 {
            self.write(inner);
        }
    }

    /// Reads once and writes the answers, and says whether there was input.
    fn read(&self, inner: &mut Inner) -> bool {
        inner.has_read = true;
        let was_connecting = inner.state.is_connecting();
        let unsent = inner.state.connection.unsent();
        let read = inner.transport.read(&mut inner.state);
        let had_input = read == Ok(true);
        self.check_io(inner, read.map(drop));
        if was_connecting || inner.state.connection.unsent() != unsent {
            self.write(inner);
        }
        had_input
    }

    /// Acts on what I/O has changed.
    fn check_io(&self, inner: &mut Inner, result: Result<()>) {
        if let Err(cause) = result {
            inner.state.now = Instant::now();
            inner.state.lose(cause);
        }
        if std::mem::take(&mut inner.state.attempts.must_hang_up) {
            self.hang_up(inner);
            inner.next_patrol = Some(inner.state.now);
            self.registration.run_by(inner.state.now);
        }
        if let Some(Err(cause)) = inner
            .state
            .attempts
            .to_start
            .take()
            .map(|attempt| self.start_dialling(attempt))
        {
            return self.check_io(inner, Err(cause));
        }
        self.wake_waiters(inner);
    }

    fn hang_up(&self, inner: &mut Inner) {
        // The last frames, which may tell the peer why, are not worth waiting for.
        let _ = inner.transport.write(&mut inner.state);
        if let Some(descriptor) = inner.transport.descriptor() {
            self.registration.unwatch(descriptor);
        }
        if let Transport::Socket { stream, .. } =
            std::mem::replace(&mut inner.transport, Transport::None)
        {
            stream.shut_down();
        }
    }

    /// Forgets a child that has closed. No waiter names it, since closing meets every want.
    pub fn release(&self, child: Child) {
        // It fails only in a forked child, where nothing is released.
        let _ = self.change(|state| {
            state.release(child);
            Ok(())
        });
    }

    fn wake_waiters(&self, inner: &mut Inner) {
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

    fn leave_reading_to_io_thread(&self, inner: &mut Inner) {
        if inner.reader != Reader::Vacant {
            return;
        }
        inner.reader = Reader::IoThread;
        let interest = match inner.transport {
            Transport::Socket { .. } => Interest::READABLE | Interest::WRITABLE,
            _ => Interest::READABLE,
        };
        let descriptor = inner.transport.descriptor();
        if let Some(Err(cause)) =
            descriptor.map(|descriptor| self.registration.watch(descriptor, interest))
        {
            self.check_io(inner, Err(cause));
        }
    }

    /// Waits until `want` is met, and says whether it is.
    #[inline(never)]
    fn wait(&self, inner: &mut MutexGuard<Inner>, want: Want, deadline: &mut Deadline) -> bool {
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

impl Task for Driver {
    fn run(&self, now: Instant) -> Option<Instant> {
        let inner = &mut *self.inner.lock();
        inner.state.now = inner.state.now.max(now);
        let had_calls = std::mem::take(&mut inner.has_called);
        if !had_calls {
            self.leave_reading_to_io_thread(inner);
        }
        let must_read = match inner.reader {
            Reader::IoThread => true,
            Reader::Vacant => !inner.has_read,
            Reader::Caller => false,
        };
        let has_more = must_read && (0..READS_PER_TURN).all(|_| self.read(inner));
        let is_patrol_due = !had_calls && inner.is_ticking
            || now >= inner.patrolled_at + PATROL_SPACING
            || inner.next_patrol.is_some_and(|due| now >= due);
        if is_patrol_due {
            (inner.patrolled_at, inner.next_patrol) = (now, inner.state.patrol());
            self.check_io(inner, Ok(()));
        }
        if !inner.has_written || !had_calls || inner.is_clogged {
            self.write(inner);
        }
        (inner.has_read, inner.has_written) = (false, false);
        inner.is_ticking = had_calls && !inner.state.has_ended();
        // Input may have started a time limit that no patrol has seen.
        let unpatrolled = (!is_patrol_due).then(|| inner.patrolled_at + PATROL_SPACING);
        let times = [
            has_more.then_some(now),
            inner.is_ticking.then(|| now + TICK),
            unpatrolled,
            inner.next_patrol,
        ];
        times.into_iter().flatten().min()
    }
}
