//! What producers, consumers and coordinators share: the life of a link.

use std::time::{Duration, Instant};

use super::{PATROL_INTERVAL, State, native_properties};
use crate::amqp::{Attach, Connection, LinkId, Symbols};
use crate::config::{Kind, Options};
use crate::error::{Error, Result, error};
use crate::message::{Destination, DestinationKind};

/// Who owns a link, by index. A coordinator has its session's.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Key {
    Producer(usize),
    Consumer(usize),
    Coordinator(usize),
}

impl From<Key> for usize {
    fn from(key: Key) -> Self {
        match key {
            Key::Producer(index) => index << 2,
            Key::Consumer(index) => index << 2 | 1,
            Key::Coordinator(index) => index << 2 | 2,
        }
    }
}

impl From<usize> for Key {
    #[inline]
    fn from(number: usize) -> Self {
        match number & 3 {
            0 => Self::Producer(number >> 2),
            1 => Self::Consumer(number >> 2),
            _ => Self::Coordinator(number >> 2),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stage {
    Attaching,
    Attached,
    Detaching,
    /// Both ends have detached, so no event names it again.
    Gone,
}

pub struct Attachment {
    pub id: LinkId,
    pub session: usize,
    pub stage: Stage,
    /// Why calls on it fail.
    pub error: Option<Error>,
    /// What went wrong while it closed.
    pub close_error: Option<Error>,
    pub is_closing: bool,
    pub is_close_reported: bool,
    /// Its owner has let go, so it is forgotten once it is gone.
    pub is_orphan: bool,
    asked_at: Instant,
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

    /// Whether nobody needs to wait for it any longer.
    pub fn has_closed(&self) -> bool {
        self.is_gone() || self.is_close_reported
    }

    /// Whether the wait for the broker's answer is over, for better or worse.
    pub fn is_answered(&self) -> bool {
        self.stage != Stage::Attaching || self.error.is_some()
    }

    pub fn detach(&mut self, connection: &mut Connection) {
        connection.detach(self.id, true, None);
        if !self.is_gone() {
            self.stage = Stage::Detaching;
        }
    }

    /// Gives the link up, for a reason that later calls will get.
    pub fn fail(&mut self, connection: &mut Connection, cause: Error) {
        self.error.get_or_insert(cause);
        self.detach(connection);
    }

    /// Notes that the link is gone, and gives the reason for whatever was under way on it.
    pub fn end(&mut self, cause: Option<Error>) -> Error {
        if self.is_closing && !self.is_gone() {
            self.close_error = cause.clone();
        }
        self.stage = Stage::Gone;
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
        if self.stage != Stage::Attaching {
            return None;
        }
        if now >= self.asked_at + limit {
            self.fail(connection, unanswered("a new link", limit));
        }
        Some(now + PATROL_INTERVAL)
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
    /// Starts to attach a link, with a name of its own and the native options given.
    pub(super) fn attach(
        &mut self,
        session: usize,
        key: Key,
        mut attach: Attach,
        options: &Options,
    ) -> Result<Attachment> {
        let session_id = self.begun(session)?;
        attach.name = format!("{:016x}-{}", self.nonce, self.last_number + 1);
        self.next_number();
        attach.properties.0.extend(native_properties(options).0);
        self.is_urgent = true;
        Ok(Attachment {
            id: self.connection.attach(session_id, attach, key.into())?,
            session,
            stage: Stage::Attaching,
            error: None,
            close_error: None,
            is_closing: false,
            is_close_reported: false,
            is_orphan: false,
            asked_at: self.now,
        })
    }
}
