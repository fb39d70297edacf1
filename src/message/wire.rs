//! The header, and the annotations that extend it. Those named `x-opt-jms-…` and
//! `x-opt-delivery-time` are the Qpid JMS mapping; `x-opt-ferry-…` carry what it lacks.

use super::datum::long;
use super::{BodyType, DestinationKind, Reliability};
use crate::amqp::{Reader, Token, Writer, code};
use crate::error::Result;

const BODY_TAG: &str = "x-opt-jms-msg-type";
const DESTINATION_KIND: &str = "x-opt-jms-dest";
const REPLY_KIND: &str = "x-opt-jms-reply-to";
/// Takes the place of `REPLY_KIND` for an address, which JMS has no number for.
const REPLY_ADDRESS: &str = "x-opt-ferry-reply-to";
const DELIVERY_TIME: &str = "x-opt-delivery-time";
const RELIABILITY: &str = "x-opt-ferry-reliability";
/// The time to live, where the header's would mislead: it is null if none was set.
const TTL: &str = "x-opt-ferry-ttl";

pub(super) const ATTACHMENT: &str = "x-opt-ferry-attachment";
/// A map of the properties whose values the application-properties section may not hold.
pub(super) const NESTED_PROPERTIES: &str = "x-opt-ferry-properties";
/// The reverse path but for its last entry, which is `reply-to`.
pub(super) const REVERSE_PATH: &str = "x-opt-ferry-reverse-path";
pub(super) const REPLY_SUFFIX: &str = "x-opt-ferry-reply-suffix";
pub(super) const FORMAT: &str = "x-opt-ferry-format";
pub(super) const SYSTEM_ID: &str = "x-opt-ferry-system-id";
pub(super) const JAVA_OBJECT: &str = "application/x-java-serialized-object";

/// Body types in the order of their tags.
const TAGGED: [BodyType; 6] = [
    BodyType::None,
    BodyType::Object,
    BodyType::Map,
    BodyType::Bytes,
    BodyType::Stream,
    BodyType::Text,
];

/// The fields that are decoded as soon as a message is read, as nearly every hop needs them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Header {
    pub reliability: Option<Reliability>,
    pub priority: Option<u8>,
    pub body_tag: Option<i8>,
    pub destination_kind: Option<DestinationKind>,
    pub reply_kind: Option<DestinationKind>,
    pub delivery_count: u32,
    pub ttl: Option<i64>,
    /// The header's own `ttl`: what was left at the last hop.
    pub hop_ttl: Option<u32>,
    pub delivery_time: Option<i64>,
}

impl Default for Header {
    #[inline(always)]
    fn default() -> Self {
        Self {
            reliability: None,
            priority: None,
            body_tag: Some(0),
            destination_kind: None,
            reply_kind: None,
            delivery_count: 0,
            ttl: None,
            hop_ttl: None,
            delivery_time: None,
        }
    }
}

impl Header {
    /// That of a message with no header section and no annotations.
    #[inline(always)]
    pub fn absent() -> Self {
        Self {
            reliability: Some(Reliability::Express),
            body_tag: None,
            ..Self::default()
        }
    }

    #[inline(always)]
    pub fn tag_body(&mut self, kind: BodyType) {
        // The inverse of `TAGGED`.
        self.body_tag = Some([0, 5, 3, 2, 4, 1][kind as usize]);
    }

    #[inline(always)]
    pub fn tagged_body(&self) -> Option<BodyType> {
        TAGGED.get(usize::try_from(self.body_tag?).ok()?).copied()
    }

    /// Reads the `count` values of a header section.
    #[inline(always)]
    pub fn read_list(&mut self, reader: &mut Reader<'_>, count: u32) -> Result<()> {
        if let (1, [durable @ (code::TRUE | code::FALSE), rest @ ..]) = (count, reader.rest()) {
            self.reliability = Some(Reliability::of_durable(*durable == code::TRUE));
            *reader = Reader::new(rest);
            return Ok(());
        }
        *reader = self.read_long_list(*reader, count)?;
        Ok(())
    }

