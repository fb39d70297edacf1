//! The message: body, fields and properties, kept in their encoded form and decoded on request.

#[cfg(doctest)]
#[doc = include_str!("../../docs/message.md")]
mod manual {}

mod attachment;
mod blanks;
mod body;
mod choices;
mod convert;
mod datum;
mod destination;
mod dump;
mod duplicate;
mod encode;
mod field;
mod field_macro;
mod fields;
mod foreign;
mod image;
mod jms;
mod load;
mod lookup;
mod path;
mod plain;
mod properties;
mod qualified;
mod quick;
mod redeliver;
mod reply;
mod run;
mod sections;
mod sections_fields;
mod set;
mod slots;
mod stamp;
mod system_id;
mod table;
#[cfg(test)]
mod tests;
mod trace_context;
mod tree;
mod view;
mod wire;

use std::sync::Arc;

pub(crate) use blanks::Blanks;
pub use choices::{BodyType, DeliveryMode, Reliability};
pub use convert::{Rules, ValueType};
pub use datum::Datum;
pub(crate) use datum::is_ascii;
pub use destination::{Destination, DestinationKind};
pub(crate) use dump::quoted;
pub(crate) use duplicate::add_duplicate_token;
pub use field::{FieldInfo, Kind, Place, Rule};
pub use fields::Field;
pub(crate) use jms::{is_identifier_part, is_identifier_start, is_plain_jms_id, plain_id};
pub(crate) use load::{Arrival, Origin};
pub(crate) use lookup::{Lookup, same_text};
pub(crate) use path::MAX_HOPS;
pub(crate) use plain::Plain;
pub(crate) use properties::in_property;
pub(crate) use qualified::Identifier;
pub use qualified::{QUALIFIED_NAMES, QualifiedName, Use};
pub(crate) use redeliver::{DeadLetter, DeadLetterCause, Given};
pub(crate) use sections::Sections;
pub use stamp::Overrides;
pub(crate) use stamp::{Stamp, StampOptions, Stamper, generated_id};
pub use system_id::SystemId;
pub(crate) use tree::{Format, Path};
pub use tree::{Graph, register_schema};
pub(crate) use view::View;

use crate::amqp::Value;
use crate::error::{Error, Result, error};
use body::Body;
use run::Run;
use slots::Slots;
use table::Table;
use wire::Header;

/// The most bytes that an encoded message may take.
pub const MAX_MESSAGE_SIZE: usize = 256 << 20;

/// The longest time to live, in milliseconds: 290 million years of 365.25 days.
pub const MAX_TTL: i64 = 290_000_000 * 31_557_600_000;

/// A message to send, or one that was received.
///
/// A getter gives `None` for what is not set, and fails only when the sender's bytes are
/// malformed. A setter that fails leaves the message as it was.
///
/// ```
/// let mut message = ferrymq::Message::new();
/// message.set_text("hello")?;
/// message.set_priority(7)?;
/// message.set_property("qty", 3)?;
///
/// let copy = ferrymq::Message::decode(&message.encode()?)?;
/// assert_eq!(copy.text()?, Some("hello"));
/// assert_eq!(copy.property("qty")?, Some(3.into()));
/// # Ok::<(), ferrymq::Error>(())
/// ```
#[derive(Default)]
pub struct Message {
    header: Header,
    slots: Slots,
    /// Message annotations, but for those that `header` and `rare` hold.
    annotations: Table,
    /// Delivery annotations: what the last hop gave the message.
    given: Table,
    properties: Table,
    body: Body,
    state: State,
    /// Outlives `reset`, so that a reused message seldom touches the reference count.
    origin: Option<Arc<Origin>>,
    rare: Option<Box<Rare>>,
}

/// What is known of a message in this process only.
#[derive(Clone, Copy, Default)]
struct State {
    read_only: bool,
    /// It, or the message it was cloned from, came from a consumer.
    received: bool,
    can_be_settled: bool,
    /// The user id is the last sender's, and so is not sent on.
    foreign_user_id: bool,
    has_nested_properties: bool,
    internal_discard: bool,
    body: tree::BodyState,
    /// A mediation sends it, with the count of its hops and the reason that it is a dead letter.
    keeps_marks: bool,
    /// When it expires, once a send has started the clock; else 0.
    deadline: i64,
    receive_timestamp: i64,
    consumer_id: u64,
    delivery_id: u64,
}

/// What most messages lack, boxed so that they pay for none of it.
#[derive(Clone, Default)]
struct Rare {
    attachment: Option<Run>,
    correlation_key: Option<Value>,
    /// Sections of no known kind that came before the body.
    unknown_sections: Vec<u8>,
    /// All from the body on as it arrived, if `Body` cannot reproduce that; or the whole of a
    /// malformed message.
    verbatim: Option<Run>,
    malformed: Option<Error>,
}

