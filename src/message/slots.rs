//! The fields of the properties section, each kept encoded.

use super::Datum;
use crate::amqp::{Payload, Reader, Token, code};
use crate::error::Result;

/// A position in the properties section, named as in the specification.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Slot {
    MessageId,
    UserId,
    To,
    Subject,
    ReplyTo,
    CorrelationId,
    ContentType,
    ContentEncoding,
    AbsoluteExpiryTime,
    CreationTime,
    GroupId,
    GroupSequence,
    ReplyToGroupId,
}

pub(super) const SLOT_COUNT: usize = Slot::ReplyToGroupId as usize + 1;

impl Slot {
    #[inline(always)]
    pub const fn bit(self) -> u16 {
        1 << self as u16
    }
}

/// Where in some bytes the value of each slot starts.
#[derive(Clone, Copy, Default)]
pub(super) struct Index {
    /// One bit for each slot that has a value.
    pub present: u16,
    starts: [u32; SLOT_COUNT],
}

impl Index {
    /// Indexes the `count` values of a list, and gives their bytes.
    #[inline(always)]
    pub fn read<'a>(&mut self, reader: &mut Reader<'a>, count: u32) -> Result<&'a [u8]> {
        let list = reader.rest();
        for slot in 0..count as usize {
            if let [code::NULL, rest @ ..] = reader.rest() {
                *reader = Reader::new(rest);
                continue;
            }
            if let Some(start) = self.starts.get_mut(slot) {
                *start = (list.len() - reader.rest().len()) as u32;
                self.present |= 1 << slot;
            }
            reader.skip()?;
        }
        Ok(&list[..list.len() - reader.rest().len()])
    }

    #[inline(always)]
    pub fn has(&self, slot: Slot) -> bool {
        self.present & slot.bit() != 0
    }

    /// Bytes that start with the slot's value.
    #[inline(always)]
    pub fn from<'a>(&self, list: &'a [u8], slot: usize) -> Option<&'a [u8]> {
        (self.present >> slot & 1 != 0).then(|| &list[self.starts[slot] as usize..])
    }

    #[inline(always)]
    pub fn token<'a>(&self, list: &'a [u8], slot: Slot) -> Option<Token<'a>> {
        Reader::new(self.from(list, slot as usize)?).token().ok()
    }
}

#[derive(Clone, Default)]
pub(super) struct Slots {
    pub index: Index,
    /// The values in the order they were set, replaced ones too until there are many.
    pub list: Vec<u8>,
}

impl Slots {
    #[inline(always)]
    pub fn clear_all(&mut self) {
        self.index.present = 0;
        self.list.clear();
        if self.list.capacity() > 2 * Payload::COPY_LIMIT {
            self.list = Vec::new();
        }
    }

    #[inline(always)]
    pub fn encoded(&self, slot: usize) -> Option<&[u8]> {
        Reader::new(self.index.from(&self.list, slot)?).skip().ok()
    }

    #[inline(always)]
    pub fn token(&self, slot: Slot) -> Option<Token<'_>> {
        self.index.token(&self.list, slot)
    }

    pub fn clear(&mut self, slot: Slot) {
        self.index.present &= !slot.bit();
    }

    #[inline(always)]
    pub fn set(&mut self, slot: Slot, value: &Datum<'_>) {
        if self.list.len() > Payload::COPY_LIMIT / 2 {
            self.clear(slot);
            self.compact();
        }
        self.index.starts[slot as usize] = self.list.len() as u32;
        self.index.present |= slot.bit();
        value.put(&mut self.list);
    }

    #[cold]
    fn compact(&mut self) {
        let live = (0..SLOT_COUNT).filter_map(|slot| Some((slot, self.encoded(slot)?)));
        if live.clone().map(|(_, value)| value.len()).sum::<usize>() > self.list.len() / 2 {
            return;
        }
        let (mut index, mut list) = (self.index, Vec::new());
        for (slot, value) in live {
            index.starts[slot] = list.len() as u32;
            list.extend_from_slice(value);
        }
        *self = Self { index, list };
    }

    pub fn footprint(&self) -> usize {
        self.list.capacity()
    }
}
