//! A message as flat bytes that lose nothing, local state included, for a runtime that keeps its
//! messages on its own heap. An image means something only to the build that wrote it.
//!
//! A body that is a run of bytes is left out, so that its owner holds the only copy.

use std::sync::Arc;

use bytes::Bytes;

use super::body::{Body, Form};
use super::run::Run;
use super::slots::{Index, SLOT_COUNT, Slots};
use super::table::Table;
use super::tree::BodyState;
use super::wire::Header;
use super::{BodyType, Destination, DestinationKind, Message, Origin, Rare, Reliability, State};
use crate::amqp::{Reader, Value, Writer};
use crate::error::{Error, ErrorKind, Result, error};

impl Message {
    /// Appends the image.
    pub(crate) fn put_image(&self, out: &mut Vec<u8>) {
        self.put(out);
    }

    /// The message of an image, whose run of bytes is empty.
    pub(crate) fn from_image(mut image: &[u8]) -> Result<Self> {
        Self::take(&mut image).ok_or_else(|| error!(Internal, "a message's image is damaged"))
    }

    /// The part of the body that the image leaves out, if the body has one.
    #[inline]
    pub(crate) fn loose_content(&self) -> Option<&[u8]> {
        self.body.is_loose().then_some(&self.body.content)
    }

    /// Replaces that part, sharing `bytes` if they are large and lie within `source`.
    #[inline]
    pub(crate) fn set_loose_content(&mut self, bytes: &[u8], source: Option<&Bytes>) {
        if self.body.is_loose() {
            self.body.content.clear();
            self.body.content.fill(bytes, source);
        }
    }
}

impl Body {
    fn is_loose(&self) -> bool {
        matches!(self.form, Form::Data | Form::String | Form::Binary)
    }
}

trait Part: Sized {
    fn put(&self, out: &mut Vec<u8>);
    fn take(image: &mut &[u8]) -> Option<Self>;
}

macro_rules! numbers {
    ($($type:ty),+) => {$(
        impl Part for $type {
            #[inline(always)]
            fn put(&self, out: &mut Vec<u8>) {
                out.extend_from_slice(&self.to_ne_bytes());
            }

            fn take(image: &mut &[u8]) -> Option<Self> {
                let bytes = image.split_off(..size_of::<Self>())?;
                bytes.try_into().ok().map(Self::from_ne_bytes)
            }
        }
    )+};
}

numbers!(u8, i8, u16, u32, u64, i64);

/// Each type with all its values, in the order of their numbers.
macro_rules! choices {
    ($($type:ty: $all:expr;)+) => {$(
        impl Part for $type {
            #[inline(always)]
            fn put(&self, out: &mut Vec<u8>) {
                out.push(*self as u8);
            }

            fn take(image: &mut &[u8]) -> Option<Self> {
                $all.get(usize::from(u8::take(image)?)).copied()
            }
        }
    )+};
}

choices! {
    bool: [false, true];
    BodyType: BodyType::ALL;
    BodyState: [BodyState::Untouched, BodyState::Changed, BodyState::Checked];
    Reliability: Reliability::ALL;
    DestinationKind: DestinationKind::ALL;
    Form: [Form::Null, Form::Absent, Form::Data, Form::String, Form::Binary, Form::Sections];
}

/// Each struct with all its members; it does not compile if one is missing.
macro_rules! structs {
    ($($type:ident { $($member:ident),+ })+) => {$(
        impl Part for $type {
            #[inline(always)]
            fn put(&self, out: &mut Vec<u8>) {
                $(self.$member.put(out);)+
            }

            fn take(image: &mut &[u8]) -> Option<Self> {
                Some(Self { $($member: Part::take(image)?),+ })
            }
        }
    )+};
}

structs! {
    Message { header, slots, annotations, given, properties, body, state, origin, rare }
    Header {
        reliability, priority, body_tag, destination_kind, reply_kind, delivery_count, ttl,
        hop_ttl, delivery_time
    }
    State {
        read_only, received, can_be_settled, foreign_user_id, has_nested_properties,
        internal_discard, body, keeps_marks, deadline, receive_timestamp, consumer_id, delivery_id
    }
    Rare { attachment, correlation_key, unknown_sections, verbatim, malformed }
    Origin { destination, reply_prefix }
}

/// Each type that is written as one run of bytes, with the ways there and back.
macro_rules! runs {
    ($($type:ty: |$this:ident| $put:expr, |$bytes:ident| $take:expr;)+) => {$(
        impl Part for $type {
            #[inline(always)]
            fn put(&self, out: &mut Vec<u8>) {
                let $this = self;
                put_run($put, out);
            }

            fn take(image: &mut &[u8]) -> Option<Self> {
                let $bytes = take_run(image)?;
                $take
            }
        }
    )+};
}

runs! {
    Vec<u8>: |this| this, |bytes| Some(bytes.into());
    String: |this| this.as_bytes(), |bytes| String::from_utf8(bytes.into()).ok();
    Run: |this| this, |bytes| Some(Bytes::copy_from_slice(bytes).into());
    Value: |this| &encoded(this), |bytes| Reader::new(bytes).value().ok();
    Error: |this| this.message().as_bytes(),
        |bytes| Some(Error::new(ErrorKind::Malformed, str::from_utf8(bytes).ok()?));
}

fn encoded(value: &Value) -> Vec<u8> {
    let mut out = Vec::new();
    out.put_value(value);
    out
}

#[inline(always)]
fn put_run(bytes: &[u8], out: &mut Vec<u8>) {
    (bytes.len() as u32).put(out);
    out.extend_from_slice(bytes);
}

