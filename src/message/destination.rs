//! Where a message is sent.

use std::fmt;
use std::str::FromStr;

use super::dump::quoted;
use crate::error::{Error, Result, error};

/// The longest name of a destination, in bytes.
const MAX_NAME: usize = 4096;

/// What a destination is. The first four are numbered as JMS clients number them on the wire.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum DestinationKind {
    /// Each message goes to one consumer.
    Queue,
    /// Each message goes to every subscription.
    Topic,
    /// A queue that ends with the connection that made it.
    TemporaryQueue,
    /// A topic that ends with the connection that made it.
    TemporaryTopic,
    /// A broker's own address, passed on untouched.
    Address,
}

impl DestinationKind {
    pub(super) const ALL: [Self; 5] = [
        Self::Queue,
        Self::Topic,
        Self::TemporaryQueue,
        Self::TemporaryTopic,
        Self::Address,
    ];

    /// What comes before `://` in the text of such a destination.
    pub fn scheme(self) -> &'static str {
        ["queue", "topic", "temp-queue", "temp-topic", "address"][self as usize]
    }

    /// Whether it is a topic, temporary or not.
    pub fn is_topic(self) -> bool {
        matches!(self, Self::Topic | Self::TemporaryTopic)
    }
}

/// A queue, topic or address. Its text is `orders` or `queue://orders`, `topic://prices/eu`,
/// `temp-queue://…`, `temp-topic://…` or `address://…`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Destination {
    kind: DestinationKind,
    name: String,
}

impl Destination {
    /// A destination whose name is 1 to 4,096 bytes with no control characters.
    pub fn new(kind: DestinationKind, name: impl Into<String>) -> Result<Self> {
        let name = name.into();
        if name.is_empty() || name.len() > MAX_NAME || name.contains(char::is_control) {
            return Err(error!(
                InvalidArgument,
                "{} is not the name of a destination: it must be 1 to {MAX_NAME} bytes with no control characters",
                quoted(&name)
            ));
        }
        Ok(Self { kind, name })
    }

    /// What it is.
    pub fn kind(&self) -> DestinationKind {
        self.kind
    }

    /// The name, without the scheme.
    pub fn name(&self) -> &str {
        &self.name
    }
}

impl FromStr for Destination {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let Some((scheme, name)) = text.split_once("://") else {
            return Self::new(DestinationKind::Queue, text);
        };
        let mut kinds = DestinationKind::ALL.into_iter();
        match kinds.find(|kind| kind.scheme().eq_ignore_ascii_case(scheme)) {
            Some(kind) => Self::new(kind, name),
            // The rest is left out: a broker's URL given by mistake may hold a password.
            None => Err(error!(
                InvalidArgument,
                "{} is not a kind of destination; use queue://, topic://, temp-queue://, temp-topic:// or address://",
                quoted(scheme)
            )),
        }
    }
}

impl fmt::Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}://{}", self.kind.scheme(), self.name)
    }
}
