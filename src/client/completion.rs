//! How a runtime with its own poller learns that a call would no longer block.

use std::collections::VecDeque;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};
use tracing::Level;

use crate::error::{Result, error};
use crate::net::{Bell, fork_epoch};

/// Log records past this many are dropped until the application has taken some.
const MAX_UNREAD_RECORDS: usize = 1024;

/// What a [`CompletionQueue`] holds.
#[derive(Debug, PartialEq)]
pub enum Notice {
    /// What was watched under this token has happened.
    Ready(u64),
    /// A log record.
    Log(Level, String),
}

#[derive(Default)]
struct Contents {
    notices: VecDeque<Notice>,
    records: usize,
    is_closed: bool,
}

struct Shared {
    contents: Mutex<Contents>,
    changed: Condvar,
    bell: Bell,
    epoch: u32,
}

/// Notices from any number of clients, with a descriptor that is readable while there are some.
#[derive(Clone)]
pub struct CompletionQueue(Arc<Shared>);

impl CompletionQueue {
    pub fn new() -> Result<Self> {
        Ok(Self(Arc::new(Shared {
            contents: Mutex::default(),
            changed: Condvar::new(),
            bell: Bell::new()?,
            epoch: fork_epoch(),
        })))
    }

    fn contents(&self) -> Result<MutexGuard<'_, Contents>> {
        if self.0.epoch != fork_epoch() {
            return Err(error!(
                Forked,
                "the completion queue was made before a fork"
            ));
        }
        Ok(self.0.contents.lock())
    }

    /// Adds a notice, unless the queue is closed.
    pub fn post(&self, notice: Notice) -> Result<()> {
        let mut contents = self.contents()?;
        let is_record = matches!(notice, Notice::Log(..));
        if contents.is_closed || is_record && contents.records == MAX_UNREAD_RECORDS {
            return Ok(());
        }
        contents.records += usize::from(is_record);
        contents.notices.push_back(notice);
        if contents.notices.len() == 1 {
            self.0.bell.ring();
        }
        self.0.changed.notify_one();
        Ok(())
    }

    /// Takes up to `max` notices, waiting up to `limit` for the first.
    pub fn take(&self, max: usize, limit: Option<Duration>) -> Result<Vec<Notice>> {
        let mut contents = self.contents()?;
        let is_idle = |contents: &mut Contents| contents.notices.is_empty() && !contents.is_closed;
        match limit.and_then(|limit| Instant::now().checked_add(limit)) {
            Some(end) => _ = self.0.changed.wait_while_until(&mut contents, is_idle, end),
            None => self.0.changed.wait_while(&mut contents, is_idle),
        }
        if contents.is_closed {
            return Err(error!(Disposed, "the completion queue has been closed"));
        }
        let count = max.min(contents.notices.len());
        let notices: Vec<_> = contents.notices.drain(..count).collect();
        contents.records -= notices
            .iter()
            .filter(|n| matches!(n, Notice::Log(..)))
            .count();
        if count > 0 && contents.notices.is_empty() {
            self.0.bell.silence();
        }
        Ok(notices)
    }

    /// Wakes whoever waits, and makes the descriptor readable for good.
    pub fn close(&self) {
        if let Ok(mut contents) = self.contents() {
            *contents = Contents {
                is_closed: true,
                ..Contents::default()
            };
            self.0.bell.ring();
            self.0.changed.notify_all();
        }
    }
}

impl AsFd for CompletionQueue {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.bell.as_fd()
    }
}

/// A token, and the queue to post it to.
#[derive(Clone)]
pub struct Completion {
    pub queue: CompletionQueue,
    pub token: u64,
}

impl Completion {
    pub fn post(&self) {
        // A queue that was inherited through a fork has nobody to tell.
        let _ = self.queue.post(Notice::Ready(self.token));
    }
}

impl PartialEq for Completion {
    fn eq(&self, other: &Self) -> bool {
        self.token == other.token && Arc::ptr_eq(&self.queue.0, &other.queue.0)
    }
}
