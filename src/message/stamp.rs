//! What a send adds to a message and drops from it, without changing the message itself.

use bytes::Bytes;

use super::datum::{long, put_sized};
use super::encode::put_map;
use super::quick::append;
use super::slots::Slot;
use super::wire::{Header, REPLY_SUFFIX, hop_ttl};
use super::{
    BodyType, Datum, Destination, DestinationKind, Field, Message, Reliability, check_size,
};
use crate::amqp::code::*;
use crate::amqp::{Token, Writer};
use crate::error::{Result, error};

/// A producer's defaults, and what it stamps where a message has nothing. Times are milliseconds.
#[derive(Clone, Debug, Default)]
pub(crate) struct StampOptions {
    pub ttl: Option<i64>,
    pub priority: Option<u8>,
    pub reliability: Option<Reliability>,
    pub delivery_delay: Option<i64>,
    pub sender_id: Option<String>,
    pub sender_host: Option<String>,
    pub sender_service: Option<String>,
    pub sequence_numbers: bool,
    /// The name of the topic that the client's reply topics are under; empty if it has none.
    pub reply_prefix: String,
}

/// The arguments of a JMS send. They beat the message's own values, and its id, timestamp and
/// expiration are made afresh.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Overrides {
    /// What the message survives.
    pub reliability: Reliability,
    /// 0 to 255.
    pub priority: u8,
    /// Milliseconds to live; 0 is for ever.
    pub ttl: i64,
    /// Milliseconds before it may be delivered.
    pub delivery_delay: i64,
}

/// What differs from one send to the next.
#[derive(Clone, Copy)]
pub(crate) struct Stamp<'a> {
    pub now: i64,
    /// Unique to this send.
    pub token: &'a [u8; 16],
    pub transaction_id: Option<&'a str>,
    pub overrides: Option<&'a Overrides>,
}

/// What was sent, apart from the head. A time of 0 means none.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Snapshot {
    pub tail: Option<Bytes>,
    /// Whether the id is [`generated_id`] of the token, and not the message's own.
    pub generated_id: bool,
    pub timestamp: i64,
    pub expiration: i64,
    pub delivery_time: i64,
    pub reliability: Reliability,
    pub ack_immediately: bool,
}

/// `ID:` and the token in hex.
#[inline(always)]
pub(crate) fn generated_id(token: &[u8; 16]) -> [u8; 35] {
    let digit = |nibble: u8| nibble + if nibble < 10 { b'0' } else { b'a' - 10 };
    let mut id = [0; 35];
    id[..3].copy_from_slice(b"ID:");
    for (pair, byte) in id[3..].as_chunks_mut().0.iter_mut().zip(token) {
        *pair = [digit(byte >> 4), digit(byte & 0xf)];
    }
    id
}

/// All that decides the header and annotations of a plain message.
#[derive(Clone, Copy, PartialEq)]
struct Shape {
    reliability: Option<Reliability>,
    priority: Option<u8>,
    body_tag: Option<i8>,
    is_jms: bool,
}

/// Encodes the messages of one producer.
pub(crate) struct Stamper {
    options: StampOptions,
    kind: DestinationKind,
    /// The encoded address.
    to: Vec<u8>,
    /// Whether every message gets annotations from the options.
    annotates: bool,
    last_sequence_number: i64,
    /// The header and annotations of the last message that had no annotations of its own.
    prefix: (Option<Header>, Vec<u8>),
    /// The shape of the message that `prefix` is for, if it was plain, and the reliability it got.
    plain: Option<(Shape, Reliability)>,
    /// The slots from `user-id` to the code of `creation-time`, where only `to` is set.
    plain_slots: Vec<u8>,
}

impl Stamper {
    pub fn new(destination: &Destination, options: StampOptions) -> Result<Self> {
        check_durations(
            options.ttl.unwrap_or(0),
            options.delivery_delay.unwrap_or(0),
        )?;
        let mut to = Vec::new();
        to.put_string(destination.name());
        let senders = [
            &options.sender_id,
            &options.sender_host,
            &options.sender_service,
        ];
        Ok(Self {
            annotates: options.sequence_numbers || senders.iter().any(|sender| sender.is_some()),
            options,
            kind: destination.kind(),
            plain_slots: [&[NULL], &to[..], &[NULL; 6], &[TIMESTAMP]].concat(),
            to,
            last_sequence_number: 0,
            prefix: (None, Vec::new()),
            plain: None,
        })
    }

