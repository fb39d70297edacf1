//! The client as a state machine, with no I/O or threads.
//!
//! An operation starts with one call and is over when its [`Want`] is met. The driver does the
//! waiting, so a blocked thread and a watch on a completion queue see the same rules.

mod attachment;
mod broker;
mod connecting;
mod consumer;
mod consuming;
mod counting;
mod declaring;
mod events;
mod fifo;
mod inquiry;
mod management;
mod prefetch;
mod producer;
mod producing;
mod profile;
mod publishing;
mod relaying;
mod requests;
mod respite;
mod session;
mod sightings;
mod spans;
mod stragglers;
mod subscribing;
mod supplying;
mod transaction;
mod want;

use std::collections::HashMap;
use std::time::{Duration, Instant};

use slab::Slab;

use self::attachment::Key;
use self::broker::Broker;
pub use self::connecting::{Attempt, ConnectionEvent};
use self::connecting::{Attempts, Phase};
use self::consumer::ConsumerState;
pub use self::consuming::{ReceiveOptions, Verdict, already_settled, will_be_redelivered};
use self::management::Management;
use self::producer::ProducerState;
pub use self::producing::{Receipt, Report, SendOptions, SendOutcome};
pub use self::relaying::BrokerTraits;
use self::requests::Requests;
use self::session::SessionState;
pub use self::spans::Operation;
pub use self::want::{Child, Want};
use super::Counters;
use crate::amqp::{Connection, Fields, Outbox, Pool, Value};
use crate::config::Options;
use crate::error::{Error, Result, error};
use crate::message::MAX_MESSAGE_SIZE;

/// How often time limits are checked while something waits for the broker.
const PATROL_INTERVAL: Duration = Duration::from_millis(50);
/// Spare memory for large messages is freed after one or two of these without any.
const POOL_AGE: Duration = Duration::from_millis(500);

pub struct State {
    pub connection: Connection,
    pool_aged_at: Instant,
    /// The driver keeps it fresh, except on the path of each message.
    pub now: Instant,
    /// Something in the outbox should not wait for company.
    pub is_urgent: bool,
    /// While true, no receive gets a message.
    is_stopped: bool,
    /// What has changed since the driver last looked at those who wait for it.
    pub stirred: Vec<Child>,
    options: Options,
    name: String,
    /// The wall clock, in milliseconds since 1970.
    clock: fn() -> i64,
    /// When the frames being handled were read, by that clock.
    read_at: i64,
    phase: Phase,
    /// Why calls fail.
    error: Option<Error>,
    pub attempts: Attempts,
    last_attempt_at: Instant,
    broker: Broker,
    management: Management,
    /// The first half of every token; the second counts. Only the broker is shown it.
    key: u64,
    /// What stands for the key in all that others may see.
    nonce: u64,
    last_number: u64,
    sessions: Slab<SessionState>,
    producers: Slab<ProducerState>,
    consumers: Slab<ConsumerState>,
    /// Transacted sessions that nobody owns, ready for the next transaction.
    spare_sessions: Vec<usize>,
    /// What may be able to make progress.
    touched: Vec<Key>,
    reply_prefix: String,
    /// The producer that holds each of our temporary destinations, by every name that it has had.
    temporaries: HashMap<String, usize>,
    has_renamed: bool,
    requests: Requests,
    /// Its own counters, and those of the producers and consumers that it no longer has.
    counted: Counters,
}

impl State {
    /// A client that is about to connect. `key` is random.
    pub fn new(
        outbox: Outbox,
        options: Options,
        key: u64,
        now: Instant,
        clock: fn() -> i64,
    ) -> Self {
        let (name, nonce) = (options.client_id().cloned(), crate::key::nonce(key));
        let name = name.unwrap_or_else(|| format!("ferrymq-{nonce:016x}"));
        let mut connection = Connection::new(outbox, MAX_MESSAGE_SIZE).labelled(name.clone());
        connection.pool = Pool::keeping();
        Self {
            connection,
            pool_aged_at: now,
            now,
            is_urgent: false,
            is_stopped: false,
            name,
            stirred: Vec::new(),
            clock,
            read_at: 0,
            phase: Phase::Connecting(now + options.connect_timeout()),
            error: None,
            attempts: Attempts::default(),
            last_attempt_at: now,
            options,
            broker: Broker::default(),
            management: Management::default(),
            key,
            nonce,
            last_number: 0,
            sessions: Slab::new(),
            producers: Slab::new(),
            consumers: Slab::new(),
            spare_sessions: Vec::new(),
            touched: Vec::new(),
            temporaries: HashMap::new(),
            has_renamed: false,
            requests: Requests::default(),
            counted: Counters::default(),
            reply_prefix: crate::key::reply_prefix(nonce),
        }
    }

