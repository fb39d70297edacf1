//! Handing each frame's meaning to whoever it concerns.

use super::attachment::{Key, Stage};
use super::{Phase, State};
use crate::amqp::{
    Attach, Condition, DeliveryState, Event, Payload, Performative, Role, condition,
};
use crate::error::{Error, ErrorKind, error};
use crate::message::MAX_MESSAGE_SIZE;

impl State {
    /// Notes the time at which the frames that follow were read.
    pub fn begin_reading(&mut self) {
        self.read_at = (self.clock)();
        self.connection.heard();
    }

    /// Takes one frame. Call [`State::make_progress`] after a batch of them.
    #[inline(always)]
    pub fn handle(&mut self, channel: u16, performative: &Performative, payload: Payload) {
        if !matches!(self.phase, Phase::Open | Phase::Connecting(_)) {
            return;
        }
        match self.connection.handle(channel, performative, payload) {
            Ok(Some(Event::Delivery(delivery))) => {
                if let Key::Consumer(index) = delivery.key.into() {
                    self.consumers[index].prefetch(&mut self.connection, &delivery, self.read_at);
                    self.touch(Key::Consumer(index));
                } else if Key::Management == delivery.key.into() {
                    self.on_management_response(delivery.payload());
                }
            }
            Ok(Some(event)) => self.on_event(event),
            Ok(None) => {}
            Err(cause) => self.lose(cause),
        }
    }

    fn on_event(&mut self, event: Event) {
        match event {
            Event::Opened(open) => self.on_opened(open),
            Event::Closed(error) => self.on_closed(error),
            Event::Ended {
                session,
                keys,
                error,
            } => {
                self.forget_session_ids(Some(session));
                keys.into_iter()
                    .for_each(|key| self.on_detached(key.into(), error));
            }
            Event::AttachRequested { link, .. } => {
                let refusal = Condition::new(condition::NOT_ALLOWED, "a client takes no links");
                self.connection.refuse(link, refusal);
            }
            Event::Attached { key, attach } => self.on_attached(key.into(), attach),
            Event::Detached { link, key, detach } => {
                self.connection.detach(link, detach.closed, None);
                self.on_detached(key.into(), detach.error.as_deref());
            }
            Event::Flow { key } => self.touch(key.into()),
            Event::WindowOpened => self.touched.extend(self.keys()),
            Event::Oversized { key, .. } => {
                if let Key::Consumer(index) = key.into() {
                    let cause = error!(
                        Protocol,
                        "the broker sent a message past the limit of {MAX_MESSAGE_SIZE} bytes"
                    );
                    self.consumers[index].link.fail(&mut self.connection, cause);
                    self.touch(Key::Consumer(index));
                }
            }
            Event::Settled(state) => self.on_settled(state),
            Event::Delivery(_) => {}
        }
    }

    fn on_attached(&mut self, key: Key, attach: &Attach) {
        let is_refusal = match attach.role {
            Role::Sender => attach.source.is_none(),
            Role::Receiver => attach.target.is_none(),
        };
        if is_refusal {
            return;
        }
        tracing::debug!("{}: attached {}", self.name, self.describe(key));
        match key {
            Key::Producer(index) => self.on_producer_attached(index, attach),
            Key::Consumer(index) => self.consumers[index].on_attached(&mut self.connection, attach),
            Key::Coordinator(index) => self.transaction(index).link.on_attached(),
            Key::Management => {}
        }
        self.touch(key);
    }

    fn on_settled(&mut self, state: &DeliveryState) {
        while let Some(settlement) = self.connection.next_settlement() {
            let (key, token) = (settlement.key.into(), settlement.token);
            match key {
                Key::Producer(index) => self.on_send_settled(index, token, state),
                Key::Coordinator(index) => self.on_control_settled(index, token, state),
                Key::Consumer(_) | Key::Management => {}
            }
            self.touch(key);
        }
    }

    fn on_detached(&mut self, key: Key, condition: Option<&Condition>) {
        let cause = condition.map(|condition| condition.to_error(ErrorKind::Rejected));
        if let Some(session) = self.link(key).and_then(|link| link.private_session.take()) {
            self.connection.end(session, None);
        }
        let may_recover = self
            .link(key)
            .is_some_and(|link| link.stage != Stage::Detaching && link.may_recover_from(condition));
        if may_recover && self.reconnects() && !matches!(key, Key::Coordinator(_)) {
            let cause = cause.unwrap_or_else(|| error!(Connection, "the broker detached the link"));
            tracing::warn!(
                "{}: attaching {} again: {cause}",
                self.name,
                self.describe(key)
            );
            self.on_interrupted(key, &cause);
        } else {
            let was_in_use = self
                .link(key)
                .is_some_and(|link| link.has_been_attached && link.error.is_none());
            if let Some(cause) = cause.as_ref().filter(|_| was_in_use) {
                tracing::warn!(
                    "{}: the broker has ended {}: {cause}",
                    self.name,
                    self.describe(key)
                );
            }
            self.on_gone(key, cause);
        }
    }

    /// What the log calls a link.
    fn describe(&self, key: Key) -> String {
        match key {
            Key::Producer(index) => format!("the producer to {:?}", self.producers[index].address),
            Key::Consumer(index) => {
                format!(
                    "the consumer of {:?}",
                    self.consumers[index].origin.destination.name()
                )
            }
            Key::Coordinator(_) => "a session's link for transactions".into(),
            Key::Management => "the link for management".into(),
        }
    }

    /// A link's attachment is over, and it gets another if there is still a use for it.
    pub(super) fn on_interrupted(&mut self, key: Key, cause: &Error) {
        match key {
            Key::Producer(index) => self.interrupt_producer(index, cause),
            Key::Consumer(index) => self.interrupt_consumer(index, cause),
            Key::Coordinator(index) => self.interrupt_coordinator(index, cause),
            Key::Management => {}
        }
        self.touch(key);
    }

    /// A link is gone: at our wish if there is no `cause`, or else for no reason that was given.
    pub(super) fn on_gone(&mut self, key: Key, cause: Option<Error>) {
        match key {
            Key::Producer(index) => {
                let cause = self.producers[index].link.end(cause);
                self.fail_sends(index, &cause, &cause);
            }
            Key::Consumer(index) => self.on_consumer_gone(index, cause),
            Key::Coordinator(index) => self.on_coordinator_gone(index, cause),
            Key::Management => self.on_management_gone(cause),
        }
        self.touch(key);
    }
}
