//! What a page's slot holds.

use std::sync::Arc;

use bytes::Bytes;

use super::page::Position;
use crate::amqp::{OwnedPayload, Payload};
use crate::bus::Millis;

/// What a message costs beyond its encoding: its slot, and the allocator's share.
const ENTRY_COST: u64 = 64;

/// A message as a queue keeps it.
#[derive(Clone, Debug)]
pub struct Entry {
    pub content: Content,
    /// Only a message in the vault that is retained has one.
    pub label: Option<Box<Label>>,
    pub expires: Millis,
    pub persistent: bool,
    pub grouped: bool,
    /// Whether it was published as direct.
    pub direct: bool,
    /// Whether its subscription's selector has yet to see it.
    pub unsifted: bool,
}

#[derive(Clone, Debug)]
pub enum Content {
    Own {
        head: Box<[u8]>,
        // Boxed, since most messages have none and there are millions of slots.
        tail: Option<Box<Bytes>>,
    },
    Shared(Share),
}

/// Names a message in the vault.
#[derive(Clone, Copy, Debug)]
pub struct Share {
    pub(super) position: Position,
    pub weight: u32,
}

/// What puts a retained message back in its destination's history after a restart.
#[derive(Clone, Debug)]
pub struct Label {
    pub destination: Arc<str>,
    pub is_topic: bool,
    pub number: u64,
    pub time: Millis,
    pub due: Millis,
}

impl From<OwnedPayload> for Content {
    #[inline]
    fn from(OwnedPayload { head, tail }: OwnedPayload) -> Self {
        let tail = tail.map(Box::new);
        Self::Own { head, tail }
    }
}

impl Entry {
    /// An entry for the same message with other content.
    #[inline]
    pub fn with(&self, content: Content) -> Self {
        Self {
            content,
            label: None,
            ..*self
        }
    }

    /// The encoded message, which is empty if it is in the vault.
    #[inline]
    pub fn payload(&self) -> Payload<'_> {
        match &self.content {
            Content::Own { head, tail } => Payload {
                head,
                tail: tail.as_deref(),
            },
            Content::Shared(_) => Payload::default(),
        }
    }

    #[inline]
    pub fn share(&self) -> Option<Share> {
        match self.content {
            Content::Shared(share) => Some(share),
            Content::Own { .. } => None,
        }
    }

    /// What the message counts for against the byte limits.
    #[inline]
    pub fn weight(&self) -> u64 {
        match self.content {
            Content::Own { .. } => self.payload().len() as u64 + ENTRY_COST,
            Content::Shared(share) => share.weight.into(),
        }
    }
}
