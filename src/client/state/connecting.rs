//! Making the connection, losing it, and making it again.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use super::broker::{ANONYMOUS_RELAY, Broker, DELAYED_DELIVERY, SHARED_SUBSCRIPTIONS};
use super::{State, closed, native_properties};
use crate::amqp::{Condition, Open, Symbols, Value};
use crate::client::Counter;
use crate::error::{Error, ErrorKind, Result, error};
use crate::logs::is_milestone;

/// Older events than this many are dropped unread.
const MAX_UNREAD_EVENTS: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Phase {
    /// Until the next attempt.
    Waiting(Instant),
    /// For the application's token, until the given time at the latest.
    AwaitingToken(Instant),
    /// For the transport and the broker's `open`, until the given time at the latest.
    Connecting(Instant),
    Open,
    Ended,
}

/// A change in the state of a client's connection.
#[derive(Clone, Debug, PartialEq)]
pub enum ConnectionEvent {
    /// The connection was lost, for this reason, and is being made again.
    Interrupted(Error),
    /// It has been made again, to this address.
    Restored(String),
    /// The client has given up, for this reason.
    Failed(Error),
}

/// An attempt for the driver to start.
pub struct Attempt {
    pub number: u64,
    /// Which of the URL's addresses to try.
    pub address: usize,
    pub token: Option<String>,
}

#[derive(Default)]
pub struct Attempts {
    /// The addresses as errors name them. A bus in this process has none, and is never tried again.
    addresses: Vec<String>,
    current: usize,
    number: u64,
    /// How many have failed since the connection was last open.
    failures: u32,
    /// Why, while the first connection is being made.
    first_errors: Vec<Error>,
    pub has_connected: bool,
    /// Our close has gone out.
    pub is_leaving: bool,
    /// The transport is of no more use.
    pub must_hang_up: bool,
    pub to_start: Option<Attempt>,
    /// Whether a token is wanted, and nobody has set out to get it.
    pub wants_token: bool,
    pub events: VecDeque<ConnectionEvent>,
}

impl State {
    /// Starts the first attempt, at the first of these addresses.
    pub fn dial(&mut self, addresses: Vec<String>) {
        self.attempts.addresses = addresses;
        self.begin_attempt();
    }

    fn begin_attempt(&mut self) {
        if self.options.token_provider() {
            self.phase = Phase::AwaitingToken(self.now + self.options.connect_timeout());
            self.attempts.wants_token = true;
        } else {
            self.start_attempt(None);
        }
    }

    fn start_attempt(&mut self, token: Option<String>) {
        self.connection.restart();
        self.phase = Phase::Connecting(self.now + self.options.connect_timeout());
        let attempts = &mut self.attempts;
        attempts.number += 1;
        let (number, address) = (attempts.number, attempts.current);
        attempts.to_start = Some(Attempt {
            number,
            address,
            token,
        });
    }

    /// Sets out to get the token that `Want::Token` waited for.
    pub fn take_token_request(&mut self) -> Result<()> {
        match std::mem::take(&mut self.attempts.wants_token) {
            true => Ok(()),
            false => self.check(),
        }
    }

    /// Takes the provider's answer. One that comes too late is dropped.
    pub fn provide_token(&mut self, answer: Result<String, &str>) {
        match (self.phase, answer) {
            (Phase::AwaitingToken(_), Ok(token)) => self.start_attempt(Some(token)),
            (Phase::AwaitingToken(_), Err(cause)) => {
                self.lose(error!(Unauthorized, "the token provider failed: {cause}"));
            }
            _ => {}
        }
    }

    /// Whether the transport that an attempt has made is still wanted.
    pub fn awaits_transport(&self, attempt: u64) -> bool {
        self.is_connecting() && self.attempts.number == attempt
    }

    /// Opens the connection, once the transport can carry frames. Only a socket has a `host`, and
    /// only there can the peer fall silent.
    pub fn open(&mut self, host: Option<&str>) {
        let mut properties = native_properties(&self.options);
        properties.push("product", Value::String("ferrymq".into()));
        properties.push("version", Value::String(env!("CARGO_PKG_VERSION").into()));
        properties.push(crate::key::PROPERTY, Value::String(self.key.to_string()));
        let mut desired = Symbols::from([DELAYED_DELIVERY, ANONYMOUS_RELAY, SHARED_SUBSCRIPTIONS]);
        // A random name needs no guarding, and would bar a reconnect until the broker noticed the loss.
        let sole = self
            .options
            .client_id()
            .map(|_| "sole-connection-for-container".into());
        desired.0.extend(sole);
        let open = Open {
            container_id: self.name.clone(),
            hostname: host.map(String::from),
            desired_capabilities: desired,
            properties,
            ..Open::default()
        };
        let idle_timeout = host.map(|_| self.options.idle_timeout());
        let idle_timeout = idle_timeout.filter(|limit| !limit.is_zero());
        self.connection.open(open, idle_timeout);
    }

