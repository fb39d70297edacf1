//! The fields of the properties section, each kept encoded.

use super::Datum;
use super::quick::split_value;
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
    pub starts: [u32; SLOT_COUNT],
}

impl Index {
    /// Indexes the `count` values of a list, and gives their bytes.
    #[inline(always)]
    pub fn read<'a>(&mut self, reader: &mut Reader<'a>, count: u32) -> Result<&'a [u8]> {
        let list = reader.rest();
        let size = match self.read_plain(list, count) {
            Some(size) => size,
            None => self.read_any(list, count)?,
        };
        let (values, rest) = list.split_at(size);
        *reader = Reader::new(rest);
        Ok(values)
    }

    /// Indexes a list of only an id, an address and a time, as most senders write it.
    #[inline(always)]
    fn read_plain(&mut self, list: &[u8], count: u32) -> Option<usize> {
        use code::{NULL, STRING8, TIMESTAMP};
        let ([STRING8, id_len], 10) = (list.first_chunk()?, count) else {
            return None;
        };
        let after_id = 2 + usize::from(*id_len);
        let [NULL, STRING8, to_len] = list.get(after_id..)?.first_chunk()? else {
            return None;
        };
        let time = after_id + 3 + usize::from(*to_len) + 6;
        if list.get(time - 6..time + 9)?[..7] != [NULL, NULL, NULL, NULL, NULL, NULL, TIMESTAMP] {
            return None;
        }
        self.starts[Slot::MessageId as usize] = 0;
        self.starts[Slot::To as usize] = after_id as u32 + 1;
        self.starts[Slot::CreationTime as usize] = time as u32;
        self.present = Slot::MessageId.bit() | Slot::To.bit() | Slot::CreationTime.bit();
        Some(time + 9)
    }

    #[inline(never)]
    fn read_any(&mut self, list: &[u8], count: u32) -> Result<usize> {
        let (mut rest, mut present) = (list, 0);
        for slot in 0..SLOT_COUNT {
            match rest {
                _ if slot == count as usize => break,
                [code::NULL, after @ ..] => rest = after,
                _ => {
                    self.starts[slot] = (list.len() - rest.len()) as u32;
                    present |= 1 << slot;
                    rest = split_value(rest)?.1;
                }
            }
        }
        for _ in SLOT_COUNT..count as usize {
            rest = split_value(rest)?.1;
        }
        self.present = present;
        Ok(list.len() - rest.len())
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
        first_token(self.from(list, slot as usize)?)
    }
}

#[inline(never)]
fn first_token(encoded: &[u8]) -> Option<Token<'_>> {
    Reader::new(encoded).token().ok()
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
        Some(split_value(self.index.from(&self.list, slot)?).ok()?.0)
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
