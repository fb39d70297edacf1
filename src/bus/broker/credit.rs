//! Back-pressure: turning room, in bytes, into credit, in messages.

use std::collections::BTreeSet;

use super::Broker;
use super::link::{Pace, Producer};
use super::publish::Publication;
use super::subscription::Feed;
use super::transaction::Route;
use crate::amqp::{Condition, condition};

const MAX_CREDIT: u64 = 4096;
const COORDINATOR_CREDIT: u32 = 256;
/// What a producer's messages are taken to weigh until one has come.
const ASSUMED_WEIGHT: u64 = 1 << 20;
/// How far memory may run ahead of the disk before producers wait for it.
const WRITE_BEHIND_BYTES: u64 = 32 << 20;
/// Messages that were under way when credit was cut are taken, up to this far past a limit.
const OVERSHOOT_BYTES: u64 = 64 << 20;
/// A full bus takes messages for empty queues, up to this many of the largest further.
const SPARE_MESSAGES: u64 = 4;

impl Producer {
    #[inline]
    pub fn weigh(&mut self, weight: u64) {
        self.typical_weight = weight.max(self.typical_weight - self.typical_weight / 64);
    }
}

#[inline]
fn is_past((used, limit): (u64, u64), strictly: bool) -> bool {
    used >= limit.saturating_add(if strictly { 0 } else { OVERSHOOT_BYTES })
}

#[cold]
fn full(cause: String) -> Condition {
    Condition::new(condition::RESOURCE_LIMIT_EXCEEDED, cause)
}

impl Broker {
    /// What the bus holds and may hold: in all, and in memory on the way to disk.
    #[inline]
    fn bus_levels(&self) -> [(u64, u64); 2] {
        let (backlog, config) = (&self.backlog, &self.config);
        let max_bytes = config.max_bytes(backlog.on_disk());
        if backlog.on_disk() {
            let max_memory = config.cache_bytes.0.saturating_add(WRITE_BEHIND_BYTES);
            [(backlog.bytes, max_bytes), (backlog.memory(), max_memory)]
        } else {
            [(backlog.memory(), max_bytes), (0, u64::MAX)]
        }
    }

    /// Refuses a message for which there is no room.
    #[inline]
    pub(super) fn check_room(&self, queue: usize, strictly: bool) -> Result<(), Condition> {
        let queue = &self.queues[queue];
        let limit = queue.policy.max_bytes;
        if is_past((queue.shelf.bytes, limit), strictly) {
            let title = queue.title();
            Err(full(format!("{title} is full: its limit is {limit} bytes")))
        } else if queue.shelf.is_empty() {
            self.check_bus_ceiling()
        } else {
            self.check_bus_room(strictly)
        }
    }

    /// Bounds what a full bus takes, since a client can always find another empty queue.
    #[inline]
    pub(super) fn check_bus_ceiling(&self) -> Result<(), Condition> {
        let spare = SPARE_MESSAGES * self.config.max_message_bytes.0;
        let is_far_past =
            |(used, limit): (u64, u64)| is_past((used.saturating_sub(spare), limit), false);
        match self.bus_levels().into_iter().any(is_far_past) {
            true => self.check_bus_room(false),
            false => Ok(()),
        }
    }

    #[inline]
    fn check_bus_room(&self, strictly: bool) -> Result<(), Condition> {
        let [all, memory] = self.bus_levels();
        if is_past(all, strictly) {
            Err(full(format!(
                "the bus is full: its limit is {} bytes",
                all.1
            )))
        } else if is_past(memory, strictly && self.durability.is_troubled()) {
            let cause = "the bus is full: its disk is not taking messages as fast as they come";
            Err(full(cause.into()))
        } else {
            Ok(())
        }
    }

    /// The same for a message to a topic, which all its subscriptions get or none.
    pub(super) fn check_room_for(
        &self,
        publication: &Publication,
        strictly: bool,
    ) -> Result<(), Condition> {
        if self.logbooks[publication.logbook].keeping.retains() {
            self.check_bus_room(strictly)?;
        }
        (publication.audience.iter()).try_for_each(|&key| self.check_room(key, strictly))
    }

    /// The least room in some queues, and whether all are empty.
    fn room_in(&self, queues: impl Iterator<Item = usize>) -> (u64, bool) {
        queues.fold((u64::MAX, true), |(room, empty), key| {
            let queue = &self.queues[key];
            (room.min(queue.room()), empty && queue.shelf.is_empty())
        })
    }