    /// Sends what follows to another destination.
    pub fn readdress(&mut self, destination: &Destination) -> Result<()> {
        *self = Self {
            last_sequence_number: self.last_sequence_number,
            ..Self::new(destination, self.options.clone())?
        };
        Ok(())
    }

    /// Appends the head of the message as it is to be sent; on an error, `out` is as it was.
    #[inline]
    pub fn snapshot(
        &mut self,
        message: &Message,
        stamp: &Stamp<'_>,
        out: &mut Vec<u8>,
    ) -> Result<Snapshot> {
        let shape = shape(message, stamp);
        let Some((_, reliability)) = self.plain.filter(|(last, _)| Some(*last) == shape) else {
            let snapshot = self.put_any(message, stamp, out)?;
            let is_timeless = snapshot.expiration == 0 && snapshot.delivery_time == 0;
            if let Some(shape) = shape.filter(|_| is_timeless && !self.annotates) {
                self.plain = Some((shape, snapshot.reliability));
            }
            return Ok(snapshot);
        };
        let start = out.len();
        let own_id = message
            .slots
            .encoded(Slot::MessageId as usize)
            .filter(|_| stamp.overrides.is_none());
        append(out, [&self.prefix.1]);
        self.put_plain_list(own_id, stamp, out);
        put_map(
            out,
            APPLICATION_PROPERTIES,
            message.properties.wire(),
            message.properties.count(),
        );
        let tail = message.put_body(out);
        check_size(out.len() - start + tail.as_ref().map_or(0, Bytes::len))
            .inspect_err(|_| out.truncate(start))?;
        Ok(Snapshot {
            tail,
            generated_id: own_id.is_none(),
            timestamp: stamp.now,
            expiration: 0,
            delivery_time: 0,
            reliability,
            ack_immediately: false,
        })
    }

    #[inline(never)]
    fn put_any(
        &mut self,
        message: &Message,
        stamp: &Stamp<'_>,
        out: &mut Vec<u8>,
    ) -> Result<Snapshot> {
        let (start, sequence_number) = (out.len(), self.last_sequence_number);
        let is_plain = message.annotations.is_empty() && message.rare.is_none();
        let snapshot = if is_plain && !self.annotates && stamp.transaction_id.is_none() {
            self.put(message, stamp, out)
        } else {
            self.put_annotated(message, stamp, out)
        };
        snapshot
            .and_then(|snapshot| {
                check_size(out.len() - start + snapshot.tail.as_ref().map_or(0, Bytes::len))?;
                Ok(snapshot)
            })
            .inspect_err(|_| {
                out.truncate(start);
                self.last_sequence_number = sequence_number;
            })
    }

    /// Makes the changes to annotations on a copy, which shares what is large.
    #[inline(never)]
    fn put_annotated(
        &mut self,
        message: &Message,
        stamp: &Stamp<'_>,
        out: &mut Vec<u8>,
    ) -> Result<Snapshot> {
        if message.readable().is_err() {
            return Ok(Snapshot {
                tail: message.put_body(out),
                generated_id: false,
                timestamp: 0,
                expiration: 0,
                delivery_time: 0,
                reliability: Reliability::default(),
                ack_immediately: false,
            });
        }
        let mut copy = message.clone();
        if !message.state.keeps_marks {
            copy.drop_marks()?;
        }
        let stamps = [
            (Field::SenderId, self.options.sender_id.as_deref()),
            (Field::SenderHost, self.options.sender_host.as_deref()),
            (Field::SenderService, self.options.sender_service.as_deref()),
            (Field::TransactionId, stamp.transaction_id),
        ];
        for (field, value) in stamps {
            if value.is_some() && !copy.has(field)? {
                copy.store(field, value.map(Datum::from))?;
            }
        }
        if self.options.sequence_numbers && !copy.has(Field::SequenceNumber)? {
            self.last_sequence_number += 1;
            copy.store(
                Field::SequenceNumber,
                Some(self.last_sequence_number.into()),
            )?;
        }
        if !copy.slots.index.has(Slot::ReplyTo) && copy.annotations.has(REPLY_SUFFIX)? {
            let topic = self.reply_topic(&message.reply_to_suffix()?.unwrap_or_default())?;
            copy.header.reply_kind = Some(topic.kind());
            copy.slots.set(Slot::ReplyTo, &topic.name().into());
        }
        let ack_immediately = copy.ack_immediately().unwrap_or(false);
        Ok(Snapshot {
            ack_immediately,
            ..self.put(&copy, stamp, out)?
        })
    }

