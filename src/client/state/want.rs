//! What a caller can wait for.

use std::time::Duration;

use super::{ReceiveOptions, State};
use crate::error::Result;

/// Something that belongs to a client, by index.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Child {
    Session(usize),
    Producer(usize),
    Consumer(usize),
    Request(usize),
}

/// A want is also met when the call that waits for it would fail.
#[derive(Clone, Copy, Debug)]
pub enum Want {
    Connected,
    /// The client is closing, or has lost its connection.
    Unusable,
    /// Everything but the connection has closed.
    Quiet,
    Disconnected,
    /// The state of the connection has changed.
    Event,
    /// The application is to provide a token.
    Token,
    /// The broker has answered its opening, or a session's commit or rollback.
    Ready(Child),
    Closed(Child),
    /// A producer's window has room, and the transaction named, if any, can take a send.
    Room(usize, Option<usize>),
    /// One send of a producer has its outcome.
    Confirmed(usize, u64),
    /// Every send of a producer up to this one has its outcome.
    Flushed(usize, u64),
    Outcome(usize),
    Message(usize, ReceiveOptions),
}

impl State {
    #[inline(always)]
    pub fn is_met(&self, want: Want) -> bool {
        let has_failed = |producer: usize| self.producers[producer].link.error.is_some();
        match want {
            Want::Room(index, transaction) => {
                let producer = &self.producers[index];
                let transaction = transaction.or(producer.transaction);
                has_failed(index)
                    || producer.has_room() && self.can_join(transaction)
                    || transaction.is_some_and(|session| self.cannot_be_joined(session))
            }
            Want::Message(index, options) => self.can_receive(index, options),
            Want::Confirmed(i, sequence) => has_failed(i) || self.producers[i].is_done(sequence),
            Want::Flushed(i, last) => {
                self.producers[i].is_disposed() || self.producers[i].is_done_through(last)
            }
            Want::Outcome(i) => has_failed(i) || !self.producers[i].outcomes.is_empty(),
            Want::Connected => self.attempts.has_connected || self.error.is_some(),
            Want::Unusable => self.error.is_some(),
            Want::Event => !self.attempts.events.is_empty() || self.error.is_some(),
            // A client that is closing may still need to reconnect, in order to flush.
            Want::Token => self.attempts.wants_token || self.has_ended(),
            Want::Ready(Child::Request(index)) => self.is_request_over(index),
            Want::Quiet => self.is_quiet(),
            Want::Disconnected => self.has_ended(),
            Want::Ready(Child::Producer(index)) => self.producers[index].link.is_answered(),
            Want::Ready(Child::Consumer(index)) => self.consumers[index].is_ready(),
            Want::Ready(Child::Session(index)) => self.is_session_ready(index),
            Want::Closed(child) => self.has_closed(child),
        }
    }

    /// The child, if a want can be met only by what puts that in [`State::stirred`].
    pub fn sole_concern(&self, want: Want) -> Option<Child> {
        let (child, transaction) = match want {
            Want::Message(i, options) => (
                Child::Consumer(i),
                options.transaction.or(self.consumers[i].transaction),
            ),
            Want::Room(i, transaction) => (
                Child::Producer(i),
                transaction.or(self.producers[i].transaction),
            ),
            Want::Ready(request @ Child::Request(_)) => (request, None),
            _ => return None,
        };
        transaction.is_none().then_some(child)
    }

    /// How many of those with this sole concern are worth waking, if not all: one for each message
    /// that is there, or for each place in the window.
    pub fn ration(&self, child: Child) -> Option<usize> {
        let (link, count) = match child {
            // Without a prefetch, it is each waiter that asks the broker for a message.
            Child::Consumer(i) if self.consumers[i].settings.prefetch > 0 => {
                (&self.consumers[i].link, self.consumers[i].prefetched.len())
            }
            Child::Producer(i) => {
                let producer = &self.producers[i];
                let places = producer.settings.max_count;
                (&producer.link, places.saturating_sub(producer.window.len()))
            }
            _ => return None,
        };
        (count > 0 && link.error.is_none()).then_some(count)
    }

    /// For how long a wait that is about to begin is better left undisturbed, if at all.
    pub fn begin_respite(&mut self, want: Want) -> Option<Duration> {
        match want {
            Want::Room(index, _) => self.producers[index].begin_respite(self.now),
            Want::Message(index, _) => self.consumers[index].begin_respite(self.now),
            _ => None,
        }
    }

    pub fn is_in_respite(&self, child: Child) -> bool {
        match child {
            Child::Producer(index) => self.producers[index].is_in_respite(self.now),
            Child::Consumer(index) => self.consumers[index].is_in_respite(self.now),
            _ => false,
        }
    }

    fn is_quiet(&self) -> bool {
        let mut sessions = self.sessions.iter();
        sessions.all(|(index, _)| self.has_closed(Child::Session(index)))
    }

    /// Asks the broker for whatever an unmet want needs. Repeat it while the caller waits.
    pub fn pursue(&mut self, want: Want) {
        if let Want::Message(index, options) = want {
            self.ask_for_message(index, options);
        }
    }

    /// The result of what [`Want::Ready`] waited for.
    pub fn readiness(&mut self, child: Child) -> Result<()> {
        match child {
            Child::Producer(index) => self.producers[index].link.check(),
            Child::Consumer(index) => self.consumers[index].readiness(),
            Child::Request(index) => self.request_result(index).map(drop),
            Child::Session(index) => self.session_result(index),
        }
    }
}
