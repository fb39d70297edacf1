//! What a dispatcher does about a message apart from calling its handler, in every language.

use super::allowed::Allowed;
use super::letters::{is_passing, letter, letter_box};
use super::router::carry_trace;
use crate::Consumer;
use crate::client::Verdict;
use crate::error::{Error, ErrorKind, Result};
use crate::message::{DeadLetterCause, Field, Message};

/// How a message that was dispatched is to be settled.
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

/// Dead-letters a message that has no handler. After an error, it should be tried again.
///
/// In a transaction a message is accepted as it is received, so one cannot reject it.
pub(crate) fn refuse(
    consumer: &Consumer,
    message: &Message,
    can_reject: bool,
    cause: &Error,
) -> Result<Ending> {
    let cause = (DeadLetterCause::Rejected, cause.message().into());
    dead_letter(consumer, message, can_reject, cause)
}

fn dead_letter(
    consumer: &Consumer,
    message: &Message,
    can_reject: bool,
    (cause, reason): (DeadLetterCause, String),
) -> Result<Ending> {
    tracing::warn!("a dispatcher dead-letters a message: {reason}");
    let queue = letter_box(consumer, can_reject)?;
    let copy = queue.and_then(|queue| letter(consumer, message, &queue, cause, &reason));
    match copy.map(|copy| consumer.relay().send(&copy)) {
        Some(Ok(())) => Ok(Ending::Done),
        Some(Err(failure)) if is_passing(&failure) || !can_reject => Err(failure),
        _ if can_reject => Ok(Ending::Rejected(cause, reason)),
        _ if message.dead_letter_eligible() == Ok(Some(false)) => Ok(Ending::Done),
        _ => Err(Error::new(ErrorKind::Unsupported, reason).context("it cannot be dead-lettered")),
    }
}

/// Sends what a handler returned, if the request asks for a reply. After an error, the request
/// should be tried again.
pub(crate) fn send_reply(
    consumer: &Consumer,
    request: &Message,
    can_reject: bool,
    reply: Message,
) -> Result<Ending> {
    if request.has(Field::ReplyTo) == Ok(false) {
        return Ok(Ending::Done);
    }
    let relay = consumer.relay();
    let broker = relay.session.broker_traits()?;
    let allowed = Allowed::parse(relay.allow.as_deref(), broker)?;
    let send = || {
        let mut reply = request.reply_with(reply)?;
        // The bus has held the address to the requester's own rights.
        if !broker.is_bus || relay.allow.is_some() {
            let path = request.reverse_path()?.unwrap_or_default();
            allowed.check_reply_path(&path, reply.discriminator()?.as_deref())?;
        }
        carry_trace(request, &mut reply)?;
        relay.send(&reply)
    };
    let has_left = |cause: &Error| {
        let inbox = request.reply_to().ok().flatten();
        matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::Rejected)
            && inbox.is_some_and(|inbox| broker.is_temporary(&inbox))
    };
    match send() {
        Ok(()) => Ok(Ending::Done),
        Err(cause) if is_passing(&cause) => Err(cause),
        Err(cause) if has_left(&cause) => {
            tracing::info!("a reply is dropped, as its requester has gone: {cause}");
            Ok(Ending::Done)
        }
        Err(cause) => {
            let reason = format!("it was handled, but its reply could not be sent: {cause}");
            let cause = (DeadLetterCause::Unroutable, reason);
            dead_letter(consumer, request, can_reject, cause)
        }
    }
}
