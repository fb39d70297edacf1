//! Handing messages to consumers, one each in turn.

use super::attach::lacking;
use super::envelope::{for_delivery, group_of, sections_of};
use super::link::{Consumer, Held, Kind, Link, Standing};
use super::{Broker, WORK_PER_RUN};
use crate::amqp::{Condition, Outcome, Transmission, condition};
use crate::bus::backlog::{Candidate, Entry, Position};
use crate::selector::Selector;

/// Stands for a direct message on a link that settles each delivery. No outcome applies to it.
const DIRECT_TOKEN: u64 = u64::MAX;

/// What came of a consumer's turn.
enum Turn {
    Served,
    Stands(Standing),
    Expired(Candidate),
    /// An old message turned out not to be for this subscription.
    Unwanted(Candidate),
    TooLarge(u64),
}

impl Consumer {
    #[inline]
    fn wants(&self, position: Position, entry: &Entry) -> bool {
        let selected = |selector: &Selector| {
            sections_of(entry).is_some_and(|sections| selector.matches_sections(&sections))
        };
        (self.barred.is_empty() || !self.barred.contains_key(&position))
            && self.selector.as_ref().is_none_or(selected)
            && self.clearance.as_ref().is_none_or(|it| it.admits(entry))
    }
}

impl Broker {
    /// Lets a consumer whose attach has been answered have messages.
    pub(super) fn start_serving(&mut self, key: usize) {
        if let Some(consumer) = self.links[key].consumer() {
            consumer.standing = Standing::Sated;
            self.on_flow(key);
        }
    }

    /// Puts a consumer that may have credit in line.
    pub(super) fn on_flow(&mut self, key: usize) {
        let Link { peer, id, .. } = self.links[key];
        if self.peers[peer].connection.acquires_in_transaction(id) {
            return self.end_link(key, lacking("acquire messages within a transaction"));
        }
        let Some(consumer) = self.links[key].consumer() else {
            return self.review_credit_later(key);
        };
        if consumer.standing == Standing::Unanswered {
            return;
        }
        let queue_key = consumer.queue;
        let queue = &mut self.queues[queue_key];
        let before = std::mem::replace(&mut consumer.standing, Standing::Waiting);
        if matches!(before, Standing::Sated | Standing::Throttled) {
            queue.line.push_back(key);
        }
        if !std::mem::replace(&mut consumer.may_drain, true) {
            queue.draining.push(key);
        }
        if before == Standing::Throttled {
            self.peers[self.links[key].peer]
                .throttled
                .retain(|other| *other != key);
        }
        self.stir(queue_key);
    }

    /// Serves a queue's consumers, and says whether that is finished.
    pub(super) fn dispatch(&mut self, queue_key: usize) -> bool {
        let mut budget = WORK_PER_RUN;
        // Those that were passed over are kept at the front of the line.
        let mut place = 0;
        let mut misfits = Vec::new();
        while self.queues[queue_key].has_ready()
            && let Some(&key) = self.queues[queue_key].line.get(place)
        {
            let turn = self.take_turn(key, &mut budget);
            let line = &mut self.queues[queue_key].line;
            match turn {
                Turn::Served if place + 1 == line.len() => {}
                Turn::Served => {
                    line.remove(place);
                    line.push_back(key);
                }
                Turn::Expired(candidate) => self.expire(queue_key, candidate),
                Turn::Unwanted(candidate) => {
                    let shelf = &mut self.queues[queue_key].shelf;
                    let ticket = self.backlog.take(shelf, candidate);
                    self.backlog.remove(shelf, ticket);
                }
                Turn::Stands(standing) => {
                    match standing {
                        Standing::Waiting | Standing::CaughtUp => place += 1,
                        _ => _ = line.remove(place),
                    }
                    if let Some(consumer) = self.links[key].consumer() {
                        consumer.standing = standing;
                    }
                }
                Turn::TooLarge(size) => {
                    misfits.push((key, size));
                    place += 1;
                }
            }
        }
        for (key, size) in misfits {
            let cause = format!("the next message has {size} bytes, more than this link takes");
            self.end_link(key, Condition::new(condition::MESSAGE_SIZE_EXCEEDED, cause));
        }
        self.finish_drains(queue_key);
        budget > 0
    }

