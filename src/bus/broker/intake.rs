//! Taking in what producers send.

use super::envelope::{arrival, queue_name};
use super::link::Kind;
use super::queue::Arrival;
use super::{Broker, PeerId};
use crate::amqp::{Condition, Delivery, DeliveryState, Outcome, condition};
use crate::bus::tokens::Token;
use crate::message::{Reliability, Sections};

/// When a send that was taken is confirmed.
enum Confirm {
    Now,
    WhenStored,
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
        let parsed = Sections::parse(delivery.payload());
        let sections = parsed.as_ref().map_err(|cause| {
            Condition::new(
                condition::DECODE_ERROR,
                format!("the message is malformed: {cause}"),
            )
        })?;
        let arrival = arrival(sections, delivery.payload(), self.now);
        let Some(producer) = self.links[delivery.key].producer() else {
            return Ok(Confirm::Now);
        };
        producer.weigh(arrival.entry.weight());
        let (queue, fails_when_full) = (producer.queue, producer.fails_when_full);
        let behind_earlier_send = self.durability.is_pending(producer.awaited_batch);
        let has_token = producer.has_tokens && delivery.transaction.is_none();
        let token = Token::from_tag(delivery.tag.as_bytes()).filter(|_| has_token);
        match token {
            Some(token) if self.tokens.is_taken(token) => return Ok(Confirm::Now),
            Some(token) if self.tokens.is_pending(token) => return Ok(Confirm::WhenStored),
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
        self.authorize_send(peer, queue, sections)?;
        let queue = match queue {
            Some(queue) => queue,
            None => self.resolve(queue_name(sections)?)?,
        };
        self.check_room(queue, fails_when_full)?;
        if let Some(id) = &delivery.transaction {
            return self.stage(peer, id, queue, arrival).map(|()| Confirm::Now);
        }
        let level = sections.reliability();
        Ok(self.admit(queue, arrival, level, token, behind_earlier_send))
    }

    #[inline]
    fn admit(
        &mut self,
        queue: usize,
        arrival: Arrival,
        level: Reliability,
        token: Option<Token>,
        behind_earlier_send: bool,
    ) -> Confirm {
        let persistent =
            self.backlog.on_disk() && arrival.entry.persistent && !self.queues[queue].temporary;
        // A store that has been refusing is not trusted to take a message later.
        let assured = level == Reliability::AssuredPersistent || self.durability.is_troubled();
        let waits = behind_earlier_send || (persistent && assured);
        if let Some(token) = token {
            if waits || persistent {
                self.tokens.take_with_batch(token, persistent);
            }
            if !waits {
                self.tokens.take(token);
            }
        }
        let ticket = self.place(queue, arrival);
        if waits {
            self.show_when_stored(queue, ticket);
            Confirm::WhenStored
        } else {
            self.show(queue, ticket);
            Confirm::Now
        }
    }
}
