//! Sending.

use std::sync::Arc;
use std::time::Duration;

use super::Session;
use super::driver::Deadline;
use super::owner::Owner;
use super::state::{Child, Receipt, Report, SendOptions, SendOutcome, State, Want};
use crate::config::Options;
use crate::error::{Error, Result, error};
use crate::message::{Destination, Message};
use crate::net::host_name;

/// Sends to one destination, in the order of the calls. No send changes its message.
pub struct Producer {
    pub(crate) owner: Arc<Owner>,
    pub(super) index: usize,
}

#[cold]
fn still_waiting(what: &str) -> Error {
    error!(Timeout, "the time limit ran out while waiting for {what}")
}

impl Producer {
    pub(crate) fn open(
        session: &Session,
        destination: Option<&Destination>,
        options: &Options,
    ) -> Result<Self> {
        let open =
            |state: &mut State| state.open_producer(session.index, destination, options, host_name);
        let (owner, index) = session.owner.open(Child::Producer, open)?;
        let owner = Arc::new(owner);
        Ok(Self { owner, index })
    }

    /// Sends, and returns once the broker has accepted the message. In a transaction it returns at
    /// once, and the commit reports a failure.
    pub fn send(&self, message: &Message) -> Result<Receipt> {
        let options = SendOptions {
            report: Report::Caller,
            ..SendOptions::default()
        };
        let receipt = self.post(message, options)?;
        self.await_receipt(&receipt).map(|()| receipt)
    }

    pub(crate) fn await_receipt(&self, receipt: &Receipt) -> Result<()> {
        match receipt.in_transaction {
            true => Ok(()),
            false => self.confirm(receipt.sequence, None),
        }
    }

    /// Sends without waiting for the broker, but only for room in the window. A failure is
    /// reported by the next flush or close, or with `report_outcomes` as an outcome.
    pub fn send_nowait(&self, message: &Message) -> Result<Receipt> {
        self.post(message, SendOptions::default())
    }

    #[inline]
    pub(super) fn post(&self, message: &Message, options: SendOptions) -> Result<Receipt> {
        message.check_outgoing()?;
        let post = |state: &mut State| state.post(self.index, message, options);
        let posted = self
            .owner
            .driver
            .when(self.room(options), &mut Deadline::Never, post)?;
        posted.ok_or_else(|| still_waiting("room"))
    }

    /// Posts if there is room, and does no waiting.
    #[inline(always)]
    pub(crate) fn try_post(
        &self,
        message: &Message,
        options: SendOptions,
    ) -> Result<Option<Receipt>> {
        message.check_outgoing()?;
        self.owner.driver.quickly(|state| {
            let has_room = state.is_met(self.room(options));
            has_room
                .then(|| state.post(self.index, message, options))
                .transpose()
        })
    }

    /// Posts a pipelined send even if the window is full, for a caller that waits for room after.
    pub(crate) fn post_past_window(&self, message: &Message) -> Result<Receipt> {
        let post = |state: &mut State| state.post(self.index, message, SendOptions::default());
        self.owner.driver.quickly(post)
    }

    pub(crate) fn await_room(&self, options: SendOptions, deadline: &mut Deadline) -> Result<()> {
        let found = self
            .owner
            .driver
            .when(self.room(options), deadline, |_| Ok(()))?;
        found.ok_or_else(|| still_waiting("room in the send window; the message was not sent"))
    }

    /// Waits for the outcome of a send that was posted for its caller.
    pub(crate) fn confirm(&self, sequence: u64, limit: Option<Duration>) -> Result<()> {
        let result = |state: &mut State| state.confirmation(self.index, sequence);
        let confirmed =
            self.owner
                .driver
                .when(self.confirmation(sequence), &mut limit.into(), result)?;
        confirmed.ok_or_else(|| still_waiting("the broker to confirm a send"))
    }

    /// Stops waiting for such a send. True if it will not be sent.
    pub(crate) fn abandon(&self, sequence: u64) -> Result<bool> {
        self.owner
            .driver
            .change(|state| Ok(state.abandon(self.index, sequence)))
    }

    /// Waits until every earlier send has its outcome, and fails if a pipelined one did.
    pub fn flush(&self, limit: Option<Duration>) -> Result<()> {
        self.flush_through(self.last_sequence()?, limit)
    }

    pub(crate) fn last_sequence(&self) -> Result<u64> {
        self.owner
            .driver
            .inspect(|state| Ok(state.last_sequence(self.index)))
    }

    pub(crate) fn flush_through(&self, sequence: u64, limit: Option<Duration>) -> Result<()> {
        let result = |state: &mut State| state.flush_result(self.index);
        let flushed = self
            .owner
            .driver
            .when(self.flushing(sequence), &mut limit.into(), result)?;
        flushed.ok_or_else(|| still_waiting("the broker to confirm sends"))
    }

    /// The outcome of the next pipelined send to end, for a producer with `report_outcomes`.
    /// `None` when `limit` runs out.
    pub fn next_outcome(&self, limit: Option<Duration>) -> Result<Option<SendOutcome>> {
        let take = |state: &mut State| state.take_outcome(self.index);
        self.owner
            .driver
            .when(self.outcome(), &mut limit.into(), take)
    }

    /// Flushes and closes, within `limit` or else the client's `close_timeout`.
    pub fn close(&self, limit: Option<Duration>) -> Result<()> {
        self.owner.close(limit)
    }

    #[inline(always)]
    pub(crate) fn room(&self, options: SendOptions) -> Want {
        Want::Room(self.index, options.transaction)
    }

    pub(crate) fn confirmation(&self, sequence: u64) -> Want {
        Want::Confirmed(self.index, sequence)
    }

    pub(crate) fn flushing(&self, sequence: u64) -> Want {
        Want::Flushed(self.index, sequence)
    }

    pub(crate) fn outcome(&self) -> Want {
        Want::Outcome(self.index)
    }
}
