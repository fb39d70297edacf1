//! What a dispatcher does about a message apart from calling its handler, in every language.

use std::sync::Arc;
use std::time::Duration;

use super::allowed::Allowed;
use super::letters::{is_passing, letter, letter_box};
use super::outlets::comes;
use super::router::carry_trace;
use crate::client::{Report, SendOptions, Verdict, Want};
use crate::error::{Error, ErrorKind, Result};
use crate::message::{DeadLetterCause, Field, Message};
use crate::{Consumer, Producer};

/// How a message that was dispatched is to be settled.
#[derive(Clone)]
pub(crate) enum Ending {
    Done,
    Rejected(DeadLetterCause, String),
}

impl Ending {
    pub fn verdict(&self) -> Verdict<'_> {
        match self {
            Self::Done => Verdict::Handled(true),
            Self::Rejected(cause, reason) => Verdict::Condemn(*cause, reason),
        }
    }
}

/// What a dispatcher is to do about a received message.
pub(crate) enum Response {
    /// Dead-letter it, as it has no handler.
    Refusal(Error),
    /// Send what its handler returned, if it asks for a reply.
    Reply(Box<Message>),
}

/// How far a response has come.
pub(crate) enum Progress {
    Awaits(Arc<Producer>, Want),
    /// After an error, the message should be tried again.
    Ended(Result<Ending>),
}

/// A response under way. Dropping it withdraws what has not left the client.
pub(crate) struct Answer {
    request: Message,
    /// In a transaction a message is accepted as it is received, so one cannot reject it.
    can_reject: bool,
    stage: Stage,
}

enum Stage {
    Replying(Sending),
    DeadLettering(Sending, DeadLetterCause, String),
    Ended(Result<Ending>),
}

impl Answer {
    pub fn start(
        consumer: &Consumer,
        request: Message,
        can_reject: bool,
        response: Response,
    ) -> Result<Self> {
        let mut answer = Self {
            request,
            can_reject,
            stage: Stage::Ended(Ok(Ending::Done)),
        };
        answer.stage = match response {
            Response::Refusal(cause) => {
                answer.dead_letter(consumer, DeadLetterCause::Rejected, cause.message().into())
            }
            Response::Reply(reply) => answer.reply(consumer, *reply),
        }?;
        Ok(answer)
    }

    /// Does all that needs no wait.
    pub fn advance(&mut self, consumer: &Consumer) -> Progress {
        loop {
            let sending = match &mut self.stage {
                Stage::Replying(sending) | Stage::DeadLettering(sending, ..) => sending,
                Stage::Ended(ending) => return Progress::Ended(ending.clone()),
            };
            let sent = match sending.advance() {
                Ok(Some(want)) => return Progress::Awaits(sending.producer.clone(), want),
                ended => ended.map(drop),
            };
            self.stage = match (sent, &self.stage) {
                (Ok(()), _) => Stage::Ended(Ok(Ending::Done)),
                (Err(failure), Stage::DeadLettering(_, cause, reason)) => {
                    self.without_letter(Some(failure), *cause, reason.clone())
                }
                (Err(failure), _) => (self.without_reply(consumer, failure))
                    .unwrap_or_else(|cause| Stage::Ended(Err(cause))),
            };
        }
    }

    /// Waits for its end.
    pub fn finish(mut self, consumer: &Consumer) -> Result<Ending> {
        loop {
            match self.advance(consumer) {
                Progress::Awaits(producer, want) => producer.owner.await_want(want, None)?,
                Progress::Ended(ending) => return ending,
            }
        }
    }

    fn reply(&self, consumer: &Consumer, reply: Message) -> Result<Stage> {
        let (request, relay) = (&self.request, consumer.relay());
        if request.has(Field::ReplyTo) == Ok(false) {
            return Ok(Stage::Ended(Ok(Ending::Done)));
        }
        let broker = relay.session.broker_traits()?;
        let allowed = Allowed::parse(relay.allow.as_deref(), broker)?;
        let start = || {
            let mut reply = request.reply_with(reply)?;
            // The bus has held the address to the requester's own rights.
            if !broker.is_bus || relay.allow.is_some() {
                let path = request.reverse_path()?.unwrap_or_default();
                allowed.check_reply_path(&path, reply.discriminator()?.as_deref())?;
            }
            carry_trace(request, &mut reply)?;
            Sending::start(consumer, reply)
        };
        (start().map(Stage::Replying)).or_else(|failure| self.without_reply(consumer, failure))
    }

