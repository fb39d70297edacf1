//! How a runtime with its own poller learns that a call would no longer block.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};
use rustix::fd::{AsFd, BorrowedFd};
use tracing::Level;

use crate::error::{Result, error};
use crate::net::{Bell, fork_epoch};

/// Log records past this many are dropped until the application has taken some.
const MAX_UNREAD_RECORDS: usize = 4096;
/// Further room, so that a flood of traced frames does not crowd out warnings and errors.
const ROOM_FOR_WARNINGS: usize = 1024;
/// A longer record is cut to this many bytes.
const MAX_RECORD: usize = 1000;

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
    /// How many records have been dropped since the reader was last told.
    dropped: u64,
    is_closed: bool,
}

impl Contents {
    /// Counts a record in and bounds its size, if there is room for it.
    fn admit(&mut self, level: Level, text: &mut String) -> bool {
        let more = if level <= Level::WARN {
            ROOM_FOR_WARNINGS
        } else {
            0
        };
        if self.records >= MAX_UNREAD_RECORDS + more {
            self.dropped += 1;
            return false;
        }
        if text.len() > MAX_RECORD {
            *text = format!("{}...", &text[..text.floor_char_boundary(MAX_RECORD)]);
        }
        self.records += 1;
        true
    }

    /// Tells of the dropped records once half of the room is free, and so not after every take.
    fn report_dropped(&mut self) {
        if self.dropped > 0 && self.records <= MAX_UNREAD_RECORDS / 2 {
            let count = std::mem::take(&mut self.dropped);
            let text = format!("{count} log records were dropped, as they were not read in time");
            self.notices.push_back(Notice::Log(Level::WARN, text));
            self.records += 1;
        }
    }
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
    pub fn post(&self, mut notice: Notice) -> Result<()> {
        let mut contents = self.contents()?;
        let is_admitted = match &mut notice {
            _ if contents.is_closed => false,
            Notice::Log(level, text) => contents.admit(*level, text),
            Notice::Ready(_) => true,
        };
        if !is_admitted {
            return Ok(());
        }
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
        contents.report_dropped();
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

impl PartialEq for CompletionQueue {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl AsFd for CompletionQueue {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.bell.as_fd()
    }
}

/// A token, and the queue to post it to.
#[derive(Clone, PartialEq)]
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
