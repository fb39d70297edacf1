//! The little that the bus reads in a message, and writes on it.

use super::outcome::Fate;
use super::queue::Queue;
use crate::amqp::{OwnedPayload, Payload};
use crate::bus::backlog::{Content, Entry};
use crate::bus::{Millis, NEVER};
use crate::message::{
    Blanks, DeadLetter, DeadLetterCause, Destination, DestinationKind, Given, Reliability,
    Sections, SystemId,
};

/// A message on its way into a queue.
#[derive(Clone)]
pub(super) struct Arrival {
    pub entry: Entry,
    pub priority: u8,
    /// The earliest time to deliver it.
    pub due: Millis,
    pub blanks: Blanks,
}

impl Arrival {
    /// Copies a message for keeping.
    #[inline(always)]
    pub fn new(sections: &Sections, on_topic: bool, now: Millis) -> Self {
        let direct = on_topic && sections.reliability() == Reliability::BestEffort;
        let (payload, blanks) = sections.with_blanks(!direct, on_topic);
        let entry = Entry {
            content: payload.into(),
            label: None,
            expires: sections.expiry(now.cast_signed()).map_or(NEVER, millis),
            persistent: sections.durable(),
            grouped: sections.group_id().is_some(),
            direct,
            unsifted: false,
        };
        Self {
            entry,
            priority: sections.priority(),
            due: due_time(sections),
            blanks,
        }
    }

    #[inline]
    pub fn fill_blanks(&mut self, id: SystemId, topic_sequence_number: u64) {
        if let Content::Own { head, .. } = &mut self.entry.content {
            self.blanks.fill(head, id, topic_sequence_number);
        }
    }
}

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

/// A message with its failed deliveries added to its count, and a change to what the bus gave it.
pub(super) fn rewritten(
    sections: &Sections,
    failures: u32,
    change: impl FnOnce(&mut Given),
) -> OwnedPayload {
    let (mut head, mut given) = (Vec::new(), sections.given());
    change(&mut given);
    let count = sections.delivery_count().saturating_add(failures);
    let tail = sections.write_head(count, &given, &mut head);
    let head = head.into();
    OwnedPayload { head, tail }
}

/// A message as it is to be delivered now, if that is not as it is kept.
#[inline]
pub(super) fn for_delivery(
    entry: &Entry,
    failures: u32,
    follows_gap: bool,
    now: Millis,
) -> Option<OwnedPayload> {
    let is_marked = failures > 0 || follows_gap;
    if !is_marked && entry.expires == NEVER {
        return None;
    }
    let mut sections = sections_of(entry)?;
    let has_aged = sections.shorten_ttl(entry.expires.saturating_sub(now));
    let mark = |given: &mut Given| given.broker_discard |= follows_gap;
    (is_marked || has_aged).then(|| rewritten(&sections, failures, mark))
}

/// A copy of a message that says where it came from and why, and does not expire.
pub(super) fn dead_letter(entry: &Entry, from: &Queue, fate: &Fate, now: Millis) -> Arrival {
    let (cause, reason) = match fate {
        Fate::Expired => (DeadLetterCause::Expired, "it expired".into()),
        Fate::Rejected(cause, reason) => (
            *cause,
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
        let subscription = from.subscription.as_ref();
        let origin = match subscription {
            Some(subscription) => subscription.origin(&sections_of(entry)?),
            None => Destination::new(DestinationKind::Queue, &*from.shelf.name),
        };
        let letter = DeadLetter {
            cause,
            reason: &reason,
            origin: &origin.ok()?,
            subscription: subscription.and_then(|it| Some(it.name.as_ref()?.name.as_str())),
            time: now.cast_signed(),
        };
        let mut head = Vec::new();
        let tail = sections_of(entry)?
            .write_dead_letter(&letter, &mut head)
            .ok()?;
        let (head, tail) = (&head[..], tail.as_ref());
        let sections = Sections::parse(Payload { head, tail }).ok()?;
        Some(Arrival::new(&sections, false, now))
    };
    // A message too malformed to annotate is still kept.
    let mut letter = annotated().unwrap_or_else(|| Arrival {
        entry: entry.with(entry.content.clone()),
        priority: sections_of(entry).map_or(0, |sections| sections.priority()),
        due: 0,
        blanks: Blanks::default(),
    });
    (letter.entry.expires, letter.entry.direct) = (NEVER, false);
    letter
}