    pub(super) fn on_opened(&mut self, open: &Open) {
        // Such an open only makes way for a close that tells the cause.
        if open
            .properties
            .get("amqp:connection-establishment-failed")
            .is_some()
        {
            return;
        }
        self.broker = Broker::new(open, self.address().unwrap_or_default(), &self.options);
        if let Err(cause) = self.broker.check_virtual_host(&self.options) {
            return self.give_up(cause);
        }
        self.restart_management();
        self.phase = Phase::Open;
        self.attempts.failures = 0;
        if std::mem::replace(&mut self.attempts.has_connected, true) {
            let address = self.attempts.addresses[self.attempts.current].clone();
            tracing::info!("{}: reconnected to {address}", self.name);
            self.counted[Counter::Reconnects] += 1;
            self.announce(ConnectionEvent::Restored(address));
            self.touched.extend(self.keys());
        } else {
            let (name, broker) = (&self.name, self.broker.profile.name);
            let address = self.address().unwrap_or("this process");
            tracing::debug!("{name}: connected to {broker} at {address}");
        }
    }

    /// The broker that is in use, or being tried. A bus in this process has no address.
    pub(super) fn address(&self) -> Option<&str> {
        let address = self.attempts.addresses.get(self.attempts.current);
        address.map(String::as_str)
    }

    pub(super) fn on_closed(&mut self, error: Option<&Condition>) {
        const BY_BROKER: &str = "the broker closed the connection";
        self.connection.close(None);
        match error {
            Some(error) => self.lose(error.to_error(ErrorKind::Connection).context(BY_BROKER)),
            None if self.attempts.is_leaving => self.end(closed("client")),
            None => self.lose(error!(Connection, "{BY_BROKER}")),
        }
    }

    /// Whether what is lost is to be made again.
    pub(super) fn reconnects(&self) -> bool {
        self.options.reconnect() && !self.attempts.addresses.is_empty() && !self.attempts.is_leaving
    }

    /// The connection, or the attempt at one, is over.
    pub fn lose(&mut self, cause: Error) {
        self.counted[Counter::Interruptions] += u64::from(self.phase == Phase::Open);
        match self.phase {
            Phase::Ended | Phase::Waiting(_) => {}
            Phase::Open if self.reconnects() => {
                let address = self.address().unwrap_or_default();
                tracing::warn!(
                    "{}: lost {address}, and is reconnecting: {cause}",
                    self.name
                );
                self.announce(ConnectionEvent::Interrupted(cause.clone()));
                self.wait_for_next_attempt(self.time_to_finish_sends());
                self.forget_session_ids(None);
                for key in self.keys() {
                    self.on_interrupted(key, &cause);
                }
                self.make_progress();
            }
            Phase::Open => self.give_up(cause),
            _ => self.on_attempt_failed(cause),
        }
    }

    /// Resends that race with what the broker is still storing overtake it, and can slip past its
    /// check for duplicates.
    fn time_to_finish_sends(&self) -> Duration {
        if !self.broker.profile.stores_after_a_cut {
            return Duration::ZERO;
        }
        let producers = self.producers.iter();
        let unconfirmed: u64 = producers
            .map(|(_, producer)| producer.first_unsent.saturating_sub(producer.first))
            .sum();
        Duration::from_millis(unconfirmed.min(1000))
    }

