//! The dispatcher, for handlers that are written in Rust.

use super::answer::{Answer, Response};
use super::operations::Operations;
use crate::error::Result;
use crate::message::{BodyType, Message};
use crate::{Consumer, Value};

/// A message's body, in its own type.
#[derive(Clone, Debug, PartialEq)]
pub enum Body<'a> {
    /// Nothing; also a text or object message that holds null.
    None,
    /// Text.
    Text(&'a str),
    /// Bytes.
    Bytes(&'a [u8]),
    /// Named values.
    Map(Vec<(Value, Value)>),
    /// A sequence of values.
    Stream(Vec<Value>),
    /// A serialized Java object, or an AMQP value that fits no other type.
    Object(Value),
}

impl<'a> Body<'a> {
    fn of(message: &'a Message) -> Result<Self> {
        let body = match message.checked_body_kind()? {
            BodyType::None => None,
            BodyType::Text => message.text()?.map(Self::Text),
            BodyType::Bytes => message.bytes()?.map(Self::Bytes),
            BodyType::Map => message.map()?.map(Self::Map),
            BodyType::Stream => message.stream()?.map(Self::Stream),
            BodyType::Object => Some(message.body()?)
                .filter(|object| *object != Value::Null)
                .map(Self::Object),
        };
        Ok(body.unwrap_or(Self::None))
    }
}

type Operation<'h> = Box<dyn Fn(Body<'_>, &Message) -> Result<Option<Message>> + Send + Sync + 'h>;

/// Gives each message to the handler of its [operation](super::operation_of).
#[derive(Default)]
pub struct Dispatcher<'h>(Operations<Operation<'h>>);

impl<'h> Dispatcher<'h> {
    /// A dispatcher with no operations.
    pub fn new() -> Self {
        Self::default()
    }

    /// The same with one more operation, whose handler may return a reply.
    pub fn on(
        mut self,
        name: &str,
        handler: impl Fn(Body<'_>, &Message) -> Result<Option<Message>> + Send + Sync + 'h,
    ) -> Result<Self> {
        self.0.add(name, None, Box::new(handler)).map(|()| self)
    }

    /// Calls the message's handler, and gives what that returns. Nothing is sent or settled.
    pub fn dispatch(&self, message: &Message) -> Result<Option<Message>> {
        self.0.choose(message)?(Body::of(message)?, message)
    }

    /// Dispatches as [`Consumer::run`] does, and sends the replies. A message that has no handler
    /// is dead-lettered.
    pub fn run(&self, consumer: &Consumer, concurrency: usize) -> Result<()> {
        consumer.run(concurrency, |message| {
            let chosen = self.0.choose(message);
            let response = match chosen.and_then(|handler| Ok((handler, Body::of(message)?))) {
                Err(cause) => Response::Refusal(cause),
                Ok((handler, body)) => match handler(body, message)? {
                    None => return Ok(()),
                    Some(reply) => Response::Reply(Box::new(reply.clone())),
                },
            };
            let answer =
                Answer::start(consumer, message.clone(), consumer.holds(message), response);
            let ending = answer?.finish(consumer)?;
            consumer.settle(message, ending.verdict()).map(drop)
        })
    }
}
