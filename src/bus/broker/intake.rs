//! Taking in what producers send.

use std::sync::Arc;

use super::attach::{invalid, lacking};
use super::envelope::Arrival;
use super::link::{Kind, Pace, Producer};
use super::temporary::temporary_root;
use super::transaction::Route;
use super::{Broker, PeerId};
use crate::amqp::{Condition, Delivery, DeliveryState, Outcome, OwnedPayload, Payload, condition};
use crate::bus::tokens::Token;
use crate::message::{DestinationKind, Reliability, Sections};

/// When a send that was taken is confirmed.
enum Confirm {
    Now,
    WhenStored,
}

/// What decides when a send is confirmed.
#[derive(Clone, Copy)]
struct Terms {
    level: Reliability,
    token: Option<Token>,
    behind_earlier_send: bool,
    fails_when_full: bool,
}

impl Confirm {
    #[inline]
    fn when(waits: bool) -> Self {
        if waits { Self::WhenStored } else { Self::Now }
    }
}

/// Whether a message on a link with no address is for a topic.
fn is_for_topic(sections: &Sections) -> bool {
    (sections.destination_kind()).is_some_and(DestinationKind::is_topic)
        || sections.to().and_then(temporary_root).is_some()
}

#[inline]
fn token_of(producer: &Producer, delivery: &Delivery) -> Option<Token> {
    let has_token = producer.has_tokens && delivery.transaction.is_none();
    Token::from_tag(delivery.tag.as_bytes()).filter(|_| has_token)
}

#[cold]
fn refused_before() -> Condition {
    let cause = "the bus has refused this send before, when it was full or could not take it";
    Condition::new(condition::PRECONDITION_FAILED, cause)
}

pub(super) const ACCEPTED: DeliveryState = DeliveryState {
    transaction: None,
    outcome: Some(Outcome::Accepted),
};

pub(super) fn rejected(cause: Condition) -> Outcome {
    Outcome::Rejected(Some(Box::new(cause)))
}

impl Broker {
    #[inline]
    pub(super) fn on_delivery(&mut self, peer: PeerId, delivery: &Delivery) {
        match self.links[delivery.key].kind {
            Kind::Producer(_) => self.review_credit_later(delivery.key),
            Kind::Coordinator => return self.on_control(peer, delivery),
            _ => return,
        }
        match self.take_in(peer, delivery) {
            Ok(Confirm::WhenStored) => self.confirm_when_stored(peer, delivery),
            Ok(Confirm::Now) if delivery.settled => {}
            Ok(Confirm::Now) if delivery.transaction.is_none() => {
                self.peers[peer]
                    .connection
                    .settle(delivery.link, delivery.id, &ACCEPTED);
            }
            Ok(Confirm::Now) => self.answer(peer, delivery, Outcome::Accepted),
            Err(cause) => self.turn_away(peer, delivery, cause),
        }
    }

    pub(super) fn answer(&mut self, peer: PeerId, delivery: &Delivery, outcome: Outcome) {
        let state = DeliveryState {
            transaction: delivery.transaction.clone(),
            outcome: Some(outcome),
        };
        self.peers[peer]
            .connection
            .settle(delivery.link, delivery.id, &state);
    }

    #[cold]
    fn turn_away(&mut self, peer: PeerId, delivery: &Delivery, cause: Condition) {
        if let Some(id) = &delivery.transaction {
            self.spoil_transaction(peer, id, &cause);
        }
        let producer = self.links[delivery.key].producer();
        if let Some(token) = producer.and_then(|producer| token_of(producer, delivery)) {
            self.tokens.refuse(token);
        }
        let direct = Sections::parse(delivery.payload())
            .is_ok_and(|sections| sections.reliability() == Reliability::BestEffort);
        if !delivery.settled {
            self.answer(peer, delivery, rejected(cause));
        } else if !direct {
            // The sender takes no outcome, and this is the only other way to tell it.
            self.end_link(delivery.key, cause);
        }
    }

    #[inline]
    fn take_in(&mut self, peer: PeerId, delivery: &Delivery) -> Result<Confirm, Condition> {
        if delivery.format >> 8 != 0 {
            let format = delivery.format;
            return Err(lacking(&format!("take messages in the format {format:#x}")));
        }
        let parsed = Sections::parse(delivery.payload());
        let sections = parsed.as_ref().map_err(|cause| {
            Condition::new(
                condition::DECODE_ERROR,
                format!("the message is malformed: {cause}"),
            )
        })?;
        let Some(producer) = self.links[delivery.key].producer() else {
            return Ok(Confirm::Now);
        };
        let (route, fails_when_full) = (producer.route.clone(), producer.fails_when_full);
        let on_topic = match &route {
            Some(route) => matches!(route, Route::Topic(_)),
            None => is_for_topic(sections),
        };
        let arrival = Arrival::new(sections, on_topic, self.now);
        producer.weigh(arrival.entry.weight());
        if !on_topic {
            producer.pace = Pace::Unknown;
        }
        let behind_earlier_send = self.durability.is_pending(producer.awaited_batch);
        let token = token_of(producer, delivery);
        match token {
            Some(token) if self.tokens.is_taken(token) => return Ok(Confirm::Now),
            Some(token) if self.tokens.is_pending(token) => return Ok(Confirm::WhenStored),
            Some(token) if self.tokens.is_refused(token) => return Err(refused_before()),
            _ => {}
        }
        if let Some(user) = &self.peers[peer].user
            && sections
                .user_id()
                .is_some_and(|claimed| claimed != user.as_bytes())
        {
            let cause = format!("the message's user_id is not that of the logged-in user {user:?}");
            return Err(Condition::new(condition::UNAUTHORIZED_ACCESS, cause));
        }
        self.authorize_send(peer, route.as_ref(), on_topic, sections)?;
        let terms = Terms {
            level: sections.reliability(),
            token,
            behind_earlier_send,
            fails_when_full,
        };
        self.authorize_reply_addresses(peer, on_topic, sections)?;
        let route = match route {
            Some(route) => route,
            None => self.relay(sections)?,
        };
        if sections.has_forward_path()
            && let Some((route, moved)) = self.follow_path(peer, &route, sections)?
        {
            return self.take_in_moved(peer, delivery, route, &moved, terms);
        }
        self.take_in_at(peer, delivery, route, sections, arrival, terms)
    }

