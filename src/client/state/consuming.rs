//! Receiving and settling, in each acknowledgement mode.

use super::attachment::Key;
use super::{Child, State};
use crate::amqp::{Condition, Outcome};
use crate::client::Counter::*;
use crate::config::Acknowledge;
use crate::error::{Error, Result, error};
use crate::message::{DeadLetterCause, Message};

/// How one message is received.
#[derive(Clone, Copy, Debug, Default)]
pub struct ReceiveOptions {
    /// A session whose transaction takes it, in place of the consumer's own.
    pub transaction: Option<usize>,
    /// A handler gets it, so no mode acknowledges it before that has succeeded.
    pub for_handler: bool,
    /// Ask the broker, and fail as `Empty` if it has nothing.
    pub until_empty: bool,
}

/// What the application makes of a message.
#[derive(Clone, Copy, Debug)]
pub enum Verdict<'a> {
    Ack,
    Nack,
    Reject(&'a str),
    /// It is rejected for this cause.
    Condemn(DeadLetterCause, &'a str),
    /// It goes back at once, and no delivery is counted.
    Release,
    /// Its handler returned, or failed. What follows depends on the mode.
    Handled(bool),
}

impl State {
    #[inline(always)]
    pub(super) fn can_receive(&self, index: usize, options: ReceiveOptions) -> bool {
        let consumer = &self.consumers[index];
        let transaction = options.transaction.or(consumer.transaction);
        let may_be_empty = options.until_empty || consumer.browses();
        if consumer.link.error.is_some() || transaction.is_some_and(|s| self.cannot_be_joined(s)) {
            return true;
        }
        if self.is_stopped && !consumer.browses() {
            return options.until_empty;
        }
        let is_ours = |session| consumer.enlisted_in.is_none_or(|other| other == session);
        let has_message = consumer.has_prefetched() && consumer.restart.is_none();
        (has_message || may_be_empty && consumer.inquiry.found_empty)
            && self.can_join(transaction)
            && transaction.is_none_or(is_ours)
    }

    /// Loads the next message, once `Want::Message` is met, and says whether it awaits a verdict.
    /// `None` if all that were there had expired.
    #[inline(always)]
    pub fn receive(
        &mut self,
        index: usize,
        options: ReceiveOptions,
        message: &mut Message,
    ) -> Result<Option<bool>> {
        let consumer = &self.consumers[index];
        consumer.link.check()?;
        let transaction = options.transaction.or(consumer.transaction);
        if let Some(session) = transaction {
            self.unit_of_work(session)?;
        }
        let consumer = &mut self.consumers[index];
        let is_stopped = self.is_stopped && !consumer.browses();
        let Some(id) = (!is_stopped).then(|| consumer.load_next(message)).flatten() else {
            consumer.inquiry.found_empty = false;
            return Err(error!(Empty, "there is no message to receive"));
        };
        // Asking about the end of time first spares most messages a look at the clock.
        let has_expired = message.has_expired(i64::MAX) && message.has_expired((self.clock)());
        let mut awaits_verdict = false;
        match (id.filter(|_| !consumer.browses()), transaction) {
            (None, _) if consumer.browses() => {}
            (None, _) => consumer.counted[if has_expired { Expired } else { Acknowledged }] += 1,
            (Some(id), _) if has_expired => {
                consumer.counted[Expired] += 1;
                let expired = self.broker.profile.expired.clone();
                self.connection
                    .settle(consumer.link.id, id, &expired.into());
            }
            (Some(id), Some(session)) => {
                self.receive_in(session, index, id, message.failed_deliveries())
            }
            (Some(id), None) => match consumer.settings.acknowledge {
                mode @ (Acknowledge::Auto | Acknowledge::DuplicatesOk) if !options.for_handler => {
                    consumer.counted[Acknowledged] += 1;
                    self.connection
                        .settle(consumer.link.id, id, &Outcome::Accepted.into());
                    self.is_urgent |= mode == Acknowledge::Auto;
                }
                _ => {
                    if consumer.unsettled.is_empty() {
                        consumer.most_failures = 0;
                    }
                    consumer.most_failures =
                        consumer.most_failures.max(message.failed_deliveries());
                    consumer.unsettled.push(consumer.last_delivery, id);
                    awaits_verdict = true;
                }
            },
        }
        self.is_urgent |= self.consumers[index].top_up(&mut self.connection);
        self.rename_for_application(message);
        Ok((!has_expired).then_some(awaits_verdict))
    }

    /// Settles a message that this consumer delivered, and says whether it still awaits that.
    #[inline(always)]
    pub fn settle(&mut self, index: usize, message: &Message, verdict: Verdict) -> Result<bool> {
        let consumer = &mut self.consumers[index];
        let origin = message
            .origin_ids()
            .filter(|(number, _)| *number == consumer.number);
        let Some((_, delivery)) = origin else {
            return Err(error!(
                InvalidArgument,
                "the message was not received from this consumer"
            ));
        };
        consumer.link.check().map_err(will_be_redelivered)?;
        let mode = consumer.settings.acknowledge;
        match verdict {
            _ if delivery <= consumer.last_stale => return Ok(false),
            Verdict::Handled(_) if mode == Acknowledge::Client => return Ok(true),
            Verdict::Ack if mode == Acknowledge::Client => {
                let session = consumer.link.session;
                return self.acknowledge_all(session).map(|()| false);
            }
            _ => {}
        }
        match (consumer.unsettled.remove(delivery), verdict) {
            (None, Verdict::Ack | Verdict::Handled(_)) => {}
            (None, _) => return Err(already_settled()),
            (Some(id), Verdict::Ack | Verdict::Handled(true)) => {
                consumer.counted[Acknowledged] += 1;
                self.connection
                    .settle(consumer.link.id, id, &Outcome::Accepted.into());
                self.is_urgent |= mode == Acknowledge::Auto;
            }
            (Some(id), Verdict::Nack | Verdict::Handled(false)) => {
                consumer.counted[Nacked] += 1;
                let delay = consumer.retry_delay(message.failed_deliveries());
                consumer.retries.insert((self.now + delay, id));
            }
            (Some(id), Verdict::Reject(reason)) => {
                consumer.counted[Rejected] += 1;
                self.reject(index, id, DeadLetterCause::Rejected, reason)
            }
            (Some(id), Verdict::Condemn(cause, reason)) => {
                consumer.counted[Rejected] += 1;
                self.reject(index, id, cause, reason)
            }
            (Some(id), Verdict::Release) => {
                consumer.counted[Returned] += 1;
                self.connection
                    .settle(consumer.link.id, id, &Outcome::Released.into());
            }
        }
        Ok(false)
    }

    fn reject(&mut self, index: usize, id: u32, cause: DeadLetterCause, reason: &str) {
        // Another broker's frames may be as small as 512 bytes.
        let limit = if self.broker.is_bus { 1024 } else { 256 };
        let reason = &reason[..reason.floor_char_boundary(limit)];
        let outcome = Outcome::Rejected(Some(Box::new(Condition::new(cause.condition(), reason))));
        self.connection
            .settle(self.consumers[index].link.id, id, &outcome.into());
    }

    pub fn release_unsettled_on_close(&mut self, index: usize) {
        self.consumers[index].releases_unsettled = true;
    }

    /// Warns, once for each consumer, that a message can no longer be settled.
    pub fn note_dropped(&mut self, index: usize, message: &Message) {
        let consumer = &mut self.consumers[index];
        let is_unsettled = |(_, delivery)| consumer.unsettled.get(delivery).is_some();
        if consumer.settings.acknowledge != Acknowledge::Client
            && message.origin_ids().is_some_and(is_unsettled)
            && !std::mem::replace(&mut consumer.has_warned, true)
        {
            tracing::warn!(
                "a message from {:?} was disposed without being acknowledged; it will be \
                 redelivered when its consumer closes",
                consumer.origin.destination.name()
            );
        }
    }

    /// Acknowledges all that a session's consumers have delivered.
    pub fn acknowledge_all(&mut self, session: usize) -> Result<()> {
        self.check_session(session).map_err(will_be_redelivered)?;
        for (_, consumer) in self
            .consumers
            .iter_mut()
            .filter(|(_, c)| c.link.session == session)
        {
            consumer.counted[Acknowledged] += consumer.unsettled.len() as u64;
            let has_lingered = consumer.awaits_acknowledgement() && consumer.restart.is_none();
            for (_, id) in consumer.unsettled.drain() {
                self.connection
                    .settle(consumer.link.id, id, &Outcome::Accepted.into());
            }
            if has_lingered {
                consumer.fail_unsettled(&mut self.connection);
                consumer.link.detach(&mut self.connection);
            }
        }
        Ok(())
    }

    /// Has a consumer hand back what is unacknowledged as it closes, or now if it has closed.
    pub(super) fn give_up_deliveries(&mut self, index: usize) {
        self.consumers[index].leaves_to_session = false;
        self.touch(Key::Consumer(index));
    }

    /// Undoes the last receive: the message is the next again, and has not been delivered.
    pub fn unreceive(
        &mut self,
        index: usize,
        message: &Message,
        was_unsettled: bool,
    ) -> Result<()> {
        let consumer = &mut self.consumers[index];
        consumer.link.check()?;
        let (encoded, read_at) = (message.encode()?, message.receive_timestamp()?);
        let origin = message.origin_ids();
        let id = origin.and_then(|(_, delivery)| consumer.unsettled.remove(delivery));
        // Otherwise a reconnect or a recover has given it back to the broker.
        if id.is_some() || !was_unsettled {
            consumer.counted[Returned] += u64::from(id.is_some());
            let read_at = read_at.unwrap_or_default();
            consumer.prefetched.push_front(encoded.into(), id, read_at);
        }
        Ok(())
    }

    /// Has all that a consumer, or each of a session's, has not acknowledged delivered again.
    pub fn recover(&mut self, child: Child) -> Result<()> {
        match child {
            Child::Session(session) => {
                self.check_session(session)?;
                if self.sessions[session].transaction.is_some() {
                    return Err(error!(
                        IllegalState,
                        "a transacted session rolls back; it cannot recover"
                    ));
                }
                for child in self.children(session) {
                    // Only a consumer that has closed or failed refuses.
                    if let (Err(_), Child::Consumer(index)) = (self.recover(child), child) {
                        self.give_up_deliveries(index);
                    }
                }
            }
            Child::Consumer(index) => {
                let consumer = &mut self.consumers[index];
                consumer.link.check()?;
                if !consumer.unsettled.is_empty() {
                    consumer.forget_unsettled(self.now);
                    let restart = consumer.begin_restart(&mut self.connection, self.now);
                    (restart.recovers, restart.returns_failures) = (true, true);
                    consumer.pause_for_retry(self.now);
                    self.touch(Key::Consumer(index));
                }
            }
            Child::Producer(_) | Child::Request(_) => {}
        }
        Ok(())
    }
}

#[cold]
pub fn will_be_redelivered(cause: Error) -> Error {
    cause.context("the message cannot be settled, and will be redelivered")
}

#[cold]
pub fn already_settled() -> Error {
    error!(
        IllegalState,
        "the message is settled already: by an earlier call, its acknowledgement mode or a transaction"
    )
}
