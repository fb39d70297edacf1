//! The handlers of a mediation, and what they can make of a message.

use crate::error::Error;
use crate::message::{Destination, Message};

/// One step of a mediation. A closure is one too.
pub trait Handler: Send {
    /// Looks at a writable copy of the message, and may change it.
    fn handle(&mut self, message: &mut Message) -> Result<Outcome, Failure>;
}

impl<F: FnMut(&mut Message) -> Result<Outcome, Failure> + Send> Handler for F {
    fn handle(&mut self, message: &mut Message) -> Result<Outcome, Failure> {
        self(message)
    }
}

/// What follows a handler.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// The next handler.
    Continue,
    /// The next handler, and in the end the message goes here.
    Reroute(Destination),
    /// The message goes here, and no further handler sees it.
    Divert(Destination),
    /// The message is acknowledged, and nothing is sent.
    Drop,
}

/// Why a handler could not do its work.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Failure {
    /// The message is at fault. It is dead-lettered as it came, with this reason.
    #[error("{0}")]
    Invalid(String),
    /// Something else is. The mediation waits, and then gives all handlers a fresh copy.
    #[error("{0}")]
    Unavailable(String),
}

impl From<Error> for Failure {
    fn from(cause: Error) -> Self {
        Self::Invalid(cause.message().into())
    }
}

/// What all the handlers have made of a message.
#[derive(Debug)]
#[allow(clippy::large_enum_variant, reason = "nearly all messages are sent")]
pub enum Fate {
    /// It is sent on.
    Send {
        /// As they have left it.
        message: Message,
        /// Where, if they chose that.
        to: Option<Destination>,
    },
    /// It is acknowledged, and nothing is sent.
    Drop,
}

/// A list of handlers.
#[derive(Default)]
pub struct Steps(Vec<Box<dyn Handler>>);

impl Steps {
    /// No handlers, with which a mediation only forwards.
    pub fn new() -> Self {
        Self::default()
    }

    /// These, and then one more.
    pub fn then(self, handler: impl Handler + 'static) -> Self {
        self.then_boxed(Box::new(handler))
    }

    /// The same, for a handler of any type.
    pub fn then_boxed(mut self, handler: Box<dyn Handler>) -> Self {
        self.0.push(handler);
        self
    }

    /// Gives a copy of a message to each handler in turn. Nothing is sent or settled.
    pub fn run(&mut self, received: &Message) -> Result<Fate, Failure> {
        self.apply(received.clone())
    }

    pub(super) fn apply(&mut self, mut message: Message) -> Result<Fate, Failure> {
        let mut to = None;
        for handler in &mut self.0 {
            match handler.handle(&mut message)? {
                Outcome::Continue => {}
                Outcome::Reroute(destination) => to = Some(destination),
                Outcome::Divert(destination) => {
                    to = Some(destination);
                    break;
                }
                Outcome::Drop => return Ok(Fate::Drop),
            }
        }
        Ok(Fate::Send { message, to })
    }
}
