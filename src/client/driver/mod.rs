//! Who does a client's I/O, and who waits for it.
//!
//! A hop between threads costs as much as a round trip, so a caller that is about to block writes
//! and reads the socket itself. While callers are active the I/O thread only ticks, to write what
//! they left in the outbox; once they are quiet it takes the socket back.

mod io;
mod waiters;
mod waiting;

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};

use self::waiters::Waiters;
pub use self::waiting::Deadline;
use super::state::{Child, State, Want};
use super::transport::Transport;
use crate::config::{Address, Options};
use crate::error::{Error, Result, error};
use crate::net::{Bell, Registration, Trimming, fork_epoch};

#[derive(Clone, Copy, PartialEq)]
enum Reader {
    IoThread,
    /// One that is blocked in `poll`.
    Caller,
    /// The next caller to block, or else the I/O thread at a tick.
    Vacant,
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

struct Inner {
    state: State,
    transport: Transport,
    reader: Reader,
    waiters: Waiters,
    is_ticking: bool,
    tick: Duration,
    /// How many callers are asleep while input piles up.
    nappers: u32,
    /// The socket took only part of the last write.
    is_clogged: bool,
    /// What callers have done since the last tick.
    has_called: bool,
    has_read: bool,
    has_written: bool,
    patrolled_at: Instant,
    next_patrol: Option<Instant>,
    trimming: Trimming,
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
                trimming: Trimming::new(state.now),
                state,
                transport: Transport::None,
                reader: Reader::Vacant,
                waiters: Waiters::default(),
                is_ticking: true,
                tick: io::TICK,
                nappers: 0,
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

    /// Forgets a child that has closed. No waiter names it, since closing meets every want.
    pub fn release(&self, child: Child) {
        // It fails only in a forked child, where nothing is released.
        let _ = self.change(|state| {
            state.release(child);
            Ok(())
        });
    }
}