fn take_run<'a>(image: &mut &'a [u8]) -> Option<&'a [u8]> {
    let len = u32::take(image)?;
    image.split_off(..len as usize)
}

impl<T: Part> Part for Option<T> {
    #[inline(always)]
    fn put(&self, out: &mut Vec<u8>) {
        self.is_some().put(out);
        if let Some(part) = self {
            part.put(out);
        }
    }

    fn take(image: &mut &[u8]) -> Option<Self> {
        match bool::take(image)? {
            true => T::take(image).map(Some),
            false => Some(None),
        }
    }
}

macro_rules! pointers {
    ($($type:ident),+) => {$(
        impl<T: Part> Part for $type<T> {
            fn put(&self, out: &mut Vec<u8>) {
                (**self).put(out);
            }

            fn take(image: &mut &[u8]) -> Option<Self> {
                T::take(image).map(Self::new)
            }
        }
    )+};
}

pointers!(Box, Arc);

impl Part for Index {
    #[inline(always)]
    fn put(&self, out: &mut Vec<u8>) {
        self.present.put(out);
        out.extend_from_slice(self.starts.map(u32::to_ne_bytes).as_flattened());
    }

    fn take(image: &mut &[u8]) -> Option<Self> {
        let (present, mut starts) = (u16::take(image)?, [0; SLOT_COUNT]);
        for start in &mut starts {
            *start = u32::take(image)?;
        }
        Some(Self { present, starts })
    }
}

impl Part for Slots {
    #[inline(always)]
    fn put(&self, out: &mut Vec<u8>) {
        self.index.put(out);
        self.list.put(out);
    }

    fn take(image: &mut &[u8]) -> Option<Self> {
        let (index, list) = (Index::take(image)?, Vec::take(image)?);
        let is_sound =
            |slot| index.present >> slot & 1 == 0 || (index.starts[slot] as usize) < list.len();
        let all_are_sound = (0..SLOT_COUNT).all(is_sound);
        all_are_sound.then_some(Self { index, list })
    }
}

impl Part for Table {
    #[inline(always)]
    fn put(&self, out: &mut Vec<u8>) {
        (self.count() as u32).put(out);
        put_run(self.wire(), out);
    }

    fn take(image: &mut &[u8]) -> Option<Self> {
        let (count, mut table) = (u32::take(image)?, Self::default());
        table.fill(take_run(image)?, count as usize, None);
        Some(table)
    }
}

impl Part for Destination {
    fn put(&self, out: &mut Vec<u8>) {
        self.kind().put(out);
        put_run(self.name().as_bytes(), out);
    }

    fn take(image: &mut &[u8]) -> Option<Self> {
        Self::new(Part::take(image)?, String::take(image)?).ok()
    }
}

impl Part for Body {
    #[inline(always)]
    fn put(&self, out: &mut Vec<u8>) {
        self.kind.put(out);
        self.form.put(out);
        put_run(if self.is_loose() { &[] } else { &self.content }, out);
    }

    fn take(image: &mut &[u8]) -> Option<Self> {
        Some(Self {
            kind: Part::take(image)?,
            form: Part::take(image)?,
            content: Part::take(image)?,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::amqp::Payload;
    use crate::message::{Arrival, Field};

    fn received(encoded: &[u8]) -> Message {
        let origin = Arc::new(Origin {
            destination: "topic://prices".parse().unwrap(),
            reply_prefix: "replies".into(),
        });
        let arrival = Arrival {
            receive_timestamp: 5,
            consumer_id: 6,
            delivery_id: 7,
            origin: &origin,
        };
        let mut message = Message::new();
        message.load(Payload::from(encoded), arrival);
        message
    }

    fn through_image(message: &Message) -> Message {
        let mut image = Vec::new();
        message.put_image(&mut image);
        for len in 0..image.len().min(200) {
            assert!(Message::from_image(&image[..len]).is_err());
        }
        let mut copy = Message::from_image(&image).unwrap();
        copy.set_loose_content(message.loose_content().unwrap_or_default(), None);
        copy
    }

    #[test]
    fn an_image_loses_nothing() {
        let bodies = [
            Value::Null,
            Value::from("text"),
            Value::Binary(vec![7; 100_000]),
            Value::List(vec![1.into(), "two".into()]),
        ];
        for body in bodies {
            let mut built = Message::new();
            built.set_body(body).unwrap();
            built.set_attachment(b"more").unwrap();
            built.set(Field::Priority, 7).unwrap();
            built.set(Field::SenderHost, "here").unwrap();
            built.set(Field::CorrelationKey, "key").unwrap();
            built.set_property("qty", 3).unwrap();
            for message in [received(&built.encode().unwrap()), built] {
                let copy = through_image(&message);
                assert_eq!(copy.encode().unwrap(), message.encode().unwrap());
                assert_eq!(copy.dump_full(), message.dump_full());
                assert_eq!(copy.origin_ids(), message.origin_ids());
            }
        }
    }

    #[test]
    fn an_image_that_points_past_its_values_is_refused() {
        let (mut message, mut image) = (Message::new(), Vec::new());
        message.set(Field::GroupId, "table").unwrap();
        message.slots.index.starts = [99; SLOT_COUNT];
        message.put_image(&mut image);
        assert!(Message::from_image(&image).is_err());
    }

    #[test]
    fn a_malformed_message_stays_as_it_came() {
        let copy = through_image(&received(b"\x00\x53\x73\xc0\xff"));
        assert_eq!(copy.text().unwrap_err().kind(), ErrorKind::Malformed);
        assert_eq!(copy.encode().unwrap(), b"\x00\x53\x73\xc0\xff");
    }
}