    #[inline(never)]
    fn read_long_list<'a>(&mut self, mut reader: Reader<'a>, count: u32) -> Result<Reader<'a>> {
        for position in 0..count {
            match (position, Reader::new(reader.skip()?).token()?) {
                (0, Token::Bool(durable)) => {
                    self.reliability = Some(Reliability::of_durable(durable))
                }
                (1, Token::UByte(priority)) => self.priority = Some(priority),
                (2, Token::UInt(ttl)) => (self.ttl, self.hop_ttl) = (Some(ttl.into()), Some(ttl)),
                (4, Token::UInt(count)) => self.delivery_count = count,
                _ => {}
            }
        }
        Ok(reader)
    }

    /// Takes in the two annotations that every message from here starts with, if they are next.
    #[inline(always)]
    pub fn absorb_usual(&mut self, reader: &mut Reader<'_>) -> bool {
        let Some((tag, rest)) = byte_entry(reader.rest(), BODY_TAG) else {
            return false;
        };
        let Some((kind, rest)) = byte_entry(rest, DESTINATION_KIND) else {
            return false;
        };
        self.body_tag = Some(tag.cast_signed());
        self.destination_kind = DestinationKind::ALL.get(usize::from(kind)).copied();
        *reader = Reader::new(rest);
        true
    }

    /// Takes in a message annotation if it is one of the header's, and says whether it was.
    #[inline(always)]
    pub fn absorb(&mut self, name: &[u8], value: &[u8]) -> bool {
        let number = || match *value {
            [code::BYTE, byte] => Some(byte.cast_signed().into()),
            _ => any_long(value),
        };
        let kind = || {
            DestinationKind::ALL
                .get(usize::try_from(number()?).ok()?)
                .copied()
        };
        let is = |key: &str| name == key.as_bytes();
        if is(BODY_TAG) {
            self.body_tag = number().and_then(|tag| tag.try_into().ok());
        } else if is(DESTINATION_KIND) {
            self.destination_kind = kind();
        } else if is(REPLY_KIND) {
            self.reply_kind = kind();
        } else if is(REPLY_ADDRESS) {
            self.reply_kind = self.reply_kind.or(Some(DestinationKind::Address));
        } else if is(DELIVERY_TIME) {
            self.delivery_time = number();
        } else if is(TTL) {
            self.ttl = number().filter(|ttl| *ttl >= 0);
        } else if is(RELIABILITY) {
            // A client that knows only `durable` may have changed it on the way; then it wins.
            let durable = self.reliability.is_some_and(Reliability::is_persistent);
            let level = number().and_then(|n| Reliability::ALL.get(usize::try_from(n).ok()?));
            let level = level
                .copied()
                .filter(|level| level.is_persistent() == durable);
            self.reliability = level.or(self.reliability);
        } else {
            return false;
        }
        true
    }

    /// Writes the header section, even an empty one: some brokers assume durable without it.
    pub fn put_section(&self, out: &mut Vec<u8>) {
        out.put_descriptor(code::HEADER);
        out.put_compound(code::LIST8, |out| {
            match self.reliability {
                Some(reliability) => out.put_bool(reliability.is_persistent()),
                None => out.extend(UNSET_DURABLE),
            }
            let values = match self {
                Self {
                    delivery_count: 1..,
                    ..
                } => 5,
                Self {
                    hop_ttl: Some(_), ..
                } => 3,
                Self {
                    priority: Some(_), ..
                } => 2,
                _ => 1,
            };
            for position in 1..values {
                match (position, self.priority, self.hop_ttl) {
                    (1, Some(priority), _) => out.put_fixed(code::UBYTE, [priority]),
                    (2, _, Some(ttl)) => out.put_uint(ttl),
                    (4, ..) => out.put_uint(self.delivery_count),
                    _ => out.put_null(),
                }
            }
            values
        });
    }

    /// Writes the annotations that [`Self::absorb`] takes in, and counts them.
    pub fn put_annotations(&self, out: &mut Vec<u8>) -> usize {
        let kind = |kind: DestinationKind| kind as i8;
        let is_jms = |kind: &DestinationKind| *kind != DestinationKind::Address;
        let implied =
            |level: &Reliability| *level == Reliability::of_durable(level.is_persistent());
        let bytes = [
            (BODY_TAG, self.body_tag),
            (
                DESTINATION_KIND,
                self.destination_kind.filter(is_jms).map(kind),
            ),
            (REPLY_KIND, self.reply_kind.filter(is_jms).map(kind)),
            (
                REPLY_ADDRESS,
                self.reply_kind.filter(|kind| !is_jms(kind)).map(kind),
            ),
            (
                RELIABILITY,
                self.reliability
                    .filter(|level| !implied(level))
                    .map(|l| l as i8),
            ),
        ];
        let mut count = 0;
        let mut put_key = |out: &mut Vec<u8>, key| {
            out.put_symbol(key);
            count += 1;
        };
        for (key, byte) in bytes {
            if let Some(byte) = byte {
                put_key(out, key);
                out.put_fixed(code::BYTE, byte.to_be_bytes());
            }
        }
        if let Some(time) = self.delivery_time {
            put_key(out, DELIVERY_TIME);
            out.put_long(time);
        }
        if self.ttl != self.hop_ttl.map(i64::from) {
            put_key(out, TTL);
            match self.ttl {
                Some(ttl) => out.put_long(ttl),
                None => out.put_null(),
            }
        }
        count
    }
}

/// `durable` for a reliability that is not set: true to any reader, in the longer of its two
/// encodings, by which [`super::Message::decode`] can tell it from a level that was chosen.
pub(super) const UNSET_DURABLE: [u8; 2] = [code::BOOLEAN, 1];

/// The header's `ttl` for this many milliseconds. 0 would mean "at once" to some brokers, and
/// JMS clients leave out what does not fit below the largest uint.
#[inline]
pub(super) fn hop_ttl(milliseconds: i64) -> Option<u32> {
    u32::try_from(milliseconds)
        .ok()
        .filter(|ttl| (1..u32::MAX).contains(ttl))
}

/// The value of an entry that is a byte under this key, and what follows it.
#[inline(always)]
fn byte_entry<'a>(bytes: &'a [u8], key: &str) -> Option<(u8, &'a [u8])> {
    let (entry, rest) = bytes.split_at_checked(key.len() + 4)?;
    let (start, value) = (&entry[..2], &entry[key.len() + 2..]);
    let matches =
        start == [code::SYMBOL8, key.len() as u8] && entry[2..key.len() + 2] == *key.as_bytes();
    (matches && value[0] == code::BYTE).then_some((value[1], rest))
}

/// The bytes of an annotation, which travel as a list of one binary. Artemis dead-letters a
/// message with a bare binary annotation once its own JMS client has sent that message on.
pub(super) fn listed_bytes(encoded: &[u8]) -> Option<&[u8]> {
    let mut reader = Reader::new(encoded);
    match (reader.token().ok()?, reader.token().ok()?) {
        (Token::List(1), Token::Binary(bytes)) => Some(bytes),
        _ => None,
    }
}

#[inline(never)]
fn any_long(encoded: &[u8]) -> Option<i64> {
    long(Reader::new(encoded).token().ok()?)
}
