//! Receiving and settling.

use std::time::Duration;

use super::Session;
use super::driver::Deadline;
use super::owner::Owner;
use super::relay::Relay;
use super::state::{Child, ReceiveOptions, State, Verdict, Want};
use crate::config::Options;
use crate::error::{ErrorKind, Result};
use crate::message::{Destination, Message};

/// Receives from one destination. Closing it hands back all that is not acknowledged, except in a
/// [`Session`] that acknowledges or commits for it.
pub struct Consumer {
    pub(crate) owner: Owner,
    pub(super) index: usize,
    pub(super) relay: Relay,
}

impl Consumer {
    pub(crate) fn open(
        session: &Session,
        destination: &Destination,
        options: &Options,
    ) -> Result<Self> {
        let open = |state: &mut State| state.open_consumer(session.index, destination, options);
        Self::open_with(Relay::new(session, Some(destination), options)?, open)
    }

    /// Starts to delete a durable subscription. Waiting for the owner gives the result.
    pub(crate) fn open_unsubscription(session: &Session, name: &str) -> Result<Self> {
        let open = |state: &mut State| state.open_unsubscription(session.index, name);
        Self::open_with(Relay::new(session, None, &Options::new())?, open)
    }

    fn open_with(relay: Relay, open: impl FnOnce(&mut State) -> Result<usize>) -> Result<Self> {
        let (owner, index) = relay.session.owner.open(Child::Consumer, open)?;
        Ok(Self {
            owner,
            index,
            relay,
        })
    }

    /// The next message. `None` when `limit` runs out, or at the end of a browse.
    pub fn receive(&self, limit: Option<Duration>) -> Result<Option<Message>> {
        self.receive_with(ReceiveOptions::default(), limit)
    }

    /// Iterates until none comes within `limit`, a browse ends, or the consumer is closed. Any other
    /// failure is the last item.
    pub fn messages(&self, limit: Option<Duration>) -> impl Iterator<Item = Result<Message>> {
        let mut is_over = false;
        std::iter::from_fn(move || {
            let next = (!is_over).then(|| self.receive(limit))?.transpose();
            is_over = !matches!(next, Some(Ok(_)));
            next.filter(|next| !matches!(next, Err(cause) if cause.kind() == ErrorKind::Disposed))
        })
    }

    /// The next message, or `None` once the broker has been asked and has nothing.
    pub fn receive_if_any(&self) -> Result<Option<Message>> {
        let options = ReceiveOptions {
            until_empty: true,
            ..ReceiveOptions::default()
        };
        self.receive_with(options, None)
    }

    /// Up to `max` messages, waiting up to `limit` for the first only.
    pub fn receive_batch(&self, max: usize, limit: Option<Duration>) -> Result<Vec<Message>> {
        let first = if max > 0 { self.receive(limit)? } else { None };
        let next = |_: &Message| {
            let mut message = Message::new();
            self.try_load(ReceiveOptions::default(), &mut message)
                .map(|_| message)
        };
        // `successors` would receive one more than it gives.
        let mut batch = Vec::from_iter(first);
        while let Some(message) = batch.last().filter(|_| batch.len() < max).and_then(next) {
            batch.push(message);
        }
        Ok(batch)
    }

    pub(super) fn receive_with(
        &self,
        options: ReceiveOptions,
        limit: Option<Duration>,
    ) -> Result<Option<Message>> {
        let mut message = Message::new();
        match self.load(options, limit, &mut message) {
            Err(cause) if cause.kind() == ErrorKind::Empty => Ok(None),
            loaded => Ok(loaded?.map(|_| message)),
        }
    }

    /// Loads the next message, and says whether it awaits a verdict. `None` when time runs out.
    #[inline(always)]
    pub(crate) fn load(
        &self,
        options: ReceiveOptions,
        limit: Option<Duration>,
        message: &mut Message,
    ) -> Result<Option<bool>> {
        let mut deadline = Deadline::from(limit);
        loop {
            let receive = |state: &mut State| state.receive(self.index, options, message);
            match self
                .owner
                .driver
                .when(self.message(options), &mut deadline, receive)?
            {
                Some(None) => message.reset(),
                loaded => return Ok(loaded.flatten()),
            }
        }
    }

