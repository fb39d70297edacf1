//! Sessions, and closing what belongs to them.

use super::attachment::Key;
use super::profile::Feature;
use super::transaction::Transaction;
use super::{Child, Phase, State, closed};
use crate::amqp::SessionId;
use crate::config::{Acknowledge, Options, Scope};
use crate::error::{Error, Result, error};

const MAX_SPARE_SESSIONS: usize = 32;

pub struct SessionState {
    /// Begun when a link needs it, and again if the broker has ended it.
    id: Option<SessionId>,
    pub options: Options,
    pub transaction: Option<Transaction>,
    /// It was opened with `acknowledge=client`, so unacknowledged messages are its own.
    pub keeps_deliveries: bool,
    pub is_closing: bool,
    pub is_orphan: bool,
    /// Whether it has ever had a producer or consumer.
    pub has_children: bool,
}

impl State {
    /// A new session. A transacted one is ready when [`super::Want::Ready`] is met.
    pub fn open_session(&mut self, options: &Options) -> Result<usize> {
        options.check_scope(Scope::Session)?;
        self.check()?;
        let keeps_deliveries = options.acknowledge() == Acknowledge::Client;
        let options = options.or(&self.options);
        let is_transacted = options.acknowledge() == Acknowledge::Transacted;
        if is_transacted {
            self.check_connected()?;
            self.broker.require(Feature::Transactions)?;
        }
        if is_transacted && let Some(index) = self.spare_sessions.pop() {
            let spare = &mut self.sessions[index];
            (spare.options, spare.is_closing, spare.is_orphan) = (options, false, false);
            self.touch(Key::Coordinator(index));
            return Ok(index);
        }
        let index = self.sessions.insert(SessionState {
            id: None,
            options,
            transaction: None,
            keeps_deliveries,
            is_closing: false,
            is_orphan: false,
            has_children: false,
        });
        if is_transacted {
            self.attach_coordinator(index);
        }
        Ok(index)
    }

    pub(super) fn check_session(&self, index: usize) -> Result<()> {
        self.check()?;
        match self.sessions[index].is_closing {
            true => Err(closed("session")),
            false => Ok(()),
        }
    }

    /// The options for a new producer or consumer of a session.
    pub(super) fn child_options(
        &mut self,
        index: usize,
        own: &Options,
        scope: Scope,
    ) -> Result<Options> {
        own.check_scope(scope)?;
        self.check_session(index)?;
        self.check_connected()?;
        let session = &mut self.sessions[index];
        session.has_children = true;
        Ok(own.or(&session.options))
    }

    pub(super) fn begun(&mut self, index: usize) -> Result<SessionId> {
        let shared =
            (self.connection.first_session()).filter(|_| self.broker.profile.has_one_session);
        let id = match self.sessions[index].id.or(shared) {
            Some(id) => id,
            None => self.connection.begin()?,
        };
        Ok(*self.sessions[index].id.insert(id))
    }

    /// Notes that one session has ended, or that all have.
    pub(super) fn forget_session_ids(&mut self, id: Option<SessionId>) {
        for (_, session) in &mut self.sessions {
            session.id.take_if(|known| id.is_none_or(|id| *known == id));
        }
    }

    pub(super) fn remove_session(&mut self, index: usize) {
        if let Some(id) = self.sessions.remove(index).id
            && !self.broker.profile.has_one_session
        {
            self.connection.end(id, None);
        }
    }

    pub(super) fn children(&self, session: usize) -> Vec<Child> {
        if !self.sessions[session].has_children {
            return Vec::new();
        }
        let producers = self
            .producers
            .iter()
            .filter(|(_, p)| p.link.session == session);
        let consumers = self
            .consumers
            .iter()
            .filter(|(_, c)| c.link.session == session);
        let producers = producers.map(|(index, _)| Child::Producer(index));
        producers
            .chain(consumers.map(|(index, _)| Child::Consumer(index)))
            .collect()
    }