    #[inline(never)]
    fn take_in_moved(
        &mut self,
        peer: PeerId,
        delivery: &Delivery,
        route: Route,
        moved: &OwnedPayload,
        terms: Terms,
    ) -> Result<Confirm, Condition> {
        let (head, tail) = (&moved.head[..], moved.tail.as_ref());
        let sections = Sections::parse(Payload { head, tail });
        let sections = sections.map_err(|cause| invalid(cause.message()))?;
        let arrival = Arrival::new(&sections, matches!(route, Route::Topic(_)), self.now);
        if let (Route::Queue(key), Some(producer)) = (&route, self.links[delivery.key].producer()) {
            producer.pace = Pace::Queue(self.queues[*key].shelf.name.clone());
        }
        self.take_in_at(peer, delivery, route, &sections, arrival, terms)
    }

    #[inline(always)]
    fn take_in_at(
        &mut self,
        peer: PeerId,
        delivery: &Delivery,
        route: Route,
        sections: &Sections,
        arrival: Arrival,
        terms: Terms,
    ) -> Result<Confirm, Condition> {
        match route {
            Route::Queue(queue) => self.take_in_queue(peer, delivery, queue, arrival, terms),
            Route::Topic(sent_to) => {
                let topic = self.topic_of(sent_to, sections)?;
                self.authorize_publication(peer, &topic)?;
                self.take_in_topic(peer, delivery, topic, sections, arrival, terms)
            }
        }
    }

    /// Where a message on a link with no address is bound.
    fn relay(&mut self, sections: &Sections) -> Result<Route, Condition> {
        let cause = "the link has no address, and the message has no `to`";
        let to = sections.to().ok_or_else(|| invalid(cause))?;
        match is_for_topic(sections) {
            true => self.valid_topic(to).map(Route::Topic),
            false => self.resolve(to).map(Route::Queue),
        }
    }

    #[inline(always)]
    fn take_in_queue(
        &mut self,
        peer: PeerId,
        delivery: &Delivery,
        key: usize,
        arrival: Arrival,
        terms: Terms,
    ) -> Result<Confirm, Condition> {
        let queue = &self.queues[key];
        self.check_room(key, terms.fails_when_full)?;
        for &follower in &queue.followers {
            self.check_room(follower, terms.fails_when_full)?;
        }
        if let Some(id) = &delivery.transaction {
            self.stage(peer, id, Route::Queue(key), arrival)?;
            return Ok(Confirm::Now);
        }
        let retained = queue.has_logbook && queue.policy.keeping.retains();
        let lasting = retained || (arrival.entry.persistent && !queue.temporary);
        let waits = self.must_wait(terms, lasting && self.backlog.on_disk());
        self.enqueue(key, arrival, waits);
        Ok(Confirm::when(waits))
    }

    #[inline(never)]
    fn take_in_topic(
        &mut self,
        peer: PeerId,
        delivery: &Delivery,
        topic: Arc<str>,
        sections: &Sections,
        arrival: Arrival,
        mut terms: Terms,
    ) -> Result<Confirm, Condition> {
        let direct = arrival.entry.direct;
        let mut publication = self.address(peer, &topic, sections, direct);
        if let Some(producer) = self.links[delivery.key].producer() {
            producer.pace = match direct {
                true => Pace::Direct,
                false => Pace::Topic(topic.clone()),
            };
        }
        if !direct {
            self.check_room_for(&publication, terms.fails_when_full)?;
        } else if arrival.due > self.now {
            // It waits among the guaranteed messages, where there is room.
            (publication.audience).retain(|&key| self.check_room(key, true).is_ok());
        }
        if let Some(id) = &delivery.transaction {
            self.stage(peer, id, Route::Topic(topic), arrival)?;
            return Ok(Confirm::Now);
        }
        terms.behind_earlier_send &= !direct;
        let waits = self.must_wait(terms, self.is_lasting(&publication, &arrival));
        self.publish(publication, arrival, waits);
        Ok(Confirm::when(waits))
    }

    /// Notes a send's token, and says whether the send stands or falls with the next batch.
    #[inline]
    fn must_wait(&mut self, terms: Terms, lasting: bool) -> bool {
        // A store that has been refusing is not trusted to take a message later.
        let assured =
            terms.level == Reliability::AssuredPersistent || self.durability.is_troubled();
        let waits = terms.behind_earlier_send || (lasting && assured);
        if let Some(token) = terms.token {
            if waits || lasting {
                self.tokens.take_with_batch(token, lasting);
            }
            if !waits {
                self.tokens.take(token);
            }
        }
        waits
    }
}
