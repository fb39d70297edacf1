//! Sessions, and the scoped form of their transactions.

use std::sync::Arc;
use std::time::Duration;

use super::owner::Owner;
use super::state::{Child, Receipt, ReceiveOptions, Report, SendOptions};
use super::{Consumer, Producer};
use crate::config::Options;
use crate::error::{Result, error};
use crate::message::{Destination, Message};

/// Producers and consumers that are acknowledged, recovered or committed together.
///
/// With `acknowledge=transacted`, all that they send and receive is part of its transaction, and
/// the next one begins as each ends. Closing it rolls back what is not committed.
pub struct Session {
    pub(crate) owner: Arc<Owner>,
    pub(super) index: usize,
}

impl Session {
    pub(crate) fn open(client: &Arc<Owner>, options: &Options) -> Result<Self> {
        let (owner, index) = client.open(Child::Session, |state| state.open_session(options))?;
        let owner = Arc::new(owner);
        Ok(Self { owner, index })
    }

    /// What a destination's string means, with `jndi:NAME` looked up.
    pub fn destination(&self, text: &str) -> Result<Destination> {
        self.owner.names.destination(text)
    }

    /// A new producer.
    pub fn producer(&self, destination: &str, options: &Options) -> Result<Producer> {
        let producer = Producer::open(self, Some(&self.destination(destination)?), options)?;
        producer.owner.wait(None).map(|()| producer)
    }

    /// A producer that sends each message to its own `destination`, as [`Message::reply`] sets it.
    pub fn anonymous_producer(&self, options: &Options) -> Result<Producer> {
        let producer = Producer::open(self, None, options)?;
        producer.owner.wait(None).map(|()| producer)
    }

    /// A new consumer.
    pub fn consumer(&self, destination: &str, options: &Options) -> Result<Consumer> {
        let consumer = Consumer::open(self, &self.destination(destination)?, options)?;
        consumer.owner.wait(None).map(|()| consumer)
    }

    /// Commits. If it fails as `RolledBack` nothing took effect; as `InDoubt`, all or nothing did.
    pub fn commit(&self) -> Result<()> {
        self.end_transaction(true)?;
        self.owner.wait(None)
    }

    /// Rolls back. Received messages come again in order, after the retry delay.
    pub fn rollback(&self) -> Result<()> {
        self.end_transaction(false)?;
        self.owner.wait(None)
    }

    /// Starts to commit or roll back.
    pub(crate) fn end_transaction(&self, commit: bool) -> Result<()> {
        self.owner
            .driver
            .change(|state| state.end_transaction(self.index, commit))
    }

    /// Acknowledges all that its consumers have received.
    pub fn acknowledge(&self) -> Result<()> {
        self.owner
            .driver
            .quickly(|state| state.acknowledge_all(self.index))
    }

    /// [`Consumer::recover`], for each of its consumers.
    pub fn recover(&self) -> Result<()> {
        self.owner
            .driver
            .change(|state| state.recover(Child::Session(self.index)))
    }

    /// Closes it and its producers and consumers, as [`super::Client::close`] does.
    pub fn close(&self, limit: Option<Duration>) -> Result<()> {
        self.owner.close(limit)
    }

    /// Its index, as the transaction for a producer or consumer of the same client.
    pub(crate) fn transaction_for(&self, member: &Owner) -> Result<Option<usize>> {
        match self.owner.is_of_same_client(member) {
            true => Ok(Some(self.index)),
            false => Err(error!(
                InvalidArgument,
                "the transaction belongs to another client"
            )),
        }
    }
}

/// The work of one [`super::Client::transaction`], with any of that client's producers and consumers.
pub struct Transaction<'a>(pub(super) &'a Session);

impl Transaction<'_> {
    /// Sends as part of the transaction. The commit reports a failure.
    pub fn send(&self, producer: &Producer, message: &Message) -> Result<Receipt> {
        let options = SendOptions {
            transaction: self.0.transaction_for(&producer.owner)?,
            report: Report::Caller,
            overrides: None,
        };
        producer.post(message, options)
    }

    /// Has the commit acknowledge a message that was received outside the transaction, so that
    /// the application can look at a message before it decides to take it.
    pub fn ack(&self, consumer: &Consumer, message: &Message) -> Result<()> {
        self.0.transaction_for(&consumer.owner)?;
        let driver = &consumer.owner.driver;
        driver.quickly(|state| state.ack_in(self.0.index, consumer.index, message))
    }

    /// Receives as part of the transaction. While another has received from the same consumer,
    /// this waits for that one to end.
    pub fn receive(&self, consumer: &Consumer, limit: Option<Duration>) -> Result<Option<Message>> {
        let options = ReceiveOptions {
            transaction: self.0.transaction_for(&consumer.owner)?,
            ..ReceiveOptions::default()
        };
        consumer.receive_with(options, limit)
    }
}