    /// Loads a message that is here already. An error is left for the next receive to report.
    #[inline]
    pub(crate) fn try_load(&self, options: ReceiveOptions, message: &mut Message) -> Option<bool> {
        let receive = |state: &mut State| match state.is_met(self.message(options)) {
            true => state.receive(self.index, options, message),
            false => Ok(None),
        };
        self.owner.driver.quickly(receive).ok().flatten()
    }

    /// Acknowledges a message. It never waits, and a second call is harmless.
    pub fn ack(&self, message: &Message) -> Result<()> {
        self.settle(message, Verdict::Ack).map(drop)
    }

    /// Hands a message back, to be tried again after the retry delay.
    pub fn nack(&self, message: &Message) -> Result<()> {
        self.settle(message, Verdict::Nack).map(drop)
    }

    /// Sends a message to the dead-letter queue.
    pub fn reject(&self, message: &Message, reason: &str) -> Result<()> {
        self.settle(message, Verdict::Reject(reason)).map(drop)
    }

    /// Undoes the receive that gave this message, as JMS's `receiveBody` must when it fails.
    pub(crate) fn unreceive(&self, message: &Message, was_unsettled: bool) -> Result<()> {
        let undo = |state: &mut State| state.unreceive(self.index, message, was_unsettled);
        self.owner.driver.change(undo)
    }

    pub(crate) fn note_dropped(&self, message: &Message) -> Result<()> {
        self.owner.driver.quickly(|state| {
            state.note_dropped(self.index, message);
            Ok(())
        })
    }

    /// Settles a message, and says whether it still awaits that.
    #[inline(always)]
    pub(crate) fn settle(&self, message: &Message, verdict: Verdict) -> Result<bool> {
        let settle = |state: &mut State| state.settle(self.index, message, verdict);
        match verdict {
            Verdict::Ack | Verdict::Handled(true) => self.owner.driver.quickly(settle),
            _ => self.owner.driver.change(settle),
        }
    }

    /// Has all that was received and not acknowledged delivered again, in order.
    pub fn recover(&self) -> Result<()> {
        self.owner
            .driver
            .change(|state| state.recover(Child::Consumer(self.index)))
    }

    /// Gives each message to `handler`, on `concurrency` threads, until the consumer is closed. A
    /// message is acknowledged after its handler succeeds, and retried if that fails.
    pub fn run<E: std::fmt::Display>(
        &self,
        concurrency: usize,
        handler: impl Fn(&Message) -> Result<(), E> + Sync,
    ) -> Result<()> {
        let options = ReceiveOptions {
            for_handler: true,
            ..ReceiveOptions::default()
        };
        let work = || {
            while let Some(message) = self.receive_with(options, None)? {
                let handled = handler(&message)
                    .inspect_err(|cause| tracing::warn!("a handler failed: {cause}"));
                self.settle(&message, Verdict::Handled(handled.is_ok()))?;
            }
            Ok(())
        };
        let result: Result<()> = std::thread::scope(|scope| {
            for _ in 1..concurrency {
                scope.spawn(work);
            }
            work()
        });
        result.or_else(|cause| {
            if cause.kind() == ErrorKind::Disposed {
                Ok(())
            } else {
                Err(cause)
            }
        })
    }

    /// Closes it, within `limit` or else the client's `close_timeout`.
    pub fn close(&self, limit: Option<Duration>) -> Result<()> {
        self.owner.close(limit)
    }

    /// As [`Self::close`], but what is not acknowledged does not count as a failed delivery. It is
    /// for messages that the application has done nothing with.
    pub fn close_releasing(&self, limit: Option<Duration>) -> Result<()> {
        self.owner.driver.change(|state| {
            state.release_unsettled_on_close(self.index);
            Ok(())
        })?;
        self.close(limit)
    }

    #[inline(always)]
    pub(crate) fn message(&self, options: ReceiveOptions) -> Want {
        Want::Message(self.index, options)
    }
}
