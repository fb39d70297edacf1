//! An encoded message on its way through the engine.

use bytes::Bytes;

/// An encoded message: `head` followed by `tail`.
///
/// The head is borrowed, and whoever keeps it copies it, so a small message never pins a read
/// buffer and costs no reference count. The tail is shared, so a large body is not copied. They
/// meet between two sections, or where the content of a binary or string body begins.
#[derive(Clone, Copy, Debug, Default)]
pub struct Payload<'a> {
    /// The first bytes, perhaps all or none.
    pub head: &'a [u8],
    /// The remaining bytes.
    pub tail: Option<&'a Bytes>,
}

impl<'a> Payload<'a> {
    /// Up to this size, copying bytes is cheaper than sharing them.
    pub const COPY_LIMIT: usize = 4096;

    /// The size of the encoded message.
    #[inline]
    pub fn len(&self) -> usize {
        self.head.len() + self.tail.map_or(0, Bytes::len)
    }

    /// Whether there are no bytes at all.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Both parts in one run of bytes.
    pub fn to_vec(&self) -> Vec<u8> {
        [self.head, self.tail.map_or(&[], |tail| &tail[..])].concat()
    }

    /// A payload that outlives the buffer that this one borrows.
    pub fn to_owned(&self) -> OwnedPayload {
        OwnedPayload {
            head: self.head.into(),
            tail: self.tail.cloned(),
        }
    }
}

impl<'a> From<&'a [u8]> for Payload<'a> {
    #[inline]
    fn from(head: &'a [u8]) -> Self {
        Self { head, tail: None }
    }
}

/// A [`Payload`] that owns its head.
#[derive(Clone, Debug, Default)]
pub struct OwnedPayload {
    /// The first bytes, perhaps all or none.
    pub head: Box<[u8]>,
    /// The remaining bytes.
    pub tail: Option<Bytes>,
}

impl OwnedPayload {
    /// The borrowed form.
    #[inline]
    pub fn as_payload(&self) -> Payload<'_> {
        Payload {
            head: &self.head,
            tail: self.tail.as_ref(),
        }
    }
}
