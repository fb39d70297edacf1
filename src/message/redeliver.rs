//! New heads that the bus writes for a stored message, whose body stays as it is.

use bytes::Bytes;

use super::datum::long;
use super::table::Entries;
use super::wire::{Header, SYSTEM_ID};
use super::{Datum, Destination, Field, Message, Sections, SystemId};
use crate::amqp::{Payload, Reader, Token, Writer, code};
use crate::error::Result;

/// What the bus tells a consumer about one delivery. Forwarding drops it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Given {
    pub system_id: Option<SystemId>,
    pub topic_sequence_number: Option<i64>,
    pub broker_discard: bool,
    pub is_cached: bool,
    pub is_suspect: bool,
    pub cache_request_id: Option<i64>,
}

/// Why a message is dead-lettered, numbered as its `dead_letter_code`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum DeadLetterCause {
    Rejected = 1,
    TooManyDeliveries,
    Expired,
    Unroutable,
    MediationFailed,
}

impl DeadLetterCause {
    /// The AMQP condition with which a consumer rejects a message for this cause.
    pub fn condition(self) -> &'static str {
        match self {
            Self::Unroutable => "ferrymq:unroutable",
            Self::MediationFailed => "ferrymq:mediation-failed",
            _ => "ferrymq:rejected",
        }
    }

    /// The cause that a consumer's rejection stands for.
    pub fn of_condition(condition: &str) -> Self {
        let mut own = [Self::Unroutable, Self::MediationFailed].into_iter();
        own.find(|cause| cause.condition() == condition)
            .unwrap_or(Self::Rejected)
    }
}

/// What a dead letter says of its fate.
#[derive(Clone, Copy, Debug)]
pub(crate) struct DeadLetter<'a> {
    pub cause: DeadLetterCause,
    /// The cause in words.
    pub reason: &'a str,
    pub origin: &'a Destination,
    pub subscription: Option<&'a str>,
    pub time: i64,
}

impl Given {
    fn put_section(&self, out: &mut Vec<u8>) {
        let flag = |flag: bool| flag.then(|| true.into());
        out.put_descriptor(code::DELIVERY_ANNOTATIONS);
        out.put_compound(code::MAP8, |out| {
            let mut count = 0;
            if let Some(id) = self.system_id {
                out.put_symbol(SYSTEM_ID);
                out.put_fixed(code::UUID, id.to_bits().to_be_bytes());
                count += 2;
            }
            let mut put = |field: Field, value: Option<Datum<'_>>| {
                if let Some(value) = value {
                    out.put_symbol(field.info().place.key().unwrap_or_default());
                    value.put(out);
                    count += 2;
                }
            };
            put(
                Field::TopicSequenceNumber,
                self.topic_sequence_number.map(Datum::from),
            );
            put(Field::BrokerDiscard, flag(self.broker_discard));
            put(Field::IsCached, flag(self.is_cached));
            put(Field::IsSuspect, flag(self.is_suspect));
            put(
                Field::CacheRequestId,
                self.cache_request_id.map(Datum::from),
            );
            count
        });
    }
}

impl Sections<'_> {
    /// What its delivery annotations say.
    pub fn given(&self) -> Given {
        let token = |field: Field| {
            let key = field.info().place.key()?;
            let value = Entries::Flat(self.given.bytes).get(key.as_bytes()).ok()??;
            Reader::new(value).token().ok()
        };
        let flag = |field| token(field) == Some(Token::Bool(true));
        Given {
            system_id: match token(Field::SystemId) {
                Some(Token::Uuid(bits)) => Some(SystemId::from_bits(u128::from_be_bytes(*bits))),
                _ => None,
            },
            topic_sequence_number: token(Field::TopicSequenceNumber).and_then(long),
            broker_discard: flag(Field::BrokerDiscard),
            is_cached: flag(Field::IsCached),
            is_suspect: flag(Field::IsSuspect),
            cache_request_id: token(Field::CacheRequestId).and_then(long),
        }
    }

    /// Appends the head of this message with another delivery count, and with `given` in place of
    /// its delivery annotations. Gives the tail that goes with that head.
    pub fn write_head(
        &self,
        delivery_count: u32,
        given: &Given,
        out: &mut Vec<u8>,
    ) -> Option<Bytes> {
        Header {
            delivery_count,
            ..self.header
        }
        .put_section(out);
        if *given != Given::default() {
            given.put_section(out);
        }
        let Payload { head, tail } = self.payload;
        out.extend_from_slice(head.get(self.envelope_end..).unwrap_or_default());
        tail.map(|tail| tail.slice(self.envelope_end.saturating_sub(head.len())..))
    }

    /// Has [`Self::write_head`] give it no more than this many milliseconds to live, and says whether
    /// that is a change. One with an absolute expiry cannot outlive that anyway.
    pub fn shorten_ttl(&mut self, left: u64) -> bool {
        let left = u32::try_from(left).unwrap_or(u32::MAX);
        let is_stale = self.header.hop_ttl > Some(left) && self.absolute_expiry().is_none();
        if is_stale {
            self.header.hop_ttl = Some(left);
        }
        is_stale
    }

    /// Appends the head of this message as a dead letter, and gives the tail that goes with it.
    pub fn write_dead_letter(
        &self,
        letter: &DeadLetter<'_>,
        out: &mut Vec<u8>,
    ) -> Result<Option<Bytes>> {
        let mut message = Message::new();
        message.fill(self)?;
        message.mark_dead_letter(letter)?;
        let start = out.len();
        message.put_as_is(out).inspect_err(|_| out.truncate(start))
    }
}

impl Message {
    /// Makes it a dead letter, which does not expire, is not delayed and has not been delivered.
    pub(crate) fn mark_dead_letter(&mut self, letter: &DeadLetter<'_>) -> Result<()> {
        self.readable()?;
        self.state.keeps_marks = true;
        self.given.clear();
        self.header = Header {
            delivery_count: 0,
            ttl: None,
            delivery_time: None,
            ..self.header
        };
        self.store_expiration(None);
        self.store(Field::DeadLetterCode, Some((letter.cause as i32).into()))?;
        self.store(Field::DeadLetterReason, Some(letter.reason.into()))?;
        self.store(Field::DeadLetterTime, Some(letter.time.into()))?;
        self.store(Field::DeadLetterOrigin, Some(letter.origin.into()))?;
        self.store(
            Field::DeadLetterSubscription,
            letter.subscription.map(Datum::from),
        )
    }
}
