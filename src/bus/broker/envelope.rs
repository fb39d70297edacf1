//! The little that the bus reads in a message, and writes on it.

use bytes::Bytes;

use super::attach::no_topics;
use super::outcome::Fate;
use super::queue::Arrival;
use crate::amqp::{Condition, OwnedPayload, Payload, condition};
use crate::bus::backlog::Entry;
use crate::bus::{Millis, NEVER};
use crate::message::{DeadLetter, DeadLetterCause, Destination, DestinationKind, Given, Sections};

/// A queued message was parsed when it came, so this fails only if the store has been tampered with.
#[inline(always)]
pub(super) fn sections_of(entry: &Entry) -> Option<Sections<'_>> {
    Sections::parse(entry.payload()).ok()
}

pub(super) fn group_of(entry: &Entry) -> Option<&str> {
    sections_of(entry)?.group_id()
}

#[inline]
fn millis(time: i64) -> Millis {
    time.max(0).cast_unsigned()
}

#[inline]
pub(super) fn due_time(sections: &Sections) -> Millis {
    sections.delivery_time().map_or(0, millis)
}

/// Copies a message for keeping. A large one is kept so that delivery can share its bytes.
#[inline]
pub(super) fn arrival(sections: &Sections, payload: Payload, now: Millis) -> Arrival {
    let OwnedPayload { head, tail } = match payload {
        _ if sections.has_delivery_annotations() => rewritten(sections, 0),
        Payload { head, tail: None } if head.len() > Payload::COPY_LIMIT => OwnedPayload {
            head: Box::default(),
            tail: Some(Bytes::copy_from_slice(head)),
        },
        _ => payload.to_owned(),
    };
    let entry = Entry {
        head,
        tail: tail.map(Box::new),
        expires: sections.expiry(now.cast_signed()).map_or(NEVER, millis),
        persistent: sections.durable(),
        grouped: sections.group_id().is_some(),
    };
    Arrival {
        entry,
        priority: sections.priority(),
        due: due_time(sections),
    }
}

fn rewritten(sections: &Sections, failures: u32) -> OwnedPayload {
    let mut head = Vec::new();
    let count = sections.delivery_count().saturating_add(failures);
    let tail = sections.write_head(count, &Given::default(), &mut head);
    OwnedPayload {
        head: head.into(),
        tail,
    }
}

/// A message with its failed deliveries added to its delivery count.
pub(super) fn with_failures(entry: &Entry, failures: u32) -> Option<OwnedPayload> {
    Some(rewritten(&sections_of(entry)?, failures))
}

/// The queue that a message on a link with no address is for.
pub(super) fn queue_name<'a>(sections: &Sections<'a>) -> Result<&'a str, Condition> {
    use DestinationKind::{TemporaryTopic, Topic};
    if matches!(sections.destination_kind(), Some(Topic | TemporaryTopic)) {
        return Err(no_topics());
    }
    let cause = "the link has no address, and the message has no `to`";
    sections
        .to()
        .ok_or_else(|| Condition::new(condition::INVALID_FIELD, cause))
}

/// A copy of a message that says where it came from and why, and does not expire.
pub(super) fn dead_letter(entry: &Entry, origin: &str, fate: &Fate, now: Millis) -> Entry {
    let (cause, reason) = match fate {
        Fate::Expired => (DeadLetterCause::Expired, "it expired".into()),
        Fate::Rejected(reason) => (
            DeadLetterCause::Rejected,
            reason
                .clone()
                .unwrap_or_else(|| "a consumer rejected it".into()),
        ),
        Fate::Undeliverable { deliveries } => (
            DeadLetterCause::TooManyDeliveries,
            format!("it failed in {deliveries} deliveries"),
        ),
    };
    let annotated = || {
        let letter = DeadLetter {
            cause,
            reason: &reason,
            origin: &Destination::new(DestinationKind::Queue, origin).ok()?,
            subscription: None,
            time: now.cast_signed(),
        };
        let mut head = Vec::new();
        let tail = sections_of(entry)?
            .write_dead_letter(&letter, &mut head)
            .ok()?;
        Some(OwnedPayload {
            head: head.into(),
            tail,
        })
    };
    // A message too malformed to annotate is still kept.
    let OwnedPayload { head, tail } = annotated().unwrap_or_else(|| entry.payload().to_owned());
    Entry {
        head,
        tail: tail.map(Box::new),
        expires: NEVER,
        ..*entry
    }
}
