//! What a mediation or a dispatcher needs to know of a client, and to do with its deliveries.

use wildmatch::WildMatch;

use super::State;
use super::attachment::Key;
use super::profile::{Feature, Profile};
use crate::config::Options;
use crate::error::{Result, error};
use crate::message::{Destination, DestinationKind, Message};

/// What matters about a broker to one who sends messages on.
#[derive(Clone, Copy)]
pub struct BrokerTraits {
    profile: &'static Profile,
    pub is_bus: bool,
    pub has_transactions: bool,
    /// Whether the client is somebody there, and so may have rights that others lack.
    pub has_login: bool,
}

impl BrokerTraits {
    pub fn dead_letter_queue(&self) -> Option<&'static str> {
        self.profile.dead_letter_queue
    }

    /// A sender can call any destination temporary, so where the name tells, that decides.
    pub fn is_temporary(&self, destination: &Destination) -> bool {
        match self.profile.temporary_names {
            [] => matches!(
                destination.kind(),
                DestinationKind::TemporaryQueue | DestinationKind::TemporaryTopic
            ),
            names => (names.iter()).any(|name| WildMatch::new(name).matches(destination.name())),
        }
    }
}

impl State {
    pub fn broker_traits(&self) -> BrokerTraits {
        let logins = ["user", "token", "token_provider", "tls_certificate_file"];
        BrokerTraits {
            profile: self.broker.profile,
            is_bus: self.broker.is_bus,
            has_transactions: self.broker.require(Feature::Transactions).is_ok(),
            has_login: logins.iter().any(|option| self.options.has(option)),
        }
    }

    /// The defaults of a session's producers and consumers.
    pub fn session_options(&self, session: usize) -> &Options {
        &self.sessions[session].options
    }

    pub fn set_prefetch(&mut self, index: usize, count: u32) {
        self.consumers[index].settings.prefetch = count;
        self.touch(Key::Consumer(index));
    }

    /// Whether a delivery of this consumer is still the application's to settle.
    pub fn holds(&self, index: usize, message: &Message) -> bool {
        let unsettled = &self.consumers[index].unsettled;
        (message.origin_ids()).is_some_and(|(_, delivery)| unsettled.get(delivery).is_some())
    }

    /// [`Self::enlist`], for an application, which may get it wrong.
    pub fn ack_in(&mut self, session: usize, index: usize, message: &Message) -> Result<()> {
        let consumer = &self.consumers[index];
        consumer.link.check()?;
        if (message.origin_ids()).is_none_or(|(number, _)| number != consumer.number) {
            let fault = "the message was not received from this consumer";
            return Err(error!(InvalidArgument, "{fault}"));
        } else if consumer.enlisted_in.is_some_and(|other| other != session) {
            let fault = "the consumer is in another transaction";
            return Err(error!(IllegalState, "{fault}"));
        } else if !self.can_join(Some(session)) {
            return Err(error!(RolledBack, "the connection was lost"));
        }
        self.enlist(session, index, &[message])
    }

    /// Has an open transaction acknowledge all of these deliveries, or else none of them.
    pub fn enlist(&mut self, session: usize, index: usize, messages: &[&Message]) -> Result<()> {
        self.unit_of_work(session)?;
        if !messages.iter().all(|message| self.holds(index, message)) {
            return Err(error!(
                RolledBack,
                "the broker has taken its deliveries back"
            ));
        }
        for message in messages {
            let unsettled = &mut self.consumers[index].unsettled;
            if let Some(id) = (message.origin_ids()).and_then(|(_, it)| unsettled.remove(it)) {
                self.receive_in(session, index, id, message.failed_deliveries());
            }
        }
        Ok(())
    }
}
