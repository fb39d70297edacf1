//! From encoded bytes to a message.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use bytes::Bytes;

use super::body::Form;
use super::datum::text;
use super::duplicate::without_duplicate_token;
use super::quick::append;
use super::run::{Run, share};
use super::slots::{SLOT_COUNT, Slot};
use super::table::entries;
use super::wire::{ATTACHMENT, JAVA_OBJECT, NESTED_PROPERTIES, UNSET_DURABLE, listed_bytes};
use super::{BodyType, Datum, Destination, Field, Message, Sections, check_size};
use crate::amqp::code::*;
use crate::amqp::{Payload, Reader, Token, utf8};
use crate::error::{Error, Result, error};

/// What all the messages of one consumer share.
#[derive(Debug)]
pub(crate) struct Origin {
    /// What the consumer reads from.
    pub destination: Destination,
    /// The name of the topic that the client's reply topics are under; empty if it has none.
    pub reply_prefix: String,
}

/// How a message reached this process.
#[derive(Clone, Copy)]
pub(crate) struct Arrival<'a> {
    pub receive_timestamp: i64,
    pub consumer_id: u64,
    pub delivery_id: u64,
    pub origin: &'a Arc<Origin>,
}

impl Message {
    /// Reads a message in the AMQP 1.0 encoding. The result is writable.
    pub fn decode(encoded: &[u8]) -> Result<Self> {
        check_size(encoded.len())?;
        if encoded.is_empty() {
            return Err(error!(Malformed, "an encoded message cannot be empty"));
        }
        let mut message = Self::new();
        let sections = Sections::parse(encoded.into())?;
        message.fill(&sections)?;
        message.check_values()?;
        if sections.creation_time().is_some() {
            message.state.deadline = sections.absolute_expiry().unwrap_or(0);
        }
        if let [DESCRIBED, SMALL_ULONG, 0x70, LIST8, _, _, values @ ..] = encoded
            && values.starts_with(&UNSET_DURABLE)
        {
            message.header.reliability = None;
        }
        Ok(message)
    }

    /// As [`Self::decode`], but what is malformed is kept as a consumer keeps it: its getters fail,
    /// and a send passes it on as it is.
    pub fn decode_or_keep(encoded: &[u8]) -> Result<Self> {
        match Self::decode(encoded) {
            Err(cause) if cause.kind() == crate::ErrorKind::Malformed && !encoded.is_empty() => {
                let mut message = Self::new();
                message.keep_malformed(encoded.into(), cause);
                Ok(message)
            }
            decoded => decoded,
        }
    }

    /// Decodes every value now, where a received message leaves that to its getters.
    fn check_values(&self) -> Result<()> {
        for table in [&self.given, &self.annotations, &self.properties] {
            let mut count = 0;
            for entry in entries(table.wire()) {
                let mut reader = Reader::new(entry?.whole);
                reader.value().and_then(|_key| reader.value())?;
                count += 1;
            }
            if count != table.count() {
                return Err(error!(Malformed, "a map's count and size disagree"));
            }
        }
        for encoded in (0..SLOT_COUNT).filter_map(|slot| self.slots.encoded(slot)) {
            Reader::new(encoded).value()?;
        }
        match self.read_body_datum()? {
            Datum::Scalar(Token::String(text)) => utf8(text).map(drop),
            _ => Ok(()),
        }
    }

    /// Makes this the received, read-only message in `payload`. If that is malformed, its getters
    /// say so.
    pub(crate) fn load(&mut self, payload: Payload<'_>, arrival: Arrival<'_>) {
        self.reset();
        let mut fill = || {
            let mut sections = Sections::unread(payload);
            sections.read()?;
            self.state.deadline = sections.expiry(arrival.receive_timestamp).unwrap_or(0);
            self.fill(&sections)
        };
        if let Err(cause) = fill() {
            self.keep_malformed(payload, cause);
        }
        if self.state.deadline == 0 {
            // A JMS client that sends a message on with no expiry leaves the annotation behind.
            self.header.ttl = self.header.ttl.filter(|ttl| *ttl == 0);
        }
        let state = &mut self.state;
        (state.read_only, state.received) = (true, true);
        (state.can_be_settled, state.foreign_user_id) = (true, true);
        state.receive_timestamp = arrival.receive_timestamp;
        state.consumer_id = arrival.consumer_id;
        state.delivery_id = arrival.delivery_id;
        if !self
            .origin
            .as_ref()
            .is_some_and(|origin| Arc::ptr_eq(origin, arrival.origin))
        {
            self.origin = Some(arrival.origin.clone());
        }
    }

    /// The consumer and delivery ids of a received message, but not of its clones.
    #[inline]
    pub(crate) fn origin_ids(&self) -> Option<(u64, u64)> {
        self.state
            .can_be_settled
            .then_some((self.state.consumer_id, self.state.delivery_id))
    }

    /// Whether a received message is past its expiry.
    #[inline]
    pub(crate) fn has_expired(&self, now: i64) -> bool {
        self.state.deadline != 0 && self.state.deadline <= now
    }

