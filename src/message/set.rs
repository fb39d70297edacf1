//! Writing fields.

use super::datum::{check_text, long};
use super::field::FromDatum;
use super::slots::Slot;
use super::tree::BodyState;
use super::wire::{FORMAT, REPLY_SUFFIX, REVERSE_PATH};
use super::{Datum, DeliveryMode, Destination, Field, Message, Place, Reliability, jms, now};
use crate::amqp::{Token, Value, code};
use crate::error::{Result, error};

impl Message {
    /// Sets any field that is not read-only. Null clears it.
    #[inline(always)]
    pub fn set<'a>(&mut self, field: Field, value: impl Into<Datum<'a>>) -> Result<()> {
        let value = value.into();
        self.writable()?;
        // Many senders set an id on every message, and no other field.
        if let (Field::Id, Datum::Scalar(Token::String(id))) = (field, &value)
            && check_text(id).is_ok()
        {
            self.slots.set(Slot::MessageId, &value);
            return Ok(());
        }
        self.set_checked(field, value)
    }

    #[inline(never)]
    fn set_checked(&mut self, field: Field, value: Datum<'_>) -> Result<()> {
        let info = field.info();
        if !info.writable {
            return Err(error!(ReadOnly, "{} is read-only", info.name));
        }
        self.store_checked(field, value)
    }

    pub(super) fn store_checked(&mut self, field: Field, value: Datum<'_>) -> Result<()> {
        let info = field.info();
        let store = || {
            if value.token() == Token::Null {
                return self.store(field, None);
            }
            value.check()?;
            let value = info.kind.coerce(value)?;
            info.rule.check(&value)?;
            self.store(field, Some(value))
        };
        store().map_err(|cause| cause.context(info.name))
    }

    /// Makes a field not set.
    pub fn clear(&mut self, field: Field) -> Result<()> {
        self.set(field, Datum::NULL)
    }

    /// Clears the discriminator, priority, reliability and time to live of a reply.
    pub fn clear_reply_fields(&mut self) -> Result<()> {
        [
            Field::ReplyDiscriminator,
            Field::ReplyPriority,
            Field::ReplyReliability,
            Field::ReplyTtl,
        ]
        .into_iter()
        .try_for_each(|field| self.clear(field))
    }

    /// Stores a value that is of the field's kind and keeps its rule.
    pub(super) fn store(&mut self, field: Field, value: Option<Datum<'_>>) -> Result<()> {
        let number = value.as_ref().and_then(|value| long(value.token()));
        let text = || value.as_ref().and_then(Datum::text);
        match field {
            Field::Id | Field::ApiMessageId => self.store_slot(Slot::MessageId, value),
            Field::CorrelationId | Field::ApiCorrelationId => {
                self.store_slot(Slot::CorrelationId, value)
            }
            Field::JmsMessageId => {
                self.store_slot(Slot::MessageId, text().map(jms::id_from_jms).transpose()?)
            }
            Field::JmsCorrelationId => {
                self.store_slot(
                    Slot::CorrelationId,
                    text().map(jms::id_from_jms).transpose()?,
                );
            }
            Field::Format => {
                self.state.body = BodyState::Changed;
                self.store_annotation(FORMAT, value)?;
            }
            Field::Type => self.store_slot(Slot::Subject, value),
            Field::GroupId => self.store_slot(Slot::GroupId, value),
            Field::GroupSequence => {
                self.store_slot(Slot::GroupSequence, number.map(|n| (n as u32).into()))
            }
            Field::ContentType => self.store_slot(Slot::ContentType, text().map(symbol)),
            Field::ContentEncoding => self.store_slot(Slot::ContentEncoding, text().map(symbol)),
            Field::Timestamp => self.store_slot(Slot::CreationTime, number.map(timestamp)),
            Field::UserId => {
                self.state.foreign_user_id = false;
                self.store_slot(Slot::UserId, text().map(|user| user.as_bytes().into()));
            }
            Field::ReplyTo => {
                let reply_to = typed(value)?;
                if reply_to.is_none() {
                    self.store_annotation(REVERSE_PATH, None)?;
                }
                self.store_reply_to(reply_to)?;
            }
            Field::ReplyToSuffix => {
                if value.is_some() {
                    self.store_reply_to(None)?;
                }
                self.store_annotation(REPLY_SUFFIX, value)?;
            }
            Field::ReversePath => {
                let mut path: Option<Vec<Destination>> = typed(value)?;
                let last = path.as_mut().and_then(Vec::pop);
                let before = path.filter(|before| !before.is_empty() || last.is_none());
                self.store_annotation(REVERSE_PATH, before.map(|before| before[..].into()))?;
                self.store_reply_to(last)?;
            }
            Field::Priority | Field::JmsPriority => self.header.priority = number.map(|n| n as u8),
            Field::Reliability => self.header.reliability = typed(value)?,
            Field::DeliveryMode => {
                self.header.reliability = typed::<DeliveryMode>(value)?.map(Into::into)
            }
            Field::Persistent => {
                let persistent = value.map(|value| value.token() == Token::Bool(true));
                self.header.reliability = persistent.map(Reliability::of_durable);
            }
            Field::JmsDeliveryMode => {
                self.header.reliability = number.map(|n| Reliability::of_durable(n == 2))
            }
            Field::Ttl => {
                if self.state.deadline != 0 {
                    self.store_expiration(None);
                }
                self.header.ttl = number;
            }
            Field::Expiration => self.store_expiration(number),
            Field::RemainingTtl => self.store_remaining_ttl(number)?,
            Field::DeliveryTime => self.header.delivery_time = number,
            Field::CorrelationKey => self.rare().correlation_key = typed(value)?,
            _ => match field.info().place {
                Place::Annotation(key) => self.store_annotation(key, value)?,
                Place::Mirrored(key, property) => {
                    self.properties.remove(property.as_bytes())?;
                    self.store_annotation(key, value)?;
                }
                _ => return Err(error!(Internal, "the field has no place to be stored in")),
            },
        }
        Ok(())
    }

    fn store_slot(&mut self, slot: Slot, value: Option<Datum<'_>>) {
        match value {
            Some(value) => self.slots.set(slot, &value),
            None => self.slots.clear(slot),
        }
    }

    fn store_annotation(&mut self, key: &str, value: Option<Datum<'_>>) -> Result<()> {
        let value = match value {
            // See `wire::listed_bytes`.
            Some(bytes) if matches!(bytes.token(), Token::Binary(_)) => {
                vec![bytes.into_value()?].into()
            }
            Some(Datum::Owned(value)) => destinations_as_text(value).into(),
            Some(value) => value,
            None => return self.annotations.remove(key.as_bytes()).map(drop),
        };
        self.annotations.set(code::SYMBOL8, key.as_bytes(), &value)
    }

    fn store_reply_to(&mut self, reply_to: Option<Destination>) -> Result<()> {
        self.store_annotation(REPLY_SUFFIX, None)?;
        self.header.reply_kind = reply_to.as_ref().map(Destination::kind);
        self.store_slot(Slot::ReplyTo, reply_to.as_ref().map(|to| to.name().into()));
        Ok(())
    }

    pub(super) fn store_expiration(&mut self, expiration: Option<i64>) {
        if self.state.deadline != 0 {
            self.state.deadline = expiration.unwrap_or(0);
        }
        self.store_slot(Slot::AbsoluteExpiryTime, expiration.map(timestamp));
    }

    fn store_remaining_ttl(&mut self, remaining: Option<i64>) -> Result<()> {
        let Some(remaining @ 0..) = remaining else {
            self.header.ttl = remaining.map(|_| 0);
            self.store_expiration(None);
            return Ok(());
        };
        let now = now();
        let was_sent = self.state.received || self.state.deadline != 0;
        let sent = self
            .slots
            .token(Slot::CreationTime)
            .and_then(long)
            .filter(|t| was_sent && *t > 0);
        // A time to live of 0 would mean for ever.
        let ttl = sent
            .map_or(0, |sent| (now - sent).max(0))
            .saturating_add(remaining)
            .max(1);
        Field::Ttl
            .info()
            .rule
            .check(&ttl.into())
            .map_err(|e| e.context("the ttl that results"))?;
        self.header.ttl = Some(ttl);
        if was_sent {
            self.state.deadline = now + remaining;
        }
        self.store_expiration(Some(now + remaining));
        Ok(())
    }
}

fn typed<'a, T: FromDatum<'a>>(value: Option<Datum<'a>>) -> Result<Option<T>> {
    value.map(T::from_datum).transpose()
}

fn symbol(text: &str) -> Datum<'_> {
    Datum::Scalar(Token::Symbol(text.as_bytes()))
}

fn timestamp(time: i64) -> Datum<'static> {
    Datum::Scalar(Token::Timestamp(time))
}

/// A field's kind says that it holds destinations, so plain strings will do, and any broker
/// passes those on.
fn destinations_as_text(value: Value) -> Value {
    match value {
        Value::List(values) => Value::List(values.into_iter().map(destinations_as_text).collect()),
        _ => value.as_destination().map(Value::from).unwrap_or(value),
    }
}
