//! Queues: how they come and go, and how messages enter them.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use super::Broker;
use super::attach::{at_limit, invalid};
use super::envelope::Arrival;
use super::groups::Groups;
use super::subscription::{SUBSCRIPTION_PREFIX, Subscription};
use super::temporary::is_temporary_queue;
use crate::amqp::{Condition, condition};
use crate::bus::backlog::{BANDS, Lane, Position, Shelf, Ticket};
use crate::bus::config::{Keeping, Policy, check_name};
use crate::statistics::Figures;

pub(super) struct Queue {
    pub shelf: Shelf,
    pub policy: Policy,
    /// Whether it ends with the bus, if not before.
    pub temporary: bool,
    pub deleted: bool,
    /// Whether it only holds the answer to a request for statistics.
    pub is_report: bool,
    /// What has passed through it. The levels are counted only for a report.
    pub totals: Figures,
    pub subscription: Option<Box<Subscription>>,
    /// Whether it has a history, or is to have one.
    pub has_logbook: bool,
    /// The subscriptions that replay it.
    pub followers: Vec<usize>,
    /// The link that a temporary queue lasts as long as.
    pub owner: Option<usize>,
    pub producers: BTreeSet<usize>,
    /// In the order that they came, browsers included.
    pub consumers: Vec<usize>,
    /// The consumer that gets everything.
    pub exclusive: Option<usize>,
    /// Consumers with credit, in the order that they are served.
    pub line: VecDeque<usize>,
    /// Consumers that may have asked to be told when there is no more.
    pub draining: Vec<usize>,
    pub groups: Groups,
    /// For each band, the position from which no consumer has looked.
    pub unseen: [Position; BANDS],
    /// How many sends of open transactions are bound for it.
    pub staged: usize,
    pub was_full: bool,
    stirred: bool,
}

impl Queue {
    #[inline]
    pub fn has_ready(&self) -> bool {
        self.shelf.has_ready()
            || (self.subscription.as_ref()).is_some_and(|it| !it.direct.is_empty())
    }

    /// What an error calls it.
    pub fn title(&self) -> String {
        match self.subscription.as_deref() {
            None => format!("the queue {:?}", self.shelf.name),
            Some(Subscription {
                name: Some(name),
                address,
                ..
            }) => {
                format!("the subscription {:?} to {address:?}", name.name)
            }
            Some(Subscription { address, .. }) => format!("a subscription to {address:?}"),
        }
    }

    #[inline]
    pub fn room(&self) -> u64 {
        self.policy.max_bytes.saturating_sub(self.shelf.bytes)
    }
}

impl Broker {
    /// The queue that a client means by a name. It appears if the rules allow.
    pub(super) fn resolve(&mut self, name: &str) -> Result<usize, Condition> {
        if let Some(&key) = self.queue_keys.get(name) {
            return Ok(key);
        }
        check_name(name).map_err(|cause| invalid(cause.message()))?;
        let cause = if is_temporary_queue(name) {
            format!("the temporary queue {name:?} no longer exists")
        } else if name.starts_with(SUBSCRIPTION_PREFIX) || name == crate::statistics::ADDRESS {
            format!("the name {name:?} is kept for the bus's own use")
        } else if self.queue_keys.len() >= self.config.max_queues {
            let limit = self.config.max_queues;
            return Err(at_limit("bus", limit, "queues (max_queues)"));
        } else if self.config.policy(name, self.backlog.on_disk()).may_create {
            return Ok(self.queue_named(name));
        } else {
            format!("the queue {name:?} does not exist, and auto_create is off")
        };
        Err(Condition::new(condition::NOT_FOUND, cause))
    }

    /// Finds or makes a queue. One that is left unused goes again in the next run.
    pub(super) fn queue_named(&mut self, name: &str) -> usize {
        if let Some(&key) = self.queue_keys.get(name) {
            return key;
        }
        let name = Arc::<str>::from(name);
        let key = self.add_queue(
            name.clone(),
            self.config.policy(&name, self.backlog.on_disk()),
        );
        self.queue_keys.insert(name, key);
        self.note_logbook(key);
        key
    }

    pub(super) fn add_queue(&mut self, name: Arc<str>, policy: Policy) -> usize {
        let key = self.queues.vacant_key();
        self.queues.insert(Queue {
            shelf: Shelf::new(key, name),
            policy,
            temporary: false,
            deleted: false,
            is_report: false,
            totals: Figures::default(),
            subscription: None,
            has_logbook: false,
            followers: Vec::new(),
            owner: None,
            producers: BTreeSet::new(),
            consumers: Vec::new(),
            exclusive: None,
            line: VecDeque::new(),
            draining: Vec::new(),
            groups: Groups::default(),
            unseen: Default::default(),
            staged: 0,
            was_full: false,
            stirred: false,
        });
        self.stir(key);
        key
    }