    fn reply_topic(&self, suffix: &str) -> Result<Destination> {
        match self.options.reply_prefix.trim_end_matches('/') {
            "" => Err(error!(
                Unsupported,
                "reply_to_suffix: this client has no reply-topic prefix"
            )),
            prefix => Destination::new(DestinationKind::Topic, format!("{prefix}/{suffix}")),
        }
    }

    fn put(&mut self, message: &Message, stamp: &Stamp<'_>, out: &mut Vec<u8>) -> Result<Snapshot> {
        let (header, expiration) = self.header(message, stamp)?;
        if message.annotations.is_empty()
            && message.rare.is_none()
            && !message.state.has_nested_properties
        {
            let (cached, prefix) = &mut self.prefix;
            if *cached != Some(header) {
                (*cached, self.plain) = (None, None);
                prefix.clear();
                header.put_section(prefix);
                message.put_annotations(&header, prefix)?;
                *cached = Some(header);
            }
            append(out, [prefix]);
        } else {
            header.put_section(out);
            message.put_annotations(&header, out)?;
        }

        let afresh = stamp.overrides.is_some();
        let own_id = message
            .slots
            .encoded(Slot::MessageId as usize)
            .filter(|_| !afresh);
        let has_only_id = message.slots.index.present & !Slot::MessageId.bit() == 0;
        let timestamp = if has_only_id && expiration == 0 && message.body.kind != BodyType::Object {
            self.put_plain_list(own_id, stamp, out);
            stamp.now
        } else {
            self.put_list(message, stamp, expiration, out)
        };
        message.put_properties(out)?;
        Ok(Snapshot {
            tail: message.put_body(out),
            generated_id: own_id.is_none(),
            timestamp,
            expiration,
            delivery_time: header.delivery_time.unwrap_or(0),
            reliability: header.reliability.unwrap_or_default(),
            ack_immediately: false,
        })
    }

    /// The header to send, and the expiration.
    #[inline(always)]
    fn header(&self, message: &Message, stamp: &Stamp<'_>) -> Result<(Header, i64)> {
        let (own, options, now) = (&message.header, &self.options, stamp.now);
        let after = |duration: i64| (duration > 0).then(|| now.saturating_add(duration));
        let mut header = Header {
            destination_kind: Some(self.kind),
            delivery_count: 0,
            ..*own
        };
        let mut fixed_expiration = 0;
        if let Some(jms) = stamp.overrides {
            check_durations(jms.ttl, jms.delivery_delay)?;
            header.reliability = Some(jms.reliability);
            header.priority = Some(jms.priority).filter(|priority| *priority != 4);
            header.ttl = Some(jms.ttl).filter(|ttl| *ttl > 0);
            header.delivery_time = after(jms.delivery_delay);
        } else {
            header.reliability = Some(own.reliability.or(options.reliability).unwrap_or_default());
            header.priority = own.priority.or(options.priority);
            header.delivery_time = own.delivery_time.or_else(|| after(options.delivery_delay?));
            let own_expiration = message.slots.token(Slot::AbsoluteExpiryTime).and_then(long);
            match (message.state.deadline, own.ttl, own_expiration) {
                (0, Some(1..), _) => {}
                (0, None, None | Some(0)) => header.ttl = options.ttl.filter(|ttl| *ttl > 0),
                (0, _, expiration) => fixed_expiration = expiration.unwrap_or(0),
                (deadline, ..) => fixed_expiration = deadline,
            }
        }
        if fixed_expiration == 0 {
            header.hop_ttl = header.ttl.and_then(hop_ttl);
            return Ok((header, header.ttl.and_then(after).unwrap_or(0)));
        }
        // Some brokers read only the header's time to live, so it says what is left.
        header.hop_ttl = hop_ttl(fixed_expiration.saturating_sub(now).max(1));
        Ok((header, fixed_expiration))
    }

