//! A copy of a message with room for what the bus gives it, which is known only later.

use bytes::Bytes;

use super::wire::SYSTEM_ID;
use super::{Sections, SystemId};
use crate::amqp::code::*;
use crate::amqp::{OwnedPayload, Payload};

pub(super) const TOPIC_SEQUENCE_NUMBER: &str = "x-opt-ferry-topic-sequence-number";
const ID_ENTRY: [u8; SYSTEM_ID.len() + 19] = blank_entry(SYSTEM_ID, UUID);
const SEQUENCE_ENTRY: [u8; TOPIC_SEQUENCE_NUMBER.len() + 11] =
    blank_entry(TOPIC_SEQUENCE_NUMBER, LONG);

const fn blank_entry<const N: usize>(key: &str, code: u8) -> [u8; N] {
    let mut entry = [0; N];
    (entry[0], entry[1], entry[2 + key.len()]) = (SYMBOL8, key.len() as u8, code);
    let (name, _) = entry.split_at_mut(2).1.split_at_mut(key.len());
    name.copy_from_slice(key.as_bytes());
    entry
}

/// Where the values to be filled in end in a head, or zero for one that it does not have.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Blanks {
    id_end: u32,
    sequence_end: u32,
}

impl Blanks {
    #[inline]
    pub fn fill(self, head: &mut [u8], id: SystemId, topic_sequence_number: u64) {
        if let Some(blank) = head[..self.id_end as usize].last_chunk_mut() {
            *blank = id.to_bits().to_be_bytes();
        }
        if let Some(blank) = head[..self.sequence_end as usize].last_chunk_mut() {
            *blank = topic_sequence_number.to_be_bytes();
        }
    }
}

impl Sections<'_> {
    /// The header as it came, if the envelope is plainly nothing more. It must end before
    /// `first-acquirer`, which stops being true once the bus has delivered the message.
    #[inline(always)]
    fn bare_header(&self) -> Option<&[u8]> {
        let envelope = self.payload.head.get(..self.envelope_end)?;
        let size = match *envelope {
            [DESCRIBED, SMALL_ULONG, 0x70, LIST8, size, ..=3, ..] => 5 + usize::from(size),
            [DESCRIBED, SMALL_ULONG, 0x70, LIST0] => 4,
            _ => 0,
        };
        (size == envelope.len() && !self.has_delivery_annotations()).then_some(envelope)
    }

    /// Copies it for keeping, with blanks in place of its delivery annotations. A large one is kept
    /// so that deliveries can share its bytes.
    #[inline(always)]
    pub fn with_blanks(&self, id: bool, sequence: bool) -> (OwnedPayload, Blanks) {
        let mut rewritten = Vec::new();
        let header = self.bare_header().unwrap_or_else(|| {
            self.header.put_section(&mut rewritten);
            &rewritten
        });
        let Payload { head, tail } = self.payload;
        let rest = head.get(self.envelope_end..).unwrap_or_default();
        let (rest, tail) = match tail {
            Some(tail) => {
                let skipped = self.envelope_end.saturating_sub(head.len());
                (rest, Some(tail.slice(skipped..)))
            }
            None if rest.len() > Payload::COPY_LIMIT => {
                (&[][..], Some(Bytes::copy_from_slice(rest)))
            }
            None => (rest, None),
        };
        let size = usize::from(id) * ID_ENTRY.len() + usize::from(sequence) * SEQUENCE_ENTRY.len();
        let count = 2 * (u8::from(id) + u8::from(sequence));
        let start = [DESCRIBED, SMALL_ULONG, 0x71, MAP8, size as u8 + 1, count];
        let mut head = Vec::with_capacity(header.len() + start.len() + size + rest.len());
        let mut blanks = Blanks::default();
        head.extend_from_slice(header);
        head.extend_from_slice(&start);
        if id {
            head.extend_from_slice(&ID_ENTRY);
            blanks.id_end = head.len() as u32;
        }
        if sequence {
            head.extend_from_slice(&SEQUENCE_ENTRY);
            blanks.sequence_end = head.len() as u32;
        }
        head.extend_from_slice(rest);
        let head = head.into();
        (OwnedPayload { head, tail }, blanks)
    }
}