impl Message {
    /// An empty message.
    pub fn new() -> Self {
        Self::default()
    }

    /// Makes this an empty, writable message, keeping its small buffers for reuse.
    #[inline]
    pub fn reset(&mut self) {
        self.header = Header::default();
        self.state = State::default();
        self.slots.clear_all();
        self.annotations.clear();
        self.given.clear();
        self.properties.clear();
        self.body.clear();
        if self.rare.is_some() {
            self.rare = None;
        }
    }

    /// Becomes another message, and keeps its body's buffer as [`Self::reset`] does. Freeing that
    /// here and making it again on another thread would leave holes in each thread's heap.
    pub(crate) fn replace(&mut self, other: Self) {
        let old = std::mem::replace(self, other);
        self.body.content.inherit_buffer(old.body.content);
    }

    /// Whether writes are refused, as they are for a received message.
    pub fn is_read_only(&self) -> bool {
        self.state.read_only
    }

    /// Refuses writes from now on. The message can still be sent, cloned and reset.
    pub fn set_read_only(&mut self) {
        self.state.read_only = true;
    }

    /// Allows writes again, as JMS does for the header fields of a received message.
    pub(crate) fn make_writable(&mut self) {
        self.state.read_only = false;
    }

    /// Roughly how many bytes of memory the message keeps alive.
    pub fn footprint(&self) -> usize {
        let rare = self.rare.as_deref().map_or(0, |rare| {
            let runs = rare.attachment.iter().chain(&rare.verbatim);
            runs.map(Run::footprint).sum::<usize>() + rare.unknown_sections.len()
        });
        let tables = [&self.annotations, &self.given, &self.properties];
        let tables: usize = tables.map(Table::footprint).iter().sum();
        size_of::<Self>() + self.slots.footprint() + self.body.content.footprint() + tables + rare
    }

    /// The `correlation_key`, which a send hands back with its outcome.
    #[inline]
    pub(crate) fn local_key(&self) -> Option<&Value> {
        self.rare.as_ref()?.correlation_key.as_ref()
    }

    /// Sets the `correlation_key`, even of a read-only message.
    pub(crate) fn with_local_key(&mut self, key: Value) {
        self.rare().correlation_key = Some(key);
    }

    fn rare(&mut self) -> &mut Rare {
        self.rare.get_or_insert_default()
    }

    #[inline(always)]
    fn readable(&self) -> Result<()> {
        match self.rare.as_deref() {
            Some(Rare {
                malformed: Some(cause),
                ..
            }) => Err(malformed(cause)),
            _ => Ok(()),
        }
    }

    #[inline(always)]
    fn writable(&self) -> Result<()> {
        if self.state.read_only {
            return Err(read_only());
        }
        self.readable()
    }
}

/// A message with this text. It fails past [`MAX_MESSAGE_SIZE`].
impl TryFrom<&str> for Message {
    type Error = Error;

    fn try_from(text: &str) -> Result<Self> {
        let mut message = Self::new();
        message.set_text(text).map(|()| message)
    }
}

/// An independent, writable copy, which shares large runs of bytes until one side writes.
/// Only the original can be acknowledged.
impl Clone for Message {
    fn clone(&self) -> Self {
        Self {
            header: self.header,
            slots: self.slots.clone(),
            annotations: self.annotations.clone(),
            given: self.given.clone(),
            properties: self.properties.clone(),
            body: self.body.clone(),
            state: State {
                read_only: false,
                can_be_settled: false,
                ..self.state
            },
            origin: self.origin.clone(),
            rare: self.rare.clone(),
        }
    }
}

#[cold]
fn malformed(cause: &Error) -> Error {
    cause.clone().context("the message is malformed")
}

#[cold]
fn read_only() -> Error {
    error!(
        ReadOnly,
        "the message is read-only; clone it for a copy that can be changed"
    )
}

#[inline(always)]
fn check_size(size: usize) -> Result<()> {
    if size > MAX_MESSAGE_SIZE {
        return Err(too_large(size));
    }
    Ok(())
}

#[cold]
fn too_large(size: usize) -> Error {
    let limit = MAX_MESSAGE_SIZE >> 20;
    error!(
        InvalidArgument,
        "{size} bytes are past the message size limit of {limit} MiB"
    )
}

/// Milliseconds since 1970.
fn now() -> i64 {
    let elapsed = std::time::UNIX_EPOCH.elapsed().unwrap_or_default();
    elapsed.as_millis() as i64
}
