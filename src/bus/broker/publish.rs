//! Giving a message to every subscription that wants it.

use std::sync::Arc;

use super::attach::invalid;
use super::direct::Direct;
use super::envelope::{Arrival, sections_of};
use super::subscription::Local;
use super::{Broker, PeerId};
use crate::amqp::Condition;
use crate::bus::backlog::Label;
use crate::message::{Field, Sections};
use crate::topic::check_name;

/// A message whose topic and subscriptions are known.
pub(super) struct Publication {
    pub logbook: usize,
    pub audience: Vec<usize>,
    class: usize,
    elidable: bool,
}

impl Broker {
    /// The topic that a message sent to a valid one is published on.
    #[inline]
    pub(super) fn topic_of(
        &self,
        sent_to: Arc<str>,
        sections: &Sections,
    ) -> Result<Arc<str>, Condition> {
        let Some(below) = sections.discriminator() else {
            return Ok(sent_to);
        };
        self.valid_topic(&format!("{sent_to}/{below}"))
    }

    pub(super) fn valid_topic(&self, name: &str) -> Result<Arc<str>, Condition> {
        check_name(name).map_err(|cause| invalid(cause.message()))?;
        self.topics.check_exists(name)?;
        Ok(name.into())
    }

    /// Finds the subscriptions that want a message.
    pub(super) fn address(
        &mut self,
        peer: PeerId,
        topic: &Arc<str>,
        sections: &Sections,
        direct: bool,
    ) -> Publication {
        let mut audience = std::mem::take(&mut self.topics.audience);
        audience.clear();
        self.topics.matcher_for(topic).find(topic, &mut audience);
        audience.retain(|&key| {
            let queue = &self.queues[key];
            queue.subscription.as_ref().is_some_and(|subscription| {
                let local = match &subscription.no_local {
                    None => false,
                    Some(Local::Connection(connection)) => *connection == peer,
                    Some(Local::ClientId(id)) => {
                        let (sender, owner) = (&self.peers[peer], subscription.owner.as_deref());
                        sender.container.as_ref() == Some(id)
                            && (owner.is_none() || owner == sender.account())
                    }
                };
                let absent = direct && queue.consumers.is_empty();
                !local && !absent && subscription.selects(sections)
            })
        });
        let logbook = self.open_logbook(topic, true);
        if audience.len() > 1 && sections.flag(Field::DeliverToOne) {
            let is_active = |key: &usize| !self.queues[*key].consumers.is_empty();
            if audience.iter().any(is_active) {
                audience.retain(is_active);
            }
            let turn = self.logbooks[logbook].sequence % audience.len() as u64;
            audience.swap(0, turn as usize);
            audience.truncate(1);
        }
        Publication {
            logbook,
            audience,
            class: Direct::class_of(sections.class_of_service()),
            elidable: sections.flag(Field::ElidingEligible),
        }
    }

    /// Whether any of a publication outlives a restart.
    pub(super) fn is_lasting(&self, publication: &Publication, arrival: &Arrival) -> bool {
        let entry = &arrival.entry;
        let retained = !entry.direct && self.logbooks[publication.logbook].keeping.retains();
        let is_durable = |key: &usize| !self.queues[*key].temporary;
        self.backlog.on_disk()
            && (retained || (entry.persistent && publication.audience.iter().any(is_durable)))
    }

    /// Publishes what a transaction has committed.
    pub(super) fn publish_staged(&mut self, peer: PeerId, topic: &Arc<str>, arrival: Arrival) {
        if let Some(sections) = sections_of(&arrival.entry) {
            let publication = self.address(peer, topic, &sections, arrival.entry.direct);
            self.publish(publication, arrival, self.backlog.on_disk());
        }
    }

    /// With `hidden`, nobody sees it until the store has taken the next batch.
    pub(super) fn publish(&mut self, publication: Publication, mut arrival: Arrival, hidden: bool) {
        let (key, audience) = (publication.logbook, &publication.audience);
        let lasting = self.is_lasting(&publication, &arrival);
        let id = self.identity.next_id();
        let sequence = self.count_publication(key, id.number, lasting);
        arrival.fill_blanks(id, sequence);
        self.cache_message(key, id.number, &arrival);
        if arrival.entry.direct && arrival.due <= self.now {
            let message = Arc::new(Direct {
                entry: arrival.entry,
                number: id.number,
                mark: self.backlog.vault_end(),
                class: publication.class,
                elidable_on: (publication.elidable).then(|| self.logbooks[key].name.clone()),
            });
            audience.iter().for_each(|&to| self.buffer(to, &message));
        } else {
            self.spread(key, id.number, audience, arrival, hidden);
        }
        self.topics.audience = publication.audience;
    }

    fn buffer(&mut self, key: usize, message: &Arc<Direct>) {
        let queue = &self.queues[key];
        // A burst is no reason to drop what a consumer is ready for.
        if !queue.line.is_empty()
            && (queue.subscription.as_ref()).is_some_and(|it| it.direct.is_tight_for(message))
        {
            self.dispatch(key);
        }
        if let Some(subscription) = &mut self.queues[key].subscription {
            subscription.direct.push(message.clone());
            self.queues[key].totals.enqueued += 1;
            self.stir(key);
        }
    }

    /// Adds a message to a queue that retains it, and to the subscriptions that follow that queue.
    pub(super) fn spread_from_queue(
        &mut self,
        queue: usize,
        number: u64,
        arrival: Arrival,
        hidden: bool,
    ) {
        let name = self.queues[queue].shelf.name.clone();
        let logbook = self.open_logbook(&name, false);
        let sections = sections_of(&arrival.entry);
        let followers = self.queues[queue].followers.iter().copied().filter(|&key| {
            let both = self.queues[key]
                .subscription
                .as_ref()
                .zip(sections.as_ref());
            both.is_some_and(|(subscription, sections)| subscription.selects(sections))
        });
        let holders: Vec<usize> = followers.chain([queue]).collect();
        self.spread(logbook, number, &holders, arrival, hidden);
    }

    /// Keeps one copy of a message, with a share in it for each queue and for the history.
    fn spread(
        &mut self,
        logbook: usize,
        number: u64,
        holders: &[usize],
        mut arrival: Arrival,
        hidden: bool,
    ) {
        let (book, entry) = (&self.logbooks[logbook], &mut arrival.entry);
        let retained = book.keeping.retains() && !entry.direct;
        if hidden && (retained || book.keeping.cache_messages > 0) {
            self.durability.forget_if_refused(logbook, number);
        }
        let label = retained.then(|| Label {
            destination: book.name.clone(),
            is_topic: book.is_topic,
            number,
            time: self.now,
            due: arrival.due,
        });
        if !(retained || entry.direct) {
            self.break_history(logbook, number);
        }
        if !retained && holders.is_empty() {
            return;
        }
        let persistent = entry.persistent;
        entry.persistent =
            retained || (persistent && holders.iter().any(|&key| !self.queues[key].temporary));
        entry.label = label.clone().map(Box::new);
        arrival.entry = self.backlog.deposit(arrival.entry);
        if let Some(label) = label {
            self.retain(logbook, &label, &arrival.entry);
            self.trim_history(logbook);
        }
        arrival.entry.persistent = persistent;
        for &key in holders {
            self.offer(key, arrival.clone(), hidden);
        }
    }
}