    pub fn client_id(&self) -> Option<String> {
        self.options.client_id().cloned()
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// The topic under which `reply_to_suffix` names this client's reply topics.
    pub fn reply_prefix(&self) -> &str {
        &self.reply_prefix
    }

    /// Fails if the client is closed or its connection lost.
    pub fn check(&self) -> Result<()> {
        self.error.clone().map_or(Ok(()), Err)
    }

    /// How long the bus has to give its statistics. Other brokers have none.
    pub fn statistics_timeout(&self) -> Result<Duration> {
        self.broker.require_bus("reading statistics")?;
        Ok(self.options.request_timeout())
    }

    /// What a link may ask for depends on the broker, so none is made before the first connection.
    fn check_connected(&self) -> Result<()> {
        match self.attempts.has_connected {
            true => Ok(()),
            false => Err(error!(IllegalState, "the client is still connecting")),
        }
    }

    pub fn is_connecting(&self) -> bool {
        matches!(self.phase, Phase::Connecting(_))
    }

    pub fn close_timeout(&self) -> Duration {
        self.options.close_timeout()
    }

    pub fn has_ended(&self) -> bool {
        self.phase == Phase::Ended
    }

    /// Starts to close every session; false if that has been done.
    pub fn begin_close(&mut self) -> bool {
        if self.error.replace(closed("client")) == Some(closed("client")) {
            return false;
        }
        let sessions: Vec<_> = self.sessions.iter().map(|(index, _)| index).collect();
        for session in sessions {
            self.begin_closing(Child::Session(session));
        }
        true
    }

    /// Checks time limits, and says when to do so again.
    pub fn patrol(&mut self) -> Option<Instant> {
        let mut next = [self.patrol_connection(), self.patrol_pool()]
            .into_iter()
            .flatten()
            .min();
        for key in self.keys() {
            let due = match key {
                Key::Producer(index) => self.patrol_producer(index),
                Key::Consumer(index) => self.patrol_consumer(index),
                Key::Coordinator(index) => self.patrol_transaction(index),
                Key::Management => None,
            };
            next = next.into_iter().chain(due).min();
        }
        self.make_progress();
        next
    }

    fn patrol_pool(&mut self) -> Option<Instant> {
        if self.now >= self.pool_aged_at + POOL_AGE {
            self.pool_aged_at = self.now;
            self.connection.pool.age();
        }
        let is_active = self.connection.pool.is_active();
        is_active.then(|| self.pool_aged_at + POOL_AGE)
    }

    /// Frees the buffers that hold nothing now.
    pub fn trim(&mut self) {
        self.connection.outbox().trim();
        self.producers.iter_mut().for_each(|(_, it)| it.trim());
        (self.consumers.iter_mut()).for_each(|(_, it)| it.prefetched.trim());
    }

    pub fn link_count(&self) -> usize {
        self.producers.len() + self.consumers.len()
    }

    pub fn set_stopped(&mut self, is_stopped: bool) {
        self.is_stopped = is_stopped;
        self.stir_all();
    }

    pub fn stir_all(&mut self) {
        let producers = self.producers.iter().map(|(i, _)| Child::Producer(i));
        let consumers = self.consumers.iter().map(|(i, _)| Child::Consumer(i));
        self.stirred.extend(producers.chain(consumers));
        self.stir_requests(None);
    }

    fn keys(&self) -> Vec<Key> {
        let producers = self.producers.iter().map(|(i, _)| Key::Producer(i));
        let consumers = self.consumers.iter().map(|(i, _)| Key::Consumer(i));
        let transacted = self
            .sessions
            .iter()
            .filter(|(_, s)| s.transaction.is_some());
        let coordinators = transacted.map(|(i, _)| Key::Coordinator(i));
        producers.chain(consumers).chain(coordinators).collect()
    }

    #[inline]
    fn touch(&mut self, key: Key) {
        if self.touched.last() != Some(&key) {
            self.touched.push(key);
        }
    }

    /// Takes every step that recent frames and calls have made possible.
    pub fn make_progress(&mut self) {
        loop {
            while let Some(key) = self.touched.pop() {
                self.resume(key);
                match key {
                    Key::Producer(index) => {
                        self.advance_producer(index);
                        self.stirred.push(Child::Producer(index));
                    }
                    Key::Consumer(index) => {
                        self.advance_consumer(index);
                        self.stirred.push(Child::Consumer(index));
                    }
                    Key::Coordinator(index) => self.advance_transaction(index),
                    Key::Management => self.advance_management(),
                }
            }
            self.send_requests();
            if self.touched.is_empty() {
                return;
            }
        }
    }

    fn next_number(&mut self) -> u64 {
        self.last_number += 1;
        self.last_number
    }
}

fn closed(what: &str) -> Error {
    error!(Disposed, "the {what} has been closed")
}

fn native_properties(options: &Options) -> Fields {
    let property = |(name, value): (&str, &str)| (name.into(), Value::String(value.into()));
    Fields(options.native().map(property).collect())
}
