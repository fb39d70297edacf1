//! How a message is dead-lettered so that it tells why.
//!
//! The bus notes the reason of a rejection. Other brokers do not, and some then drop the message,
//! so there a copy with the reason is sent, and rejecting is the last resort.

use std::time::UNIX_EPOCH;

use crate::Consumer;
use crate::error::{Error, ErrorKind, Result};
use crate::message::{DeadLetter, DeadLetterCause, Destination, Message};

/// The queue that a consumer's dead letters are copied to; `None` if they are rejected.
pub(super) fn letter_box(consumer: &Consumer, can_reject: bool) -> Result<Option<Destination>> {
    let relay = consumer.relay();
    let broker = relay.session.broker_traits()?;
    let usual = (broker.dead_letter_queue()).filter(|_| !(broker.is_bus && can_reject));
    let name = relay.dead_letter.as_deref().or(usual);
    let queue = name.map(|name| relay.session.destination(name)).transpose();
    queue.map_err(|cause| cause.context("the option dead_letter"))
}

/// The copy that goes there, unless the message must not or cannot be copied.
pub(super) fn letter(
    consumer: &Consumer,
    original: &Message,
    queue: &Destination,
    cause: DeadLetterCause,
    reason: &str,
) -> Option<Message> {
    let source = consumer.relay().source.clone()?;
    // A letter that went back where it came from would fail again for ever.
    if source == *queue || original.dead_letter_eligible() == Ok(Some(false)) {
        return None;
    }
    let topic = (original.destination().ok().flatten()).filter(|_| source.kind().is_topic());
    let note = DeadLetter {
        cause,
        reason,
        origin: &topic.unwrap_or(source),
        subscription: None,
        time: UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as i64,
    };
    let mut letter = original.clone();
    letter.store_destination(queue);
    letter.mark_dead_letter(&note).ok().map(|()| letter)
}

/// Whether a send that failed so may well succeed later.
pub(super) fn is_passing(cause: &Error) -> bool {
    use ErrorKind::*;
    matches!(
        cause.kind(),
        Timeout
            | Disposed
            | Connection
            | Protocol
            | Full
            | RolledBack
            | InDoubt
            | IllegalState
            | Storage
            | Forked
            | Internal
    )
}