    /// How many earlier deliveries failed.
    #[inline]
    pub(crate) fn failed_deliveries(&self) -> u32 {
        self.header.delivery_count
    }

    /// Counts a delivery that the broker has not.
    pub(crate) fn mark_redelivered(&mut self) {
        self.header.delivery_count = self.header.delivery_count.max(1);
    }

    /// A number that is the same in each delivery of a message.
    pub(crate) fn identity(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        match self.slots.encoded(Slot::MessageId as usize) {
            Some(id) => hasher.write(id),
            None => {
                let start = &self.body.content[..self.body.content.len().min(256)];
                (&self.slots.list, self.properties.wire(), start).hash(&mut hasher);
            }
        }
        hasher.finish()
    }

    /// Notes that the client dropped direct messages before this received one.
    pub(crate) fn mark_internal_discard(&mut self) {
        self.state.internal_discard = true;
    }

    #[cold]
    fn keep_malformed(&mut self, payload: Payload<'_>, cause: Error) {
        // The count still paces retries, if the header could be read.
        let delivery_count = self.header.delivery_count;
        self.reset();
        self.header.delivery_count = delivery_count;
        self.rare().verbatim = Some(joined(payload.head, payload.tail).into());
        self.rare().malformed = Some(cause);
    }

    /// Fills an empty message.
    #[inline(always)]
    pub(super) fn fill(&mut self, sections: &Sections<'_>) -> Result<()> {
        let Payload { head, tail } = sections.payload;
        self.header = sections.header;
        self.slots.index = sections.index;
        append(&mut self.slots.list, [sections.list]);
        let (properties, count) =
            without_duplicate_token(sections.properties.bytes, sections.properties.count);
        self.properties.fill(properties, count, tail);
        if sections.has_delivery_annotations() {
            self.given
                .fill(sections.given.bytes, sections.given.count, tail);
        }
        if sections.has_other_annotations {
            self.fill_annotations(sections)?;
        }
        if sections.has_unknown_sections {
            self.rare().unknown_sections = sections.unknown()?;
        }
        let start = sections.body_start();
        match tail.filter(|tail| !tail.is_empty()) {
            None => self.fill_body(&head[start..], &[], None),
            Some(shared) if start >= head.len() => {
                self.fill_body(&shared[start - head.len()..], &[], tail)
            }
            Some(shared) => self.fill_body(&head[start..], shared, tail),
        }
    }

    #[inline(never)]
    fn fill_annotations(&mut self, sections: &Sections<'_>) -> Result<()> {
        let (mut kept, mut count, mut header) = (Vec::new(), 0, sections.header);
        for entry in entries(sections.annotations) {
            let entry = entry?;
            let name = entry.name.unwrap_or_default();
            let mut value = Reader::new(entry.value);
            match value.token() {
                _ if header.absorb(name, entry.value) => {}
                _ if name == ATTACHMENT.as_bytes()
                    && let Some(bytes) = listed_bytes(entry.value) =>
                {
                    let attachment = self.rare().attachment.insert(Run::default());
                    attachment.fill(bytes, sections.payload.tail);
                }
                Ok(Token::Map(nested)) if name == NESTED_PROPERTIES.as_bytes() => {
                    let all = [self.properties.wire(), value.rest()].concat();
                    let count = self.properties.count() + nested as usize;
                    self.properties.clear();
                    self.properties.fill(&all, count, None);
                    self.state.has_nested_properties = true;
                }
                _ => {
                    kept.extend_from_slice(entry.whole);
                    count += 1;
                }
            }
        }
        self.annotations.fill(&kept, count, None);
        for (_, key, property) in Field::mirrored() {
            if self.annotations.has(key)? {
                self.properties.remove(property.as_bytes())?;
            }
        }
        Ok(())
    }

    /// Takes the body from `first` followed by `second`. Large parts of them lie in `source`.
    #[inline(always)]
    fn fill_body(&mut self, first: &[u8], second: &[u8], source: Option<&Bytes>) -> Result<()> {
        let Some((form, content)) = lone_run(first, second) else {
            let whole = share(first, source)
                .unwrap_or_else(|| joined(first, source.filter(|_| !second.is_empty())));
            return self.fill_other_body(whole);
        };
        self.body.content.fill(content, source);
        self.body.form = form;
        self.body.kind = self.kind_of_run();
        Ok(())
    }

    #[inline(always)]
    fn kind_of_run(&self) -> BodyType {
        match (self.body.form, self.header.tagged_body()) {
            (Form::String, _) => BodyType::Text,
            (_, Some(BodyType::Bytes)) | (Form::Binary, _) => BodyType::Bytes,
            (_, Some(kind @ (BodyType::Text | BodyType::Object))) => kind,
            _ if self.slots.index.has(Slot::ContentType) => self.kind_by_content_type(),
            _ => BodyType::Bytes,
        }
    }

