//! Messages and links for the tests.

use crate::amqp::{Attach, Outcome, Role, Source, Target, TargetOrCoordinator, Value, code};
use crate::error::Result;
use crate::message::Message;

/// A persistent message that carries a number.
pub fn message(n: i32) -> Message {
    let mut message = Message::new();
    message.set_property("n", n).unwrap();
    message.set_persistent(true).unwrap();
    message
}

pub fn with(n: i32, change: impl FnOnce(&mut Message) -> Result<()>) -> Message {
    let mut message = message(n);
    change(&mut message).unwrap();
    message
}

pub fn sized(n: i32, bytes: usize) -> Message {
    with(n, |message| message.set_bytes(&vec![n as u8; bytes]))
}

pub fn source(queue: &str) -> Source {
    Source {
        address: Some(queue.into()),
        default_outcome: Some(Outcome::FAILED),
        ..Source::default()
    }
}

pub fn selecting(queue: &str, selector: &str) -> Source {
    let mut source = source(queue);
    let filter = Value::described(code::SELECTOR_FILTER, Value::String(selector.into()));
    source.filter.push("jms-selector", filter);
    source
}

pub fn receiving(source: Source) -> Attach {
    Attach {
        role: Role::Receiver,
        source: Some(source),
        ..Attach::default()
    }
}

pub fn sending(target: Target) -> Attach {
    Attach {
        target: Some(TargetOrCoordinator::Target(target)),
        ..Attach::default()
    }
}

pub fn to(queue: &str) -> Attach {
    sending(Target {
        address: Some(queue.into()),
        ..Target::default()
    })
}

/// The condition and description of a rejection.
pub fn rejection(outcome: &Option<Outcome>) -> (&str, &str) {
    match outcome {
        Some(Outcome::Rejected(Some(error))) => {
            (&error.condition.0, error.description.as_deref().unwrap())
        }
        other => panic!("not a rejection: {other:?}"),
    }
}