    pub(super) fn renew_policy(&mut self, key: usize) {
        let queue = &self.queues[key];
        self.queues[key].policy = match &queue.subscription {
            Some(subscription) => self.subscription_policy(subscription),
            None => (self.config).policy(&queue.shelf.name, self.backlog.on_disk()),
        };
        self.note_logbook(key);
    }

    pub(super) fn note_logbook(&mut self, key: usize) {
        let queue = &mut self.queues[key];
        if queue.temporary {
            queue.policy.keeping = Keeping::default();
        }
        queue.has_logbook = queue.policy.keeping.retains()
            || !queue.followers.is_empty()
            || self.logbooks.find(&queue.shelf.name, false).is_some();
    }

    #[inline]
    pub(super) fn stir(&mut self, key: usize) {
        if let Some(queue) = self.queues.get_mut(key)
            && !std::mem::replace(&mut queue.stirred, true)
        {
            self.stirred.push(key);
        }
    }

    /// Does a stirred queue's work.
    pub(super) fn tend(&mut self, key: usize) {
        let ripened = self.ripen(key);
        self.queues[key].stirred = false;
        if !(self.dispatch(key) && ripened) {
            self.unfinished.push(key);
        }
        let queue = &mut self.queues[key];
        let full = queue.room() == 0;
        if !std::mem::replace(&mut queue.was_full, full) && full {
            self.review_credit_of(key);
        }
        let queue = &self.queues[key];
        let unused = (queue.producers.is_empty() && queue.consumers.is_empty())
            && (queue.staged == 0 && queue.followers.is_empty() && queue.subscription.is_none());
        // An empty queue is only a name, so nobody can tell that it has gone.
        if unused && queue.shelf.is_empty() && !queue.stirred {
            self.retired.keep(queue);
            self.queue_keys.remove(&self.queues.remove(key).shelf.name);
        }
    }

    /// Puts a message in a queue, where it takes its place but is not yet [shown](Self::show).
    #[inline]
    pub(super) fn place(&mut self, key: usize, mut arrival: Arrival) -> Ticket {
        let queue = &mut self.queues[key];
        arrival.entry.persistent &= !queue.temporary;
        let lane = if arrival.due <= self.now {
            Lane::of_priority(arrival.priority)
        } else {
            // While a lane is overdue, later messages go behind it and not around it.
            let soonest = queue.shelf.delayed().next();
            let now = soonest.map_or(self.now, |(lane, _)| self.now.min(lane.0 - 1));
            Lane::of_delay(now, arrival.due)
        };
        let ticket = self.backlog.push(&mut queue.shelf, lane, arrival.entry);
        self.backlog.note_arrival(ticket, self.now);
        ticket
    }

    /// Lets consumers have a message that is new or has come back.
    #[inline]
    pub(super) fn show(&mut self, key: usize, ticket: Ticket) {
        let (queue, position) = (&mut self.queues[key], ticket.position);
        self.backlog.show(&mut queue.shelf, ticket);
        if queue
            .unseen
            .get(position.band())
            .is_some_and(|unseen| position < *unseen)
        {
            for &link in &queue.consumers {
                if let Some(consumer) = self.links[link].consumer().filter(|c| !c.browses) {
                    consumer
                        .cursor
                        .revisit(position, &self.backlog, &queue.shelf);
                }
            }
        }
        self.stir(key);
    }

    /// Places a message and shows it, at once or, if `hidden`, when the next batch is stored.
    #[inline]
    pub(super) fn offer(&mut self, key: usize, arrival: Arrival, hidden: bool) {
        self.queues[key].totals.enqueued += 1;
        let ticket = self.place(key, arrival);
        match hidden {
            true => self.show_when_stored(key, ticket),
            false => self.show(key, ticket),
        }
    }

    /// Gives a new message its id, and offers it.
    #[inline]
    pub(super) fn enqueue(&mut self, key: usize, mut arrival: Arrival, hidden: bool) {
        let id = self.identity.next_id();
        arrival.fill_blanks(id, 0);
        match self.queues[key].has_logbook {
            true => self.spread_from_queue(key, id.number, arrival, hidden),
            false => self.offer(key, arrival, hidden),
        }
    }

    pub(super) fn elect_exclusive(&mut self, key: usize) {
        let queue = &self.queues[key];
        let claims =
            |link: &usize| (self.consumer(*link)).is_some_and(|it| it.claims_all(&queue.policy));
        let elected = queue.consumers.iter().copied().find(claims);
        if std::mem::replace(&mut self.queues[key].exclusive, elected) == elected {
            return;
        }
        match elected.and_then(|link| self.links[link].consumer()) {
            Some(only) => only.cursor.revisit_foreign(),
            None => self.reconsider_groups(key),
        }
        self.stir(key);
    }

    /// Has consumers look again at the messages that they left to others for their groups.
    pub(super) fn reconsider_groups(&mut self, key: usize) {
        for &link in &self.queues[key].consumers {
            if let Some(consumer) = self.links[link].consumer() {
                consumer.cursor.revisit_foreign();
            }
        }
        self.stir(key);
    }
}
