//! The process's one I/O thread, which runs tasks when a descriptor is ready or a time has come.

use std::collections::{BTreeSet, HashMap};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Weak;
use std::thread;
use std::time::{Duration, Instant};

use mio::{Events, Interest, Poll, Token, Waker};
use parking_lot::Mutex;
use rustix::fd::BorrowedFd;
#[cfg(unix)]
use {mio::unix::SourceFd, rustix::fd::AsRawFd};

use super::{PerProcess, system_error};
use crate::error::Result;

static REACTOR: PerProcess<Reactor> = PerProcess::new();
const WAKER: Token = Token(0);

/// Work for the I/O thread. It must not block.
pub trait Task: Send + Sync {
    /// Does what can be done, and says when to run again at the latest. Readiness is reported once
    /// for each change, so a task that leaves input unread asks to run again `now`.
    fn run(&self, now: Instant) -> Option<Instant>;
}

struct Reactor {
    /// Locked by the I/O thread for good.
    poll: Mutex<Poll>,
    #[cfg(unix)]
    registry: mio::Registry,
    waker: Waker,
    agenda: Mutex<Agenda>,
}

#[derive(Default)]
struct Agenda {
    started: bool,
    last_token: usize,
    tasks: HashMap<usize, Entry>,
    timers: BTreeSet<(Instant, usize)>,
    /// Whether the thread is waiting, and has not been woken.
    asleep: bool,
    /// The tasks that watch a socket.
    #[cfg(windows)]
    watching: std::collections::HashSet<usize>,
}

struct Entry {
    task: Weak<dyn Task>,
    due: Option<Instant>,
}

impl Agenda {
    /// Moves a task's timer earlier, and says whether it is now the first.
    fn run_by(&mut self, token: usize, time: Instant) -> bool {
        let entry = self.tasks.get_mut(&token);
        let Some(entry) = entry.filter(|entry| entry.due.is_none_or(|due| time < due)) else {
            return false;
        };
        if let Some(due) = entry.due.replace(time) {
            self.timers.remove(&(due, token));
        }
        self.timers.insert((time, token));
        self.timers.first() == Some(&(time, token))
    }
}

impl Reactor {
    fn new() -> std::io::Result<Self> {
        let poll = Poll::new()?;
        Ok(Self {
            #[cfg(unix)]
            registry: poll.registry().try_clone()?,
            waker: Waker::new(poll.registry(), WAKER)?,
            agenda: Mutex::default(),
            poll: Mutex::new(poll),
        })
    }

    fn running() -> Result<&'static Self> {
        let reactor = REACTOR.get_or_try_init(|| Self::new().map_err(system_error))?;
        let mut agenda = reactor.agenda.lock();
        if !agenda.started {
            let thread = thread::Builder::new().name("ferrymq-io".into());
            thread.spawn(|| reactor.turn()).map_err(system_error)?;
            agenda.started = true;
        }
        Ok(reactor)
    }

    fn turn(&self) {
        let mut poll = self.poll.lock();
        let mut events = Events::with_capacity(256);
        let mut runnable = Vec::new();
        loop {
            // An interrupted wait is one with no events.
            let _ = poll.poll(&mut events, self.time_to_wait());
            let now = Instant::now();
            let mut agenda = self.agenda.lock();
            agenda.asleep = false;
            for event in &events {
                agenda.run_by(event.token().0, now);
            }
            while let Some(&(due, token)) = agenda.timers.first()
                && due <= now
            {
                agenda.timers.pop_first();
                if let Some(entry) = agenda.tasks.get_mut(&token) {
                    entry.due = None;
                    runnable.extend(entry.task.upgrade().map(|task| (token, task)));
                }
            }
            drop(agenda);
            for (token, task) in runnable.drain(..) {
                // One task's fault must not stop every other connection's heartbeats.
                if let Ok(Some(next)) = catch_unwind(AssertUnwindSafe(move || task.run(now))) {
                    self.agenda.lock().run_by(token, next);
                }
            }
        }
    }

    fn time_to_wait(&self) -> Option<Duration> {
        let mut agenda = self.agenda.lock();
        #[cfg(windows)]
        for token in agenda.watching.clone() {
            agenda.run_by(token, Instant::now() + Duration::from_millis(5));
        }
        let first = agenda.timers.first();
        let wait = first.map(|(due, _)| due.saturating_duration_since(Instant::now()));
        agenda.asleep = wait != Some(Duration::ZERO);
        wait
    }
}

/// A task's place on the I/O thread, until this is dropped. A task usually holds its own.
pub struct Registration {
    reactor: &'static Reactor,
    token: usize,
}

impl Registration {
    /// A place for a task that [`Registration::assign`] will name.
    pub fn reserve() -> Result<Self> {
        let reactor = Reactor::running()?;
        let mut agenda = reactor.agenda.lock();
        agenda.last_token += 1;
        let token = agenda.last_token;
        Ok(Self { reactor, token })
    }

    /// Names the task, and runs it for the first time. Earlier requests to run are covered by that.
    pub fn assign(&self, task: Weak<dyn Task>) {
        let entry = Entry { task, due: None };
        self.reactor.agenda.lock().tasks.insert(self.token, entry);
        self.run_by(Instant::now());
    }

    /// Runs the task at `time`, unless it runs earlier. It costs no system call on the I/O thread.
    pub fn run_by(&self, time: Instant) {
        let mut agenda = self.reactor.agenda.lock();
        if agenda.run_by(self.token, time) && std::mem::take(&mut agenda.asleep) {
            drop(agenda);
            // It fails only when a wake-up is pending already.
            let _ = self.reactor.waker.wake();
        }
    }
}

// There mio can only watch a socket that is read and written through it, so tasks look for themselves.
#[cfg(windows)]
impl Registration {
    /// Runs the task every few milliseconds.
    pub fn watch(&self, _: BorrowedFd, _: Interest) -> Result<()> {
        self.reactor.agenda.lock().watching.insert(self.token);
        self.run_by(Instant::now());
        Ok(())
    }

    /// Undoes [`Registration::watch`].
    pub fn unwatch(&self, _: BorrowedFd) {
        self.reactor.agenda.lock().watching.remove(&self.token);
    }
}

#[cfg(unix)]
impl Registration {
    /// Runs the task whenever `descriptor` becomes ready, and at once if it is ready now.
    pub fn watch(&self, descriptor: BorrowedFd, interest: Interest) -> Result<()> {
        let source = &mut SourceFd(&descriptor.as_raw_fd());
        let registry = &self.reactor.registry;
        let registered = registry.register(source, Token(self.token), interest);
        registered.map_err(system_error)
    }

    /// Undoes [`Registration::watch`].
    pub fn unwatch(&self, descriptor: BorrowedFd) {
        let source = &mut SourceFd(&descriptor.as_raw_fd());
        // It fails only when the descriptor is not watched.
        let _ = self.reactor.registry.deregister(source);
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        let mut agenda = self.reactor.agenda.lock();
        #[cfg(windows)]
        agenda.watching.remove(&self.token);
        if let Some(due) = agenda.tasks.remove(&self.token).and_then(|entry| entry.due) {
            agenda.timers.remove(&(due, self.token));
        }
    }
}
