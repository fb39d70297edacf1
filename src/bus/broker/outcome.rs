//! What consumers' outcomes do to messages, and dead letters.

use super::attach::lacking;
use super::envelope::{dead_letter, sections_of};
use super::link::{Consumer, Held};
use super::{Broker, PeerId};
use crate::amqp::{Condition, DeliveryState, LinkId, Outcome};
use crate::bus::backlog::{Candidate, Ticket};
use crate::message::DeadLetterCause;

/// One frame can reject any number of messages, and each of them keeps the reason.
const MAX_REASON_BYTES: usize = 4096;

/// As much of a consumer's rejection as the bus keeps.
pub(super) fn abridged(error: &Condition) -> Condition {
    let reason = error.description.as_ref().unwrap_or(&error.condition.0);
    Condition::new(
        DeadLetterCause::of_condition(&error.condition.0).condition(),
        &reason[..reason.floor_char_boundary(MAX_REASON_BYTES)],
    )
}

pub(super) fn no_annotations() -> Condition {
    lacking("apply the message-annotations of a modified outcome")
}

/// Why a message leaves its queue undelivered.
#[derive(Clone)]
pub(super) enum Fate {
    Expired,
    Rejected(DeadLetterCause, Option<String>),
    Undeliverable { deliveries: u32 },
}

impl Fate {
    fn log(&self, queue: &str, dead_letters: Option<&str>) {
        let end = || dead_letters.map_or("is dropped".into(), |name| format!("goes to {name:?}"));
        match self {
            Self::Expired => tracing::debug!("a message on {queue:?} expired, and {}", end()),
            Self::Rejected(..) => {
                tracing::debug!("a message on {queue:?} was rejected, and {}", end())
            }
            Self::Undeliverable { deliveries } => tracing::info!(
                "a message on {queue:?} failed {deliveries} deliveries, and {}",
                end()
            ),
        }
    }
}

pub(super) struct Doomed {
    ticket: Ticket,
    fate: Fate,
}

/// The consumer that gave an outcome, which may have gone by the time that it takes effect.
#[derive(Clone, Copy)]
pub(super) struct Giver {
    key: usize,
    peer: PeerId,
    link: LinkId,
}

impl Broker {
    pub(super) fn on_settled(&mut self, peer: PeerId, state: &DeliveryState) {
        let mut annotators = Vec::new();
        while let Some(settlement) = self.peers[peer].connection.next_settlement() {
            let (key, link) = (settlement.key, self.links[settlement.key].id);
            let Some(consumer) = self.links[key].consumer() else {
                continue;
            };
            let Some(held) = consumer.unsettled.try_remove(settlement.token as usize) else {
                continue;
            };
            let giver = Giver { key, peer, link };
            let other;
            let outcome = match &state.outcome {
                &Some(Outcome::Modified {
                    delivery_failed,
                    undeliverable_here,
                    annotations: Some(_),
                }) => {
                    annotators.push(key);
                    other = Outcome::Modified {
                        delivery_failed,
                        undeliverable_here,
                        annotations: None,
                    };
                    &other
                }
                Some(outcome) => outcome,
                // Many clients mean "done" by settling with no outcome.
                None => {
                    other = consumer
                        .default_outcome
                        .clone()
                        .unwrap_or(Outcome::Accepted);
                    &other
                }
            };
            match &state.transaction {
                None => self.apply(held, outcome, Some(giver)),
                Some(id) => self.enlist(peer, id, held, outcome, giver),
            }
        }
        for key in annotators {
            self.end_link(key, no_annotations());
        }
    }

    #[inline]
    pub(super) fn apply(&mut self, held: Held, outcome: &Outcome, giver: Option<Giver>) {
        let ticket = held.ticket;
        let Some(key) = self.backlog.queue_of(ticket) else {
            return;
        };
        let queue = &mut self.queues[key];
        if held.group.is_some_and(|group| queue.groups.release(group)) {
            self.reconsider_groups(key);
        }
        if matches!(outcome, Outcome::Accepted) {
            self.queues[key].totals.acknowledged += 1;
            self.backlog.remove(&mut self.queues[key].shelf, ticket);
            self.stir(key);
        } else {
            self.take_back(key, ticket, outcome, giver);
        }
    }

