//! Subscriptions. Each is a queue with no address, which the bus fills with shares.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use super::direct::DirectBuffer;
use super::temporary::{TemporaryTopic, temporary_root};
use super::{Broker, PeerId};
use crate::amqp::{Condition, Value, condition};
use crate::bus::config::Policy;
use crate::error::{Result, error};
use crate::message::{Destination, DestinationKind, Sections};
use crate::selector::Selector;
use crate::topic::{Matcher, Pattern};

/// Starts the names of subscriptions' queues, in the store and in its catalog.
pub(super) const SUBSCRIPTION_PREFIX: &str = "$subscription.";

#[derive(Default)]
pub(super) struct Topics {
    matcher: Matcher,
    /// For temporary topics, which others' wildcards must not see.
    private_matcher: Matcher,
    pub named: HashMap<SubscriptionName, usize>,
    pub temporary: HashMap<Arc<str>, TemporaryTopic>,
    /// The links that send to a topic.
    pub producers: BTreeSet<usize>,
    /// Room for one message's subscriptions.
    pub audience: Vec<usize>,
}

/// Names a durable or shared subscription.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct SubscriptionName {
    /// Without one, it is the same for all clients.
    pub client_id: Option<String>,
    pub name: String,
    pub durable: bool,
}

/// Where a subscription's messages come from.
pub(super) enum Feed {
    Topics(Pattern),
    /// Copies of what this queue is sent, for a replay.
    Queue(usize),
}

/// Whose messages a subscription leaves out.
#[derive(PartialEq, Eq)]
pub(super) enum Local {
    Connection(PeerId),
    ClientId(String),
}

pub(super) struct Subscription {
    pub name: Option<SubscriptionName>,
    /// The user who made it, on a server that has users.
    pub owner: Option<String>,
    /// The pattern as it was written, or the queue's name.
    pub address: String,
    pub feed: Feed,
    pub selector: Option<Selector>,
    pub no_local: Option<Local>,
    pub shared: bool,
    pub direct: DirectBuffer,
}

impl Topics {
    #[inline]
    pub fn matcher_for(&mut self, address: &str) -> &mut Matcher {
        match temporary_root(address) {
            Some(_) => &mut self.private_matcher,
            None => &mut self.matcher,
        }
    }

    #[cfg(test)]
    pub fn is_empty(&self) -> bool {
        (self.matcher.is_empty() && self.private_matcher.is_empty())
            && (self.named.is_empty() && self.temporary.is_empty() && self.producers.is_empty())
    }
}

impl SubscriptionName {
    pub fn in_use(&self) -> Condition {
        let cause = format!("the subscription {:?} has a consumer", self.name);
        Condition::new(condition::RESOURCE_LOCKED, cause)
    }
}

impl Subscription {
    #[inline]
    pub fn is_durable(&self) -> bool {
        self.name.as_ref().is_some_and(|name| name.durable)
    }

    #[inline]
    pub fn selects(&self, sections: &Sections) -> bool {
        (self.selector.as_ref()).is_none_or(|selector| selector.matches_sections(sections))
    }

    /// Whether both would be sent the same messages.
    pub fn is_like(&self, other: &Self) -> bool {
        self.address == other.address
            && self.no_local == other.no_local
            && self.selector_text() == other.selector_text()
    }

    pub fn selector_text(&self) -> Option<&str> {
        self.selector.as_ref().map(Selector::text)
    }

    /// Where one of its messages was sent. Under a wildcard only the message can say, and if it
    /// does not, the pattern has to do.
    pub fn origin(&self, sections: &Sections) -> Result<Destination> {
        let Feed::Topics(pattern) = &self.feed else {
            return Destination::new(DestinationKind::Queue, &self.address);
        };
        let claimed = sections.to().map(|to| match sections.discriminator() {
            Some(below) => format!("{to}/{below}"),
            None => to.into(),
        });
        let topic = (pattern.only_topic()).or(claimed.filter(|topic| pattern.matches(topic)));
        Destination::new(
            DestinationKind::Topic,
            topic.as_ref().unwrap_or(&self.address),
        )
    }

    /// A durable one, for the catalog.
    fn to_value(&self) -> Option<Value> {
        let name = self.name.as_ref().filter(|name| name.durable)?;
        let text = |text: Option<&str>| text.map_or(Value::Null, |it| Value::String(it.into()));
        let no_local = match &self.no_local {
            Some(Local::ClientId(id)) => Some(id.as_str()),
            _ => None,
        };
        Some(Value::List(vec![
            text(name.client_id.as_deref()),
            text(Some(&name.name)),
            text(Some(&self.address)),
            text(self.selector_text()),
            text(no_local),
            text(self.owner.as_deref()),
            Value::Bool(self.shared),
        ]))
    }

