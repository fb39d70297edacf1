//! The bus's end of each link, and what its going undoes.

use std::collections::HashMap;
use std::sync::Arc;

use slab::Slab;

use super::clearance::Clearance;
use super::cursor::Cursor;
use super::durability::Answer;
use super::transaction::Route;
use super::{Broker, PeerId};
use crate::amqp::{Condition, Detach, LinkId, Outcome};
use crate::bus::backlog::{Position, Ticket};
use crate::bus::config::Policy;
use crate::selector::Selector;

pub(super) struct Link {
    pub peer: PeerId,
    pub id: LinkId,
    pub kind: Kind,
    /// The temporary topic that it sends to, receives from or owns.
    pub temporary_topic: Option<Arc<str>>,
}

pub(super) enum Kind {
    Producer(Producer),
    Consumer(Box<Consumer>),
    Coordinator,
    /// Its work is undone. It keeps its key until both ends have detached.
    Ended,
}

#[derive(Default)]
pub(super) struct Producer {
    /// Without one, each message names its own.
    pub route: Option<Route>,
    pub pace: Pace,
    pub fails_when_full: bool,
    pub has_tokens: bool,
    /// Whether it may send settled, as direct messages are.
    pub may_send_direct: bool,
    /// The weight of its larger recent messages, or zero before the first.
    pub typical_weight: u64,
    /// The batch that its last send waits for. Later sends must not overtake that one.
    pub awaited_batch: u64,
    /// Whether it is in the broker's `uncredited`.
    pub under_review: bool,
}

/// Whose room decides the credit of a producer.
#[derive(Default)]
pub(super) enum Pace {
    /// That of its address, though its first message to a topic may yet be direct.
    #[default]
    Unknown,
    /// That of the queue where the path of its last message ended.
    Queue(Arc<str>),
    /// That of the subscriptions to the topic of its last message.
    Topic(Arc<str>),
    /// Nobody's, since its last message was direct.
    Direct,
}

pub(super) struct Consumer {
    pub queue: usize,
    pub selector: Option<Selector>,
    pub clearance: Option<Box<Clearance>>,
    pub browses: bool,
    pub presettled: bool,
    /// Whether direct messages are sent settled.
    pub presettles_direct: bool,
    pub exclusive: bool,
    /// Whether it came with no source, and so is told if its closing does not end its subscription.
    pub looked_up: bool,
    pub default_outcome: Option<Outcome>,
    pub max_message_size: u64,
    pub cursor: Cursor,
    /// Messages that it asked never to be given again.
    pub barred: HashMap<Position, Ticket>,
    /// By delivery tag.
    pub unsettled: Slab<Held>,
    pub standing: Standing,
    /// Whether it is in its queue's `draining`.
    pub may_drain: bool,
}

/// Where a consumer stands in line for messages.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Standing {
    /// Out of line, until its attach is answered.
    Unanswered,
    /// Out of line, until it gives credit.
    Sated,
    /// Out of line, until its connection's output is taken.
    Throttled,
    /// In line, and there may be more for it.
    Waiting,
    /// In line, having seen all there is.
    CaughtUp,
}

/// A message that a consumer has and that is still queued.
#[derive(Clone, Copy)]
pub(super) struct Held {
    pub ticket: Ticket,
    pub group: Option<std::num::NonZeroU64>,
}

/// How a link came to its end.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Parting {
    Orderly,
    Lost,
}

impl Consumer {
    /// Whether it is to be its queue's only consumer, if no earlier one is.
    pub fn claims_all(&self, policy: &Policy) -> bool {
        !self.browses && (policy.exclusive || self.exclusive)
    }
}

impl Link {
    #[inline]
    pub fn consumer(&mut self) -> Option<&mut Consumer> {
        match &mut self.kind {
            Kind::Consumer(consumer) => Some(consumer),
            _ => None,
        }
    }

    #[inline]
    pub fn producer(&mut self) -> Option<&mut Producer> {
        match &mut self.kind {
            Kind::Producer(producer) => Some(producer),
            _ => None,
        }
    }
}

impl Broker {
    pub(super) fn consumer(&self, link: usize) -> Option<&Consumer> {
        match &self.links[link].kind {
            Kind::Consumer(consumer) => Some(consumer),
            _ => None,
        }
    }

    /// Whether a key still names the link that it once did.
    pub(super) fn is_link(&self, key: usize, peer: PeerId, id: LinkId) -> bool {
        self.links
            .get(key)
            .is_some_and(|link| link.peer == peer && link.id == id)
    }