    fn room_on_topic(&mut self, topic: &str) -> (u64, bool) {
        let mut audience = std::mem::take(&mut self.topics.audience);
        audience.clear();
        self.topics.matcher_for(topic).find(topic, &mut audience);
        let (room, empty) = self.room_in(audience.iter().copied());
        self.topics.audience = audience;
        let logbook = self.logbooks.find(topic, true);
        let retains = logbook.is_some_and(|key| self.logbooks[key].keeping.retains());
        (room, empty && !retains)
    }

    /// The credit that a producer should have.
    fn window(&mut self, key: usize) -> Option<u32> {
        let producer = self.links[key].producer()?;
        let weight = match producer.typical_weight {
            0 => ASSUMED_WEIGHT,
            weight => weight,
        };
        let (fails_when_full, mut least) = (producer.fails_when_full, 0);
        let ((room, empty), sharers) = match (&producer.route, &producer.pace) {
            (Some(Route::Queue(key)), pace @ (Pace::Unknown | Pace::Queue(_))) => {
                let key = match pace {
                    Pace::Queue(name) => *self.queue_keys.get(name).unwrap_or(key),
                    _ => *key,
                };
                let queue = &self.queues[key];
                let queues = queue.followers.iter().copied().chain([key]);
                (self.room_in(queues), queue.producers.len())
            }
            (_, Pace::Direct) if producer.route.is_some() => return Some(MAX_CREDIT as u32),
            (Some(_), Pace::Topic(topic)) | (Some(Route::Topic(topic)), _) => {
                let topic = topic.clone();
                least =
                    u64::from(producer.may_send_direct && matches!(producer.pace, Pace::Unknown));
                (self.room_on_topic(&topic), self.topics.producers.len())
            }
            _ => ((0, false), 1),
        };
        let [all, memory] = self
            .bus_levels()
            .map(|(used, limit)| limit.saturating_sub(used));
        let unblockable = u64::from(empty);
        let room = if fails_when_full {
            memory
                .max(unblockable)
                .max(self.durability.is_troubled().into())
        } else {
            room.min(all.min(memory).max(unblockable))
        };
        let credit = room / sharers.max(1) as u64 / weight;
        Some(credit.clamp(room.min(1).max(least), MAX_CREDIT) as u32)
    }

    #[inline]
    pub(super) fn review_credit_later(&mut self, key: usize) {
        if let Some(producer) = self.links[key].producer()
            && !std::mem::replace(&mut producer.under_review, true)
        {
            self.uncredited.push(key);
        }
    }

    /// Looks again at the producers that may fill a queue or subscription.
    pub(super) fn review_credit_of(&mut self, key: usize) {
        let queue = &self.queues[key];
        let producers = match queue.subscription.as_ref().map(|it| &it.feed) {
            Some(Feed::Topics(_)) => &self.topics.producers,
            Some(Feed::Queue(followed)) => &self.queues[*followed].producers,
            None => &queue.producers,
        };
        self.review_credit_of_all(producers.clone());
    }

    pub(super) fn review_credit_of_all(&mut self, producers: BTreeSet<usize>) {
        for key in producers {
            self.review_credit_later(key);
        }
    }

    /// Changes credit only when it is off by half, so that one flow serves many messages. A
    /// producer that is left with none stays under review.
    pub(super) fn review_credit(&mut self) {
        let mut keys = std::mem::take(&mut self.uncredited);
        keys.retain(|&key| {
            let Some(wanted) = self.window(key) else {
                return false;
            };
            let link = &self.links[key];
            let held = self.peers[link.peer].connection.credit(link.id);
            if wanted != held
                && (held <= wanted / 2 || held > 2 * wanted)
                && let Some(connection) = self.peers.speak(link.peer)
            {
                connection.grant(link.id, wanted, false);
            }
            if let Some(producer) = self.links[key].producer() {
                producer.under_review = wanted == 0;
            }
            wanted == 0
        });
        self.uncredited = keys;
    }

    pub(super) fn credit_coordinator(&mut self, key: usize) {
        let link = &self.links[key];
        let connection = &mut self.peers[link.peer].connection;
        if connection.credit(link.id) <= COORDINATOR_CREDIT / 2 {
            connection.grant(link.id, COORDINATOR_CREDIT, false);
        }
    }
}
