//! A run of bytes that is copied while it is small and shared once it is large.

use std::ops::Deref;
use std::sync::Arc;

use bytes::Bytes;

use super::quick::append;
use crate::amqp::{Loan, Payload};

#[derive(Clone, Default)]
pub(super) struct Run {
    /// The bytes unless they are large. Its capacity is kept for reuse.
    small: Vec<u8>,
    large: Option<Large>,
}

#[derive(Clone)]
enum Large {
    /// Can grow in place while nothing else holds it.
    Own(Arc<Loan>),
    Slice(Bytes),
}

struct Owner(Arc<Loan>);

impl AsRef<[u8]> for Owner {
    fn as_ref(&self) -> &[u8] {
        &self.0.buffer
    }
}

impl Run {
    #[inline(always)]
    pub fn clear(&mut self) {
        self.small.clear();
        if self.large.is_some() {
            self.large = None;
        }
    }

    #[inline(always)]
    pub fn append(&mut self, bytes: &[u8]) {
        if self.large.is_none() && self.small.len() + bytes.len() <= Payload::COPY_LIMIT {
            append(&mut self.small, [bytes]);
        } else {
            self.append_large(bytes);
        }
    }

    #[inline(never)]
    fn append_large(&mut self, bytes: &[u8]) {
        if let Some(Large::Own(own)) = &mut self.large
            && let Some(own) = Arc::get_mut(own)
        {
            return own.buffer.extend_from_slice(bytes);
        }
        let mut own = Loan::new(self.len() + bytes.len());
        own.buffer.extend_from_slice(self);
        own.buffer.extend_from_slice(bytes);
        self.large = Some(Large::Own(Arc::new(own)));
        self.small.clear();
    }

    /// Fills an empty run with `bytes`, sharing them if they are large and lie within `source`.
    #[inline(always)]
    pub fn fill(&mut self, bytes: &[u8], source: Option<&Bytes>) {
        if bytes.len() > Payload::COPY_LIMIT
            && let Some(slice) = share(bytes, source)
        {
            self.large = Some(Large::Slice(slice));
        } else {
            self.append(bytes);
        }
    }

    /// Moves into the buffer of a run that is done with, if that is the larger.
    pub fn inherit_buffer(&mut self, Self { mut small, .. }: Self) {
        if small.capacity() > self.small.capacity() {
            small.clone_from(&self.small);
            self.small = small;
        }
    }

    /// The bytes without a copy, if they are large.
    #[inline(always)]
    pub fn shared(&self) -> Option<Bytes> {
        self.large.as_ref().map(Large::to_bytes)
    }

    pub fn to_bytes(&self) -> Bytes {
        self.shared()
            .unwrap_or_else(|| Bytes::copy_from_slice(self))
    }

    pub fn footprint(&self) -> usize {
        self.small.capacity() + self.large.as_ref().map_or(0, |_| self.len())
    }
}

impl Large {
    fn to_bytes(&self) -> Bytes {
        match self {
            Self::Own(own) => Bytes::from_owner(Owner(own.clone())),
            Self::Slice(slice) => slice.clone(),
        }
    }
}

/// `bytes` as a part of `source`, if that is where they lie.
pub(super) fn share(bytes: &[u8], source: Option<&Bytes>) -> Option<Bytes> {
    let source = source.filter(|source| source.as_ptr_range().contains(&bytes.as_ptr()))?;
    Some(source.slice_ref(bytes))
}

impl From<Bytes> for Run {
    fn from(bytes: Bytes) -> Self {
        let mut run = Self::default();
        run.fill(&bytes, Some(&bytes));
        run
    }
}

impl Deref for Run {
    type Target = [u8];

    #[inline(always)]
    fn deref(&self) -> &[u8] {
        match &self.large {
            None => &self.small,
            Some(Large::Own(own)) => &own.buffer,
            Some(Large::Slice(slice)) => slice,
        }
    }
}
