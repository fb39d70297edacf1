//! Choosing the operation for a message.

use std::borrow::Cow;
use std::collections::BTreeMap;

use crate::error::{Error, Result, error};
use crate::message::{BodyType, Message};

/// How much of a name that a message gives goes into an error.
const MAX_SHOWN: usize = 100;

/// The name of a message's operation: its `type`, or if that is not set, its body type's default.
pub fn operation_of(message: &Message) -> Result<Cow<'_, str>> {
    let default = match message.checked_body_kind()? {
        BodyType::None => "handleBase",
        BodyType::Text => "handleText",
        BodyType::Bytes => "handleBytes",
        BodyType::Map => "handleMap",
        BodyType::Stream => "handleStream",
        BodyType::Object => "handleObject",
    };
    Ok(message.r#type()?.unwrap_or(default.into()))
}

/// Handlers of any kind by name, each with the one type of body that it takes, if it has one.
pub(crate) struct Operations<H>(BTreeMap<String, (Option<BodyType>, H)>);

impl<H> Default for Operations<H> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<H> Operations<H> {
    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn add(&mut self, name: &str, body: Option<BodyType>, handler: H) -> Result<()> {
        if self.0.contains_key(name) {
            return Err(error!(
                InvalidArgument,
                "the operation {name:?} has a handler already"
            ));
        }
        self.0.insert(name.into(), (body, handler));
        Ok(())
    }

    /// The handler of the message's operation, and never another.
    pub fn choose(&self, message: &Message) -> Result<&H> {
        let name = operation_of(message)?;
        let (taken, handler) = self.0.get(&*name).ok_or_else(|| self.unknown(&name))?;
        match (taken, message.checked_body_kind()?) {
            (Some(taken), found) if *taken != found => Err(error!(
                Conversion,
                "the operation {name:?} takes the body type {}, not {}",
                taken.name(),
                found.name()
            )),
            _ => Ok(handler),
        }
    }

    #[cold]
    fn unknown(&self, name: &str) -> Error {
        let name = &name[..name.floor_char_boundary(MAX_SHOWN)];
        let known = match self.0.is_empty() {
            true => "none".into(),
            false => Vec::from_iter(self.0.keys().map(String::as_str)).join(", "),
        };
        error!(
            UnknownOperation,
            "there is no handler for the operation {name:?}; the operations are: {known}"
        )
    }
}
