//! An encoded message, indexed up to its body with no allocation.

use super::slots::Index;
use super::table::Entry;
use super::wire::Header;

use crate::amqp::code::*;
use crate::amqp::{Payload, Reader, Token};
use crate::error::{Error, Result, error};

/// The encoded entries of a map section.
#[derive(Clone, Copy, Default)]
pub(super) struct Map<'a> {
    pub bytes: &'a [u8],
    pub count: usize,
}

/// A view of an encoded message that never touches its body.
#[derive(Clone, Copy)]
pub(crate) struct Sections<'a> {
    pub(super) payload: Payload<'a>,
    pub(super) header: Header,
    pub(super) index: Index,
    pub(super) list: &'a [u8],
    pub(super) given: Map<'a>,
    pub(super) annotations: &'a [u8],
    /// Whether any message annotation is not one of the header's.
    pub(super) has_other_annotations: bool,
    pub(super) has_unknown_sections: bool,
    pub(super) properties: Map<'a>,
    /// Where the header and delivery annotations, which each hop writes anew, end.
    pub(super) envelope_end: usize,
    pub(super) body_start: usize,
}

impl<'a> Sections<'a> {
    /// Finds the sections before the body. Values within them are checked as they are read.
    #[inline(always)]
    pub fn parse(payload: Payload<'a>) -> Result<Self> {
        let mut sections = Self::unread(payload);
        sections.read()?;
        Ok(sections)
    }

    /// What [`Self::read`] fills in place, which saves a copy.
    #[inline(always)]
    pub(super) fn unread(payload: Payload<'a>) -> Self {
        Self {
            payload,
            header: Header::absent(),
            index: Index::default(),
            list: &[],
            given: Map::default(),
            annotations: &[],
            has_other_annotations: false,
            has_unknown_sections: false,
            properties: Map::default(),
            envelope_end: 0,
            body_start: 0,
        }
    }

    /// Takes the sections that are in the usual order and form, with no loop to dispatch them.
    #[inline(always)]
    pub(super) fn read(&mut self) -> Result<()> {
        let (first, tail) = self.parts();
        let (mut reader, mut seen) = (Reader::new(first), 0);
        self.read_if_next(HEADER, &mut reader, &mut seen)?;
        self.read_if_next(DELIVERY_ANNOTATIONS, &mut reader, &mut seen)?;
        self.envelope_end = first.len() - reader.rest().len();
        self.read_if_next(MESSAGE_ANNOTATIONS, &mut reader, &mut seen)?;
        self.read_if_next(PROPERTIES, &mut reader, &mut seen)?;
        self.read_if_next(APPLICATION_PROPERTIES, &mut reader, &mut seen)?;
        self.body_start = first.len() - reader.rest().len();
        match reader.rest() {
            [DESCRIBED, SMALL_ULONG, 0x75..=0x77, ..] => Ok(()),
            _ => self.read_rest(reader, tail, seen, &mut |_| {}),
        }
    }

    #[inline(always)]
    fn parts(&self) -> (&'a [u8], &'a [u8]) {
        let Payload { head, tail } = self.payload;
        let tail = tail.map_or(&[][..], |tail| tail);
        if head.is_empty() {
            (tail, head)
        } else {
            (head, tail)
        }
    }

    /// The sections before the body that the specification does not name, one after another.
    #[cold]
    pub(super) fn unknown(&self) -> Result<Vec<u8>> {
        let (mut found, (first, tail)) = (Vec::new(), self.parts());
        let keep = &mut |section: &[u8]| found.extend_from_slice(section);
        Self::unread(self.payload).read_rest(Reader::new(first), tail, 0, keep)?;
        Ok(found)
    }

    #[inline(always)]
    fn read_if_next(
        &mut self,
        descriptor: u64,
        reader: &mut Reader<'a>,
        seen: &mut u8,
    ) -> Result<()> {
        if let [DESCRIBED, SMALL_ULONG, next, rest @ ..] = reader.rest()
            && u64::from(*next) == descriptor
        {
            *reader = Reader::new(rest);
            *seen |= 1 << (descriptor - HEADER);
            self.read_section(descriptor, reader)?;
        }
        Ok(())
    }

    #[inline(never)]
    fn read_rest(
        &mut self,
        mut reader: Reader<'a>,
        mut tail: &'a [u8],
        mut seen: u8,
        on_unknown: &mut dyn FnMut(&[u8]),
    ) -> Result<()> {
        let size = self.payload.len();
        loop {
            if reader.is_empty() {
                reader = Reader::new(std::mem::take(&mut tail));
            }
            self.body_start = size - reader.rest().len() - tail.len();
            if reader.is_empty() {
                return Ok(());
            }
            let start = reader.rest();
            let descriptor = reader.descriptor()?;
            match descriptor {
                HEADER..=APPLICATION_PROPERTIES => {}
                DATA..=FOOTER => return Ok(()),
                _ => {
                    reader.skip()?;
                    on_unknown(&start[..start.len() - reader.rest().len()]);
                    self.has_unknown_sections = true;
                    continue;
                }
            }
            let bit = 1 << (descriptor - HEADER);
            let in_envelope = descriptor <= DELIVERY_ANNOTATIONS;
            if seen & bit != 0 || (in_envelope && self.body_start != self.envelope_end) {
                return Err(out_of_place(descriptor));
            }
            seen |= bit;
            self.read_section(descriptor, &mut reader)?;
            if in_envelope {
                self.envelope_end = size - reader.rest().len() - tail.len();
            }
        }
    }

