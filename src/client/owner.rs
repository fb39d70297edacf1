//! What every public object is: the owner of a part of a client, which it closes when dropped.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Counters;
use super::completion::Completion;
use super::driver::{Deadline, Driver};
use super::state::{Child, Operation, State, Want};
use crate::amqp::Value;
use crate::config::Names;
use crate::error::{ErrorKind, Result, error};
use crate::message::Message;

pub struct Owner {
    pub(super) driver: Arc<Driver>,
    pub(super) names: Arc<Names>,
    /// `None` for the connection itself.
    child: Option<Child>,
    /// Kept open for as long as this is.
    _parent: Option<Arc<Owner>>,
}

/// How far a close has come.
pub struct Closing {
    /// When its time limit runs out.
    pub end: Option<Instant>,
    /// `None` once it is over.
    awaited: Option<Want>,
    flushed: Result<()>,
    watch: Option<Completion>,
}

impl Owner {
    pub(super) fn of_connection(driver: Arc<Driver>, names: Names) -> Arc<Self> {
        Arc::new(Self {
            driver,
            names: Arc::new(names),
            child: None,
            _parent: None,
        })
    }

    /// Opens a child, without waiting for the broker.
    pub(super) fn open(
        self: &Arc<Self>,
        kind: fn(usize) -> Child,
        open: impl FnOnce(&mut State) -> Result<usize>,
    ) -> Result<(Self, usize)> {
        let index = self.driver.change(open)?;
        let owner = Self {
            driver: self.driver.clone(),
            names: self.names.clone(),
            child: Some(kind(index)),
            _parent: Some(self.clone()),
        };
        Ok((owner, index))
    }

    pub fn is_of_same_client(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.driver, &other.driver)
    }

    /// What [`Owner::wait`] waits for.
    pub fn readiness(&self) -> Want {
        self.child.map_or(Want::Connected, Want::Ready)
    }

    /// Waits for the broker to answer the opening, or a commit or rollback, and gives the result.
    pub fn wait(&self, limit: Option<Duration>) -> Result<()> {
        let result = |state: &mut State| match self.child {
            Some(child) => state.readiness(child),
            None => state.check(),
        };
        let answered = self
            .driver
            .when(self.readiness(), &mut limit.into(), result)?;
        answered.ok_or_else(|| error!(Timeout, "the broker has not answered yet"))
    }

    pub fn await_want(&self, want: Want, limit: Option<Duration>) -> Result<()> {
        let met = self.driver.when(want, &mut limit.into(), |_| Ok(()))?;
        met.ok_or_else(|| error!(Timeout, "the time limit ran out"))
    }

    pub fn counters(&self) -> Result<Counters> {
        self.driver.inspect(|state| state.counters(self.child))
    }

    pub fn describe_span(&self, operation: Operation, message: &Message) -> Result<Value> {
        (self.driver).inspect(|state| state.describe_span(self.child, operation, message))
    }

    pub fn is_inherited(&self) -> bool {
        self.driver.is_inherited()
    }

    pub fn watch(&self, want: Want, completion: Completion) -> Result<()> {
        self.driver.watch(want, completion)
    }

    pub fn unwatch(&self, completion: &Completion) -> Result<()> {
        self.driver.unwatch(completion)
    }

    /// Closes it within `limit`, or else the client's `close_timeout`, and reports what could not
    /// be flushed. What a fork left in a child process is the parent's, and is left alone.
    pub fn close(&self, limit: Option<Duration>) -> Result<()> {
        let mut closing = self.begin_closing(limit)?;
        while let Some(want) = closing.awaited {
            let deadline = &mut closing.end.map_or(Deadline::Never, Deadline::At);
            self.driver.when(want, deadline, |_| Ok(()))?;
            self.take_closing_step(&mut closing)?;
        }
        closing.flushed
    }

    /// Begins a close that [`Owner::advance_closing`] goes on with.
    pub fn begin_closing(&self, limit: Option<Duration>) -> Result<Closing> {
        let begin = |state: &mut State| {
            let awaited = match self.child {
                Some(child) => state.begin_closing(child).then_some(Want::Closed(child)),
                None => state.begin_close().then_some(Want::Quiet),
            };
            let limit = limit.unwrap_or_else(|| state.close_timeout());
            Ok((state.now.checked_add(limit), awaited))
        };
        let (end, awaited) = match self.is_inherited() {
            true => (None, None),
            false => self.driver.change(begin)?,
        };
        Ok(Closing {
            end,
            awaited,
            flushed: Ok(()),
            watch: None,
        })
    }

    /// Takes every step that needs no wait. `None` means to call again when `completion` is posted,
    /// or at the closing's `end`.
    pub fn advance_closing(
        &self,
        closing: &mut Closing,
        completion: &Completion,
    ) -> Option<Result<()>> {
        let mut advance = || {
            if let Some(earlier) = closing.watch.take() {
                self.unwatch(&earlier)?;
            }
            while let Some(want) = closing.awaited {
                let is_met = self.await_want(want, Some(Duration::ZERO)).is_ok();
                if !is_met && closing.end.is_none_or(|end| Instant::now() < end) {
                    closing.watch = Some(completion.clone());
                    return self.watch(want, completion.clone()).map(|()| None);
                }
                self.take_closing_step(closing)?;
            }
            closing.flushed.clone().map(Some)
        };
        advance().transpose()
    }

    /// Goes on from a want that has been met, or has run out of time.
    fn take_closing_step(&self, closing: &mut Closing) -> Result<()> {
        self.driver.change(|state| {
            match closing.awaited.take() {
                Some(Want::Closed(child)) => closing.flushed = state.finish_closing(child),
                Some(Want::Quiet) => {
                    closing.flushed = state.finish_closing_all();
                    // The broker has answered for every link, so nothing hangs on its answer to this.
                    closing.awaited = Some(Want::Disconnected);
                }
                _ => state.end(error!(Disposed, "the client has been closed")),
            }
            Ok(())
        })
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        if self.is_inherited() {
            // Dropping it would take locks that the parent's threads may have held.
            return std::mem::forget(self.driver.clone());
        }
        if let Err(cause) = self.close(None)
            && cause.kind() != ErrorKind::Disposed
        {
            tracing::warn!("while disposing: {cause}");
        }
        if let Some(child) = self.child {
            self.driver.release(child);
        }
    }
}
