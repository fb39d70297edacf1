//! What producers, consumers and coordinators share: the life of a link, over any number of
//! attachments.

use std::time::{Duration, Instant};

use super::management::Preparation;
use super::{PATROL_INTERVAL, Phase, State, native_properties};
use crate::amqp::{
    Attach, Condition, Connection, LinkId, SessionId, Symbols, TargetOrCoordinator, condition,
};
use crate::config::{Kind, Options};
use crate::error::{Error, ErrorKind, Result, error};
use crate::message::{Destination, DestinationKind};

/// A link that has lasted this long starts its back-off afresh.
const STABLE_AFTER: Duration = Duration::from_secs(10);

/// Who owns a link, by index. A coordinator has its session's.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Key {
    Producer(usize),
    Consumer(usize),
    Coordinator(usize),
    /// Either of the management links, which have no [`Attachment`].
    Management,
}

impl From<Key> for usize {
    fn from(key: Key) -> Self {
        match key {
            Key::Producer(index) => index << 2,
            Key::Consumer(index) => index << 2 | 1,
            Key::Coordinator(index) => index << 2 | 2,
            Key::Management => 3,
        }
    }
}

impl From<usize> for Key {
    #[inline]
    fn from(number: usize) -> Self {
        match number & 3 {
            0 => Self::Producer(number >> 2),
            1 => Self::Consumer(number >> 2),
            2 => Self::Coordinator(number >> 2),
            _ => Self::Management,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stage {
    /// To be attached once there is a connection, and the given time has come.
    Suspended(Instant),
    Attaching,
    Attached,
    Detaching,
    /// Both ends have detached, so no event names it again.
    Gone,
}

pub struct Attachment {
    pub id: LinkId,
    pub session: usize,
    /// The AMQP session of the present attachment, if it does not use that of its own session.
    pub private_session: Option<SessionId>,
    pub stage: Stage,
    /// What each attachment asks for.
    pub request: Box<Attach>,
    pub preparation: Option<Box<Preparation>>,
    /// Why calls on it fail.
    pub error: Option<Error>,
    /// What went wrong while it closed.
    pub close_error: Option<Error>,
    pub is_closing: bool,
    pub is_close_reported: bool,
    /// Its owner has let go, so it is forgotten once it is gone.
    pub is_orphan: bool,
    /// Closing the link would delete a durable subscription, so it is only detached.
    pub is_durable: bool,
    pub has_been_attached: bool,
    asked_at: Instant,
    /// How often in a row the broker has ended it.
    setbacks: u32,
}

impl Attachment {
    #[inline(always)]
    pub fn check(&self) -> Result<()> {
        match &self.error {
            None => Ok(()),
            Some(error) => Err(error.clone()),
        }
    }

    #[inline]
    pub fn is_attached(&self) -> bool {
        self.stage == Stage::Attached
    }

    pub fn is_gone(&self) -> bool {
        self.stage == Stage::Gone
    }

    /// Whether the broker has yet to answer the present attachment.
    pub fn is_pending(&self) -> bool {
        matches!(self.stage, Stage::Suspended(_) | Stage::Attaching)
    }

    /// Whether nobody needs to wait for it any longer.
    pub fn has_closed(&self) -> bool {
        self.is_gone() || self.is_close_reported
    }

    /// Whether the wait for the broker's first answer is over, for better or worse.
    pub fn is_answered(&self) -> bool {
        self.has_been_attached || self.error.is_some()
    }

    pub fn on_attached(&mut self) {
        (self.stage, self.has_been_attached) = (Stage::Attached, true);
    }

    pub fn detach(&mut self, connection: &mut Connection) {
        connection.detach(self.id, !self.is_durable, None);
        // Such a link has carried nothing to confirm, and Artemis may never answer for it.
        self.is_close_reported |= self.stage == Stage::Attaching;
        self.stage = match self.stage {
            Stage::Suspended(_) | Stage::Gone => Stage::Gone,
            _ => Stage::Detaching,
        };
    }

    /// Gives the link up, for a reason that later calls will get.
    pub fn fail(&mut self, connection: &mut Connection, cause: Error) {
        self.error.get_or_insert(cause);
        self.detach(connection);
    }

    /// Notes that the link is gone, and gives the reason for whatever was under way on it.
    pub fn end(&mut self, cause: Option<Error>) -> Error {
        if self.is_closing && !self.is_gone() {
            // A destination that has gone meanwhile leaves nothing to flush.
            self.close_error = cause
                .clone()
                .filter(|cause| cause.kind() != ErrorKind::NotFound);
        }
        (self.id, self.stage) = (LinkId::NONE, Stage::Gone);
        let cause = cause.or(self.error.clone());
        let cause = cause.unwrap_or_else(|| error!(Connection, "the broker detached the link"));
        self.error.get_or_insert(cause.clone());
        cause
    }

    /// Gives up on an attach that is not answered, and says when to look again.
    pub fn patrol(
        &mut self,
        connection: &mut Connection,
        now: Instant,
        limit: Duration,
    ) -> Option<Instant> {
        match self.stage {
            Stage::Suspended(due) if self.has_been_attached => Some(due).filter(|due| *due > now),
            Stage::Suspended(_) | Stage::Attaching => {
                if now >= self.asked_at + limit {
                    self.fail(connection, unanswered("a new link", limit));
                }
                Some(now + PATROL_INTERVAL)
            }
            _ => None,
        }
    }

    /// Whether the broker's reason for ending it may pass. What a lost connection held may stay
    /// locked until the broker has noticed the loss.
    pub fn may_recover_from(&self, cause: Option<&Condition>) -> bool {
        self.has_been_attached
            && cause.is_none_or(|cause| match cause.condition.0.as_str() {
                condition::DETACH_FORCED
                | condition::CONNECTION_FORCED
                | condition::INTERNAL_ERROR => true,
                condition::RESOURCE_LOCKED => self.stage == Stage::Attaching,
                _ => false,
            })
    }

    /// The name of the node at the broker's end.
    fn address(&mut self) -> Option<&mut String> {
        let Attach { source, target, .. } = &mut *self.request;
        let source = source.as_mut().and_then(|source| source.address.as_mut());
        source.or(match target {
            Some(TargetOrCoordinator::Target(target)) => target.address.as_mut(),
            _ => None,
        })
    }
}

pub fn unanswered(request: &str, limit: Duration) -> Error {
    error!(
        Connection,
        "the broker did not answer {request} within request_timeout ({limit:?})"
    )
}

/// What tells a broker the kind of a destination, without which it would guess.
pub fn capabilities(destination: &Destination, options: &Options) -> Result<Symbols> {
    let name = match (destination.kind(), options.kind()) {
        (DestinationKind::Address, None) => return Ok(Symbols::default()),
        (DestinationKind::Queue, None) | (DestinationKind::Address, Some(Kind::Queue)) => "queue",
        (DestinationKind::Topic, None) | (DestinationKind::Address, Some(Kind::Topic)) => "topic",
        (DestinationKind::TemporaryQueue, None) => "temporary-queue",
        (DestinationKind::TemporaryTopic, None) => "temporary-topic",
        (_, Some(_)) => {
            return Err(error!(
                InvalidArgument,
                "the option kind is only for address:// destinations"
            ));
        }
    };
    Ok([name].into())
}

impl State {
    /// A link that its owner's next step attaches, with the native options given. Unless the
    /// request has a name, it gets one of its own.
    pub(super) fn new_link(
        &mut self,
        session: usize,
        key: Key,
        mut request: Attach,
        options: &Options,
    ) -> Attachment {
        if request.name.is_empty() {
            request.name = format!("{:016x}-{}", { self.nonce }, self.next_number());
        }
        request.properties.0.extend(native_properties(options).0);
        self.touch(key);
        Attachment {
            id: LinkId::NONE,
            session,
            private_session: None,
            stage: Stage::Suspended(self.now),
            request: Box::new(request),
            preparation: None,
            error: None,
            close_error: None,
            is_closing: false,
            is_close_reported: false,
            is_orphan: false,
            is_durable: false,
            has_been_attached: false,
            asked_at: self.now,
            setbacks: 0,
        }
    }

    pub(super) fn link(&mut self, key: Key) -> Option<&mut Attachment> {
        Some(match key {
            Key::Producer(index) => &mut self.producers.get_mut(index)?.link,
            Key::Consumer(index) => &mut self.consumers.get_mut(index)?.link,
            Key::Coordinator(index) => {
                &mut self.sessions.get_mut(index)?.transaction.as_mut()?.link
            }
            Key::Management => return None,
        })
    }

    /// Attaches a suspended link, if it is time to.
    pub(super) fn resume(&mut self, key: Key) {
        let (now, is_open) = (self.now, self.phase == Phase::Open);
        let is_due = |link: &&mut Attachment| matches!(link.stage, Stage::Suspended(due) if is_open && due <= now);
        let Some(link) = self.link(key).filter(is_due) else {
            return;
        };
        let needs_preparing = link.preparation.is_some();
        if matches!(key, Key::Consumer(index) if self.follows_closing_link(index))
            || needs_preparing && !self.prepare(key)
        {
            return;
        }
        let Some(link) = self.link(key) else { return };
        let (session, mut address) = (link.session, link.address().cloned());
        // A temporary destination of ours comes back first, and under a new name.
        if let Some(holder) = address.as_ref().and_then(|name| self.temporaries.get(name)) {
            let holder = &self.producers[*holder];
            if holder.link.is_pending() {
                return;
            }
            address = Some(holder.address.clone());
        }
        let is_private =
            self.broker.profile.needs_session_per_consumer && matches!(key, Key::Consumer(_));
        let session = match is_private {
            true => self.connection.begin(),
            false => self.begun(session),
        };
        let Some(link) = self.link(key) else { return };
        link.private_session = session.clone().ok().filter(|_| is_private);
        if let (Some(old), Some(new)) = (link.address(), address) {
            *old = new;
        }
        let request = (*link.request).clone();
        match session.and_then(|session| self.connection.attach(session, request, key.into())) {
            Ok(id) => {
                let Some(link) = self.link(key) else { return };
                (link.id, link.stage, link.asked_at) = (id, Stage::Attaching, now);
                self.is_urgent = true;
            }
            Err(cause) => self.on_gone(key, Some(cause)),
        }
    }

    /// Ends the present attachment of a link that is to have another.
    pub(super) fn suspend(&mut self, key: Key) {
        let (now, is_alone) = (self.now, self.phase == Phase::Open);
        let Some(link) = self.link(key) else { return };
        let setbacks = if is_alone && now < link.asked_at + STABLE_AFTER {
            link.setbacks
        } else {
            0
        };
        let delay = if is_alone {
            self.back_off(setbacks)
        } else {
            Duration::ZERO
        };
        let Some(link) = self.link(key) else { return };
        (link.id, link.stage, link.setbacks) =
            (LinkId::NONE, Stage::Suspended(now + delay), setbacks + 1);
        if let Some(preparation) = &mut link.preparation {
            preparation.reset();
        }
    }
}