    fn on_attempt_failed(&mut self, cause: Error) {
        let attempts = &mut self.attempts;
        let Some(address) = attempts.addresses.get(attempts.current) else {
            return self.give_up(cause.context("cannot connect to the bus"));
        };
        let cause = cause.context(format_args!("cannot connect to {address}"));
        attempts.failures = attempts.failures.saturating_add(1);
        attempts.current = (attempts.current + 1) % attempts.addresses.len();
        let (failures, count) = (attempts.failures, attempts.addresses.len() as u32);
        match attempts.has_connected && is_milestone(failures.into()) {
            true => tracing::warn!("{}: attempt {failures} failed: {cause}", self.name),
            false => tracing::debug!("{}: attempt {failures} failed: {cause}", self.name),
        }
        if cause.kind() == ErrorKind::Unauthorized {
            self.give_up(cause);
        } else if !attempts.has_connected {
            attempts.first_errors.push(cause);
            match failures == count {
                true => self.give_up(Error::joined(&self.attempts.first_errors)),
                false => self.wait_for_next_attempt(Duration::ZERO),
            }
        } else if self
            .options
            .max_reconnect_attempts()
            .is_some_and(|limit| failures >= *limit)
        {
            self.give_up(error!(
                Connection,
                "gave up reconnecting after {failures} attempts: {cause}"
            ));
        } else {
            // Every address gets its turn before the wait.
            let delay = (failures % count == 0).then(|| self.back_off(failures / count - 1));
            self.wait_for_next_attempt(delay.unwrap_or_default());
        }
    }

    /// How long to wait after this many earlier waits: doubling, and up to half less by chance,
    /// so that a broker's clients do not all come back at once.
    pub(super) fn back_off(&mut self, waits: u32) -> Duration {
        let delay = self
            .options
            .reconnect_delay()
            .saturating_mul(2_u32.saturating_pow(waits));
        let chance = fastrand::Rng::with_seed(self.nonce ^ self.next_number()).f64();
        delay
            .min(self.options.max_reconnect_delay())
            .mul_f64(1.0 - chance / 2.0)
    }

    fn wait_for_next_attempt(&mut self, delay: Duration) {
        // A peer that opens and closes at once must not be redialled in a tight loop.
        let earliest = self.last_attempt_at + self.options.reconnect_delay();
        let is_first_of_outage = self.phase == Phase::Open;
        let due = (self.now + delay).max(if is_first_of_outage {
            earliest
        } else {
            self.now
        });
        self.phase = Phase::Waiting(due);
        (self.attempts.must_hang_up, self.attempts.wants_token) = (true, false);
    }

    fn give_up(&mut self, cause: Error) {
        if self.attempts.has_connected && self.error.is_none() {
            tracing::warn!("{}: has failed for good: {cause}", self.name);
            self.announce(ConnectionEvent::Failed(cause.clone()));
        }
        self.end(cause);
    }

    /// The client is over, and so is everything that used it.
    pub fn end(&mut self, cause: Error) {
        if self.has_ended() {
            return;
        }
        self.phase = Phase::Ended;
        (self.attempts.must_hang_up, self.attempts.wants_token) = (true, false);
        self.attempts.to_start = None;
        for key in self.keys() {
            self.on_gone(key, Some(cause.clone()));
        }
        self.error.get_or_insert(cause);
        self.make_progress();
    }

    fn announce(&mut self, event: ConnectionEvent) {
        if self.attempts.events.len() == MAX_UNREAD_EVENTS {
            self.attempts.events.pop_front();
        }
        self.attempts.events.push_back(event);
    }

    /// The result of waiting for `Want::Event`.
    pub fn take_event(&mut self) -> Result<ConnectionEvent> {
        let event = self.attempts.events.pop_front();
        event.ok_or_else(|| self.error.clone().unwrap_or_else(|| closed("client")))
    }

    /// Keeps the connection's own times, and says when to do so again.
    pub(super) fn patrol_connection(&mut self) -> Option<Instant> {
        let limit = self.options.connect_timeout();
        match self.phase {
            Phase::Ended => return None,
            Phase::Open => match self.connection.tick(self.now) {
                Ok(next) => return next,
                Err(cause) => self.lose(cause),
            },
            Phase::Waiting(due) | Phase::AwaitingToken(due) | Phase::Connecting(due)
                if self.now < due =>
            {
                return Some(due);
            }
            // The old transport goes first, with whatever it has left to say.
            Phase::Waiting(_) if self.attempts.must_hang_up => {}
            Phase::Waiting(_) => {
                self.last_attempt_at = self.now;
                self.begin_attempt();
            }
            Phase::AwaitingToken(_) => {
                self.lose(error!(
                    Connection,
                    "no token came within connect_timeout ({limit:?})"
                ));
            }
            Phase::Connecting(_) => {
                self.lose(error!(
                    Connection,
                    "no AMQP 1.0 answer within connect_timeout ({limit:?})"
                ));
            }
        }
        Some(self.now)
    }
}