    pub(super) fn on_detach(&mut self, key: usize, detach: &Detach) {
        let parting = if detach.error.is_some() {
            Parting::Lost
        } else {
            Parting::Orderly
        };
        // By the specification, closing a link and not just detaching it destroys its terminus.
        let closes = detach.closed && parting == Parting::Orderly;
        let (ending, insists) = match &self.links[key].kind {
            Kind::Consumer(consumer) if closes => {
                let subscription = self.queues[consumer.queue].subscription.as_ref();
                (
                    subscription.and_then(|it| it.name.clone()),
                    consumer.looked_up,
                )
            }
            _ => (None, false),
        };
        self.retire_link(key, parting);
        let Link { peer, id, .. } = self.links[key];
        let refusal = ending.and_then(|name| self.unsubscribe(&name).err());
        self.say_when_stored(Answer::Detach {
            peer,
            link: id,
            key,
            closed: detach.closed,
            error: refusal.filter(|_| insists),
        });
    }

    /// Detaches a link from this side.
    pub(super) fn end_link(&mut self, key: usize, cause: Condition) {
        let Link { peer, id, .. } = self.links[key];
        if let Some(connection) = self.peers.speak(peer) {
            connection.detach(id, true, Some(cause));
        }
        self.retire_link(key, Parting::Lost);
    }

    pub(super) fn remove_link(&mut self, key: usize, parting: Parting) {
        self.retire_link(key, parting);
        self.links.remove(key);
    }

    fn retire_link(&mut self, key: usize, parting: Parting) {
        let queue = match std::mem::replace(&mut self.links[key].kind, Kind::Ended) {
            Kind::Ended => None,
            Kind::Coordinator => {
                self.abandon_transactions(key);
                None
            }
            Kind::Producer(producer) => {
                if producer.under_review {
                    self.uncredited.retain(|other| *other != key);
                }
                self.topics.producers.remove(&key);
                match producer.route {
                    Some(Route::Queue(queue)) => {
                        self.queues[queue].producers.remove(&key);
                        Some(queue)
                    }
                    _ => None,
                }
            }
            Kind::Consumer(consumer) => {
                let queue = consumer.queue;
                self.retire_consumer(key, *consumer, parting);
                Some(queue)
            }
        };
        if let Some(queue) = queue {
            if self.queues[queue].owner == Some(key) {
                self.delete_queue(queue);
            }
            self.stir(queue);
        }
        if let Some(topic) = self.links[key].temporary_topic.take() {
            self.leave_temporary_topic(key, &topic);
        }
    }

    fn retire_consumer(&mut self, key: usize, consumer: Consumer, parting: Parting) {
        let queue = &mut self.queues[consumer.queue];
        // A connection's consumers leave much as they came, so each is found early.
        let is_this = |other: &usize| *other == key;
        if let Some(at) = queue.consumers.iter().position(is_this) {
            queue.consumers.remove(at);
        }
        if consumer.may_drain
            && let Some(at) = queue.draining.iter().position(is_this)
        {
            queue.draining.remove(at);
        }
        if matches!(consumer.standing, Standing::Waiting | Standing::CaughtUp)
            && let Some(at) = queue.line.iter().position(is_this)
        {
            queue.line.remove(at);
        }
        if consumer.standing == Standing::Throttled {
            self.peers[self.links[key].peer]
                .throttled
                .retain(|other| *other != key);
        }
        if self.queues[consumer.queue].consumers.is_empty() {
            self.on_deserted(consumer.queue);
        }
        // Without a default, a client that leaves in good order has most likely only prefetched
        // what it holds. Counting that would dead-letter messages that nobody has seen.
        let outcome = consumer.default_outcome.unwrap_or(match parting {
            Parting::Orderly => Outcome::Released,
            Parting::Lost => Outcome::FAILED,
        });
        let mut unsettled: Vec<Held> = consumer
            .unsettled
            .into_iter()
            .map(|(_, held)| held)
            .collect();
        unsettled.sort_unstable_by_key(|held| held.ticket.position);
        for held in unsettled {
            self.apply(held, &outcome, None);
        }
        if self.queues[consumer.queue].groups.disown(key) {
            self.reconsider_groups(consumer.queue);
        }
        if self.queues[consumer.queue].exclusive == Some(key) {
            self.elect_exclusive(consumer.queue);
        }
        self.note_service(consumer.queue);
    }
}
