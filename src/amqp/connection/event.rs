//! What a connection tells its owner, and what its owner tells it.

use bytes::Bytes;

use crate::amqp::{Attach, Condition, DeliveryState, Detach, Open, Payload, Tag};

/// Names a session of one connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SessionId {
    pub(super) channel: u16,
    pub(super) serial: u32,
}

/// Names one attachment of a link on one connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LinkId {
    pub(super) index: u32,
    pub(super) serial: u32,
}

impl LinkId {
    /// Names no link.
    pub const NONE: Self = Self {
        index: u32::MAX,
        serial: 0,
    };
}

/// What a frame meant. A `key` is the number that the owner gave the link when it attached it.
#[derive(Debug)]
#[allow(missing_docs)]
pub enum Event<'a> {
    /// The peer opened. A server answers with `open`.
    Opened(&'a Open),
    /// The peer closed. Answer with `close`.
    Closed(Option<&'a Condition>),
    /// A session is gone, and with it the links that had these keys.
    Ended {
        session: SessionId,
        keys: Vec<usize>,
        error: Option<&'a Condition>,
    },
    /// The peer wants a link. Answer with `accept` or `refuse`.
    AttachRequested { link: LinkId, attach: &'a Attach },
    /// The peer answered our attach. If its terminus is missing, a detach with the cause follows.
    Attached { key: usize, attach: &'a Attach },
    /// The peer detached, first or in answer. Call `detach`, which is harmless if done already.
    Detached {
        link: LinkId,
        key: usize,
        detach: &'a Detach,
    },
    /// A link's credit or drain flag may have changed.
    Flow { key: usize },
    /// A session's window opened again. It stands for a `Flow` on every link.
    WindowOpened,
    /// A whole message arrived.
    Delivery(Delivery<'a>),
    /// A message is past the size limit, and is being discarded. Detach the link.
    Oversized { link: LinkId, key: usize },
    /// Deliveries of ours reached this state. Take them all with `next_settlement`.
    Settled(&'a DeliveryState),
}

/// A message that arrived.
#[derive(Debug)]
pub struct Delivery<'a> {
    /// The link it came on.
    pub link: LinkId,
    /// The owner's number for that link.
    pub key: usize,
    /// What `settle` needs.
    pub id: u32,
    /// The sender's name for it.
    pub tag: Tag,
    /// Its message format; the last byte is the version of that.
    pub format: u32,
    /// The sender wants no outcome.
    pub settled: bool,
    /// It came without credit, as it may when credit was cut while it was under way.
    pub over_credit: bool,
    /// The transaction that it was sent in.
    pub transaction: Option<Bytes>,
    pub(super) head: &'a [u8],
    pub(super) tail: Option<Bytes>,
}

impl Delivery<'_> {
    /// The encoded message.
    #[inline]
    pub fn payload(&self) -> Payload<'_> {
        Payload {
            head: self.head,
            tail: self.tail.as_ref(),
        }
    }
}

/// A message to send.
#[derive(Clone, Copy, Debug)]
pub struct Transmission<'a> {
    /// Unique among the link's unsettled deliveries; at most 32 bytes.
    pub tag: &'a [u8],
    /// Comes back in the [`Settlement`]. Without one, the message is sent settled.
    pub token: Option<u64>,
    /// The transaction to send it in.
    pub transaction: Option<&'a Bytes>,
    /// The encoded message.
    pub payload: Payload<'a>,
}

/// A delivery of ours that the peer has finished with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Settlement {
    /// The owner's number for the link.
    pub key: usize,
    /// The token that it was sent with.
    pub token: u64,
}