    #[inline(always)]
    fn read_section(&mut self, descriptor: u64, reader: &mut Reader<'a>) -> Result<()> {
        let is_list = matches!(descriptor, HEADER | PROPERTIES);
        let (count, size) = open(reader, is_list)?;
        match descriptor {
            HEADER => self.header.read_list(reader, count)?,
            PROPERTIES => self.list = self.index.read(reader, count)?,
            MESSAGE_ANNOTATIONS => {
                let start = reader.rest();
                let has_usual = count >= 2 && self.header.absorb_usual(reader);
                match if has_usual { count - 2 } else { count } {
                    0 => {}
                    others => *reader = Reader::new(self.read_annotations(reader.rest(), others)?),
                }
                self.annotations = &start[..start.len() - reader.rest().len()];
            }
            DELIVERY_ANNOTATIONS => self.given = pass(reader, count, size)?,
            _ => self.properties = pass(reader, count, size)?,
        }
        Ok(())
    }

    /// Reads `count` message annotations, and gives what follows them.
    #[inline(never)]
    fn read_annotations(&mut self, mut rest: &'a [u8], count: u32) -> Result<&'a [u8]> {
        for _ in 0..count {
            let Entry { name, value, .. } = Entry::split(&mut rest)?;
            self.has_other_annotations |= !self.header.absorb(name.unwrap_or_default(), value);
        }
        Ok(rest)
    }
}

/// Reads the start of a list or map: how many values or entries follow, and the size they claim.
#[inline(always)]
fn open(reader: &mut Reader<'_>, is_list: bool) -> Result<(u32, usize)> {
    match (reader.rest(), is_list) {
        ([LIST8, size, count, rest @ ..], true) => {
            *reader = Reader::new(rest);
            Ok(((*count).into(), usize::from(*size).saturating_sub(1)))
        }
        ([MAP8, size, count, rest @ ..], false) if count % 2 == 0 => {
            *reader = Reader::new(rest);
            Ok(((count / 2).into(), usize::from(*size).saturating_sub(1)))
        }
        _ => {
            // A copy, so that the caller's reader can stay in registers.
            let mut copy = *reader;
            let opened = open_wide(&mut copy, is_list);
            *reader = copy;
            opened
        }
    }
}

#[inline(never)]
fn open_wide(reader: &mut Reader<'_>, is_list: bool) -> Result<(u32, usize)> {
    let size = match *reader.rest() {
        [LIST32 | MAP32, a, b, c, d, ..] => u32::from_be_bytes([a, b, c, d]).saturating_sub(4),
        _ => 0,
    };
    match (reader.token()?, is_list) {
        (Token::List(count), true) | (Token::Map(count), false) => Ok((count, size as usize)),
        (Token::Null, _) => Ok((0, 0)),
        (_, true) => Err(error!(
            Malformed,
            "the header or properties section is not a list"
        )),
        (_, false) => Err(error!(
            Malformed,
            "a section of annotations or properties is not a map"
        )),
    }
}

/// Passes over a map's entries by their size if a section starts there, and else by their count,
/// as some writers get the size wrong.
#[inline(always)]
fn pass<'a>(reader: &mut Reader<'a>, count: u32, size: usize) -> Result<Map<'a>> {
    let count_fits = count > 0 && count as usize * 2 <= size;
    match reader.rest().split_at_checked(size) {
        Some((bytes, rest @ ([] | [DESCRIBED, SMALL_ULONG, 0x70..=0x78, ..]))) if count_fits => {
            *reader = Reader::new(rest);
            Ok(Map {
                bytes,
                count: count as usize,
            })
        }
        _ => {
            let (bytes, rest) = reader.rest().split_at(size_by_count(reader.rest(), count)?);
            *reader = Reader::new(rest);
            Ok(Map {
                bytes,
                count: count as usize,
            })
        }
    }
}

#[cold]
fn size_by_count(bytes: &[u8], count: u32) -> Result<usize> {
    let mut rest = bytes;
    for _ in 0..count {
        Entry::split(&mut rest)?;
    }
    Ok(bytes.len() - rest.len())
}

#[cold]
fn out_of_place(descriptor: u64) -> Error {
    error!(
        Malformed,
        "section {descriptor:#x} is repeated or out of order"
    )
}
