//! Temporary queues and topics, each of which lasts as long as the link that made it.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::Broker;
use super::subscription::Topics;
use crate::amqp::{Condition, condition};

const QUEUE_PREFIX: &str = "$temporary.";
const TOPIC_PREFIX: &str = "$temporary-topic.";

pub(super) struct TemporaryTopic {
    /// The link that it lasts as long as.
    pub owner: usize,
    pub links: BTreeSet<usize>,
}

pub(super) fn is_temporary_queue(name: &str) -> bool {
    name.starts_with(QUEUE_PREFIX)
}

/// The temporary topic that a name or pattern is, or is below.
#[inline]
pub(super) fn temporary_root(address: &str) -> Option<&str> {
    (address.starts_with(TOPIC_PREFIX)).then(|| address.split('/').next())?
}

pub(super) fn is_temporary(name: &str) -> bool {
    is_temporary_queue(name) || temporary_root(name).is_some()
}

impl Topics {
    /// Refuses what belongs to a temporary topic that has gone.
    #[inline]
    pub fn check_exists(&self, address: &str) -> Result<(), Condition> {
        match temporary_root(address) {
            Some(root) if !self.temporary.contains_key(root) => Err(Condition::new(
                condition::NOT_FOUND,
                format!("the temporary topic {root:?} no longer exists"),
            )),
            _ => Ok(()),
        }
    }
}

impl Broker {
    /// Whether a temporary destination may get this name later on.
    pub(super) fn may_yet_give(&self, name: &str) -> bool {
        name.rsplit_once('.').is_some_and(|(start, id)| {
            start.ends_with(&self.name) && id.parse().is_ok_and(|id: u64| id > self.last_id)
        })
    }

    pub(super) fn create_temporary_queue(&mut self, owner: usize) -> usize {
        let id = self.next_id();
        let key = self.queue_named(&format!("{QUEUE_PREFIX}{}.{id}", self.name));
        let queue = &mut self.queues[key];
        (queue.temporary, queue.owner) = (true, Some(owner));
        self.note_logbook(key);
        key
    }

    /// Ends a temporary queue, with its messages and links.
    pub(super) fn delete_queue(&mut self, key: usize) {
        let queue = &mut self.queues[key];
        (queue.owner, queue.deleted) = (None, true);
        self.queue_keys.remove(&queue.shelf.name);
        self.backlog.purge(&mut queue.shelf);
        let cause = format!("the temporary queue {:?} was deleted", queue.shelf.name);
        let links: Vec<usize> = queue
            .producers
            .iter()
            .chain(&queue.consumers)
            .copied()
            .collect();
        for link in links {
            self.end_link(link, Condition::new(condition::RESOURCE_DELETED, &cause));
        }
    }

    pub(super) fn create_temporary_topic(&mut self, owner: usize) -> String {
        let id = self.next_id();
        let name = format!("{TOPIC_PREFIX}{}.{id}", self.name);
        let links = BTreeSet::new();
        (self.topics.temporary).insert(name.as_str().into(), TemporaryTopic { owner, links });
        name
    }

    /// Ends the temporary topic that a refused link has just made, if it made one.
    pub(super) fn abandon_temporary_topic(&mut self, owner: usize) {
        let newest = format!("{TOPIC_PREFIX}{}.{}", self.name, self.last_id);
        self.leave_temporary_topic(owner, &newest);
    }

    /// Notes a link to an address, and gives the temporary topic that it depends on, if any.
    pub(super) fn join_temporary_topic(&mut self, link: usize, address: &str) -> Option<Arc<str>> {
        let root = temporary_root(address)?;
        self.topics.temporary.get_mut(root)?.links.insert(link);
        Some(root.into())
    }

    /// Undoes that. When the owner leaves, the topic ends with all its links.
    pub(super) fn leave_temporary_topic(&mut self, link: usize, name: &str) {
        let Some(topic) = self.topics.temporary.get_mut(name) else {
            return;
        };
        topic.links.remove(&link);
        if topic.owner == link
            && let Some(topic) = self.topics.temporary.remove(name)
        {
            let cause = format!("the temporary topic {name:?} was deleted");
            for link in topic.links {
                self.end_link(link, Condition::new(condition::RESOURCE_DELETED, &cause));
            }
        }
    }
}
