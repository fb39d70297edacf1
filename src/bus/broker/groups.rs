//! Which consumer has each message group of a queue.

use std::collections::HashMap;
use std::hash::BuildHasher;
use std::num::NonZeroU64;

/// With this many more groups than are busy, the idle ones are forgotten. Their order is safe,
/// since none of their messages is out.
const MAX_IDLE_GROUPS: usize = 100_000;

#[derive(Default)]
pub(super) struct Groups {
    /// By a keyed hash of the group's id, which may be long.
    owners: HashMap<NonZeroU64, Group>,
    busy: usize,
}

struct Group {
    /// `None` once it has left, while a transaction still holds messages of the group.
    consumer: Option<usize>,
    messages_out: u32,
}

impl Groups {
    pub fn key(&self, id: &[u8]) -> NonZeroU64 {
        NonZeroU64::new(self.owners.hasher().hash_one(id)).unwrap_or(NonZeroU64::MAX)
    }

    /// Hands one message of a group to a consumer, unless another has the group.
    pub fn claim(&mut self, key: NonZeroU64, consumer: usize) -> bool {
        let consumer = Some(consumer);
        let group = self.owners.entry(key).or_insert(Group {
            consumer,
            messages_out: 0,
        });
        let granted = group.consumer == consumer;
        if granted {
            self.busy += usize::from(group.messages_out == 0);
            group.messages_out += 1;
        }
        granted
    }

    /// Undoes one claim, and says whether any group became free.
    pub fn release(&mut self, key: NonZeroU64) -> bool {
        let Some(group) = self.owners.get_mut(&key) else {
            return false;
        };
        group.messages_out -= 1;
        if group.messages_out > 0 {
            return false;
        }
        self.busy -= 1;
        if group.consumer.is_none() {
            return self.owners.remove(&key).is_some();
        }
        let crowded = self.owners.len() > 2 * self.busy + MAX_IDLE_GROUPS;
        if crowded {
            self.owners.retain(|_, group| group.messages_out > 0);
        }
        crowded
    }

    /// Takes all of a consumer's groups from it, and says whether any became free.
    pub fn disown(&mut self, consumer: usize) -> bool {
        let before = self.owners.len();
        self.owners.retain(|_, group| {
            group.consumer.take_if(|owner| *owner == consumer);
            group.consumer.is_some() || group.messages_out > 0
        });
        self.owners.len() < before
    }
}
