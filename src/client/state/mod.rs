//! The client as a state machine, with no I/O or threads.
//!
//! An operation starts with one call and is over when its [`Want`] is met. The driver does the
//! waiting, so a blocked thread and a watch on a completion queue see the same rules.

mod attachment;
mod consumer;
mod consuming;
mod events;
mod fifo;
mod producer;
mod producing;
mod session;
mod transaction;
mod want;

use std::time::{Duration, Instant};

use slab::Slab;

use self::attachment::Key;
use self::consumer::ConsumerState;
pub use self::consuming::{ReceiveOptions, Verdict, already_settled, will_be_redelivered};
use self::producer::ProducerState;
pub use self::producing::{Receipt, Report, SendOptions, SendOutcome};
use self::session::SessionState;
pub use self::want::{Child, Want};
use crate::amqp::{Connection, Fields, Open, Outbox, Symbols, Value};
use crate::config::Options;
use crate::error::{Error, Result, error};
use crate::message::MAX_MESSAGE_SIZE;

/// How often time limits are checked while something waits for the broker.
const PATROL_INTERVAL: Duration = Duration::from_millis(50);
const DELAYED_DELIVERY: &str = "DELAYED_DELIVERY";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Phase {
    Connecting,
    Open,
    Ended,
}

/// What the broker said of itself.
#[derive(Default)]
struct Broker {
    has_opened: bool,
    product: String,
    capabilities: Symbols,
}

pub struct State {
    pub connection: Connection,
    /// The driver keeps it fresh, except on the path of each message.
    pub now: Instant,
    /// Something in the outbox should not wait for company.
    pub is_urgent: bool,
    /// While true, no receive gets a message.
    pub is_stopped: bool,
    options: Options,
    name: String,
    /// The wall clock, in milliseconds since 1970.
    clock: fn() -> i64,
    /// When the frames being handled were read, by that clock.
    read_at: i64,
    phase: Phase,
    /// Why calls fail.
    error: Option<Error>,
    connect_deadline: Instant,
    broker: Broker,
    /// The first half of every token; the second counts.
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
}

impl State {
    /// A client that is about to connect. `nonce` is random.
    pub fn new(
        outbox: Outbox,
        options: Options,
        nonce: u64,
        now: Instant,
        clock: fn() -> i64,
    ) -> Self {
        let name = options.client_id().cloned();
        Self {
            connection: Connection::new(outbox, MAX_MESSAGE_SIZE),
            now,
            is_urgent: false,
            is_stopped: false,
            name: name.unwrap_or_else(|| format!("ferrymq-{nonce:016x}")),
            clock,
            read_at: 0,
            phase: Phase::Connecting,
            error: None,
            connect_deadline: now + options.connect_timeout(),
            options,
            broker: Broker::default(),
            nonce,
            last_number: 0,
            sessions: Slab::new(),
            producers: Slab::new(),
            consumers: Slab::new(),
            spare_sessions: Vec::new(),
            touched: Vec::new(),
            reply_prefix: format!("ferrymq/replies/{nonce:016x}"),
        }
    }

    pub fn options(&self) -> &Options {
        &self.options
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Opens the connection, once the transport can carry frames. Only a socket has a `host`, and
    /// only there can the peer fall silent.
    pub fn open(&mut self, host: Option<&str>) {
        let mut properties = native_properties(&self.options);
        properties.push("product", Value::String("ferrymq".into()));
        properties.push("version", Value::String(env!("CARGO_PKG_VERSION").into()));
        let open = Open {
            container_id: self.name.clone(),
            hostname: (self.options.virtual_host().cloned()).or(host.map(String::from)),
            desired_capabilities: ["sole-connection-for-container", DELAYED_DELIVERY].into(),
            properties,
            ..Open::default()
        };
        let idle_timeout = host.map(|_| self.options.idle_timeout());
        let idle_timeout = idle_timeout.filter(|limit| !limit.is_zero());
        self.connection.open(open, idle_timeout);
    }

    /// Fails if the client is closed or its connection lost.
    pub fn check(&self) -> Result<()> {
        self.error.clone().map_or(Ok(()), Err)
    }

    fn check_open(&self) -> Result<()> {
        self.check()?;
        match self.phase {
            Phase::Connecting => Err(error!(IllegalState, "the client is still connecting")),
            _ => Ok(()),
        }
    }

    pub fn is_connecting(&self) -> bool {
        self.phase == Phase::Connecting
    }

    pub fn has_connected(&self) -> bool {
        self.broker.has_opened
    }

    pub fn close_timeout(&self) -> Duration {
        self.options.close_timeout()
    }

    pub fn has_ended(&self) -> bool {
        self.phase == Phase::Ended
    }

    /// The connection is over, and so is everything that used it.
    pub fn lose(&mut self, cause: Error) {
        if self.has_ended() {
            return;
        }
        if self.phase == Phase::Open && self.error.is_none() {
            tracing::warn!("{cause}");
        }
        self.end(cause);
    }

    fn end(&mut self, cause: Error) {
        self.phase = Phase::Ended;
        for key in self.keys() {
            self.on_gone(key, Some(cause.clone()));
        }
        self.error.get_or_insert(cause);
        self.make_progress();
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
        let heartbeat = match self.phase {
            Phase::Ended => return None,
            Phase::Connecting if self.now >= self.connect_deadline => {
                let limit = self.options.connect_timeout();
                Err(error!(
                    Connection,
                    "no AMQP 1.0 answer within connect_timeout ({limit:?})"
                ))
            }
            Phase::Connecting => Ok(Some(self.connect_deadline)),
            Phase::Open => self.connection.tick(self.now),
        };
        let heartbeat = heartbeat.map_err(|cause| self.lose(cause)).ok()?;
        let mut next = heartbeat;
        for key in self.keys() {
            let due = match key {
                Key::Producer(index) => self.patrol_producer(index),
                Key::Consumer(index) => self.patrol_consumer(index),
                Key::Coordinator(index) => self.patrol_transaction(index),
            };
            next = next.into_iter().chain(due).min();
        }
        self.make_progress();
        next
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
        while let Some(key) = self.touched.pop() {
            match key {
                Key::Producer(index) => self.advance_producer(index),
                Key::Consumer(index) => self.advance_consumer(index),
                Key::Coordinator(index) => self.advance_transaction(index),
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
