//! The bus as a state machine.
//!
//! Its host hands it the time, each client's frames and the store's answers, and then calls
//! [`Broker::run`], which does the work that they caused for all of them at once.

mod access;
mod attach;
mod clearance;
mod conduct;
mod credit;
mod cursor;
mod direct;
mod dispatch;
mod durability;
mod envelope;
mod groups;
mod identity;
mod intake;
mod link;
mod logbook;
mod outcome;
mod peer;
mod publish;
mod queue;
mod recall;
mod recovery;
mod routing;
mod schedule;
mod served;
mod statistics;
mod subscribe;
mod subscription;
mod temporary;
#[cfg(test)]
mod tests;
mod transaction;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use slab::Slab;

use super::backlog::Backlog;
use super::catalog::Catalog;
use super::config::Config;
use super::tokens::Tokens;
use super::{Millis, NEVER};
use crate::amqp::Condition;
use durability::Durability;
use identity::Identity;
use link::Link;
use logbook::Logbooks;
use outcome::Doomed;
pub use peer::PeerId;
use peer::{Container, ContainerKey, Peers};
use queue::Queue;
use statistics::Retired;
use subscription::Topics;

/// How many messages one run may look at and pass over, for one queue, before others get a turn.
const WORK_PER_RUN: usize = 16_384;

pub struct Broker {
    config: Config,
    /// Unique to this life of this bus.
    name: String,
    identity: Identity,
    now: Millis,
    start_time: Millis,
    /// Numbers temporary destinations and transactions.
    last_id: u64,
    /// Until it is configured or has a client, nothing expires, since the policies may yet change.
    started: bool,
    /// Why the bus takes no more connections.
    stopped: Option<Condition>,

    peers: Peers,
    containers: HashMap<ContainerKey, Container>,
    /// The connection of each ferrymq client, by its key.
    keyed_peers: HashMap<u64, PeerId>,
    links: Slab<Link>,
    queues: Slab<Queue>,
    queue_keys: HashMap<Arc<str>, usize>,
    /// The queues that a mediation has received from, where a routing path therefore stops.
    mediated: HashSet<Arc<str>>,
    retired: Retired,
    topics: Topics,
    logbooks: Logbooks,
    backlog: Backlog,
    catalog: Catalog,
    tokens: Tokens,
    durability: Durability,
    /// The weight of the sends in all open transactions.
    staged_bytes: u64,
    /// What has come of the messages that are still arriving.
    partial_bytes: usize,
    /// Dead letters to be, whose pages are being loaded.
    doomed: Vec<Doomed>,

    /// Queues with work to do.
    stirred: Vec<usize>,
    /// Queues whose work did not fit in the last run.
    unfinished: Vec<usize>,
    /// Producers whose credit needs a look.
    uncredited: Vec<usize>,
}

impl Broker {
    /// A bus with no queues. `instance` must differ from that of any other bus, past or present.
    pub fn new(instance: u64, on_disk: bool) -> Self {
        Self {
            config: Config::default(),
            name: format!("{instance:016x}"),
            identity: Identity::new(instance),
            now: 0,
            start_time: 0,
            last_id: 0,
            started: false,
            stopped: None,
            peers: Peers::default(),
            containers: HashMap::new(),
            keyed_peers: HashMap::new(),
            links: Slab::new(),
            queues: Slab::new(),
            queue_keys: HashMap::new(),
            mediated: HashSet::new(),
            retired: Retired::default(),
            topics: Topics::default(),
            logbooks: Logbooks::default(),
            backlog: Backlog::new(on_disk),
            catalog: Catalog::default(),
            tokens: Tokens::default(),
            durability: Durability::default(),
            staged_bytes: 0,
            partial_bytes: 0,
            doomed: Vec::new(),
            stirred: Vec::new(),
            unfinished: Vec::new(),
            uncredited: Vec::new(),
        }
    }

    #[inline]
    pub fn set_time(&mut self, now: Millis) {
        self.now = now;
        if self.start_time == 0 {
            self.start_time = now;
        }
    }

    /// Replaces the settings, for existing queues too.
    pub fn configure(&mut self, config: Config) {
        (self.config, self.started) = (config, true);
        let keys: Vec<usize> = self.queues.iter().map(|(key, _)| key).collect();
        for key in keys {
            self.renew_policy(key);
            self.elect_exclusive(key);
            let producers = self.queues[key].producers.clone();
            self.review_credit_of_all(producers);
        }
        self.review_credit_of_all(self.topics.producers.clone());
        self.configure_logbooks();
    }

    /// Does what has become possible: expiry, delivery, credit and eviction.
    pub fn run(&mut self) {
        for key in std::mem::take(&mut self.unfinished) {
            self.stir(key);
        }
        if self.started {
            self.wake_pages();
            self.tend_logbooks();
        }
        while let Some(key) = self.stirred.pop() {
            self.tend(key);
        }
        self.backlog.sweep();
        self.review_credit();
        if self.backlog.on_disk() {
            self.backlog.evict(self.config.cache_bytes.0);
            self.plan_flush();
        }
    }

    /// When [`Broker::run`] is next needed if nothing else happens.
    pub fn deadline(&self) -> Millis {
        if !self.started || self.stopped.is_some() {
            NEVER
        } else if self.unfinished.is_empty() && self.stirred.is_empty() {
            self.backlog.next_wake_up().min(self.logbooks.next_trim())
        } else {
            self.now
        }
    }

    /// Closes every connection, now and to come, with this cause. What they held goes back to its
    /// queues, and so into the last batch.
    pub fn stop(&mut self, cause: Condition) {
        let cause = self.stopped.get_or_insert(cause).clone();
        for peer in Vec::from_iter(self.peers.iter().map(|peer| peer.id)) {
            self.expel(peer, cause.clone());
        }
    }

    pub fn stopped(&self) -> Option<&Condition> {
        self.stopped.as_ref()
    }

    pub fn is_store_troubled(&self) -> bool {
        self.durability.is_troubled()
    }

    fn next_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }
}