    /// Starts to close something; false if that has been done. From here on, calls on it fail.
    pub fn begin_closing(&mut self, child: Child) -> bool {
        let (link, key, name) = match child {
            Child::Producer(i) => (&mut self.producers[i].link, Key::Producer(i), "producer"),
            Child::Consumer(i) => (&mut self.consumers[i].link, Key::Consumer(i), "consumer"),
            Child::Request(index) => {
                self.cancel_request(index);
                return false;
            }
            Child::Session(index) => {
                if std::mem::replace(&mut self.sessions[index].is_closing, true) {
                    return false;
                }
                self.abandon_transaction(index);
                for child in self.children(index) {
                    if let Child::Consumer(consumer) = child {
                        self.give_up_deliveries(consumer);
                    }
                    self.begin_closing(child);
                }
                return true;
            }
        };
        if std::mem::replace(&mut link.is_closing, true) {
            return false;
        }
        link.error = Some(closed(name));
        self.touch(key);
        true
    }

    pub(super) fn has_closed(&self, child: Child) -> bool {
        match child {
            Child::Producer(index) => self.producers[index].link.has_closed(),
            Child::Consumer(index) => self.consumers[index].has_closed(),
            Child::Request(_) => true,
            Child::Session(index) => {
                let transaction = self.sessions[index].transaction.as_ref();
                transaction.is_none_or(Transaction::is_at_rest)
                    && self.children(index).into_iter().all(|c| self.has_closed(c))
            }
        }
    }

    /// Ends the wait for something to close, and reports what was not flushed.
    pub fn finish_closing(&mut self, child: Child) -> Result<()> {
        let late = || error!(Timeout, "the time limit for closing ran out");
        let (link, failures) = match child {
            Child::Producer(index) => {
                self.fail_sends(index, &late(), &late());
                let producer = &mut self.producers[index];
                let failures = producer.take_failures();
                (&mut producer.link, failures)
            }
            Child::Consumer(index) => {
                let consumer = &mut self.consumers[index];
                if consumer.has_closed() && !consumer.link.has_closed() {
                    return Ok(());
                }
                consumer.hand_back_everything(&mut self.connection);
                (&mut consumer.link, Ok(()))
            }
            Child::Request(_) => return Ok(()),
            Child::Session(index) => {
                let results = self
                    .children(index)
                    .into_iter()
                    .map(|c| self.finish_closing(c));
                return combine(results);
            }
        };
        let is_first_report = !std::mem::replace(&mut link.is_close_reported, true);
        let unanswered = (is_first_report && !link.is_gone())
            .then(|| late().context("the broker has not confirmed all that was sent to it"));
        link.detach(&mut self.connection);
        self.is_urgent = true;
        failures.and(link.close_error.take().or(unanswered).map_or(Ok(()), Err))
    }

    /// Ends the wait for every session to close, and closes the connection.
    pub fn finish_closing_all(&mut self) -> Result<()> {
        let sessions: Vec<_> = self.sessions.iter().map(|(index, _)| index).collect();
        let result = combine(
            sessions
                .into_iter()
                .map(|i| self.finish_closing(Child::Session(i))),
        );
        match self.phase {
            Phase::Open => self.connection.close(None),
            _ => self.end(closed("client")),
        }
        self.attempts.is_leaving = true;
        result
    }

    /// The owner of something closed has let go of it.
    pub fn release(&mut self, child: Child) {
        match child {
            Child::Producer(index) => {
                self.producers[index].link.is_orphan = true;
                self.touch(Key::Producer(index));
            }
            Child::Consumer(index) => {
                self.consumers[index].link.is_orphan = true;
                self.touch(Key::Consumer(index));
            }
            Child::Request(index) => self.forget_request(index),
            Child::Session(index) => {
                let session = &mut self.sessions[index];
                let Some(transaction) = &session.transaction else {
                    return self.remove_session(index);
                };
                let is_reusable = transaction.is_fresh() && !session.has_children;
                if is_reusable && self.spare_sessions.len() < MAX_SPARE_SESSIONS {
                    self.spare_sessions.push(index);
                } else {
                    session.is_orphan = true;
                    self.touch(Key::Coordinator(index));
                }
            }
        }
    }
}

fn combine(results: impl Iterator<Item = Result<()>>) -> Result<()> {
    let mut errors: Vec<_> = results.filter_map(Result::err).collect();
    errors.dedup();
    match errors.is_empty() {
        true => Ok(()),
        false => Err(Error::joined(&errors)),
    }
}