    /// The properties section of a message that sets none of it, or only the id.
    #[inline(always)]
    fn put_plain_list(&self, own_id: Option<&[u8]>, stamp: &Stamp<'_>, out: &mut Vec<u8>) {
        const COUNT: usize = Slot::CreationTime as usize + 1;
        let mut generated = [STRING8; 37];
        let id = own_id.unwrap_or_else(|| {
            generated[1] = 35;
            generated[2..].copy_from_slice(&generated_id(stamp.token));
            &generated
        });
        let (time, size) = (
            stamp.now.to_be_bytes(),
            id.len() + self.plain_slots.len() + 8,
        );
        if size < 255 {
            let start = [
                DESCRIBED,
                SMALL_ULONG,
                PROPERTIES as u8,
                LIST8,
                size as u8 + 1,
                COUNT as u8,
            ];
            append(out, [&start, id, &self.plain_slots, &time]);
        } else {
            out.put_descriptor(PROPERTIES);
            out.put_compound_header(LIST8, COUNT, size);
            out.extend([id, &self.plain_slots, &time].concat());
        }
    }

    /// Writes any properties section, and gives the timestamp in it.
    #[inline(never)]
    fn put_list(
        &self,
        message: &Message,
        stamp: &Stamp<'_>,
        expiration: i64,
        out: &mut Vec<u8>,
    ) -> i64 {
        const ID: u16 = Slot::MessageId.bit();
        const USER: u16 = Slot::UserId.bit();
        const TO: u16 = Slot::To.bit();
        const EXPIRY: u16 = Slot::AbsoluteExpiryTime.bit();
        const TIME: u16 = Slot::CreationTime.bit();
        let afresh = stamp.overrides.is_some();
        let timestamp = match message.slots.token(Slot::CreationTime) {
            Some(Token::Timestamp(own)) if !afresh => own,
            _ => stamp.now,
        };
        message.put_list(out, ID | USER | TO | EXPIRY | TIME, |slot, out| {
            match slot {
                ID if afresh || !message.slots.index.has(Slot::MessageId) => {
                    put_sized(out, STRING8, &generated_id(stamp.token));
                }
                USER if message.state.foreign_user_id => out.put_null(),
                TO => out.extend_from_slice(&self.to),
                EXPIRY if expiration != 0 => out.put_fixed(TIMESTAMP, expiration.to_be_bytes()),
                EXPIRY if afresh => out.put_null(),
                TIME => out.put_fixed(TIMESTAMP, timestamp.to_be_bytes()),
                _ => return false,
            }
            true
        });
        timestamp
    }
}

/// The shape of a plain message: one with no times or annotations, and no slot but its id.
#[inline(always)]
fn shape(message: &Message, stamp: &Stamp<'_>) -> Option<Shape> {
    let Message { header, state, .. } = message;
    let is_plain = message.slots.index.present & !Slot::MessageId.bit() == 0
        && message.annotations.is_empty()
        && message.rare.is_none()
        && message.body.kind != BodyType::Object
        && (header.ttl, header.delivery_time, header.reply_kind) == (None, None, None)
        && (state.deadline, state.has_nested_properties) == (0, false)
        && stamp.transaction_id.is_none();
    let (reliability, priority) = match stamp.overrides {
        None => (header.reliability, header.priority),
        Some(
            jms @ Overrides {
                ttl: 0,
                delivery_delay: 0,
                ..
            },
        ) => (Some(jms.reliability), Some(jms.priority)),
        Some(_) => return None,
    };
    is_plain.then_some(Shape {
        reliability,
        priority,
        body_tag: header.body_tag,
        is_jms: stamp.overrides.is_some(),
    })
}

#[inline]
fn check_durations(ttl: i64, delivery_delay: i64) -> Result<()> {
    for (name, duration) in [("ttl", ttl), ("delivery_delay", delivery_delay)] {
        if duration != 0 {
            Field::Ttl
                .info()
                .rule
                .check(&duration.into())
                .map_err(|cause| cause.context(name))?;
        }
    }
    Ok(())
}