    pub fn from_value(value: &Value) -> Result<Self> {
        use Value::{Bool, List, String};
        let damaged = || error!(Storage, "a stored subscription is damaged");
        let text = |value: &Value| value.as_str().map(str::to_owned);
        if let List(fields) = value
            && let [
                client,
                String(name),
                String(address),
                selector,
                local,
                owner,
                Bool(shared),
            ] = &fields[..]
        {
            return Ok(Self {
                name: Some(SubscriptionName {
                    client_id: text(client),
                    name: name.clone(),
                    durable: true,
                }),
                owner: text(owner),
                address: address.clone(),
                feed: Feed::Topics(Pattern::parse(address).map_err(|_| damaged())?),
                selector: (selector.as_str().map(Selector::compile).transpose())
                    .map_err(|_| damaged())?,
                no_local: text(local).map(Local::ClientId),
                shared: *shared,
                direct: DirectBuffer::default(),
            });
        }
        Err(damaged())
    }
}

impl Broker {
    pub(super) fn subscription_policy(&self, subscription: &Subscription) -> Policy {
        let on_disk = self.backlog.on_disk() && subscription.is_durable();
        match &subscription.feed {
            Feed::Topics(pattern) => self.config.subscription_policy(pattern, on_disk),
            Feed::Queue(_) => self.config.policy(&subscription.address, on_disk),
        }
    }

    /// Starts a subscription, under the name that its queue had if it is being recovered.
    pub(super) fn add_subscription(
        &mut self,
        subscription: Subscription,
        stored_as: Option<&str>,
    ) -> usize {
        let name = match stored_as {
            Some(name) => name.into(),
            None => format!("{SUBSCRIPTION_PREFIX}{}", self.identity.next_id().number),
        };
        if let Some(value) = subscription.to_value().filter(|_| self.backlog.on_disk()) {
            self.catalog.set(&name, &value);
        }
        let key = self.add_queue(name.into(), self.subscription_policy(&subscription));
        match &subscription.feed {
            Feed::Topics(pattern) => {
                let matcher = self.topics.matcher_for(&subscription.address);
                matcher.insert(pattern, key);
            }
            Feed::Queue(queue) => self.queues[*queue].followers.push(key),
        }
        if let Some(name) = &subscription.name {
            self.topics.named.insert(name.clone(), key);
        }
        let queue = &mut self.queues[key];
        queue.temporary = !subscription.is_durable();
        queue.subscription = Some(Box::new(subscription));
        key
    }

    /// Ends a subscription that has no consumers, with its messages.
    pub(super) fn remove_subscription(&mut self, key: usize) {
        let queue = &mut self.queues[key];
        if queue.subscription.is_some() {
            self.retired.keep(queue);
        }
        let Some(subscription) = queue.subscription.take() else {
            return;
        };
        queue.deleted = true;
        self.backlog.purge(&mut queue.shelf);
        self.catalog.set(&queue.shelf.name, &Value::Null);
        match &subscription.feed {
            Feed::Topics(pattern) => {
                let matcher = self.topics.matcher_for(&subscription.address);
                matcher.remove(pattern, key);
            }
            Feed::Queue(queue) => {
                self.queues[*queue].followers.retain(|other| *other != key);
                self.stir(*queue);
            }
        }
        if let Some(name) = &subscription.name {
            self.topics.named.remove(name);
        }
        self.stir(key);
    }

    /// Does what follows when a subscription's last consumer has left.
    pub(super) fn on_deserted(&mut self, key: usize) {
        match &mut self.queues[key].subscription {
            Some(subscription) if subscription.is_durable() => {
                subscription.direct = DirectBuffer::default();
            }
            _ => self.remove_subscription(key),
        }
    }

    /// Ends a durable subscription, if it still exists.
    pub(super) fn unsubscribe(&mut self, name: &SubscriptionName) -> Result<(), Condition> {
        match self.topics.named.get(name) {
            Some(&key) if self.queues[key].consumers.is_empty() => self.remove_subscription(key),
            Some(_) => return Err(name.in_use()),
            None => {}
        }
        Ok(())
    }
}
