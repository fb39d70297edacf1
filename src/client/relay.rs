//! What a mediation or a dispatcher needs of a client, beyond what applications have.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::state::{BrokerTraits, State};
use super::{Consumer, Producer, Session};
use crate::config::Options;
use crate::error::{ErrorKind, Result};
use crate::message::{Destination, Message};

/// A consumer's means to send replies and dead letters.
pub(crate) struct Relay {
    pub session: Session,
    /// What the consumer receives from.
    pub source: Option<Destination>,
    /// The options of these names.
    pub allow: Option<String>,
    pub dead_letter: Option<String>,
    /// Made on first use.
    producer: Mutex<Option<Arc<Producer>>>,
}

impl Relay {
    pub(super) fn new(
        session: &Session,
        source: Option<&Destination>,
        own: &Options,
    ) -> Result<Self> {
        let options = session.options_over_defaults(own)?;
        Ok(Self {
            session: Session {
                owner: session.owner.clone(),
                index: session.index,
            },
            source: source.cloned(),
            allow: options.allow().cloned(),
            dead_letter: options.dead_letter().cloned(),
            producer: Mutex::default(),
        })
    }

    /// Its anonymous producer, which may still be opening. One that has failed is replaced.
    pub fn producer(&self) -> Result<Arc<Producer>> {
        let mut place = self.producer.lock();
        let has_failed = |it: &Producer| {
            (it.owner.wait(Some(Duration::ZERO))).is_err_and(|e| e.kind() != ErrorKind::Timeout)
        };
        let producer = match place.take().filter(|it| !has_failed(it)) {
            Some(producer) => producer,
            None => Arc::new(Producer::open(&self.session, None, &Options::new())?),
        };
        Ok(place.insert(producer).clone())
    }
}

impl Consumer {
    pub(crate) fn relay(&self) -> &Relay {
        &self.relay
    }

    /// Whether a message that it delivered is still the application's to settle.
    pub(crate) fn holds(&self, message: &Message) -> bool {
        let holds = |state: &State| Ok(state.holds(self.index, message));
        self.owner.driver.inspect(holds).unwrap_or(false)
    }

    /// Changes the option `prefetch`, for what it fetches from now on.
    pub(crate) fn set_prefetch(&self, count: u32) -> Result<()> {
        self.owner.driver.change(|state| {
            state.set_prefetch(self.index, count);
            Ok(())
        })
    }
}

impl Session {
    pub(crate) fn broker_traits(&self) -> Result<BrokerTraits> {
        (self.owner.driver).inspect(|state| Ok(state.broker_traits()))
    }

    /// Fails if its client is closed, or has lost its connection for good.
    pub(crate) fn check_client(&self) -> Result<()> {
        self.owner.driver.inspect(State::check)
    }

    pub(crate) fn options_over_defaults(&self, own: &Options) -> Result<Options> {
        (self.owner.driver).inspect(|state| Ok(own.or(state.session_options(self.index))))
    }

    /// Starts to commit its sends together with the acknowledgement of messages that were received
    /// outside it. Until now, a rollback has cost those no delivery.
    pub(crate) fn commit_with(&self, consumer: &Consumer, messages: &[&Message]) -> Result<()> {
        self.owner.driver.change(|state| {
            state.enlist(self.index, consumer.index, messages)?;
            state.end_transaction(self.index, true)
        })
    }
}
