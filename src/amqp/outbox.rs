//! Where a connection's frames wait to be taken: the seam between client and bus.

use std::collections::VecDeque;
use std::io::IoSlice;

use bytes::{Buf, Bytes};

use super::{Payload, Performative};

/// A buffer that a burst has grown past this is given back once it is empty.
const RETAINED_CAPACITY: usize = 1 << 20;

pub(super) const FRAME_HEADER: usize = 8;
pub(super) const AMQP_FRAME: u8 = 0;
pub(super) const SASL_FRAME: u8 = 1;

/// Frames on their way out.
#[derive(Debug)]
pub enum Outbox {
    /// For a peer in this process.
    Values(FrameBatch),
    /// For a socket.
    Encoded(ByteQueue),
}

impl Outbox {
    /// Roughly how many bytes wait, shared tails included. Zero only when nothing does.
    #[inline]
    pub fn len(&self) -> usize {
        match self {
            Self::Values(batch) => batch.len(),
            Self::Encoded(bytes) => bytes.len(),
        }
    }

    /// Whether nothing waits.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Frees its memory, unless frames wait.
    pub fn trim(&mut self) {
        match self {
            Self::Values(batch) => batch.trim(),
            Self::Encoded(bytes) => bytes.trim(),
        }
    }

    #[inline]
    pub(super) fn push(&mut self, channel: u16, performative: Performative, payload: Payload) {
        match self {
            Self::Values(batch) => batch.push(channel, performative, payload),
            Self::Encoded(bytes) => {
                bytes.put_frame(AMQP_FRAME, channel, payload, |out| performative.write(out));
            }
        }
    }
}

#[derive(Debug)]
struct BatchedFrame {
    channel: u16,
    performative: Performative,
    head_len: usize,
    tail: Option<Bytes>,
}

/// Frames as values, in order.
#[derive(Debug, Default)]
pub struct FrameBatch {
    frames: Vec<BatchedFrame>,
    heads: Vec<u8>,
    len: usize,
}

impl FrameBatch {
    /// Roughly how many bytes the frames would take on a wire.
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no frames.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.frames.is_empty()
    }

    /// Adds a frame.
    #[inline]
    pub fn push(&mut self, channel: u16, performative: Performative, payload: Payload) {
        self.len += 4 * FRAME_HEADER + payload.len();
        self.heads.extend_from_slice(payload.head);
        self.frames.push(BatchedFrame {
            channel,
            performative,
            head_len: payload.head.len(),
            tail: payload.tail.cloned(),
        });
    }

    /// Each frame's channel, performative and payload.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = (u16, &Performative, Payload<'_>)> {
        let mut heads = &self.heads[..];
        self.frames.iter().map(move |frame| {
            let head;
            (head, heads) = heads.split_at(frame.head_len);
            let tail = frame.tail.as_ref();
            (frame.channel, &frame.performative, Payload { head, tail })
        })
    }

    /// Frees its memory, unless it has frames.
    pub fn trim(&mut self) {
        if self.is_empty() {
            *self = Self::default();
        }
    }

    /// Removes every frame.
    pub fn clear(&mut self) {
        self.frames.clear();
        self.heads.clear();
        self.heads.shrink_to(RETAINED_CAPACITY);
        self.len = 0;
    }
}

/// Encoded frames, with large bodies spliced in by reference.
#[derive(Debug, Default)]
pub struct ByteQueue {
    inline: Vec<u8>,
    /// How much of `inline` has been written out.
    consumed: usize,
    /// Each belongs before the given offset of `inline`.
    shared: VecDeque<(usize, Bytes)>,
    shared_len: usize,
}

impl ByteQueue {
    /// How many bytes wait.
    #[inline]
    pub fn len(&self) -> usize {
        self.inline.len() - self.consumed + self.shared_len
    }

    /// Whether none do.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Frees its memory, unless bytes wait.
    pub fn trim(&mut self) {
        if self.is_empty() {
            *self = Self::default();
        }
    }

    pub(super) fn put_raw(&mut self, bytes: &[u8]) {
        self.inline.extend_from_slice(bytes);
    }

    #[inline(always)]
    pub(super) fn put_frame(
        &mut self,
        frame_type: u8,
        channel: u16,
        payload: Payload,
        performative: impl FnOnce(&mut Vec<u8>),
    ) {
        let start = self.inline.len();
        let [high, low] = channel.to_be_bytes();
        self.put_raw(&[0, 0, 0, 0, 2, frame_type, high, low]);
        performative(&mut self.inline);
        let size = (self.inline.len() - start + payload.len()) as u32;
        self.inline[start..start + 4].copy_from_slice(&size.to_be_bytes());
        self.put_raw(payload.head);
        match payload.tail {
            None => {}
            Some(tail) if tail.len() <= Payload::COPY_LIMIT => self.put_raw(tail),
            Some(tail) => {
                self.shared_len += tail.len();
                self.shared.push_back((self.inline.len(), tail.clone()));
            }
        }
    }

    /// The waiting bytes in order, as runs that are not empty.
    pub fn slices(&self) -> impl Iterator<Item = IoSlice<'_>> {
        let shared = self.shared.iter().map(|(at, bytes)| (*at, &bytes[..]));
        let mut from = self.consumed;
        shared
            .chain([(self.inline.len(), &[][..])])
            .flat_map(move |(at, bytes)| {
                [&self.inline[std::mem::replace(&mut from, at)..at], bytes]
            })
            .filter(|run| !run.is_empty())
            .map(IoSlice::new)
    }

    /// Forgets the first `count` bytes, which have been written out.
    pub fn advance(&mut self, mut count: usize) {
        while let Some((at, bytes)) = self.shared.front_mut() {
            let before = count.min(*at - self.consumed);
            let within = (count - before).min(bytes.len());
            self.consumed += before;
            self.shared_len -= within;
            count -= before + within;
            bytes.advance(within);
            if !bytes.is_empty() {
                break;
            }
            self.shared.pop_front();
        }
        self.consumed += count;
        // Moving the rest down costs no more than writing what went before it.
        if self.consumed * 2 >= self.inline.len() {
            self.inline.drain(..self.consumed);
            for (at, _) in &mut self.shared {
                *at -= self.consumed;
            }
            self.consumed = 0;
            if self.inline.is_empty() {
                self.inline.shrink_to(RETAINED_CAPACITY);
            }
        }
    }
}