    /// Sends a consumer its next message, if it can take one and there is one for it.
    #[inline]
    fn take_turn(&mut self, key: usize, budget: &mut usize) -> Turn {
        let link = &mut self.links[key];
        let Kind::Consumer(consumer) = &mut link.kind else {
            return Turn::Stands(Standing::Sated);
        };
        let (peer, queue) = (&mut self.peers[link.peer], &mut self.queues[consumer.queue]);
        if !consumer.browses && queue.exclusive.is_some_and(|only| only != key) {
            return Turn::Stands(Standing::CaughtUp);
        }
        if !peer.connection.can_send(link.id) {
            return Turn::Stands(Standing::Sated);
        }
        if peer.is_congested() {
            peer.throttled.push(key);
            return Turn::Stands(Standing::Throttled);
        }
        let (candidate, entry, failures, group) = loop {
            let next = consumer.cursor.peek(&self.backlog, &queue.shelf);
            if let Some(subscription) = &queue.subscription
                && !subscription.direct.is_empty()
                && let Some(direct) = subscription.direct.first()
                && !next.is_some_and(|next| self.backlog.precedes(next, direct.mark))
            {
                self.send_direct(key);
                return Turn::Served;
            }
            let Some(candidate) = next else {
                return Turn::Stands(Standing::CaughtUp);
            };
            let Some((entry, failures)) = self.backlog.peek(candidate) else {
                let in_sequence = !consumer.cursor.has_passed(candidate.position);
                let read_ahead = if in_sequence {
                    self.config.read_ahead()
                } else {
                    0
                };
                self.backlog.fetch(&queue.shelf, candidate, read_ahead);
                return Turn::Stands(Standing::Waiting);
            };
            let position = candidate.position;
            let unseen = &mut queue.unseen[position.band()];
            *unseen = position.plus(1).max(*unseen);
            let unwanted = queue.subscription.as_ref().is_some_and(|subscription| {
                self.backlog.entry(candidate).is_some_and(|it| it.unsifted)
                    && !sections_of(entry).is_some_and(|it| subscription.selects(&it))
            });
            if unwanted || entry.expires <= self.now {
                *budget = budget.saturating_sub(1);
                return match *budget {
                    0 => Turn::Stands(Standing::Waiting),
                    _ if unwanted => Turn::Unwanted(candidate),
                    _ => Turn::Expired(candidate),
                };
            }
            let grouped = entry.grouped && !consumer.browses && queue.exclusive.is_none();
            let wanted = consumer.wants(position, entry);
            let size = entry.payload().len() as u64;
            if wanted && size > consumer.max_message_size {
                return Turn::TooLarge(size);
            }
            let group_id = if wanted && grouped {
                group_of(entry)
            } else {
                None
            };
            let group = group_id.map(|id| queue.groups.key(id.as_bytes()));
            if wanted && group.is_none_or(|group| queue.groups.claim(group, key)) {
                break (candidate, entry, failures, group);
            }
            let Some(left) = budget.checked_sub(1) else {
                return Turn::Stands(Standing::Waiting);
            };
            *budget = left;
            match wanted {
                true => consumer.cursor.pass_foreign(position),
                false => consumer.cursor.pass(position),
            }
        };

        let counted = for_delivery(entry, failures, false, self.now);
        let presettled = consumer.presettled || (entry.direct && consumer.presettles_direct);
        let token = consumer.unsettled.vacant_key() as u64;
        let tag = if consumer.browses {
            candidate.position.0
        } else {
            token
        }
        .to_be_bytes();
        let transmission = Transmission {
            tag: &tag[(tag.iter().take_while(|byte| **byte == 0).count()).min(7)..],
            token: (!presettled).then_some(token),
            transaction: None,
            payload: counted
                .as_ref()
                .map_or(entry.payload(), |counted| counted.as_payload()),
        };
        peer.connection.send(link.id, transmission);
        peer.unsent_with_messages = peer.connection.unsent();
        self.peers.speak(link.peer);
        consumer.cursor.advance(candidate.position);
        if !consumer.browses {
            let ticket = self.backlog.take(&mut queue.shelf, candidate);
            let held = Held { ticket, group };
            if presettled {
                self.apply(held, &Outcome::Accepted, None);
            } else {
                consumer.unsettled.insert(held);
            }
        }
        Turn::Served
    }

    /// Sends a consumer the first direct message of its subscription, unless that has to be dropped.
    #[inline(never)]
    fn send_direct(&mut self, key: usize) -> Option<()> {
        let (peer, id) = (self.links[key].peer, self.links[key].id);
        let consumer = self.links[key].consumer()?;
        let buffer = &mut self.queues[consumer.queue].subscription.as_mut()?.direct;
        let waiting = buffer.pop()?;
        let (entry, number) = (&waiting.message.entry, waiting.message.number);
        let marked = for_delivery(entry, 0, waiting.follows_gap, self.now);
        let payload = (marked.as_ref()).map_or(entry.payload(), |it| it.as_payload());
        let too_large = payload.len() as u64 > consumer.max_message_size;
        if too_large || entry.expires <= self.now {
            if too_large || waiting.follows_gap {
                buffer.note_gap(number);
            }
            return None;
        }
        // The top bit keeps the tag apart from those of guaranteed messages.
        let tag = (number | 1 << 63).to_be_bytes();
        let transmission = Transmission {
            tag: &tag,
            token: (!consumer.presettles_direct).then_some(DIRECT_TOKEN),
            transaction: None,
            payload,
        };
        let connection = self.peers.speak(peer)?;
        connection.send(id, transmission);
        self.queues[consumer.queue].totals.acknowledged += 1;
        self.peers[peer].unsent_with_messages = connection.unsent();
        Some(())
    }

    /// Answers the drains of the consumers that are out of messages or of credit.
    fn finish_drains(&mut self, queue_key: usize) {
        let queue = &mut self.queues[queue_key];
        let has_ready = queue.has_ready();
        queue.draining.retain(|&key| {
            let link = &mut self.links[key];
            let Kind::Consumer(consumer) = &mut link.kind else {
                return false;
            };
            let dry = !has_ready
                || consumer.standing == Standing::CaughtUp
                || self.peers[link.peer].connection.credit(link.id) == 0;
            if dry && let Some(connection) = self.peers.speak(link.peer) {
                connection.drained(link.id);
            }
            // Whatever puts it back in line also puts it back here.
            consumer.may_drain = !dry && consumer.standing == Standing::Waiting;
            consumer.may_drain
        });
    }
}
