//! From a message to encoded bytes.

use bytes::Bytes;

use super::body::Form;
use super::datum::{is_nested, put_sized};
use super::quick::append;
use super::run::Run;
use super::slots::{SLOT_COUNT, Slot};
use super::table::{Entry, entries};
use super::wire::{ATTACHMENT, Header, JAVA_OBJECT, NESTED_PROPERTIES, hop_ttl};
use super::{BodyType, Field, Message, check_size};
use crate::amqp::code::*;
use crate::amqp::{Reader, Writer};
use crate::error::Result;

impl Message {
    /// The message in the AMQP 1.0 encoding, with every field but the local ones.
    pub fn encode(&self) -> Result<Vec<u8>> {
        let mut out = Vec::new();
        let tail = self.put_as_is(&mut out)?.unwrap_or_default();
        check_size(out.len() + tail.len())?;
        out.extend_from_slice(&tail);
        Ok(out)
    }

    /// Writes the head with nothing stamped or dropped, and gives the tail.
    pub(super) fn put_as_is(&self, out: &mut Vec<u8>) -> Result<Option<Bytes>> {
        if self.readable().is_ok() {
            let hop_ttl = self.header.ttl.and_then(hop_ttl);
            let header = Header {
                hop_ttl,
                ..self.header
            };
            header.put_section(out);
            put_map(
                out,
                DELIVERY_ANNOTATIONS,
                self.given.wire(),
                self.given.count(),
            );
            self.put_annotations(&header, out)?;
            self.put_list(out, 0, |_, _| false);
            self.put_properties(out)?;
        }
        Ok(self.put_body(out))
    }

    pub(super) fn put_annotations(&self, header: &Header, out: &mut Vec<u8>) -> Result<()> {
        let start = out.len();
        let (mut count, mut outcome) = (0, Ok(()));
        out.put_descriptor(MESSAGE_ANNOTATIONS);
        out.put_compound(MAP8, |out| {
            count = header.put_annotations(out) + self.annotations.count();
            out.extend_from_slice(self.annotations.wire());
            if let Ok(Some(attachment)) = self.attachment() {
                out.put_symbol(ATTACHMENT);
                out.put_compound(LIST8, |out| {
                    out.put_binary(attachment);
                    1
                });
                count += 1;
            }
            if self.state.has_nested_properties {
                outcome = self.select_properties(true).map(|(nested, entries)| {
                    if entries > 0 {
                        out.put_symbol(NESTED_PROPERTIES);
                        out.put_compound_header(MAP8, entries * 2, nested.len());
                        out.extend_from_slice(&nested);
                        count += 1;
                    }
                });
            }
            count * 2
        });
        if count == 0 {
            out.truncate(start);
        }
        outcome
    }

    /// The encoded properties whose values are nested, or are not, and their count.
    fn select_properties(&self, nested: bool) -> Result<(Vec<u8>, usize)> {
        let (mut selected, mut count) = (Vec::new(), 0);
        for entry in entries(self.properties.wire()) {
            let Entry { value, whole, .. } = entry?;
            if is_nested(Reader::new(value).token()?) == nested {
                selected.extend_from_slice(whole);
                count += 1;
            }
        }
        Ok((selected, count))
    }

    /// Writes the properties section. For each slot in `stamped`, `stamp` may write a value and
    /// say so, in place of the message's own.
    #[inline(always)]
    pub(super) fn put_list(
        &self,
        out: &mut Vec<u8>,
        stamped: u16,
        stamp: impl Fn(u16, &mut Vec<u8>) -> bool,
    ) {
        let is_serialized = self.body.kind == BodyType::Object && self.body.form == Form::Data;
        let implied = if is_serialized {
            Slot::ContentType.bit()
        } else {
            0
        };
        let present = self.slots.index.present | stamped | implied;
        let count = (u16::BITS - present.leading_zeros()) as usize;
        if count == 0 {
            return;
        }
        out.put_descriptor(PROPERTIES);
        out.put_compound(LIST8, |out| {
            for slot in 0..count.min(SLOT_COUNT) {
                let bit = 1 << slot;
                if present & bit == 0 {
                    out.put_null();
                } else if stamped & bit == 0 || !stamp(bit, out) {
                    match self.slots.encoded(slot) {
                        Some(value) => out.extend_from_slice(value),
                        None if bit == implied => out.put_symbol(JAVA_OBJECT),
                        None => out.put_null(),
                    }
                }
            }
            count
        });
    }

    #[inline(always)]
    pub(super) fn put_properties(&self, out: &mut Vec<u8>) -> Result<()> {
        if self.state.has_nested_properties || !self.annotations.is_empty() {
            return self.put_unusual_properties(out);
        }
        put_map(
            out,
            APPLICATION_PROPERTIES,
            self.properties.wire(),
            self.properties.count(),
        );
        Ok(())
    }

    /// Leaves out nested values, and adds the fields that JMS clients see as properties.
    #[inline(never)]
    fn put_unusual_properties(&self, out: &mut Vec<u8>) -> Result<()> {
        let (mut bytes, mut count) = match self.state.has_nested_properties {
            true => self.select_properties(false)?,
            false => (self.properties.wire().to_vec(), self.properties.count()),
        };
        for (_, key, property) in Field::mirrored() {
            if let Some(value) = self.annotations.entries().get(key.as_bytes())?
                && !self.properties.has(property)?
            {
                put_sized(&mut bytes, STRING8, property.as_bytes());
                bytes.extend_from_slice(value);
                count += 1;
            }
        }
        put_map(out, APPLICATION_PROPERTIES, &bytes, count);
        Ok(())
    }

    /// Writes the rest of the message, but for a large run of bytes, which it gives as the tail.
    #[inline(always)]
    pub(super) fn put_body(&self, out: &mut Vec<u8>) -> Option<Bytes> {
        if let Some(rare) = &self.rare {
            out.extend_from_slice(&rare.unknown_sections);
            if let Some(verbatim) = &rare.verbatim {
                return put_run(out, verbatim);
            }
        }
        self.body.put_start(out);
        put_run(out, &self.body.content)
    }
}

#[inline(always)]
fn put_run(out: &mut Vec<u8>, run: &Run) -> Option<Bytes> {
    let shared = run.shared();
    if shared.is_none() {
        append(out, [run]);
    }
    shared
}

/// Writes a map section, unless it would be empty.
#[inline(always)]
pub(super) fn put_map(out: &mut Vec<u8>, descriptor: u64, entries: &[u8], count: usize) {
    if count == 0 {
        return;
    }
    if entries.len() < 255 && count < 128 {
        let (size, count) = (entries.len() as u8 + 1, count as u8 * 2);
        append(
            out,
            [
                &[DESCRIBED, SMALL_ULONG, descriptor as u8, MAP8, size, count],
                entries,
            ],
        );
    } else {
        out.put_descriptor(descriptor);
        out.put_compound_header(MAP8, count * 2, entries.len());
        out.extend_from_slice(entries);
    }
}