    fn take_back(&mut self, key: usize, ticket: Ticket, outcome: &Outcome, giver: Option<Giver>) {
        let queue = &self.queues[key];
        // A dead letter has nowhere further to go, so it stays.
        let is_last_stop = *queue.shelf.name == *queue.policy.dead_letter_queue;
        let barred = match outcome {
            Outcome::Rejected(error) if !is_last_stop => {
                let reason = error.as_ref().and_then(|it| abridged(it).description);
                let condition = error.as_ref().map_or("", |error| &error.condition.0);
                let cause = DeadLetterCause::of_condition(condition);
                return self.condemn(ticket, Fate::Rejected(cause, reason));
            }
            Outcome::Rejected(_) => true,
            Outcome::Modified {
                delivery_failed,
                undeliverable_here,
                ..
            } => {
                if *delivery_failed {
                    let deliveries = self.backlog.count_failure(ticket);
                    if deliveries >= queue.policy.max_deliveries && !is_last_stop {
                        return self.condemn(ticket, Fate::Undeliverable { deliveries });
                    }
                }
                *undeliverable_here
            }
            _ => false,
        };
        if let Some(giver) = giver.filter(|_| barred) {
            self.bar(giver, ticket);
        }
        self.show(key, ticket);
    }

    pub(super) fn consumer_of(&self, Giver { key, peer, link }: Giver) -> Option<&Consumer> {
        self.is_link(key, peer, link).then(|| self.consumer(key))?
    }

    fn bar(&mut self, giver: Giver, ticket: Ticket) {
        if self.is_link(giver.key, giver.peer, giver.link)
            && let Some(consumer) = self.links[giver.key].consumer()
        {
            let barred = &mut consumer.barred;
            if barred.len() == barred.capacity() {
                barred.retain(|_, ticket| self.backlog.queue_of(*ticket).is_some());
                barred.reserve(barred.len());
            }
            barred.insert(ticket.position, ticket);
        }
    }

    pub(super) fn expire(&mut self, key: usize, candidate: Candidate) {
        let ticket = self.backlog.take(&mut self.queues[key].shelf, candidate);
        self.condemn(ticket, Fate::Expired);
    }

    /// Moves a message to the dead-letter queue, or drops it if it asks for that. On disk, the
    /// removal and the dead letter go into the same batch.
    fn condemn(&mut self, ticket: Ticket, fate: Fate) {
        let Some(key) = self.backlog.queue_of(ticket) else {
            return;
        };
        let queue = &mut self.queues[key];
        let Some((entry, _)) = self.backlog.peek(ticket.into()) else {
            self.backlog.fetch(&queue.shelf, ticket.into(), 0);
            return self.doomed.push(Doomed { ticket, fate });
        };
        match fate {
            Fate::Expired => queue.totals.expired += 1,
            _ => queue.totals.failed += 1,
        }
        let eligible = sections_of(entry).and_then(|sections| sections.dead_letter_eligible());
        let kept = eligible.unwrap_or(!matches!(fate, Fate::Expired));
        let letter = kept.then(|| dead_letter(entry, queue, &fate, self.now));
        fate.log(
            &queue.shelf.name,
            kept.then_some(&queue.policy.dead_letter_queue),
        );
        self.backlog.remove(&mut queue.shelf, ticket);
        if let Some(letter) = letter {
            let name = queue.policy.dead_letter_queue.clone();
            let target = self.queue_named(&name);
            self.enqueue(target, letter, false);
        }
        self.stir(key);
    }

    /// Carries on with the dead letters whose pages have been loaded.
    pub(super) fn condemn_loaded(&mut self) {
        for Doomed { ticket, fate } in std::mem::take(&mut self.doomed) {
            self.condemn(ticket, fate);
        }
    }
}
