//! The messages that a consumer holds and the application has not seen.

use std::collections::VecDeque;

use bytes::Bytes;

use super::fifo::{Fifo, Span};
use crate::amqp::{Payload, Token};
use crate::message::{Field, Reliability, Sections};

const CLASSES_OF_SERVICE: usize = 3;

struct Entry {
    head: Span,
    tail: Option<Bytes>,
    size: u32,
    /// The class of service of a direct message that may be dropped here.
    class: Option<u8>,
    arrival: Arrived,
}

/// How a message came to the consumer.
#[derive(Clone, Copy)]
pub struct Arrived {
    /// Its delivery id, unless the broker wants no outcome.
    pub id: Option<u32>,
    pub read_at: i64,
    /// Direct messages before it were dropped here.
    pub follows_gap: bool,
}

/// The bound on direct messages, for a subscriber that drops them and does not slow the broker.
#[derive(Clone, Copy)]
pub struct DirectLimit {
    pub count: usize,
    pub bytes: usize,
    pub drops_newest: bool,
}

#[derive(Default)]
pub struct Prefetch {
    heads: Fifo,
    entries: VecDeque<Entry>,
    /// What credit has to allow for: all but the messages that may be dropped.
    pub held: u32,
    pub held_bytes: usize,
    pub direct_limit: Option<DirectLimit>,
    direct: [usize; CLASSES_OF_SERVICE],
    direct_bytes: usize,
    ends_in_gap: bool,
}

fn class_if_direct(payload: Payload) -> Option<u8> {
    let sections = Sections::parse(payload).ok()?;
    let class = || match sections.view().read(Field::ClassOfService).ok()??.token() {
        Token::Long(class) => class.try_into().ok(),
        _ => None,
    };
    let class = class().filter(|class: &u8| usize::from(*class) < CLASSES_OF_SERVICE);
    (sections.reliability() == Reliability::BestEffort).then(|| class.unwrap_or(0))
}

impl Prefetch {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn trim(&mut self) {
        if self.is_empty() {
            (self.entries, self.heads) = Default::default();
        }
    }

    #[inline(always)]
    pub fn push(&mut self, payload: Payload, id: Option<u32>, read_at: i64) {
        let class = self.direct_limit.and_then(|_| class_if_direct(payload));
        let size = payload.len();
        // What may leave out of turn cannot share a buffer that is freed in order.
        let (head, tail) =
            match class.is_some() || payload.tail.is_none() && size > Payload::COPY_LIMIT {
                true => (&[][..], Some(payload.to_vec().into())),
                false => (payload.head, payload.tail.cloned()),
            };
        let entry = Entry {
            head: self.heads.push(|out| out.extend_from_slice(head)).0,
            tail,
            size: size as u32,
            class,
            arrival: Arrived {
                id,
                read_at,
                follows_gap: std::mem::take(&mut self.ends_in_gap),
            },
        };
        self.count(&entry, usize::wrapping_add);
        self.entries.push_back(entry);
    }

    /// Makes a message the next to be taken.
    pub fn push_front(&mut self, encoded: Bytes, id: Option<u32>, read_at: i64) {
        let front = self.entries.front().map(|front| front.head.emptied());
        let entry = Entry {
            head: front.unwrap_or_else(|| self.heads.push(|_| {}).0),
            size: encoded.len() as u32,
            tail: Some(encoded),
            class: None,
            arrival: Arrived {
                id,
                read_at,
                follows_gap: false,
            },
        };
        self.count(&entry, usize::wrapping_add);
        self.entries.push_front(entry);
    }

    #[inline(always)]
    fn count(&mut self, entry: &Entry, apply: fn(usize, usize) -> usize) {
        let size = entry.size as usize;
        match entry.class {
            None => {
                self.held = apply(self.held as usize, 1) as u32;
                self.held_bytes = apply(self.held_bytes, size);
            }
            Some(class) => {
                self.direct[usize::from(class)] = apply(self.direct[usize::from(class)], 1);
                self.direct_bytes = apply(self.direct_bytes, size);
            }
        }
    }

    /// Drops a direct message of the lowest class, if they are past their limit.
    #[inline(always)]
    pub fn drop_excess(&mut self) -> Option<Arrived> {
        let limit = self.direct_limit?;
        let count: usize = self.direct.iter().sum();
        if count <= 1 || count <= limit.count && self.direct_bytes <= limit.bytes {
            return None;
        }
        let lowest = self.direct.iter().position(|count| *count > 0)?;
        let is_victim = |entry: &Entry| entry.class == Some(lowest as u8);
        let position = match limit.drops_newest {
            true => self.entries.iter().rposition(is_victim)?,
            false => self.entries.iter().position(is_victim)?,
        };
        let victim = self.entries.remove(position)?;
        self.count(&victim, usize::wrapping_sub);
        match self.entries.get_mut(position) {
            Some(next) => next.arrival.follows_gap = true,
            None => self.ends_in_gap = true,
        }
        Some(victim.arrival)
    }

    /// Takes the oldest message, and lends it to `read`.
    #[inline(always)]
    pub fn pop(&mut self, read: impl FnOnce(Payload, Arrived)) -> Option<Arrived> {
        let entry = self.entries.pop_front()?;
        self.count(&entry, usize::wrapping_sub);
        let (head, tail) = (self.heads.get(entry.head), entry.tail.as_ref());
        read(Payload { head, tail }, entry.arrival);
        self.heads
            .keep_from(self.entries.front().map(|next| next.head));
        Some(entry.arrival)
    }
}