    /// Text in another character set, or compressed, is handed over as the bytes that it is.
    fn kind_by_content_type(&self) -> BodyType {
        let content_type = self
            .slots
            .token(Slot::ContentType)
            .and_then(text)
            .unwrap_or_default();
        let content_type = content_type.to_ascii_lowercase();
        let mut parts = content_type.split(';').map(str::trim);
        let media_type = parts.next().unwrap_or_default();
        let charset = parts.find_map(|part| part.strip_prefix("charset="));
        let content = &*self.body.content;
        let is_readable = match charset.map(|charset| charset.trim_matches('"')) {
            None | Some("utf-8" | "utf8") => str::from_utf8(content).is_ok(),
            Some("us-ascii" | "iso-8859-1" | "windows-1252") => content.is_ascii(),
            Some(_) => false,
        };
        match media_type {
            JAVA_OBJECT => BodyType::Object,
            _ if is_textual(media_type) && is_readable => BodyType::Text,
            _ => BodyType::Bytes,
        }
    }

    /// Any body but one run of bytes with nothing after it.
    #[inline(never)]
    fn fill_other_body(&mut self, whole: Bytes) -> Result<()> {
        let mut reader = Reader::new(&whole);
        let (mut sections, mut last) = (0, None);
        self.body.form = Form::Absent;
        while !reader.is_empty() {
            let start = reader.rest();
            let descriptor = reader.descriptor()?;
            let token = reader.clone().token()?;
            pass_value(&mut reader)?;
            let section = &start[..start.len() - reader.rest().len()];
            sections += 1;
            let (form, content) = match (descriptor, token) {
                (DATA, Token::Binary(bytes)) => (Form::Data, bytes),
                (DATA | AMQP_VALUE, Token::Null) => (Form::Null, &[][..]),
                (AMQP_VALUE, Token::Binary(bytes)) => (Form::Binary, bytes),
                (AMQP_VALUE, Token::String(text)) => (Form::String, text),
                (AMQP_VALUE, _) | (AMQP_SEQUENCE, Token::List(_)) => (Form::Sections, section),
                (DATA | AMQP_SEQUENCE, _) => {
                    return Err(error!(Malformed, "a body section holds the wrong type"));
                }
                _ => continue,
            };
            // Data and sequence sections run together; of unlike sections, the last counts.
            if descriptor != AMQP_VALUE && last.is_some_and(|(previous, _)| previous == descriptor)
            {
                self.body.content.append(content);
            } else {
                self.body.content.clear();
                self.body.content.fill(content, Some(&whole));
            }
            self.body.form = form;
            last = Some((descriptor, token));
        }
        self.body.kind = match (self.body.form, self.header.tagged_body(), last) {
            (Form::Null | Form::Absent, tagged, _) => tagged.unwrap_or_default(),
            (Form::Sections, Some(BodyType::Object), _) => BodyType::Object,
            (Form::Sections, _, Some((_, Token::Map(_)))) => BodyType::Map,
            (Form::Sections, _, Some((_, Token::List(_) | Token::Array(_)))) => BodyType::Stream,
            (Form::Sections, ..) => BodyType::Object,
            _ => self.kind_of_run(),
        };
        if sections > usize::from(last.is_some()) {
            self.rare().verbatim = Some(whole.clone().into());
        }
        Ok(())
    }
}

/// Passes over a value by its size if a section or the end follows, and else by its counts.
fn pass_value(reader: &mut Reader<'_>) -> Result<()> {
    let mut by_size = *reader;
    by_size.skip()?;
    match by_size.rest() {
        [] | [DESCRIBED, SMALL_ULONG, ..] => *reader = by_size,
        _ => drop(reader.value()?),
    }
    Ok(())
}

/// The form and content of a body that is one binary or string, with nothing after it.
#[inline(always)]
fn lone_run<'a>(first: &'a [u8], second: &'a [u8]) -> Option<(Form, &'a [u8])> {
    let ([DESCRIBED, SMALL_ULONG, descriptor, code], rest) = first.split_first_chunk()? else {
        return None;
    };
    let form = match ((*descriptor).into(), *code) {
        (DATA, BINARY8 | BINARY32) => Form::Data,
        (AMQP_VALUE, STRING8 | STRING32) => Form::String,
        _ => return None,
    };
    let (len, rest) = match code & 0x10 {
        0 => rest
            .split_first()
            .map(|(len, rest)| (usize::from(*len), rest))?,
        _ => rest
            .split_first_chunk()
            .map(|(len, rest)| (u32::from_be_bytes(*len) as usize, rest))?,
    };
    let content = if rest.is_empty() { second } else { rest };
    (content.len() == len && rest.len() + second.len() == len).then_some((form, content))
}

fn joined(first: &[u8], second: Option<&Bytes>) -> Bytes {
    match second {
        Some(second) if first.is_empty() => second.clone(),
        _ => Payload {
            head: first,
            tail: second,
        }
        .to_vec()
        .into(),
    }
}

fn is_textual(media_type: &str) -> bool {
    match media_type.split_once('/') {
        Some(
            ("text", _) | ("application", "xml" | "xml-dtd" | "json" | "javascript" | "ecmascript"),
        ) => true,
        Some(("application", subtype)) => subtype.ends_with("+xml") || subtype.ends_with("+json"),
        _ => false,
    }
}
