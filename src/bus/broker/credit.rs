//! Back-pressure: turning room, in bytes, into credit, in messages.

use super::Broker;
use super::link::Producer;
use crate::amqp::{Condition, condition};

const MAX_CREDIT: u64 = 4096;
const COORDINATOR_CREDIT: u32 = 256;
/// What a producer's messages are taken to weigh until one has come.
const ASSUMED_WEIGHT: u64 = 1 << 20;
/// How far memory may run ahead of the disk before producers wait for it.
const WRITE_BEHIND_BYTES: u64 = 32 << 20;
/// Messages that were under way when credit was cut are taken, up to this far past a limit.
const OVERSHOOT_BYTES: u64 = 64 << 20;

impl Producer {
    #[inline]
    pub fn weigh(&mut self, weight: u64) {
        self.typical_weight = weight.max(self.typical_weight - self.typical_weight / 64);
    }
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
        let past = |(used, limit): (u64, u64), strictly: bool| {
            used >= limit.saturating_add(if strictly { 0 } else { OVERSHOOT_BYTES })
        };
        let [all, memory] = self.bus_levels();
        let (name, limit) = (&queue.shelf.name, queue.policy.max_bytes);
        let cause = if past((queue.shelf.bytes, limit), strictly) {
            format!("the queue {name:?} is full: its limit is {limit} bytes")
        } else if queue.shelf.is_empty() {
            return Ok(());
        } else if past(all, strictly) {
            format!("the bus is full: its limit is {} bytes", all.1)
        } else if past(memory, strictly && self.durability.is_troubled()) {
            "the bus is full: its disk is not taking messages as fast as they come".into()
        } else {
            return Ok(());
        };
        Err(Condition::new(condition::RESOURCE_LIMIT_EXCEEDED, cause))
    }

    /// The credit that a producer should have.
    fn window(&self, producer: &Producer) -> u32 {
        let [all, memory] = self
            .bus_levels()
            .map(|(used, limit)| limit.saturating_sub(used));
        let queue = producer.queue.map(|queue| &self.queues[queue]);
        let unblockable = u64::from(queue.is_some_and(|queue| queue.shelf.is_empty()));
        let room = match queue {
            Some(queue) if !producer.fails_when_full => {
                queue.room().min(all.min(memory).max(unblockable))
            }
            _ => memory
                .max(unblockable)
                .max(self.durability.is_troubled().into()),
        };
        let sharers = queue.map_or(1, |queue| queue.producers.len() as u64);
        let weight = if producer.typical_weight == 0 {
            ASSUMED_WEIGHT
        } else {
            producer.typical_weight
        };
        (room / sharers / weight).clamp(room.min(1), MAX_CREDIT) as u32
    }

    #[inline]
    pub(super) fn review_credit_later(&mut self, key: usize) {
        if let Some(producer) = self.links[key].producer()
            && !std::mem::replace(&mut producer.under_review, true)
        {
            self.uncredited.push(key);
        }
    }

    pub(super) fn review_credit_of(&mut self, queue: usize) {
        let producers = self.queues[queue].producers.clone();
        producers
            .into_iter()
            .for_each(|key| self.review_credit_later(key));
    }

    /// Changes credit only when it is off by half, so that one flow serves many messages. A
    /// producer that is left with none stays under review.
    pub(super) fn review_credit(&mut self) {
        let mut keys = std::mem::take(&mut self.uncredited);
        keys.retain(|&key| {
            let link = &self.links[key];
            let super::link::Kind::Producer(producer) = &link.kind else {
                return false;
            };
            let wanted = self.window(producer);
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
