//! When frames are written and read, and the I/O thread's share in that.

use std::time::{Duration, Instant};

use mio::Interest;

use super::{Driver, Inner, Reader};
use crate::client::state::{Attempt, State};
use crate::client::transport::{Transport, dial};
use crate::error::Result;
use crate::net::{Task, system_error};

/// Pipelined frames wait for company for one or two of these.
pub(super) const TICK: Duration = Duration::from_millis(1);
/// Ticks grow this far apart while callers write everything themselves.
const LONGEST_TICK: Duration = Duration::from_millis(8);
/// Frames do not wait once there are this many bytes of them.
const BATCH_BYTES: usize = 64 * 1024;
/// While ticking, time limits are checked no more often than this.
const PATROL_SPACING: Duration = Duration::from_millis(10);
/// A patrol visits every link, so each adds this much to the spacing, up to a limit.
const PATROL_SPACING_PER_LINK: Duration = Duration::from_micros(10);
const LONGEST_PATROL_SPACING: Duration = Duration::from_millis(250);
/// With no more links than this, a patrol is cheap enough to follow every burst of calls.
const FEW_LINKS: u32 = 64;
/// The I/O thread turns to other clients after this many reads.
const READS_PER_TURN: usize = 16;

impl Driver {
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
    pub(super) fn after_call(&self, inner: &mut Inner) {
        inner.has_called = true;
        let is_due = inner.state.is_urgent || inner.state.connection.unsent() >= BATCH_BYTES;
        // The first frame after a quiet time has no reason to expect company.
        if !inner.is_ticking || is_due && !inner.is_clogged {
            self.write(inner);
            self.keep_ticking(inner);
        }
    }

    pub(super) fn keep_ticking(&self, inner: &mut Inner) {
        inner.has_called = true;
        if !inner.is_ticking && !inner.state.has_ended() {
            inner.is_ticking = true;
            self.registration.run_by(Instant::now() + TICK);
        }
    }

    pub(super) fn write(&self, inner: &mut Inner) {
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
    pub(super) fn read(&self, inner: &mut Inner) -> bool {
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
    pub(super) fn check_io(&self, inner: &mut Inner, result: Result<()>) {
        if let Err(cause) = result {
            inner.state.now = Instant::now();
            inner.state.lose(cause);
        }
        if std::mem::take(&mut inner.state.attempts.must_hang_up) {
            self.hang_up(inner);
            inner.state.stir_all();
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
        inner.waiters.wake(&mut inner.state, &self.bell);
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

    pub(super) fn leave_reading_to_io_thread(&self, inner: &mut Inner) {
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
}

impl Task for Driver {
    fn run(&self, now: Instant) -> Option<Instant> {
        let inner = &mut *self.inner.lock();
        inner.state.now = inner.state.now.max(now);
        let had_calls = std::mem::take(&mut inner.has_called) || inner.nappers > 0;
        let is_needless = had_calls
            && inner.reader != Reader::IoThread
            && (inner.has_read || inner.has_written || inner.nappers > 0)
            && inner.state.connection.unsent() == 0;
        let was_long = inner.tick > TICK;
        inner.tick = match is_needless {
            true => LONGEST_TICK.min(inner.tick * 2),
            false => TICK,
        };
        if !had_calls {
            self.leave_reading_to_io_thread(inner);
        }
        let must_read = match inner.reader {
            Reader::IoThread => true,
            Reader::Vacant => !inner.has_read,
            Reader::Caller => false,
        };
        let has_more = must_read && (0..READS_PER_TURN).all(|_| self.read(inner));
        let links = inner.state.link_count() as u32;
        let spacing = LONGEST_PATROL_SPACING.min(PATROL_SPACING + PATROL_SPACING_PER_LINK * links);
        let is_patrol_due = !had_calls && inner.is_ticking && links <= FEW_LINKS
            || now >= inner.patrolled_at + spacing
            || inner.next_patrol.is_some_and(|due| now >= due);
        if is_patrol_due {
            (inner.patrolled_at, inner.next_patrol) = (now, inner.state.patrol());
        }
        if is_patrol_due || inner.waiters.are_rationed() {
            self.check_io(inner, Ok(()));
        }
        if !inner.has_written || !had_calls || inner.is_clogged || was_long {
            self.write(inner);
        }
        if inner.trimming.is_due(now) {
            inner.transport.trim();
            inner.state.trim();
        }
        (inner.has_read, inner.has_written) = (false, false);
        inner.is_ticking = had_calls && !inner.state.has_ended();
        // Input may have started a time limit that no patrol has seen.
        let unpatrolled = (!is_patrol_due).then(|| inner.patrolled_at + spacing);
        let times = [
            has_more.then_some(now),
            inner.is_ticking.then(|| now + inner.tick),
            inner.waiters.are_rationed().then(|| now + TICK),
            unpatrolled,
            inner.next_patrol,
        ];
        times.into_iter().flatten().min()
    }
}