    fn without_reply(&self, consumer: &Consumer, failure: Error) -> Result<Stage> {
        if is_passing(&failure) {
            return Err(failure);
        }
        let broker = consumer.relay().session.broker_traits()?;
        let inbox = self.request.reply_to().ok().flatten();
        if matches!(failure.kind(), ErrorKind::NotFound | ErrorKind::Rejected)
            && inbox.is_some_and(|inbox| broker.is_temporary(&inbox))
        {
            tracing::info!("a reply is dropped, as its requester has gone: {failure}");
            return Ok(Stage::Ended(Ok(Ending::Done)));
        }
        let reason = format!("it was handled, but its reply could not be sent: {failure}");
        self.dead_letter(consumer, DeadLetterCause::Unroutable, reason)
    }

    fn dead_letter(
        &self,
        consumer: &Consumer,
        cause: DeadLetterCause,
        reason: String,
    ) -> Result<Stage> {
        tracing::warn!("a dispatcher dead-letters a message: {reason}");
        let queue = letter_box(consumer, self.can_reject)?;
        let copy = queue.and_then(|queue| letter(consumer, &self.request, &queue, cause, &reason));
        Ok(match copy.map(|copy| Sending::start(consumer, copy)) {
            Some(Ok(sending)) => Stage::DeadLettering(sending, cause, reason),
            unsent => self.without_letter(unsent.and_then(Result::err), cause, reason),
        })
    }

    fn without_letter(
        &self,
        failure: Option<Error>,
        cause: DeadLetterCause,
        reason: String,
    ) -> Stage {
        Stage::Ended(match failure {
            Some(failure) if is_passing(&failure) || !self.can_reject => Err(failure),
            _ if self.can_reject => Ok(Ending::Rejected(cause, reason)),
            _ if self.request.dead_letter_eligible() == Ok(Some(false)) => Ok(Ending::Done),
            _ => {
                Err(Error::new(ErrorKind::Unsupported, reason)
                    .context("it cannot be dead-lettered"))
            }
        })
    }
}

/// A send to a message's own destination, in the session's transaction if it has one.
struct Sending {
    producer: Arc<Producer>,
    message: Message,
    /// Its sequence, from when it is posted until it has an outcome.
    unconfirmed: Option<u64>,
}

impl Sending {
    fn start(consumer: &Consumer, message: Message) -> Result<Self> {
        Ok(Self {
            producer: consumer.relay().producer()?,
            message,
            unconfirmed: None,
        })
    }

    /// What it has to wait for; `None` once it has succeeded.
    fn advance(&mut self) -> Result<Option<Want>> {
        let (producer, owner) = (&self.producer, &self.producer.owner);
        let unmet = |want| (!comes(owner, want, Duration::ZERO)).then_some(want);
        if let Some(sequence) = self.unconfirmed {
            if let want @ Some(_) = unmet(producer.confirmation(sequence)) {
                return Ok(want);
            }
            self.unconfirmed = None;
            return producer.confirm(sequence, None).map(|()| None);
        }
        if let want @ Some(_) = unmet(owner.readiness()) {
            return Ok(want);
        }
        owner.wait(Some(Duration::ZERO))?;
        let options = SendOptions {
            report: Report::Caller,
            ..SendOptions::default()
        };
        let Some(receipt) = producer.try_post(&self.message, options)? else {
            return Ok(Some(producer.room(options)));
        };
        self.unconfirmed = (!receipt.in_transaction).then_some(receipt.sequence);
        Ok(self.unconfirmed.map(|it| producer.confirmation(it)))
    }
}

impl Drop for Sending {
    fn drop(&mut self) {
        // It fails only in a forked child, where the send is the parent's.
        let _ = self.unconfirmed.map(|it| self.producer.abandon(it));
    }
}
